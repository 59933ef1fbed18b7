"""Lines up another panel with the one that a model was fitted on, or says why the model does not apply to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells, Columns
from cytokey.engine.counts import Counts, checked_sums
from cytokey.engine.model import Model
from cytokey.engine.modes.modes import Modes
from cytokey.errors import DataError
from cytokey.markers.panel import Panel

SILENT_BELOW = 5e-4
"""A gene with fewer counts per fitted cell is not missed."""

# The shares that may be missing. The published method leans on single markers far more than the refined one.
MAX_LOSS_OF_TOTALS = 0.1
MAX_LOSS_OF_MARKERS = {"refined": 0.3, "published": 0.05}
MAX_LOSS_OF_NODE = 0.15
MAX_LOSS_OF_LOADINGS = 0.2


class MarkerGroup(NamedTuple):
    """Markers that may lose up to a share of their number and of their counts, and none of their proteins."""

    description: str
    markers: Sequence[str]
    max_loss: float


@dataclass(frozen=True, eq=False)
class Transfer:
    """How a model reads another panel. Genes that the model never saw count for nothing, not even in totals."""

    columns: Columns

    missing: tuple[str, ...]
    """Features that the fitted cells expressed and this panel lacks. They are read as zeros."""

    total_factor: float
    """Makes up for the missing genes' share of a cell's total."""

    @classmethod
    def of(cls, model: Model, panel: Panel, columns: Columns, groups: Iterable[MarkerGroup]) -> "Transfer":
        """Refuses a panel that lacks too much of a group, or of what the nodes say they need."""
        counts = _counts(model)
        names, is_protein, sums = np.array(model.features, object), counts.is_protein, np.abs(counts.sums[-1])
        is_expressed = sums >= SILENT_BELOW * counts.n_cells
        position = _positions(names, panel)
        is_missing = ~np.isin(np.arange(len(names)), position)
        genes = np.flatnonzero(~is_protein)

        def require(features: np.ndarray, weights: np.ndarray, most: float, what: str) -> None:
            lost = is_missing[features] & is_expressed[features]
            if lost.any() and (share := weights[lost].sum() / max(weights.sum(), 1e-30)) > most:
                worst = names[features[lost][np.argsort(-weights[lost], kind="stable")]]
                allowed = f"up to {most:.0%}" if most else "none"
                raise DataError(
                    f"The model does not apply to this panel. The data lacks {_listed(worst)}: {share:.0%} of {what}, "
                    f"where {allowed} may be missing. Fit on this panel, or on the genes that both have."
                )

        require(genes, sums[genes], MAX_LOSS_OF_TOTALS, "the counts that the model was fitted on")
        if (is_missing & is_expressed).any():
            for what, features, most in _relied_on(model, groups):
                proteins, needed = features[is_protein[features]], features[~is_protein[features]]
                require(proteins, np.ones(len(proteins)), 0, f"the proteins among {what}")
                require(needed, sums[needed], most, f"the counts of {what}")
                require(needed, is_expressed[needed] * 1.0, most, what)
            for mode, features, loadings in _loadings(model):
                require(features, loadings**2, MAX_LOSS_OF_LOADINGS, f"the squared loadings of {mode!r}")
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


def expressed_features(model: Model) -> list[str]:
    """Those that had any count in the fitted cells."""
    return list(compress(model.features, _counts(model).sums[-1]))


def _counts(model: Model) -> Counts:
    return next(node for node in model.nodes.values() if isinstance(node, Counts))


def _positions(names: np.ndarray, panel: Panel) -> np.ndarray:
    """For each feature of the panel, the model's feature, or -1. Equal names go before other names of a gene."""
    position = pd.Index(names).get_indexer(panel.names)
    unmatched = np.setdiff1d(np.arange(len(names)), position)
    for own, found in zip(unmatched, panel.find(names[unmatched]), strict=True):
        if found >= 0 and position[found] < 0:
            position[found] = own
    return position


def _relied_on(model: Model, groups: Iterable[MarkerGroup]) -> Iterator[tuple[str, np.ndarray, float]]:
    fitted_panel = Panel.from_var(pd.DataFrame(index=pd.Index(model.features)))
    position = np.append(pd.Index(model.features).get_indexer(fitted_panel.names), -1)
    for what, markers, most in groups:
        yield what, np.setdiff1d(position[fitted_panel.find(markers)], -1), most
    for node_id, node in model.nodes.items():
        yield (
            f"the genes that the node {node_id!r} reads",
            np.unique(node.needed_features).astype(np.intp),
            MAX_LOSS_OF_NODE,
        )


def _loadings(model: Model) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    position = pd.Index(model.features)
    for node in model.nodes.values():
        for mode, rows in node.tables["loadings"].groupby("mode", sort=False) if isinstance(node, Modes) else ():
            yield mode, position.get_indexer(rows["gene"]), rows["loading"].to_numpy()


def _listed(names: Sequence[str] | np.ndarray) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
