"""What a gene name means, by the bundled HGNC and MGI tables. Only the standard library is used."""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

TABLES = Path(__file__).parent / "tables"
SPECIES = ("human", "mouse")
ENSEMBL_ID = re.compile(r"ENS(MUS)?G(\d{11})(?:[.-]\d+)*(?:[_-]PAR[_-]Y)?", re.IGNORECASE)

COMMON_NAME = "common name"
"""How a name such as CD25 or CD3 is read. It stands for all its genes, where an alias stands for one or another."""

_LATIN = dict(zip("αβγδεζ".upper(), "ABGDEZ", strict=True))
_GREEK = re.compile(r"ALPHA|BETA|GAMMA|DELTA|EPSILON|ZETA|" + "|".join(_LATIN))
_IDLE_HYPHEN = re.compile(r"(?<=[A-Z])-(?=\w)|(?<=\d)-(?=[A-Z])")
_KERATIN = re.compile(r"^(?:CK|(?:CYTO)?KERATIN)(?=\d)")
_CD_NUMBER = re.compile(r"CD\d+[A-Z]?")
_SPECIES_BY_NAME = {"hs": "human", "homo sapiens": "human", "mm": "mouse", "mus musculus": "mouse"}
_MONTH = r"(?P<month>MAR|SEP|OCT|DEC)[A-Z]*"
_DATES = (
    re.compile(rf"X?(?P<day>\d\d?)-+{_MONTH}(-\d\d|-\d{{4}})?"),
    re.compile(r"(?P<month>MAR|SEP|OCT|DEC)T?-(?P<day>\d\d?)"),
    re.compile(r"X?\d{4}-(?P<month>03|09|10|12)-(?P<day>\d\d)(-00:00:00)?"),
)
_MONTH_NUMBERS = {"03": "MAR", "09": "SEP", "10": "OCT", "12": "DEC"}
_STEMS_OF_MONTH = {"MAR": ("MARCH", "MARC"), "SEP": ("SEPT",), "OCT": ("OCT",), "DEC": ("DEC",)}


class ApprovedGene(NamedTuple):
    """One approved gene."""

    species: str
    symbol: str
    orthologue: str
    """Its one-to-one orthologue in the other species, where that has another symbol."""
    other_keys: list[str]
    """The keys of those previous symbols and aliases that mean no other gene."""


class Meaning(NamedTuple):
    """The genes that a name may stand for, and why."""

    how: str
    genes: tuple[ApprovedGene, ...]


class SymbolStatus(NamedTuple):
    """Whether a name is a current symbol, and the current symbols that it may mean."""

    status: Literal["approved", "common", "outdated", "ambiguous", "unknown"]
    symbols: tuple[str, ...]


def key_of(name: str) -> str:
    """A name without what R, Seurat and habit change in it: letter case and the kind of punctuation."""
    return name.upper().replace(".", "-").replace("_", "-").replace("/", "-").replace(" ", "-")


def species_name(text: str) -> str:
    """`human` or `mouse` for their other names, and otherwise the text in lower case."""
    name = text.strip().lower()
    return _SPECIES_BY_NAME.get(name, name)


def symbol_status(name: str, species: str | None = None) -> SymbolStatus:
    """Look a gene name up, in one species or in both. Combined probes, such as FCGR3A/B, count as approved."""
    if key_of(name) in combined_probes() and len(combined_probes()[key_of(name)]) > 1:
        return SymbolStatus("approved", (name,))
    how, genes = meaning_of(name, (species,) if species in SPECIES else SPECIES)
    symbols = tuple(gene.symbol for gene in genes)
    is_in_use = how == COMMON_NAME or (how != "symbol" and len(symbols) == 1 and _CD_NUMBER.fullmatch(key_of(name)))
    if symbols and is_in_use:
        return SymbolStatus("common", symbols)
    if len(symbols) != 1:
        return SymbolStatus("ambiguous" if symbols else "unknown", symbols)
    return SymbolStatus("approved" if how in ("symbol", "Ensembl id") else "outdated", symbols)


def is_symbol(name: str) -> bool:
    """Whether a name is surely a gene's. Aliases, and old symbols without a digit, are too often ordinary words."""
    how, genes = meaning_of(name)
    return bool(genes) and (how == "symbol" or (how != "alias" and not name.isalpha()))


