"""Spare predictors step in where a panel has none of a type's index markers."""

from itertools import islice

from cytokey.markers.panel import Panel
from cytokey.spec.lists import CellType

ENOUGH_PREDICTORS = 6
"""Spares are weaker than predictors, so more of them only dilute the few good ones."""


def spares_needed(cell_type: CellType, panel: Panel) -> tuple[str, ...]:
    """The first that the panel has, as many as the type lacks predictors."""
    if not cell_type.spare_predictors or panel.features(cell_type.index):
        return ()
    listed = set(panel.features(cell_type.predictors + cell_type.negative))
    missing = max(ENOUGH_PREDICTORS - len(panel.features(cell_type.predictors)), 0)
    found = (gene for gene in cell_type.spare_predictors if set(panel.features([gene])) - listed)
    return tuple(islice(found, missing))
