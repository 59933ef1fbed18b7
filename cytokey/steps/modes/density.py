"""Weighted distributions of one score: quantiles, and a Gaussian density from a histogram.

scipy's `gaussian_kde` takes time by cells times points, which is too long for thousands of components.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cytokey.engine.threads import kernel

N_POINTS = 512


@dataclass(frozen=True, eq=False)
class Distribution:
    """Values and their positive weights. A weight of 1 is one cell."""

    values: np.ndarray
    weights: np.ndarray

    @cached_property
    def size(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.values / self.size)

    @cached_property
    def variance(self) -> float:
        return float(self.weights @ (self.values - self.mean) ** 2 / self.size)

    @cached_property
    def weighted_deviations(self) -> np.ndarray:
        return self.weights * (self.values - self.mean)

    def within(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The size, mean and variance of each group. They are numbered from 0."""
        sums = np.zeros((groups.max() + 1, 3))
        _add_moments(self.values, self.weights, self.mean, groups, sums)
        offsets, squares = sums[:, 1:].T / np.maximum(sums[:, 0], 1e-30)
        return sums[:, 0], self.mean + offsets, squares - offsets**2

    def quantiles(self, levels: ArrayLike) -> np.ndarray:
        """With equal weights, these are numpy's."""
        ordered, ranks = self._ranked
        return np.interp(np.asarray(levels) * ranks[-1], ranks, ordered)

    def where(self, chosen: np.ndarray) -> "Distribution":
        rows = np.flatnonzero(chosen)
        return Distribution(self.values[rows], self.weights[rows])

    def share_from(self, threshold: float) -> float:
        return float(self.weights @ (self.values >= threshold) / self.size)

    @property
    def bandwidth(self) -> float:
        """Silverman's rule of thumb."""
        lower, upper = self.quantiles([0.25, 0.75])
        deviation = np.sqrt(self.variance)
        return float(0.9 * (min(deviation, (upper - lower) / 1.34) or deviation) * self.size**-0.2)

    def histogram(self, low: float, high: float) -> np.ndarray:
        """The weight at evenly spaced points from `low` to `high`. A value is shared between the two beside it."""
        counts = np.zeros(N_POINTS + 1)
        _add_to_points((self.values - low) * ((N_POINTS - 1) / (high - low)), self.weights, counts)
        return counts[:-1]

    @cached_property
    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        if self.weights.min() == self.weights.max():
            return np.sort(self.values), np.arange(len(self.values), dtype=np.float64)
        order = np.argsort(self.values)
        weights = self.weights[order]
        return self.values[order], np.cumsum(weights) - (weights + weights[0]) / 2


def smoothed(histogram: np.ndarray, width: float) -> np.ndarray:
    """How many cells lie near each point, counted by a Gaussian of height 1. `width` is its SD, in points."""
    reach = int(min(8 * width + 1, N_POINTS - 1))
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 1e-3)) ** 2)
    near = np.zeros(len(histogram))
    _add_bells(histogram, bell, near)
    return near


def interior_peaks(density: np.ndarray) -> np.ndarray:
    slopes = np.diff(density)
    return 1 + np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))


@kernel
def _add_moments(values: np.ndarray, weights: np.ndarray, centre: float, groups: np.ndarray, sums: np.ndarray) -> None:
    for cell in range(len(values)):
        group, deviation = np.uint64(groups[cell]), values[cell] - centre
        sums[group, 0] += weights[cell]
        sums[group, 1] += weights[cell] * deviation
        sums[group, 2] += weights[cell] * deviation * deviation


@kernel
def _add_to_points(places: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> None:
    for cell in range(len(places)):
        if -1e-6 < places[cell] < N_POINTS - 1 + 1e-6:
            place = max(places[cell], 0.0)
            below = np.uint32(place)
            passed_on = weights[cell] * (place - below)
            counts[below] += weights[cell] - passed_on
            counts[below + np.uint32(1)] += passed_on


@kernel
def _add_bells(histogram: np.ndarray, bell: np.ndarray, near: np.ndarray) -> None:
    reach = len(bell) // 2
    for point in range(len(near)):
        first = max(point - reach, 0)
        counts, heights, total = histogram[first : point + reach + 1], bell[first - point + reach :], 0.0
        for other in range(len(counts)):
            total += counts[other] * heights[other]
        near[point] = total
