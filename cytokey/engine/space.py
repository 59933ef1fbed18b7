"""Which cells lie beside which on their slides, and what a cell may know of those."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.sparse import csr
from cytokey.engine.threads import map_slices

N_TOUCHING = 6
"""In a sheet of packed cells, each touches about so many."""

REACH = 1.75
"""The longest link, as a multiple of the distance within which half of a slide's cells have all their neighbours."""

MOST_AT_ONE_PLACE = 6
"""More cells than this at the very same coordinates were put there for want of any."""


@dataclass(frozen=True, eq=False)
class Space:
    """Where the cells of a study lie, in any unit of length."""

    positions: np.ndarray
    """Cells by two or three axes. A cell with a NaN has no neighbours, and is nobody's."""

    slide: np.ndarray
    """Each cell's slide, as a number from 0 up."""

    _graphs: dict[int, sp.csr_array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, positions: np.ndarray, slide: np.ndarray) -> "Space | None":
        """None if no cell has a place."""
        place = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(positions).assign(slide=slide), index=False))[0]
        is_placed = np.isfinite(positions).all(axis=1) & (np.bincount(place)[place] <= MOST_AT_ONE_PLACE)
        return cls(np.where(is_placed[:, None], positions, np.nan), slide) if is_placed.any() else None

    def links(self, n_neighbours: int = N_TOUCHING) -> sp.csr_array:
        """Cells by cells: a 1 for each of a cell's nearest on its slide, but for those beyond `REACH`."""
        if n_neighbours not in self._graphs:
            found = np.full((len(self.slide), n_neighbours), -1, np.int32)
            placed = np.flatnonzero(~np.isnan(self.positions[:, 0]))
            placed = placed[np.argsort(self.slide[placed], kind="stable")]
            for rows in np.split(placed, np.flatnonzero(np.diff(self.slide[placed])) + 1):
                if len(rows) > 1:
                    nearest = _nearest(self.positions[rows], min(n_neighbours, len(rows) - 1))
                    found[rows, : nearest.shape[1]] = np.where(nearest >= 0, rows[nearest], -1)
            ends = np.concatenate([[0], np.cumsum((found >= 0).sum(axis=1))]).astype(np.int32)
            targets = found[found >= 0]
            self._graphs[n_neighbours] = csr(np.ones(len(targets), np.float32), targets, ends, len(found))
        return self._graphs[n_neighbours]


class Shared(NamedTuple):
    """A few values of every cell, and the links along which its neighbours learn of them."""

    links: sp.csr_array
    values: np.ndarray | sp.csr_array


class Surroundings:
    """For some cells of a study: by name, the sums of their neighbours' values. They are added up when asked for."""

    def __init__(self, shared: dict[str, Shared] | None = None, rows: np.ndarray | slice = slice(None)) -> None:
        self._shared = {} if shared is None else shared
        self._rows = rows

    def __contains__(self, name: str) -> bool:
        return name in self._shared

    def __getitem__(self, name: str) -> np.ndarray:
        links, values = self._shared[name]
        sums = links[self._rows] @ values
        return np.asarray(sums.toarray() if sp.issparse(sums) else sums, np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker gets the sums of its own cells, and nothing of the rest of the study.
        sums = {name: self[name] for name in self._shared}
        alone = {name: Shared(sp.eye_array(len(own), dtype=own.dtype, format="csr"), own) for name, own in sums.items()}
        return Surroundings, (alone,)

    def subset(self, rows: np.ndarray) -> "Surroundings":
        """Those of the cells at these positions."""
        own, rows = self._rows, np.flatnonzero(rows) if rows.dtype == bool else rows
        return Surroundings(self._shared, rows + (own.start or 0) if isinstance(own, slice) else own[rows])


def _nearest(points: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Each point's nearest others, or -1 in the place of those that are out of reach."""
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    found = np.empty((len(points), n_neighbours), np.int32)
    distances = np.empty(found.shape, np.float32)

    def search(part: slice) -> None:
        rows = tree.indices[part]  # In the tree's own order, one search finds the memory that the last one read.
        lengths, nearest = tree.query(points[rows], n_neighbours + 1)
        # Where two cells share a place, a cell need not come first among its own nearest.
        found[rows] = np.where(nearest[:, 1:] == rows[:, None], nearest[:, :1], nearest[:, 1:])
        distances[rows] = lengths[:, 1:]

    map_slices(search, len(points), 16_384)
    found[distances > REACH * np.median(distances[:, -1])] = -1
    return found
