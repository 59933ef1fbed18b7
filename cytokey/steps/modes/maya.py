"""MAYA's choice of modes: components that no gene dominates, with enough cells past a valley in their density."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.op import Op
from cytokey.engine.sparse import scale_rows
from cytokey.steps.modes.components import Mode, SetValues, principal_components
from cytokey.steps.modes.density import N_POINTS, Distribution, interior_peaks, smoothed
from cytokey.steps.modes.step import Criteria

VALLEY_DEPTH = 0.1


@dataclass(frozen=True, eq=False)
class LogCpm:
    """MAYA's measure of expression: log(1 + counts per million)."""

    def values(self, counts: sp.csr_array, totals: np.ndarray) -> sp.csr_array:
        values = scale_rows(counts, 1e6 / np.maximum(totals, 1e-9))
        np.log1p(values.data, out=values.data)
        return values

    def trust(self, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals))

    def precision(self, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals))

    def projecting(self, features: np.ndarray, used: np.ndarray, weights: sp.csr_array, centres: np.ndarray) -> Op:
        return ops.linear(np.log1p(ops.select(features[used], 1e6)), weights, -centres)


def find_modes(genes: SetValues, options: Criteria) -> Iterator[Mode]:
    found = principal_components(genes.by_gene, genes.weights, genes.means, genes.scales, options.n_components)
    for number, (loadings, variance) in enumerate(zip(found.loadings.T, found.variances, strict=True), 1):
        is_informative = False
        if np.abs(loadings).max() < options.max_loading and variance > 1e-6 * genes.total_variance:
            scores = genes.scores(loadings)
            members = scores.values[genes.is_member]
            low, high = members.min(), members.max()
            threshold = valley(scores, low, high)
            if threshold is not None and scores.share_from(threshold) >= options.min_share:
                is_informative = True
                yield Mode(number, variance, loadings, scores, low, high, threshold)
        if not is_informative and number > 1 and not options.all_components:
            return


def valley(scores: Distribution, low: float, high: float) -> float | None:
    """The rightmost valley that is deep enough, at the usual bandwidth or else at half of it."""
    if high <= low:
        return None
    histogram, step = scores.histogram(low, high), (high - low) / (N_POINTS - 1)
    for width in scores.bandwidth / step / np.array([1, 2]):
        density = smoothed(histogram, width)
        peaks = interior_peaks(density)
        if len(peaks) < 2:
            continue
        peaks = peaks[density[peaks].argmax() :]
        for left, right in reversed(list(pairwise(peaks))):
            bottom = left + int(density[left:right].argmin())
            if max(density[left], density[right]) - density[bottom] >= VALLEY_DEPTH * density[peaks[0]]:
                return low + bottom * step
    return None
