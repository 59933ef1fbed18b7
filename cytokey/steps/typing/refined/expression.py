"""Each marker's level around each landmark, and the scales that say whether it is on."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.graph import N_NEIGHBOURS, Graph
from cytokey.engine.intensities import Intensities
from cytokey.engine.op import Op
from cytokey.engine.sparse import dot
from cytokey.engine.study import Context
from cytokey.engine.threads import map_slices
from cytokey.markers.usual_levels import usual_levels
from cytokey.steps.typing.nodes import MarkerCounts

OFF_BELOW, ON_FROM = 0.3, 0.6
"""On the scale of `Expression.on`: about a tenth and a third of the way to a marker's peak."""

BACKGROUND_QUANTILE = 0.2
QUANTILE_CELLS = 2000
CHUNK = 512
"""Rows at a time, so that a table of them by markers stays in the cache."""


@dataclass(frozen=True, eq=False)
class Expression:
    """Arrays but `levels` have a value for each marker, in counts of a cell of the mean depth."""

    levels: np.ndarray
    """Landmarks by markers: counts averaged twice over the graph. An antibody is measured well, and keeps its own."""

    unit: np.ndarray
    """The level of the typical gene, or an antibody's background."""

    noise: np.ndarray
    """Differences below this mean little."""

    background: np.ndarray
    peak: np.ndarray

    usual_off: np.ndarray
    usual_on: np.ndarray

    has_usual: np.ndarray
    """Whether those two are known from other studies, and not guessed from this one."""

    n_neighbours: float

    averaging: sp.csr_array
    """Landmarks by landmarks: one average over a cell and its neighbours."""

    one_count: Op
    """What one count of a cell comes to, once the cell is scaled to the mean depth."""

    remoteness: Op
    """The log of how far a cell is from its neighbours' centre in the embedding, over how far they are from theirs."""

    intensities: Intensities | None = None
    """If all markers are antibodies: their channels, and then the panel's others."""

    def on(self, levels: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From 0 at the sample's background to 1 at its peak. A peak no higher than a typical gene counts for less."""
        background = self.background[columns]
        return degree(levels, background, self.peak[columns] - background + self.unit[columns])

    def as_usual(self, logs: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """About 0 at a marker's usual level when off, and 1 at that when on. `logs` are of levels plus noise."""
        shares = logs - np.log(self.usual_off + self.noise)[columns]
        shares /= self.usual_span[columns] + 0.3
        return np.clip(shares, -0.3, 1.2, out=shares)

    @property
    def usual_span(self) -> np.ndarray:
        return np.log((self.usual_on + self.noise) / (self.usual_off + self.noise))

    @property
    def specificity(self) -> np.ndarray:
        """From 0 for a gene that all cell types express alike, towards 1."""
        return self.usual_span / (self.usual_span + 1)

    @property
    def expected(self) -> np.ndarray:
        """The level to look for: the sample's peak or, where no cell may have the marker, a part of the usual one."""
        return np.maximum(self.peak, 0.3 * self.usual_on)

    @property
    def telling(self) -> np.ndarray:
        """From 0 to 1: whether a marker is specific, and strong enough to be measured."""
        return self.specificity * self.expected / (self.expected + 2 * self.noise) + 1e-4


def fit_expression(context: Context, markers: MarkerCounts, graph: Graph) -> Expression:
    cells, is_protein = graph.landmarks.cells, markers.is_protein
    counts, links, some = markers.values(cells), graph.links(cells), np.flatnonzero(~cells.is_empty)
    n_neighbours = float(np.clip(links.nnz / len(some), 1, N_NEIGHBOURS))
    shared = 1 - max(0.1, 1 / (n_neighbours + 1))
    averaging = sp.csr_array(shared * links + sp.diags_array(1 - shared * links.sum(axis=1)), dtype=np.float32)
    levels = dot(averaging, dot(averaging, own := counts.toarray()))
    levels[:, is_protein] = own[:, is_protein]

    ordered = np.sort(levels[some[:: 1 + len(some) // QUANTILE_CELLS]].T.copy(), axis=1)
    low = ordered[:, int(BACKGROUND_QUANTILE * ordered.shape[1])]
    peak = high_values(levels, len(some))
    unit = np.where(is_protein, np.maximum(low, 0.02 * peak), markers.counts.typical_gene) + 1e-9
    noise = 0.15 * unit + ~is_protein / (6 * (n_neighbours + 1))
    background = np.minimum(low, unit)
    listed_as = {int(markers.features[column]): name for name, column in reversed(markers.column_of.items())}
    usual = usual_levels(context.panel.names, listed_as, markers.counts.sums[-1] / markers.counts.n_cells)
    has_usual = ~np.isnan(usual.on[markers.features])
    usual_off = np.where(has_usual, usual.off[markers.features], background)
    usual_on = np.where(has_usual, usual.on[markers.features], peak + 2 * unit)
    unit, noise, background, usual_off, usual_on = np.array([unit, noise, background, usual_off, usual_on], np.float32)
    scales = unit, noise, background, peak, usual_off, usual_on, has_usual
    channels = np.append(markers.features, np.setdiff1d(cells.columns.antibodies, markers.features))
    intensities = Intensities.of(cells, channels, graph.landmarks.by_slide) if is_protein.all() else None
    one_count = _one_count(markers.counts.mean_total)
    return Expression(levels, *scales, n_neighbours, averaging, one_count, _remoteness(graph), intensities)


def _one_count(mean_total: float) -> Op:
    if not mean_total:  # Antibodies alone are not scaled.
        return ops.constant(np.float32(1))
    return mean_total / ops.narrow(ops.fact("total"), "float32").at_least(1e-3 * mean_total)


def _remoteness(graph: Graph) -> Op:
    points, cells = graph.atlas.embedding.points, graph.landmarks.cells
    squares = ops.summarise(points - ops.linear(graph.links, points(cells)), "squares") + 0.02
    return np.log(squares / (ops.pick(ops.linear(graph.links, squares(cells)[:, None]), 0) + 1e-3))


def degree(levels: np.ndarray, start: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The square root of how far levels have come from `start` across `span`, from 0 to 1."""
    shares = levels - start
    shares /= span
    return np.sqrt(np.clip(shares, 0, 1, out=shares), out=shares)


def high_values(values: np.ndarray, n_cells: int) -> np.ndarray:
    """Each column's peak, passing over the few of `n_cells` that an outlier may have raised."""
    rank = int(np.clip(n_cells // 20, 1, max(5, n_cells // 400)))

    def highest(rows: slice) -> np.ndarray:
        block = values[rows].T.copy()
        block.partition(max(block.shape[1] - rank, 0), axis=1)
        return block[:, -rank:]

    return np.sort(np.hstack(map_slices(highest, len(values), 1024)), axis=1)[:, -rank]


def as_shares(weights: np.ndarray) -> np.ndarray:
    """Each column divided by its sum. A column of zeros stays one."""
    return (weights / np.maximum(weights.sum(axis=0), 1e-30)).astype(np.float32)
