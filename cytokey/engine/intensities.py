"""Antibody intensities on one scale, from 0 for off to 1 for on, however they were transformed and on whichever slide.

Slides are brought to one gain, any logarithm is undone, and each channel is then split in two where that parts it best.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.op import Op
from cytokey.engine.populations import Populations

LOW, TOP = 0.1, 0.997
"""The quantiles between which a channel's range is measured."""

MIN_SLIDE_CELLS = 50
MIN_GROUP_CELLS = 15

ALIKE_FROM, FEWEST_CHANNELS = 0.55, 6
"""How well two slides must agree on which channels go together. Mixed samples reach 0.7, and sorted blood cells 0.4."""

LINEAR_TAIL = 0.6
"""`_tails` of raw intensities, on any instrument. That of their logarithms is below 0.4."""

MOST_STRETCH = 3
"""In natural logs, across the range of the typical channel."""

MOST_FALL = 1.25
"""The same, from a channel's top to the mean of its bright cells."""

COFACTORS = (0.05, 0.5)
"""Shares of a channel's range. Between these, the arcsinh stays straight across the background."""

NOISE_WIDTHS = 4
"""On lies at least this many deviations of the background above it, so that noise alone is not stretched to fit."""

TOWARDS_TOP = 0.4
"""The upper part of a split holds cells that only touch a bright one. So on lies this far from its mean to the top."""

NOISE_SHARE = 0.5
"""What is left of the degrees of a channel that is known to be noise."""

BRIGHTEST = 1.15

_GRID = (np.arange(1000) + 0.5) / 1000


@dataclass(frozen=True, eq=False)
class Intensities:
    features: np.ndarray

    degrees: Op
    """Cells by those features: 0 at a channel's background, and about 1 in the brighter cells that have it."""

    separation: np.ndarray
    """By channel: how many deviations of the background lie between its dim and its bright cells."""

    populations: Populations

    @classmethod
    def of(cls, cells: Cells, features: np.ndarray, by_slide: Cells | None = None) -> "Intensities":
        """`by_slide` stands in for `cells` in telling each slide's gain."""
        shown = cells.subset(np.flatnonzero(~cells.is_empty))
        written = ops.intensities(features)
        linear, zero = _linear(_on_one_gain(written, by_slide or shown), shown)
        quantiles = _with_both_sides(linear(shown))
        populations = Populations.of(written(shown), _Split.of(quantiles).degrees(linear(shown)))
        # Where every cell is on, zeros stand in for the cells that would be off.
        both = np.vstack([np.broadcast_to(zero, quantiles[::2].shape), quantiles[::2]])
        split = _Split.of(np.where(populations.is_everywhere, both, quantiles))
        degrees = split.degrees(linear) * np.where(populations.is_noise, NOISE_SHARE, 1)
        degrees = ops.narrow(degrees, "float32").at_least(0).at_most(BRIGHTEST)
        return cls(features, degrees * ops.fact("has counts"), split.separation, populations)

    @property
    def clarity(self) -> np.ndarray:
        """By channel: 1 if it shows two populations, and less the more it looks like background alone."""
        return np.minimum(self.separation / NOISE_WIDTHS, 1)


@dataclass(frozen=True)
class _Split:
    """Each channel's compression, and its two levels after that."""

    low: np.ndarray
    cofactor: np.ndarray
    off: np.ndarray
    span: np.ndarray
    separation: np.ndarray

    @classmethod
    def of(cls, quantiles: np.ndarray) -> "_Split":
        low, dim, top = np.quantile(quantiles, [LOW, 0.3, TOP], axis=0)
        extent = np.where(top > low, top - low, np.inf)
        cofactor = np.clip(6 * (dim - low) / extent, *COFACTORS) * extent
        values = np.arcsinh((np.minimum(quantiles, top) - low) / cofactor)
        n_off, on = otsu(values)
        lower, off, upper = np.take_along_axis(values, (n_off * np.c_[[0.25, 0.5, 0.75]]).astype(np.intp), axis=0)
        gap, noise = np.maximum(on - off, 0), (upper - lower) / 1.35
        span = np.maximum(gap + TOWARDS_TOP * (values[-1] - on), NOISE_WIDTHS * noise)
        return cls(low, cofactor, off, span + 1e-9, gap / (noise + 0.01))

    def degrees(self, linear: Any) -> Any:
        return (np.arcsinh((linear - self.low) / self.cofactor) - self.off) / self.span


