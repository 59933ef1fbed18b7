"""The programs and modes of a page."""

from collections.abc import Iterator

import numpy as np

from cytokey.report.marks import id_of
from cytokey.report.packing import Json, records
from cytokey.steps.modes.result import ModesResult

_GENES_OF_MODE = 40


def modes_of(modes: ModesResult) -> Iterator[Json]:
    """Program after program, each with its leader first."""
    genes = modes.signed_genes(_GENES_OF_MODE)
    for row in records(modes.table.reset_index()):
        mode = row["mode"]
        yield {
            "id": id_of(modes, "mode", mode),
            "name": mode,
            "step": modes.name,
            "program": id_of(modes, "mode", row["program"]),
            "scored": id_of(modes, "scored"),
            "genes": genes[mode],
            "caveats": modes.caveats(mode),
            "threshold": row["threshold"],
            "variance": row["explained_variance"],
            "depth": row["depth_correlation"],
        }


def cells_of(modes: ModesResult) -> Iterator[tuple[str, np.ndarray]]:
    """The cells that the step scored, and those that are active in each mode."""
    yield id_of(modes, "scored"), np.flatnonzero(modes.is_scored)
    names = modes.activities.columns
    is_active = modes.activities.to_numpy() >= modes.table["threshold"][names].to_numpy()
    for mode, column in zip(names, is_active.T, strict=True):
        yield id_of(modes, "mode", mode), np.flatnonzero(column & modes.is_scored)
