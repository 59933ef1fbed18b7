"""Weighted distributions of one score: quantiles, and a Gaussian density from a histogram.

scipy's `gaussian_kde` takes time by cells times points, which is too long for thousands of components.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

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

    def quantiles(self, levels: ArrayLike) -> np.ndarray:
        """With equal weights, these are numpy's."""
        ordered, ranks = self._ranked
        return np.interp(np.asarray(levels) * ranks[-1], ranks, ordered)

    def where(self, chosen: np.ndarray) -> "Distribution":
        return Distribution(self.values[chosen], self.weights[chosen])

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
        places = (self.values - low) * ((N_POINTS - 1) / (high - low))
        inside = (places > -1e-6) & (places < N_POINTS - 1 + 1e-6)
        places, weights = np.maximum(places[inside], 0), self.weights[inside]
        below = places.astype(np.intp)
        passed_on = np.bincount(below, weights * (places - below), N_POINTS)
        counts = np.bincount(below, weights, N_POINTS) - passed_on
        counts[1:] += passed_on[:-1]
        return counts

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
    return np.convolve(histogram, bell)[reach : reach + len(histogram)]


def interior_peaks(density: np.ndarray) -> np.ndarray:
    slopes = np.diff(density)
    return 1 + np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