def otsu(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sorted column, the cut with the least variance on its two sides: the size below, and the mean above."""
    sums, n_below = np.cumsum(ordered, axis=0), np.arange(1, len(ordered))[:, None]
    below, above = sums[:-1] / n_below, (sums[-1] - sums[:-1]) / n_below[::-1]
    best = np.argmax((above - below) ** 2 * n_below * n_below[::-1], axis=0)
    return best + 1, above[best, np.arange(len(best))]


def _on_one_gain(values: Op, cells: Cells) -> Op:
    """Each slide's values on the scale of the most typical. Small and unseen slides are taken for typical ones.

    A channel's bright end also depends on the types that a slide has, and so does its dim end. So each correction is
    the median of three: what the one says, what the other says, and what the slide's other channels say.
    """
    sizes = np.bincount(batch := cells.batch[~cells.is_empty])
    if len(slides := np.flatnonzero(sizes >= MIN_SLIDE_CELLS)) < 2:
        return values
    parts = np.split(values(cells)[~cells.is_empty][np.argsort(batch, kind="stable")], np.cumsum(sizes))
    by_slide = [parts[slide] for slide in slides]
    low, middle, top = np.stack([np.quantile(one, [LOW, 0.5, TOP], axis=0) for one in by_slide], 1, dtype=np.float64)
    likeness = _likeness(by_slide)
    typical = int(np.argmax(likeness @ sizes[slides] + 1e-3 * sizes[slides]))
    is_alike = likeness[typical] >= ALIKE_FROM

    def ratios(widths: np.ndarray) -> np.ma.MaskedArray:
        return np.ma.masked_equal(widths[typical], 0) / np.ma.masked_equal(widths, 0)

    def agreed(dim: np.ndarray, bright: np.ndarray, *, usual: np.ndarray) -> np.ndarray:
        of_slide = np.ma.filled(np.ma.median(usual, axis=1, keepdims=True), 1)
        return np.median([np.ma.filled(vote - of_slide, 0) for vote in (dim, bright, 0 * dim + of_slide)], 0) + of_slide

    gains = agreed(ratios(middle - low), ratios(top - low), usual=ratios(top - low))
    shifts = agreed(at_low := low[typical] - gains * low, top[typical] - gains * top, usual=at_low)

    def of_slide(found: np.ndarray, unchanged: float) -> Op:
        table = np.tile(np.median(found[is_alike], axis=0), (len(sizes) + 1, 1))
        table[slides] = np.where(is_alike[:, None], found, unchanged)
        return ops.lookup(table.astype(np.float32), ops.fact("batch").at_most(len(sizes)))

    return values * of_slide(gains, 1) + of_slide(shifts, 0)


def _likeness(slides: list[np.ndarray]) -> np.ndarray:
    """Slides by slides: near 1 if two differ by gain alone, and less if one was sorted for other types.

    The rank correlations between channels tell, since no gain changes them.
    """
    from scipy.stats import rankdata  # Slow to import, and seldom needed.

    if (n_channels := slides[0].shape[1]) < FEWEST_CHANNELS:
        return np.ones((len(slides), len(slides)))
    with np.errstate(invalid="ignore", divide="ignore"):
        by_slide = [np.corrcoef(rankdata(values, axis=0).T)[np.triu_indices(n_channels, 1)] for values in slides]
        return np.nan_to_num(np.corrcoef(np.nan_to_num(by_slide)), nan=1)


def _linear(values: Op, cells: Cells) -> tuple[Op, np.ndarray]:
    """The values, and zero, under the gentlest exponential that gives the typical channel the tail of raw ones."""
    floor, low, top = np.quantile(values(cells), [0.2, LOW, TOP], axis=0)
    above = [channel[channel > start] for channel, start in zip(values(cells).T, floor, strict=True)]
    is_varied = np.array([len(channel) > MIN_GROUP_CELLS for channel in above])
    marks = np.array([np.quantile(channel, [0.5, 0.9, 0.98]) for channel in compress(above, is_varied)])
    if not len(marks) or not (unit := np.median(top - low)) or np.median(_tails(marks, 1e-6 / unit)) >= LINEAR_TAIL:
        return values, np.zeros(len(top))
    tried = np.linspace(0.1, MOST_STRETCH, 25) / unit
    typical = np.array([np.median(_tails(marks, rate)) for rate in tried])
    rates = np.full(len(top), tried[chosen := np.count_nonzero(typical[:-1] < LINEAR_TAIL)])
    # Scaling each channel by itself leaves some more compressed than the rest. Those get up to twice the rate.
    more = np.linspace(1, 2, 11)
    is_short = [_tails(marks, factor * tried[chosen]) < 0.8 * typical[chosen] for factor in more[:-1]]
    rates[is_varied] *= more[np.sum(is_short, axis=0)]
    # Raw values have a short tail too, if many cells are bright. The typical bright cell must stay near the top.
    _, bright = otsu(np.quantile(values(cells), _GRID.clip(LOW, TOP), axis=0))
    rates = np.minimum(rates, MOST_FALL / np.maximum(top - bright, 1e-3 * unit))
    return np.exp(((values - top) * rates).at_most(MOST_STRETCH)), np.exp(np.minimum(-top * rates, 0))


def _tails(marks: np.ndarray, rate: float) -> np.ndarray:
    """After an exponential: the share of the way from the median to the 98th percentile that lies beyond the 90th."""
    median, ninetieth, _ = -np.expm1(rate * (marks - marks[:, -1:])).T
    return ninetieth / np.maximum(median, 1e-30)


def _with_both_sides(linear: np.ndarray) -> np.ndarray:
    """Quantiles by channels. Where a channel is on in most cells, the few without it are given half of the weight.

    It is, if it looks like one population, and the cells that are bright in some other channel lie far below that.
    """
    quantiles = np.quantile(linear, _GRID, axis=0)
    is_bright = _Split.of(quantiles).degrees(linear) > 0.9
    groups = [linear[rows] for rows in is_bright.T if rows.sum() >= MIN_GROUP_CELLS]
    if not groups:
        return quantiles
    floor, lower, upper = np.quantile(linear, [0.005, 0.3, 0.9], axis=0)
    in_groups = np.array([np.quantile(group, 0.75, axis=0) for group in groups]) - floor
    is_common = (4 * in_groups.min(axis=0) < lower - floor) & (upper - floor < 4 * (lower - floor))
    for channel in np.flatnonzero(is_common):
        without = np.quantile(groups[in_groups[:, channel].argmin()][:, channel], 0.75 * _GRID[::2])
        quantiles[:, channel] = np.sort(np.append(quantiles[::2, channel], without))
    return quantiles
