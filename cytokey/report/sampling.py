"""The cells that a page can show one by one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

MAP_CELLS = 100_000

RARE_CELLS = 300
"""A sample of `MAP_CELLS` has this many cells of each type, or all that there are."""


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray
    """In random order, so that no type is drawn on top of another."""

    needs: np.ndarray
    """For each of them, the size of sample from which it is taken."""

    position_of_cell: np.ndarray
    """Among `rows`, or -1."""

    @classmethod
    def of(cls, n_cells: int, sets: Iterable[np.ndarray]) -> "Sample":
        """Random cells, and more of those sets of cells that are rare."""
        order = np.random.default_rng(0).permutation(n_cells)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(n_cells)
        needs = np.arange(n_cells)
        for rows in sets:
            first = np.sort(ranks[rows])[:RARE_CELLS]
            needs[first] = np.minimum(needs[first], np.arange(len(first)) * MAP_CELLS // RARE_CELLS)
        rows, positions = order[needs < MAP_CELLS], np.full(n_cells, -1)
        positions[rows] = np.arange(len(rows))
        return cls(rows, needs[needs < MAP_CELLS], positions)

    def thinned(self, size: int) -> np.ndarray:
        """The positions here of a smaller sample of the same sort."""
        return np.flatnonzero(self.needs < size)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The positions here of those of these cells that were taken."""
        positions = self.position_of_cell[rows]
        return np.sort(positions[positions >= 0])
