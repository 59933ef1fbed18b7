"""MAYA's choice of modes: components that no gene dominates, with enough cells past a valley in their density."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cytokey.engine.modes.candidates import Mode, SetValues
from cytokey.engine.modes.components import principal_components
from cytokey.engine.modes.density import N_POINTS, Distribution, interior_peaks, smoothed
from cytokey.spec.steps.modes_nodes import ModesNode

VALLEY_DEPTH = 0.1


def find_modes(genes: SetValues, options: ModesNode) -> Iterator[Mode]:
    found = principal_components(genes.values, genes.weights, genes.means, genes.scales, options.n_components)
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
