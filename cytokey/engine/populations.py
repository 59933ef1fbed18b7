"""Whether a channel's bright cells are a population, or only the bright end of one that all cells belong to.

A split finds "bright" cells in any channel, even where no cell has the antibody, or all have it.
"""

from dataclasses import dataclass

import numpy as np

DIM, ON, BRIGHT = 0.3, 0.5, 0.7
"""Degrees."""

MIXED_BELOW, CRISP_BELOW = 0.2, 0.05
"""A sample's least overlap. Tissue reaches the first if it has several types, and cells in suspension the second."""

NOISE_OVERLAP, NOISE_VALLEY, FEWEST_BRIGHT = 0.4, 0.75, 50
"""In a crisp sample, a channel is noise above these, if it has enough bright cells to show less."""

MOSTLY_ZERO, FAR_FROM_ZERO = 0.25, 0.2
"""A share of a channel's cells, and its 10th percentile over its median."""


@dataclass(frozen=True, eq=False)
class Populations:
    """The arrays have a value for each channel."""

    overlap: np.ndarray
    """Cells of one type lack what some other type has. This is how often the bright cells have the channel that they
    lack most, against the dim cells: an upper bound, near 0 for a lineage's marker and near 1 for noise."""

    valley: np.ndarray
    """The cells between dim and bright, for each bright one. A tail has more than 1."""

    is_everywhere: np.ndarray
    """Whether it is on in all cells. That can be seen only where an antibody that is off reads zero."""

    is_noise: np.ndarray

    middle: np.ndarray
    top: np.ndarray
    """The median and the 99th percentile, as written."""

    @classmethod
    def of(cls, written: np.ndarray, degrees: np.ndarray) -> "Populations":
        """Both are cells by channels: the values as they were given, and after a split of each channel."""
        is_dim, is_on, is_bright = (rows.astype(float) for rows in (degrees < DIM, degrees > ON, degrees > BRIGHT))
        n_bright = is_bright.sum(axis=0)
        expected = n_bright[:, None] * (is_dim.T @ is_on + 0.5) / (is_dim.sum(axis=0)[:, None] + 1)
        # The root of a count has a deviation of a half, so this is about its 99% bound.
        overlap = ((np.sqrt(is_bright.T @ is_on + 1) + 1.1) ** 2 / (expected + 1e-9)).min(axis=1)
        valley = (((degrees > DIM) & (degrees < 2 * DIM)).sum(axis=0) + 3) / (n_bright + 1)
        is_everywhere = _is_far_from_zero(written) & (overlap.min() > MIXED_BELOW)
        is_tail = (overlap > NOISE_OVERLAP) & (valley > NOISE_VALLEY) & (n_bright >= FEWEST_BRIGHT)
        is_noise = is_tail & (overlap.min() < CRISP_BELOW)
        return cls(overlap, valley, is_everywhere, is_noise, *np.quantile(written, [0.5, 0.99], axis=0))

    def is_faint_beside(self, channels: np.ndarray) -> np.ndarray:
        """Whether a channel's brightest cells stay below the typical level of those given that are on in all cells."""
        levels = self.middle[channels[self.is_everywhere[channels]]]
        return ~self.is_everywhere & (self.top < (np.median(levels) if len(levels) else -np.inf))


def _is_far_from_zero(written: np.ndarray) -> np.ndarray:
    """No channel is, unless zeros are the rule in the rest, as in CyTOF and MIBI. Elsewhere it may be background."""
    low, middle = np.quantile(written, [0.1, 0.5], axis=0)
    is_far, is_zero = low > np.maximum(FAR_FROM_ZERO * middle, 0), (written <= 0).mean(axis=0) >= MOSTLY_ZERO
    return is_far & (is_zero.sum() >= max(is_far.sum(), 2 * (~is_far & ~is_zero).sum()))
