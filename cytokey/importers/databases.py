"""The files of public collections of markers and gene sets: GMT, scType, PanglaoDB, CellMarker and decoupler."""

import re
from collections import Counter, defaultdict

from cytokey.importers.entry import Entry
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Convertible, Outline, as_kind
from cytokey.importers.rows import ExpectedColumns, NamedRow, choose_organs, choose_species, rows_of_organs
from cytokey.importers.typed_lists import split_genes
from cytokey.markers.symbols import is_symbol, species_name
from cytokey.spec import GeneSets
from cytokey.text import NumberedRow, split_rows

_GMT_WEIGHT = re.compile(r",(-?)[\d.]+$")  # Enrichr writes ISG15,1.0.
_GMT_SHAPE = "Write a name, a description and the genes, with tabs between them."

SCTYPE = ExpectedColumns(required=("cellName", "geneSymbolmore1"), optional=("tissueType", "geneSymbolmore2"))

PANGLAODB = ExpectedColumns(
    required=("species", "official gene symbol", "cell type", "organ"),
    optional=("canonical marker", "sensitivity_human", "sensitivity_mouse", "specificity_human", "specificity_mouse"),
)

# MAYA's selection for annotation: the organs whose cells turn up in any tissue, less three types.
_COMMON_ORGANS = (
    "Connective tissue",
    "Smooth muscle",
    "Immune system",
    "Vasculature",
    "Blood",
    "Epithelium",
    "Skeletal muscle",
)
_UNCOMMON_TYPES = ("Gamma delta T cells", "Endothelial cells (aorta)", "Endothelial cells (blood brain barrier)")

_LEAST_EVIDENCE = 0.01

CELLMARKER = ExpectedColumns(
    required=("species", "tissue_class", "cell_name", "Symbol"), optional=("cellontology_id", "marker", "PMID")
)

DECOUPLER = ExpectedColumns(required=("source", "target"), optional=("weight",), aliases={"weight": ("mor",)})


def is_gmt(file: MarkerFile) -> bool:
    return ".gmt" in map(str.lower, file.path.suffixes)


def read_gmt(file: MarkerFile) -> Outline:
    """GMT: on each line a set's name, a description and its genes, with tabs between them."""
    outline = Outline(are_sets=True)
    sets: dict[str, Entry] = {}
    empty = []
    rows = _gmt_rows(file)
    lacks_descriptions = all(len(row) > 1 and row[1] not in row[0] and is_symbol(row[1]) for _, row in rows)
    if lacks_descriptions:
        outline.note("Taken as genes, though they stand where descriptions should", [row[1] for _, row in rows])
    for line, (name, *rest) in rows:
        if not name:
            raise file.error("This set has no name. Start the line with one.", line)
        genes = rest if lacks_descriptions else rest[1:]
        # A repressed gene still belongs to a pathway, but speaks against a type.
        sign = "" if file.kind in (None, "gene_sets") else r"\1"
        entry = Entry(name, positive=[_GMT_WEIGHT.sub(sign, gene) if "," in gene else gene for gene in genes if gene])
        if not entry.positive:
            if sets and not rest and " " in name:
                raise file.error(f"This line has no tabs. {_GMT_SHAPE}", line)
            empty.append(name)
        elif set(sets.setdefault(name, entry).positive) != set(entry.positive):
            raise file.error(f"{name!r} stands above too, with other genes. Rename or remove one.", line)
    if not sets:
        raise file.error(f"No line has genes. {_GMT_SHAPE}")
    outline.entries = list(sets.values())
    outline.note("Left out, for lack of genes", empty)
    return outline


def write_gmt(document: Convertible) -> tuple[str, list[str]]:
    gene_sets, notes = as_kind(document, "gene_sets")
    assert isinstance(gene_sets, GeneSets)
    rows = ([name, "na", *genes] for name, genes in gene_sets.sets.items())
    return "".join("\t".join(f'"{cell}"' if _is_quoted(cell) else cell for cell in row) + "\n" for row in rows), notes


def read_sctype(file: MarkerFile) -> Outline:
    """scType's database: a row for each tissue and cell type, with its positive and negative genes."""
    outline = Outline(has_organs=True)
    for row in rows_of_organs(file, SCTYPE.rows(file), "tissueType"):
        entry = outline.entry(row.filled("cellName"))
        # scType ignores spaces, even within a symbol.
        entry.positive += split_genes(row["geneSymbolmore1"].replace(" ", ""))
        entry.negative += split_genes(row["geneSymbolmore2"].replace(" ", ""))
    return outline


def read_panglaodb(file: MarkerFile) -> Outline:
    """PanglaoDB's table of markers: a row for each cell type and gene, with its species and organ."""
    outline = Outline(has_organs=True)
    # The download has stray quotation marks. Only a copy that another program saved quotes its cells.
    rows = PANGLAODB.rows(file, quoted="\tofficial gene symbol\t" not in file.text)
    outline.species = _panglaodb_species(file, rows, outline)
    chosen = (
        _rows_for_annotation(file, rows, outline) if file.kind == "gene_sets" else rows_of_organs(file, rows, "organ")
    )
    outline.note(
        "Left out, for lack of a species", [row["official gene symbol"] for row in chosen if not _holds_for(row)]
    )
    for row in chosen:
        if _holds_for(row) and outline.species in (None, *_holds_for(row)):
            entry = outline.entry(row.filled("cell type"))
            entry.add_weighted({row.filled("official gene symbol"): _evidence(row, outline.species or "human")})
    return outline


