"""decoupler's networks: a row for each set (`source`) and gene (`target`), with an optional weight."""

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import Columns

_COLUMNS = Columns(required=("source", "target"), optional=("weight",), aliases={"weight": ("mor",)})


def recognises(source: Source) -> bool:
    return _COLUMNS.fit(source)


def read(source: Source) -> Draft:
    draft = Draft(are_sets=source.kind in (None, "gene_sets"))
    nets: dict[Entry, dict[str, float]] = {}
    for row in _COLUMNS.rows(source):
        weights = nets.setdefault(draft.entry(row.filled("source")), {})
        if row.filled("target") in weights:
            raise row.error(f"{row['source']!r} lists {row['target']!r} a second time. Keep one row for each pair.")
        weights[row["target"]] = row.number("weight", 1)
    for entry, weights in nets.items():
        # A repressed gene still belongs to a pathway: a mode gives it a negative loading.
        entry.add_weighted({gene: abs(w) for gene, w in weights.items() if (w != 0 if draft.are_sets else w > 0)})
        entry.negative = [] if draft.are_sets else [gene for gene, weight in weights.items() if weight < 0]
    weighted = [entry.name for entry, weights in nets.items() if set(weights.values()) != {1}]
    fate = (
        "Weights and their signs are lost"
        if draft.are_sets
        else "Weights serve only as signs and to pick index markers"
    )
    draft.note(f"{fate}, and genes of weight 0 are left out, in", weighted)
    return draft
