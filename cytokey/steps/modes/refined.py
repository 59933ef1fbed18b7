"""Our choice of modes: genes that vary together beyond noise, depth and outliers, and set a group of cells apart."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.numerics import detection_chances
from cytokey.engine.op import Op
from cytokey.engine.sparse import with_data
from cytokey.steps.modes.components import Mode, SetValues, principal_components, weighted_rows
from cytokey.steps.modes.density import N_POINTS, Distribution, smoothed
from cytokey.steps.modes.step import Criteria

SHALLOW_SHARE = 0.1
MOST_EXPECTED_COUNTS = 1.0

FEWEST_ACTIVE = 8
"""Fewer cells than this are outliers, not a state."""

EXTREME_SHARE = 0.001

NOISE_MARGIN = 1.1
"""How far a component's variance must exceed the largest that independent genes give."""

SPILL_MARGIN = 1.1
"""A further margin where there is spill-over. Its estimate is rough, and what it misses moves many genes together."""

ONE_SIDED = 0.75
"""If genes of one sign hold this much of the squared loadings, being active means expressing them."""

WIDTHS = (0.5, 1, 2, 4)
"""Bandwidths, in standard deviations of the noise. Finer ones would show single counts as peaks."""

SIGNIFICANCE = 3.0
SHALLOWEST_VALLEY = 0.15

CLEAR_REACH = 4.0
"""In standard deviations of the bulk. A bell curve has 3 cells in 100,000 this far above its middle."""


@dataclass(frozen=True, eq=False)
class Detection:
    """The chance that a gene would still be detected if the cell's counts were thinned to a common depth.

    Under Poisson sampling its expectation is `1 - exp(-depth * share)` at any total above that depth, whatever the
    gene's true share of the cell. The mean of a logarithm instead rises with the total, in all genes at once.
    """

    depth: float
    """The total that all but the shallowest cells reach."""

    ample_depth: float
    """The total that only the deepest cells exceed."""

    gene_depths: np.ndarray
    """Less than `depth` for an abundant gene, which would otherwise be detected in every cell."""

    @classmethod
    def of(cls, counts: sp.csr_array, totals: np.ndarray, weights: np.ndarray) -> "Detection":
        if not len(totals):
            return cls(1.0, 1.0, np.ones(counts.shape[1], np.float32))
        depth, ample = Distribution(totals, weights).quantiles([SHALLOW_SHARE, 1 - SHALLOW_SHARE]).tolist()
        shares = counts.T @ (weights / totals).astype(np.float32) / weights.sum()
        return cls(depth, ample, np.minimum(depth, MOST_EXPECTED_COUNTS / np.maximum(shares, 1e-12)).astype(np.float32))

    def values(self, counts: sp.csr_array, totals: np.ndarray) -> sp.csr_array:
        return detection_chances(counts, totals, self.gene_depths)

    def trust(self, totals: Any) -> Any:
        """Shrinks the scores of shallow cells, so that they are no noisier than those at the common depth."""
        return np.sqrt(np.minimum(totals / self.depth, 1))

    def precision(self, totals: np.ndarray) -> np.ndarray:
        """How much a cell tells about how genes vary together: the variance of its noise falls with its total."""
        return np.minimum(totals / self.ample_depth, 1)

    def projecting(self, features: np.ndarray, used: np.ndarray, weights: sp.csr_array, centres: np.ndarray) -> Op:
        """Any cells' scores, from the `used` ones among the features."""
        scores = ops.linear(ops.detect(features[used], self.gene_depths[used]), weights, -centres)
        return scores * ops.narrow(self.trust(ops.fact("total")), "float32")


def find_modes(genes: SetValues, options: Criteria) -> Iterator[Mode]:
    size = genes.weights.sum()
    if size < 2 * FEWEST_ACTIVE:
        return
    extreme = max(EXTREME_SHARE, FEWEST_ACTIVE / 2 / size)
    weights, noise_limit = _without_leverage(genes, extreme)
    found = principal_components(genes.by_gene, weights, genes.means, genes.scales, options.n_components)
    noises = genes.variances * genes.scales**2
    found = found.rotated(found.variances > noise_limit * (noises @ found.loadings**2))
    fewest = max(2 * extreme, options.min_share) * size
    for number, (loadings, variance) in enumerate(zip(found.loadings.T, found.variances, strict=True), 1):
        noise = noises @ loadings**2
        if np.abs(loadings).max() >= options.max_loading:
            continue
        scores = genes.scores(loadings)
        low, high = scores.quantiles([extreme, 1 - extreme])
        clipped = Distribution(np.clip(scores.values, low, high), scores.weights * genes.precision)
        variance_left = _variance_beyond_depth(clipped, genes.depth_bands)
        if genes.spill is not None:
            variance_left = (variance_left - _variance_with(clipped, genes.spill)) / SPILL_MARGIN
        if variance_left <= noise_limit * noise:
            continue
        threshold = boundary(scores, low, high, noise**0.5, fewest)
        if threshold is None:
            continue
        rising = float(np.square(loadings[loadings > 0]).sum())
        if rising < 1 - ONE_SIDED or (rising < ONE_SIDED and scores.share_from(threshold) > 0.5):
            yield Mode(
                number, variance, -loadings, Distribution(-scores.values, scores.weights), -high, -low, -threshold
            )
        else:
            yield Mode(number, variance, loadings, scores, low, high, threshold)