def read_cellmarker(file: MarkerFile) -> Outline:
    """CellMarker 2.0: a row for each marker and each paper that reports it."""
    rows = CELLMARKER.rows(file)
    species = choose_species(file, (row["species"] for row in rows))
    rows = [row for row in rows if species_name(row["species"]) in (species, "")]
    rows = rows_of_organs(file, rows, "tissue_class")
    by_type = defaultdict(list)
    for row in rows:
        by_type[row.filled("cell_name").casefold()].append(row)
    outline = Outline([_cellmarker_entry(reports) for reports in by_type.values()], has_organs=True, species=species)
    outline.note("Left out, for lack of a gene symbol", [row["marker"] for row in rows if not row["Symbol"]])
    return outline


def read_decoupler(file: MarkerFile) -> Outline:
    """decoupler's networks: a row for each set (`source`) and gene (`target`), with an optional weight."""
    outline = Outline(are_sets=file.kind in (None, "gene_sets"))
    nets: dict[Entry, dict[str, float]] = {}
    for row in DECOUPLER.rows(file):
        weights = nets.setdefault(outline.entry(row.filled("source")), {})
        if row.filled("target") in weights:
            raise row.error(f"{row['source']!r} lists {row['target']!r} a second time. Keep one row for each pair.")
        weights[row["target"]] = row.number("weight", 1)
    for entry, weights in nets.items():
        # A repressed gene still belongs to a pathway: a mode gives it a negative loading.
        entry.add_weighted({gene: abs(w) for gene, w in weights.items() if (w != 0 if outline.are_sets else w > 0)})
        entry.negative = [] if outline.are_sets else [gene for gene, weight in weights.items() if weight < 0]
    weighted = [entry.name for entry, weights in nets.items() if set(weights.values()) != {1}]
    fate = (
        "Weights and their signs are lost"
        if outline.are_sets
        else "Weights serve only as signs and to pick index markers"
    )
    outline.note(f"{fate}, and genes of weight 0 are left out, in", weighted)
    return outline


def _gmt_rows(file: MarkerFile) -> list[NumberedRow]:
    # GMT has no quoting, but a spreadsheet that saves it puts quotes around some cells.
    rows = (
        (line, [cell[1:-1] if _is_quoted(cell) else cell for cell in cells])
        for line, cells in split_rows(file.text, "\t", file.path, quoted=False)
    )
    return [(line, cells) for line, cells in rows if not _is_comment(cells)]


def _is_quoted(cell: str) -> bool:
    return cell.startswith('"') and cell.endswith('"')


def _is_comment(cells: list[str]) -> bool:
    """A set may be named #1."""
    return cells[0].startswith("#") and not (cells[2:] and (cells[1] in ("na", "") or any(map(is_symbol, cells[2:]))))


def _holds_for(row: NamedRow) -> set[str]:
    return set(map(species_name, row["species"].split())) & {"human", "mouse"}


def _panglaodb_species(file: MarkerFile, rows: list[NamedRow], outline: Outline) -> str | None:
    scopes = {frozenset(_holds_for(row)) for row in rows} - {frozenset()}
    present = frozenset[str]().union(*scopes)
    if file.species is None and len(present) > 1:
        if len(scopes) == 1:
            return None
        if file.kind == "gene_sets":
            outline.notes.append(
                "No species was chosen, so these are the human sets. Gene matching carries them to mouse."
            )
            return "human"
    return choose_species(file, present)


def _rows_for_annotation(file: MarkerFile, rows: list[NamedRow], outline: Outline) -> list[NamedRow]:
    named = choose_organs(file, (row["organ"] for row in rows), required=False)
    common = set(map(str.casefold, _COMMON_ORGANS))
    chosen = [
        row
        for row in rows
        if row["organ"] in named or (row["organ"].casefold() in common and row["cell type"] not in _UNCOMMON_TYPES)
    ]
    if not chosen:
        return rows_of_organs(file, rows, "organ")
    kept = {row["organ"] for row in chosen}
    outline.note("Organs left out unless named", sorted({row["organ"] for row in rows} - kept - {""}))
    return chosen


def _evidence(row: NamedRow, species: str) -> float:
    # Despite its name, PanglaoDB's "specificity" is how often the gene is seen in other types.
    margin = row.number(f"sensitivity_{species}", 0) - row.number(f"specificity_{species}", 0)
    return max(margin, _LEAST_EVIDENCE) * (2 if row.number("canonical marker", 0) else 1)


def _cellmarker_entry(reports: list[NamedRow]) -> Entry:
    terms = Counter(row["cellontology_id"].replace("_", ":") for row in reports)
    ontology = next((term for term, _ in terms.most_common() if re.fullmatch(r"CL:[0-9]{7}", term)), None)
    entry = Entry(reports[0]["cell_name"], ontology=ontology)
    papers = dict.fromkeys((row["Symbol"], row["PMID"]) for row in reports if row["Symbol"])
    entry.add_weighted(Counter(gene for gene, _ in papers))
    return entry
