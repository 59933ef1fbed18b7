"""Spare predictors step in where a panel has none of a type's index markers."""

from itertools import islice

from cytokey.markers.panel import Panel
from cytokey.spec.lists import CellType

ENOUGH_PREDICTORS = 6
"""Spares are weaker than predictors, so more of them only dilute the few good ones."""

FEWEST_PREDICTORS = 3
"""A spare or two would name cells of any organ that happen to have them."""


def spares_needed(cell_type: CellType, panel: Panel) -> tuple[str, ...]:
    """The first that the panel has, as many as the type lacks predictors."""
    if not cell_type.spare_predictors or panel.features(cell_type.index):
        return ()
    listed = set(panel.features(cell_type.predictors + cell_type.negative))
    n_predictors = len(panel.features(cell_type.predictors))
    found = (gene for gene in cell_type.spare_predictors if set(panel.features([gene])) - listed)
    needed = tuple(islice(found, max(ENOUGH_PREDICTORS - n_predictors, 0)))
    return needed if n_predictors + len(needed) >= FEWEST_PREDICTORS else ()