@lru_cache(maxsize=2**15)
def meaning_of(name: str, species: tuple[str, ...] = SPECIES) -> Meaning:
    """Read a name as an id, an approved symbol, a common name, a previous symbol or an alias, in that order.

    `species` are those to search, the likelier first. A symbol in mouse spelling is always the mouse gene.
    """
    key = key_of(name)
    if symbol := symbol_of_id(name):
        return Meaning("Ensembl id", _genes([symbol], "mouse" if key.startswith("ENSMUS") else "human"))
    if originals := symbols_behind_date(key):
        return Meaning("Excel date", tuple(gene for old in originals for gene in meaning_of(old, species[:1]).genes))
    if "mouse" in species and not name.isupper() and (gene := approved(key, "mouse")) and gene.symbol == name:
        return Meaning("symbol", (gene,))
    plain = _plain(key)
    if common := _common_names().get(plain):  # None of these is an approved symbol.
        return Meaning(COMMON_NAME, next(filter(None, (common[one] for one in species)), ()))
    for one in species:
        if gene := approved(key, one):
            return Meaning("symbol", (gene,))
        if (row := table_row(f"{one}_other_names", key)) and row[1] == "p":
            return Meaning("previous symbol", _genes(row[2].split(), one))
    for one in species:
        if row := table_row(f"{one}_other_names", key):
            return Meaning("alias", _genes(row[2].split(), one))
    # ICAM-1, IFN-gamma and CK19 are symbols but for their spelling.
    respelt = _KERATIN.sub("KRT", plain)
    for one in species:
        if len(respelt) > 2 and (gene := approved(respelt, one)):
            return Meaning(COMMON_NAME, (gene,))
    return Meaning("", ())


def approved(key: str, species: str) -> ApprovedGene | None:
    """The gene whose approved symbol has this key."""
    row = table_row(f"{species}_genes", key)
    return ApprovedGene(species, row[1] or key, row[3], row[4].split()) if row else None


def counterpart(gene: ApprovedGene) -> ApprovedGene | None:
    """The gene that marks the same cells in the other species, if there is exactly one."""
    other = "mouse" if gene.species == "human" else "human"
    chosen = _marker_orthologues().get(gene.symbol)
    candidates = (approved(key_of(symbol), other) for symbol in (chosen, gene.symbol, gene.orthologue) if symbol)
    return next(filter(None, candidates), None)


def symbol_of_id(name: str) -> str | None:
    """The symbol of a human or mouse Ensembl gene id, with or without its version."""
    if not (match := ENSEMBL_ID.fullmatch(name)):
        return None
    return _symbols_by_number("mouse" if match[1] else "human").get(match[2].lstrip("0"))


def symbols_behind_date(key: str) -> list[str]:
    """The symbols that a spreadsheet turns into this date: 1-Mar was MARCH1 or MARC1."""
    for pattern in _DATES:
        if match := pattern.fullmatch(key):
            month, day = _MONTH_NUMBERS.get(match["month"], match["month"]), int(match["day"])
            stems = ("SEP",) if (month, day) == ("SEP", 15) else _STEMS_OF_MONTH[month]
            return [f"{stem}{day}" for stem in stems if stem != "MARC" or day <= 2]
    return []


@cache
def combined_probes() -> dict[str, list[str]]:
    """The keys of the genes that a probe detects, by the probe's key."""
    return {key_of(probe): list(map(key_of, genes.split())) for probe, genes in small_table("probes")}


def small_table(name: str) -> list[list[str]]:
    """The rows of one of the short, curated tables."""
    return [line.split("\t") for line in _table_lines(name) if not line.startswith("#")]


def _plain(key: str) -> str:
    """A key with Latin letters for Greek ones, and only the hyphens that mean something: in CD4-1, and in CD19-."""
    return _IDLE_HYPHEN.sub("", _GREEK.sub(lambda letter: _LATIN.get(letter[0], letter[0][0]), key))


@cache
def _common_names() -> dict[str, dict[str, tuple[ApprovedGene, ...]]]:
    """The genes of each name, by species."""
    by_name: dict[str, dict[str, tuple[ApprovedGene, ...]]] = {}
    for names, in_human, in_mouse in small_table("common_names"):
        human = _genes(in_human.split(), "human")
        mouse = _genes(in_mouse.split(), "mouse") or tuple(filter(None, map(counterpart, human)))
        by_name |= {_plain(key_of(name)): {"human": human, "mouse": mouse} for name in names.split(", ")}
    return by_name


def _genes(symbols: list[str], species: str) -> tuple[ApprovedGene, ...]:
    return tuple(gene for symbol in symbols if (gene := approved(key_of(symbol), species)))


def table_row(table: str, key: str) -> list[str] | None:
    # The tables are sorted, so a search needs no dictionary, which would take ten times as long to load.
    lines, start = _table_lines(table), f"{key}\t"
    position = bisect_left(lines, start)
    return lines[position].split("\t") if position < len(lines) and lines[position].startswith(start) else None


@cache
def _table_lines(table: str) -> list[str]:
    return (TABLES / f"{table}.tsv").read_text(encoding="utf-8").removesuffix("\n").split("\n")


@cache
def _marker_orthologues() -> dict[str, str]:
    return {symbol: other for symbol, other in small_table("marker_orthologues")}  # noqa: C416


@cache
def _symbols_by_number(species: str) -> dict[str, str]:
    rows = (line.split("\t", 3) for line in _table_lines(f"{species}_genes"))
    return {number: spelling or key for key, spelling, numbers, _ in rows for number in numbers.split()}
