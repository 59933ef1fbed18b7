"""How far each marker is switched on around each landmark, on a scale that means the same in any sample.

A z-score cannot say that a type is absent, or that it fills the sample. Here a marker is on to the degree that it
reaches its own peak, and a peak below the level of a typical gene counts for little.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.sparse import dense_product, dense_rows, dot, row_range
from cytokey.engine.threads import map_slices
from cytokey.engine.typing.markers import Markers

OWN_SHARE = 0.1
"""Of a cell in each of two averages over its neighbours."""

BACKGROUND_QUANTILE = 0.2
MIN_PEAK_CELLS = 5
EXCLUSIVE_FOLD = 6
QUANTILE_CELLS = 2000

UBIQUITY_PENALTY, MAX_UBIQUITY_PENALTY = 5, 2
"""A marker that most cells have a little of is probably ambient, and needs a higher level to count as on."""

PRIOR_COUNTS = 3
"""How many of a cell's own counts weigh as much as its neighbours' level."""


@dataclass(frozen=True, eq=False)
class Expression:
    """Landmarks by a level's markers. RNA is in units of the typical gene, and a protein in units of its background."""

    smoothed: np.ndarray

    counts: sp.csr_array
    columns: np.ndarray
    units: np.ndarray

    exposure: np.ndarray
    """Each cell's depth over the mean depth."""

    is_protein: np.ndarray
    background: np.ndarray
    peak: np.ndarray
    headroom: np.ndarray

    is_exclusive: np.ndarray
    """Whether a marker is strong in a few cells, and faint in nine out of ten."""

    @classmethod
    def of(cls, markers: Markers, columns: np.ndarray, cells: Cells, links: sp.csr_array) -> "Expression":
        counts, is_protein = markers(cells), markers.is_protein[columns]
        averaging = (1 - OWN_SHARE) * links + sp.diags_array(1 - (1 - OWN_SHARE) * links.sum(axis=1))
        averaging = sp.csr_array(averaging, dtype=np.float32)
        once = map_slices(lambda rows: dense_product(row_range(averaging, rows), counts, columns), len(cells), 2048)
        smoothed = dot(averaging, np.concatenate(once))
        if is_protein.any():
            # Antibodies are measured well in each cell, and may tell apart what the graph of RNA mixes.
            smoothed[:, is_protein] = dense_rows(counts, np.arange(len(cells)), columns[is_protein])

        some = np.flatnonzero(~cells.is_empty)
        ordered = np.sort(smoothed[some[:: 1 + len(some) // QUANTILE_CELLS]].T, axis=1)
        low, middle, high = (ordered[:, int(share * ordered.shape[1])] for share in (BACKGROUND_QUANTILE, 0.5, 0.9))
        peak = high_values(smoothed)
        units = np.where(is_protein, np.maximum(low, 0.02 * peak), markers.counts.typical_gene)
        units = np.maximum(units, 1e-9).astype(np.float32)
        smoothed /= units
        headroom = 1 + np.minimum(UBIQUITY_PENALTY * middle / units, MAX_UBIQUITY_PENALTY)
        exposure = (cells.totals / max(markers.counts.mean_total, 1e-9)).astype(np.float32)
        is_exclusive = peak > np.maximum(EXCLUSIVE_FOLD * high, 2 * units)
        background = np.minimum(low / units, 1)
        return cls(
            smoothed, counts, columns, units, exposure, is_protein, background, peak / units, headroom, is_exclusive
        )

    def on(self, levels: np.ndarray) -> np.ndarray:
        """From 0 to 1, for any rows of levels."""
        return degree(levels, self.background, self.peak - self.background + self.headroom)

    def support(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """These landmarks by types: how far the type's markers are on."""
        return np.concatenate(map_slices(lambda part: self.on(self.smoothed[rows[part]]) @ weights, len(rows), 1024))

    def contrast(self, rows: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `support`, to choose among types known to be present; and each type's weight that is too faint to count.

        Peaks are those of the cells `inside` the level, and a cell's own counts have a say.
        """
        span = np.maximum(high_values(self.smoothed[inside]) - self.background, 0)
        reliable = weights * (span / (span + 1))[:, None]

        def of(part: slice) -> np.ndarray:
            return degree(self._own_levels(rows[part]), self.background, span + 0.01) @ reliable

        return np.concatenate(map_slices(of, len(rows), 1024)), 1 - np.maximum(reliable, 0).sum(axis=0)

    def _own_levels(self, rows: np.ndarray) -> np.ndarray:
        """The gamma-Poisson estimate of each cell's level, with its neighbours' as the prior mean."""
        exposure = self.exposure[rows, None]
        observed = dense_rows(self.counts, rows, self.columns) * exposure
        around = self.smoothed[rows]
        levels = (observed + PRIOR_COUNTS) / (exposure * self.units + PRIOR_COUNTS / (around + 1e-3))
        levels[:, self.is_protein] = around[:, self.is_protein]
        return levels


def degree(levels: np.ndarray, start: np.ndarray | np.float32, span: np.ndarray) -> np.ndarray:
    """The square root of how far levels have come from `start` across `span`, from 0 to 1."""
    shares = levels - start
    shares /= np.maximum(span, 1e-6)
    return np.sqrt(np.clip(shares, 0, 1, out=shares), out=shares)


def high_values(values: np.ndarray) -> np.ndarray:
    """Each column's peak, passing over the few rows that an outlier may have raised."""
    rank = min(max(MIN_PEAK_CELLS, len(values) // 400), len(values))

    def highest(rows: slice) -> np.ndarray:
        block = values[rows].T.copy()
        block.partition(max(block.shape[1] - rank, 0), axis=1)
        return block[:, -rank:]

    return np.sort(np.hstack(map_slices(highest, len(values), 1024)), axis=1)[:, -rank]
