"""Counts in each sample, of cells or of molecules, set against what they would be if nothing differed."""

from typing import NamedTuple

import numpy as np

from cytokey.steps.compare.linear import Estimates, Terms

FEWEST_EXPECTED = 2
"""With a lower count to expect in the average sample of either side, nothing is estimated."""


class Counted(NamedTuple):
    """Samples by features."""

    excess: np.ndarray
    """The log of the count over the expected one."""

    noise: np.ndarray
    """Its variance from counting alone."""

    expected: np.ndarray

    @classmethod
    def of(cls, found: np.ndarray, sizes: np.ndarray, terms: Terms) -> "Counted":
        """The samples of one pair, or else all, would share their counts in proportion to their `sizes`."""
        members = terms.members
        expected = sizes * (members.T @ (members @ found / np.maximum(members @ sizes, 1e-9)))
        # The mean of log(n + 1/2) over Poisson draws. Without it, a small sample would seem rich in all that is rare.
        usual = np.log(expected + np.exp(-expected) / 2)
        return cls(np.log(found + 0.5) - usual, 1 / np.maximum(expected - 0.5, 0.5), expected)

    def over(self, other: "Counted") -> "Counted":
        return Counted(self.excess - other.excess, self.noise + other.noise, np.minimum(self.expected, other.expected))

    def estimates(self, terms: Terms) -> Estimates:
        is_enough = terms.means(self.expected).min(axis=1) >= FEWEST_EXPECTED
        effect, error = np.full((2, *is_enough.shape), np.nan)
        if not (used := is_enough.any(axis=0)).any():
            return Estimates(effect, error, np.nan)
        effect[:, used], error[:, used], df, _ = Estimates.of(self.excess[:, used], self.noise[:, used], terms)
        # A sample in which hardly anything could have been counted is no replicate.
        n_replicates = (terms.sides.astype(np.float32) @ (self.expected >= FEWEST_EXPECTED / 4)).min(axis=1)
        is_tested = is_enough & (n_replicates >= (1 if terms.is_scale else 2))
        return Estimates(np.where(is_enough, effect, np.nan), np.where(is_tested, error, np.nan), df)
