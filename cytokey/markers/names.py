"""The names of a data set's genes: where `var` keeps them, and a reference's prefix on them, as in `GRCh38_CD3E`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.markers.columns import Kind, keys_of, kinds_by_name
from cytokey.markers.symbols import ENSEMBL_ID, SPECIES, approved, key_of, symbol_of_id

_SYMBOL_COLUMNS = (
    *("GENE-SYMBOLS", "GENE-SYMBOL", "SYMBOL", "SYMBOLS", "HGNC-SYMBOL", "MGI-SYMBOL", "FEATURE-NAME"),
    *("GENE-NAME", "GENE-NAMES", "GENE-SHORT-NAME", "GENE", "NAME"),
)
_IDENTIFIER = re.compile(r"\d+|(.*[-_.])?ENS[A-Z]*\d{11}.*")
_MISSING = ("", "nan", "NA")
# The share of known genes from which a list is one of genes. Old references are full of clones' names.
_LEAST_KNOWN = 0.2

_SAMPLED_NAMES = 200
_SEPARATOR = re.compile(r"[-_.:| ]+")
# The least share of the names, and of the known genes among them, that makes a reference. A virus has less.
_LEAST_SHARE = 0.1
_NEARLY_ALL = 0.9
_FEWEST_UNKNOWN_NAMES = 20


def column_names(var: pd.DataFrame, gene_column: str | None = None) -> list[str]:
    """The best name of each column: from `gene_column`, or from a column of symbols if the index holds none."""
    if gene_column is not None and gene_column not in var:
        raise DataError(f"gene_column: var has no column {gene_column!r}. {suggestion(gene_column, var.columns)}")
    names = [str(name).strip() for name in var.index.tolist()]
    column = _symbol_column(var, names) if gene_column is None else var[gene_column]
    if column is None:
        return names
    return [symbol or name for name, symbol in zip(names, _filled_texts(column), strict=True)]


def as_symbols(names: list[str]) -> list[str]:
    """The names without Ensembl ids, where their symbols are known."""
    text = "".join(names)
    if not any(start in text for start in ("ENSG0", "ENSMUSG0", "ensg0", "ensmusg0")):
        return names
    return [symbol_of_id(name) or ENSEMBL_ID.sub("", name).strip("_-|:;() ") or name for name in names]


def are_identifiers(names: list[str]) -> bool:
    """Whether most of the names are numbers or Ensembl ids."""
    return 2 * sum(map(bool, map(_IDENTIFIER.fullmatch, names))) > len(names)


def without_prefixes(names: Sequence[str]) -> list[str]:
    """The names without those of their references. This mixes species, so it serves only to judge a list."""
    bare = list(names)
    for prefix in sorted(_reference_prefixes(names), key=len, reverse=True):
        bare = [name.removeprefix(prefix) for name in bare]
    return bare


def only_prefix(names: Sequence[str], genomes: Sequence[str] | None = None) -> str:
    """The prefix of the one reference, or "". Two species are refused: no list of markers types both."""
    if len(prefixes := _reference_prefixes(names)) > 1:
        raise _two_species(prefixes, f"adata.var_names.str.startswith({min(prefixes)!r})")
    rows = _sampled_rows(len(names))
    ids = [match[0][:-11] for row in rows if (match := re.search(r"ENS(MUS)?G\d{11}", names[row]))]
    if len(starts := _frequent(ids, len(rows))) > 1:
        raise _two_species(starts, f"adata.var_names.str.contains({min(starts)!r})")
    if genomes is not None and not prefixes:
        named = [genomes[row] for row in rows if genomes[row] and _is_approved(names[row])]
        if len(frequent := _frequent(named, len(rows))) > 1:
            raise _two_species(frequent, f"adata.var['genome'] == {min(frequent)!r}")
    return prefixes[0] if prefixes else ""


def _symbol_column(var: pd.DataFrame, names: list[str]) -> pd.Series | None:
    columns = [column for _, column in var.items() if column.dtype.kind in "OSU"]
    if not columns or not names:
        return None
    rows = _sampled_rows(len(names))
    index = [names[row] for row in rows]
    holds_ids = are_identifiers(index)
    if (
        not holds_ids
        and _share(_known_genes(index)) + (kinds_by_name(keys_of(index)) != Kind.GENE).mean() >= _LEAST_KNOWN
    ):
        return None
    samples = [_filled_texts(column.iloc[rows]) for column in columns]
    usual = {key_of(str(column.name)): position for position, column in enumerate(columns)}
    for position in (usual[key] for key in _SYMBOL_COLUMNS if key in usual):
        # The name vouches for the symbols of species that have no table here.
        if _could_be_symbols(samples[position]) and (
            holds_ids or _share(_known_genes(samples[position])) >= _LEAST_KNOWN
        ):
            return columns[position]

    genes = dict(enumerate(map(_known_genes, samples)))
    found = [position for position in genes if _share(genes[position]) >= _LEAST_KNOWN]
    if _share(behind_ids := _known_genes(index)) >= _LEAST_KNOWN:
        found = [position for position in found if _agree(genes[position], behind_ids)]
    if not found:
        return None
    best = max(found, key=lambda position: (not are_identifiers(samples[position]), _share(genes[position])))
    if rivals := [position for position in found if not _agree(genes[position], genes[best])]:
        raise DataError(
            f"The columns {columns[best].name!r} and {columns[rivals[0]].name!r} of var name different genes. "
            "Choose the one that was measured with gene_column (--gene-column), or delete the other."
        )
    return columns[best]


def _filled_texts(column: pd.Series) -> list[str]:
    texts = column.astype("string").fillna("").str.strip().tolist()
    return ["" if text in _MISSING else text for text in texts]


def _could_be_symbols(sample: list[str]) -> bool:
    """Whether the names are neither ids, nor descriptions, nor a few labels. CELLxGENE fills gaps with ids."""
    filled = [name for name in sample if name]
    words = {name for name in filled if " " not in name and not _IDENTIFIER.fullmatch(name)}
    return len(words) > _LEAST_KNOWN * len(filled)


def _known_genes(sample: list[str]) -> list[str]:
    """The key of the known gene that each name stands for, or ""."""
    return [key_of(name) if _is_approved(name) else "" for name in as_symbols(without_prefixes(sample))]


def _share(genes: list[str]) -> float:
    # A repeated name counts once, since labels such as MT or T are symbols too.
    return len(set(genes) - {""}) / len(genes)


def _agree(genes: list[str], others: list[str]) -> bool:
    same = [gene == other for gene, other in zip(genes, others, strict=True) if gene and other]
    return 2 * sum(same) >= len(same)


def _sampled_rows(n_rows: int) -> list[int]:
    """Enough rows to judge a list of names by. They are drawn, since lists are often sorted or interleaved."""
    return sorted(Random(0).sample(range(n_rows), min(n_rows, _SAMPLED_NAMES)))


def _is_approved(name: str) -> bool:
    """Whether a name is a current human or mouse symbol, in any spelling."""
    return any(approved(key_of(name), species) for species in SPECIES)


def _reference_prefixes(names: Sequence[str]) -> list[str]:
    """The prefixes that references put before these names of genes, the most frequent first."""
    sample = [names[row] for row in _sampled_rows(len(names))]
    votes = Counter(prefix for prefix in map(_before_gene, sample) if prefix is not None)
    if 4 * votes[""] > votes.total() and votes[""] >= _LEAST_SHARE * len(sample) and votes[""] > 1:
        return []  # Beside plain genes, a prefix is what keeps the others apart from them.
    least = max(_LEAST_SHARE * votes.total(), _LEAST_SHARE * len(sample), min(2, len(sample)))
    return [prefix for prefix, n in votes.most_common() if prefix and n >= least] or _shared_prefix(sample)


def _before_gene(name: str) -> str | None:
    """The shortest start of a name after which a gene's symbol or id stands."""
    for prefix in ("", *_starts(name)):
        rest = name[len(prefix) :]
        symbol = ENSEMBL_ID.sub("", rest).strip("_-|:;() ")
        # One letter before an id ends a prefix such as GRCh38-2020-A_, though the mouse has a gene a.
        if ENSEMBL_ID.match(rest) or ((len(symbol) > 1 or symbol == rest) and _is_approved(symbol)):
            return prefix
    return None


def _shared_prefix(sample: list[str]) -> list[str]:
    """For species without a table: the longest start that nearly all names share, unless it only numbers them."""
    if len(sample) < _FEWEST_UNKNOWN_NAMES:
        return []
    starts = Counter(start for name in sample for start in _starts(name))
    longest = max((start for start, n in starts.items() if n >= _NEARLY_ALL * len(sample)), key=len, default="")
    n_words = sum(name.removeprefix(longest)[:1].isalpha() for name in sample)
    return [longest] if longest and 2 * n_words > len(sample) else []


def _starts(name: str) -> Iterator[str]:
    return (name[: separator.end()] for separator in _SEPARATOR.finditer(name))


def _frequent(labels: list[str], n_sampled: int) -> list[str]:
    return [label for label, n in Counter(labels).most_common() if n >= max(2, _LEAST_SHARE * n_sampled)]


def _two_species(references: list[str], genes: str) -> DataError:
    return DataError(
        f"The data's genes are from several references ({', '.join(map(repr, sorted(references)))}), as when two "
        "species are mixed. Which is to be typed? Keep its cells, which have most of their counts in its genes, "
        f"and those genes, as in adata[cells, {genes}].copy()."
    )
