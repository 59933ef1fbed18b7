"""decoupler's networks: a row for each set (`source`) and gene (`target`), with an optional weight."""

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import Columns

_COLUMNS = Columns(required=("source", "target"), optional=("weight",), aliases={"weight": ("mor",)})


def recognises(source: Source) -> bool:
    return _COLUMNS.fit(source)


def read(source: Source) -> Draft:
    nets: dict[str, dict[str, float]] = {}
    for row in _COLUMNS.rows(source):
        weights = nets.setdefault(row.filled("source"), {})
        if row.filled("target") in weights:
            raise row.error(f"{row['source']!r} lists {row['target']!r} a second time. Keep one row for each pair.")
        weights[row["target"]] = row.number("weight", 1)
    draft = Draft(are_sets=source.kind in (None, "gene_sets"))
    for name, weights in nets.items():
        entry = Entry(name)
        draft.entries.append(entry)
        # A repressed gene still belongs to a pathway: a mode gives it a negative loading.
        entry.add_weighted({gene: abs(w) for gene, w in weights.items() if (w != 0 if draft.are_sets else w > 0)})
        entry.negative = [] if draft.are_sets else [gene for gene, weight in weights.items() if weight < 0]
    weighted = [name for name, weights in nets.items() if set(weights.values()) != {1}]
    fate = (
        "Weights and their signs are lost"
        if draft.are_sets
        else "Weights serve only as signs and to pick index markers"
    )
    draft.note(f"{fate}, and genes of weight 0 are left out, in", weighted)
    return draft