def depth_bands(totals: np.ndarray) -> np.ndarray:
    return (np.log(totals / totals.min(initial=np.inf)) / 0.25).astype(np.intp)


def boundary(scores: Distribution, low: float, high: float, noise: float, fewest: float) -> float | None:
    """The score that parts two groups of at least `fewest` cells. `low` and `high` leave out the extremes."""
    found = _valley(scores, low, high, noise, fewest)
    return _tail(scores, noise, fewest) if found is None else found


def _without_leverage(genes: SetValues, extreme: float) -> tuple[np.ndarray, float]:
    """Weights under which no few cells can turn a component, and the variance that noise alone can reach under them."""
    values, precisions = genes.by_gene, 1 / genes.variances
    squares = weighted_rows(with_data(values, np.square(values.data)), precisions)
    distances = squares - weighted_rows(values, 2 * genes.means * precisions) + genes.means**2 @ precisions
    distances = np.maximum(distances * genes.precision, 1e-9)
    capped = np.minimum(distances, Distribution(distances, genes.weights).quantiles(1 - 2 * extreme))
    # The Marchenko-Pastur edge. Cells count as fewer where some are much noisier than others.
    influence = genes.weights * capped
    n_cells = influence.sum() ** 2 / (influence @ influence)
    edge = (1 + np.sqrt(values.shape[0] / n_cells)) ** 2
    return genes.weights * genes.precision * capped / distances, float(NOISE_MARGIN * edge)


def _variance_beyond_depth(scores: Distribution, bands: np.ndarray) -> float:
    """The variance that is left within narrow bands of depth."""
    sizes, _, variances = scores.within(bands)
    return float(sizes @ variances / scores.size)


def _variance_with(scores: Distribution, causes: np.ndarray) -> float:
    """The variance that a linear fit to the columns of `causes` explains."""
    shares = scores.weights / scores.size
    centred = causes - shares @ causes
    covariances = centred.T @ (shares * scores.values)
    return float(covariances @ np.linalg.lstsq((centred.T * shares) @ centred, covariances, rcond=None)[0])


def _valley(scores: Distribution, low: float, high: float, noise: float, fewest: float) -> float | None:
    """The point that holds most clearly fewer cells than some point on either side of it."""
    low, high = low - noise, high + noise
    histogram, step = scores.histogram(low, high), (high - low) / (N_POINTS - 1)
    below = np.cumsum(histogram) + scores.size * (1 - scores.share_from(low))
    has_two_groups = (below >= fewest) & (scores.size - below >= fewest)
    best, found = SIGNIFICANCE, None
    for width in WIDTHS:
        near = smoothed(histogram, width * noise / step)
        rim = np.minimum(np.maximum.accumulate(near), np.maximum.accumulate(near[::-1])[::-1])
        # A Poisson count under a Gaussian window of height 1 has a variance of its mean over the root of 2.
        evidence = (rim - near) / np.sqrt((rim + near) / np.sqrt(2) + 1e-9)
        evidence *= has_two_groups & (near <= (1 - SHALLOWEST_VALLEY) * rim)
        if evidence.max() > best:
            best, found = evidence.max(), low + step * int(evidence.argmax())
    return found


def _tail(scores: Distribution, noise: float, fewest: float) -> float | None:
    """Where the bulk ends, if enough cells lie clear of it. A rare or varied state is too thin to show a valley."""
    starts = np.linspace(0, 0.5, 26)
    lower, upper = scores.quantiles([starts, starts + 0.5])
    densest = np.argmin(upper - lower)
    centre, spread = (lower + upper)[densest] / 2, max((upper - lower)[densest] / 1.349, noise / 2)
    best, found = fewest, None
    for side in (1, -1):
        clear = scores.where(side * scores.values > side * centre + CLEAR_REACH * spread)
        if clear.size >= best:
            # Where two bell curves of these sizes cross.
            gap = side * (float(clear.quantiles(0.5)) - centre) / spread
            crossing = gap / 2 + np.log(scores.size / clear.size) / gap
            best, found = clear.size, float(centre + side * spread * crossing)
    return found
