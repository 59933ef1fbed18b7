"""Whether a score splits the cells in two, by more than chance, and where."""

import numpy as np

from cytokey.engine.modes.density import N_POINTS, Distribution, smoothed

WIDTHS = (0.5, 1, 2, 4)
"""Bandwidths, in standard deviations of the noise. Finer ones would show single counts as peaks."""

SIGNIFICANCE = 3.0
SHALLOWEST_VALLEY = 0.15

CLEAR_REACH = 4.0
"""In standard deviations of the bulk. A bell curve has 3 cells in 100,000 this far above its middle."""


def boundary(scores: Distribution, low: float, high: float, noise: float, fewest: float) -> float | None:
    """The score that parts two groups of at least `fewest` cells. `low` and `high` leave out the extremes."""
    found = _valley(scores, low, high, noise, fewest)
    return _tail(scores, noise, fewest) if found is None else found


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
        distances = Distribution(side * (scores.values - centre) / spread, scores.weights)
        clear = distances.where(distances.values > CLEAR_REACH)
        if clear.size >= best:
            # Where two bell curves of these sizes cross.
            gap = float(clear.quantiles(0.5))
            crossing = gap / 2 + np.log(scores.size / clear.size) / gap
            best, found = clear.size, float(centre + side * spread * crossing)
    return found
