"""Lines up another panel with the one that a model was fitted on, or says why the model does not apply to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells, Columns
from cytokey.engine.counts import checked_sums
from cytokey.engine.model import Model
from cytokey.engine.op import in_order
from cytokey.errors import DataError
from cytokey.markers.panel import Panel
from cytokey.spec.base import abridged

SILENT_BELOW = 5e-4
"""A gene with fewer counts per fitted cell is not missed."""

# The shares that may be missing: of all counts, and of the genes that any one operation reads.
MAX_LOSS_OF_TOTALS = 0.1
MAX_LOSS_OF_OPERATION = 0.15


@dataclass(frozen=True, eq=False)
class Transfer:
    """How a model reads another panel. Genes that the model never saw count for nothing, not even in totals."""

    columns: Columns

    missing: tuple[str, ...]
    """Features that the fitted cells expressed and this panel lacks. They are read as zeros."""

    total_factor: float
    """Makes up for the missing genes' share of a cell's total."""

    @classmethod
    def of(cls, model: Model, panel: Panel, columns: Columns) -> "Transfer":
        """Refuses a panel that lacks too much of what the steps rely on."""
        names, is_protein, sums = np.array(model.features, object), model.is_protein, np.abs(model.mean_counts)
        is_expressed = (sums >= SILENT_BELOW) | (is_protein & is_protein.all())  # Scaled channels have a mean of 0.
        position = _positions(names, panel)
        is_missing = ~np.isin(np.arange(len(names)), position)
        genes = np.flatnonzero(~is_protein)

        def require(features: np.ndarray, weights: np.ndarray, most: float, what: str) -> None:
            lost = is_missing[features] & is_expressed[features]
            if lost.any() and (share := weights[lost].sum() / max(weights.sum(), 1e-30)) > most:
                worst = names[features[lost][np.argsort(-weights[lost], kind="stable")]]
                listed, allowed = abridged(tuple(worst), 5), f"up to {most:.0%}" if most else "none"
                raise DataError(
                    f"The model does not apply to this panel. The data lacks {listed}: {share:.0%} of {what}, "
                    f"where {allowed} may be missing. Fit on this panel, or on the genes that both have."
                )

        require(genes, sums[genes], MAX_LOSS_OF_TOTALS, "the counts that the model was fitted on")
        if (is_missing & is_expressed).any():
            for what, features, most, weights in _reliances(model):
                if weights is not None:
                    require(features, weights, most, what)
                    continue
                proteins, needed = features[is_protein[features]], features[~is_protein[features]]
                require(proteins, np.ones(len(proteins)), 0, f"the proteins among {what}")
                require(needed, sums[needed], most, f"the counts of {what}")
                require(needed, is_expressed[needed] * 1.0, most, what)
        kept = sums[genes][~is_missing[genes]].sum()
        return cls(
            Columns(np.append(position, -1).astype(np.int32)[columns.feature_of_column], is_protein, model.depth),
            tuple(names[is_missing & is_expressed]),
            float(sums[genes].sum() / kept) if kept else 1.0,
        )

    def prepare(self, assume_counts: bool, cells: Cells) -> None:
        """Check a block as a fit would, and put its totals on the fitted scale."""
        checked_sums(assume_counts, cells)
        if self.total_factor != 1:
            cells.totals = cells.totals * self.total_factor


def _positions(names: np.ndarray, panel: Panel) -> np.ndarray:
    """For each feature of the panel, the model's feature, or -1. Equal names go before other names of a gene."""
    position = pd.Index(names).get_indexer(panel.names)
    unmatched = np.setdiff1d(np.arange(len(names)), position)
    for own, found in zip(unmatched, panel.find(names[unmatched]), strict=True):
        if found >= 0 and position[found] < 0:
            position[found] = own
    return position


def _reliances(model: Model) -> Iterator[tuple[str, np.ndarray, float, np.ndarray | None]]:
    position = pd.Index(model.features)
    for name, output in model.outputs.items():
        for what, features, most, weights in model.document.steps[name].relied_on(name, output):
            yield what, position.get_indexer(features), most, weights
    for name, output in model.outputs.items():
        for op in in_order(output.ops, settle=True):
            if "features" in op.arguments:
                yield f"the genes that the step {name!r} reads", op.arguments["features"], MAX_LOSS_OF_OPERATION, None
