"""PanglaoDB's table of markers: a row for each cell type and gene, with its species and organ."""

from cytokey.markers.symbols import species_name
from cytokey.registry.formats.choice import choose_organs, choose_species
from cytokey.registry.formats.draft import Draft
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import Columns, Row

_COLUMNS = Columns(
    required=("species", "official gene symbol", "cell type", "organ"),
    optional=("canonical marker", "sensitivity_human", "sensitivity_mouse", "specificity_human", "specificity_mouse"),
)

# MAYA's selection for annotation: the organs whose cells turn up in any tissue, less three types.
COMMON_ORGANS = (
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


def recognises(source: Source) -> bool:
    return _COLUMNS.fit(source)


def read(source: Source) -> Draft:
    draft = Draft(has_organs=True)
    # The download has stray quotation marks. Only a copy that another program saved quotes its cells.
    rows = _COLUMNS.rows(source, quoted="\tofficial gene symbol\t" not in source.text)
    draft.species = _species(source, rows, draft)
    chosen = _for_annotation(source, rows, draft) if source.kind == "gene_sets" else _for_typing(source, rows)
    draft.note(
        "Left out, for lack of a species", [row["official gene symbol"] for row in chosen if not _holds_for(row)]
    )
    for row in chosen:
        if _holds_for(row) and draft.species in (None, *_holds_for(row)):
            entry = draft.entry(row.filled("cell type"))
            entry.add_weighted({row.filled("official gene symbol"): _evidence(row, draft.species or "human")})
    return draft


def _holds_for(row: Row) -> set[str]:
    return set(map(species_name, row["species"].split())) & {"human", "mouse"}


def _species(source: Source, rows: list[Row], draft: Draft) -> str | None:
    scopes = {frozenset(_holds_for(row)) for row in rows} - {frozenset()}
    present = frozenset[str]().union(*scopes)
    if source.species is None and len(present) > 1:
        if len(scopes) == 1:
            return None
        if source.kind == "gene_sets":
            draft.notes.append(
                "No species was chosen, so these are the human sets. Gene matching carries them to mouse."
            )
            return "human"
    return choose_species(source, present)


def _for_typing(source: Source, rows: list[Row]) -> list[Row]:
    organs = choose_organs(source, (row["organ"] for row in rows))
    return [row for row in rows if row["organ"] in organs]


def _for_annotation(source: Source, rows: list[Row], draft: Draft) -> list[Row]:
    named = choose_organs(source, (row["organ"] for row in rows), required=False)
    common = set(map(str.casefold, COMMON_ORGANS))
    chosen = [
        row
        for row in rows
        if row["organ"] in named or (row["organ"].casefold() in common and row["cell type"] not in _UNCOMMON_TYPES)
    ]
    if not chosen:
        return _for_typing(source, rows)
    kept = {row["organ"] for row in chosen}
    draft.note("Organs left out unless named", sorted({row["organ"] for row in rows} - kept - {""}))
    return chosen


def _evidence(row: Row, species: str) -> float:
    # Despite its name, PanglaoDB's "specificity" is how often the gene is seen in other types.
    margin = row.number(f"sensitivity_{species}", 0) - row.number(f"specificity_{species}", 0)
    return max(margin, _LEAST_EVIDENCE) * (2 if row.number("canonical marker", 0) else 1)
