"""The one nearest-neighbour search: cells against landmarks, in any embedding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cytokey.engine.clustering import kmeans
from cytokey.engine.threads import map_slices

EXACT_UP_TO = 4096
POINTS_PER_REGION = 80
REGIONS_SEARCHED = 5


@dataclass(frozen=True, eq=False)
class NeighbourSearch:
    """Finds the nearest of some fixed points: exactly if they are few, else within the nearest k-means regions."""

    points: np.ndarray
    centres: np.ndarray

    @classmethod
    def among(cls, points: np.ndarray, rng: np.random.Generator) -> "NeighbourSearch":
        points = np.ascontiguousarray(points, dtype=np.float32)
        if len(points) <= EXACT_UP_TO:
            return cls(points, points[:0])
        n_regions = min(len(points) // POINTS_PER_REGION, 512)
        return cls(points, kmeans(rng.choice(points, 24 * n_regions, replace=False), n_regions, rng))

    def nearest(self, queries: np.ndarray, n_neighbours: int) -> tuple[np.ndarray, np.ndarray]:
        """Each query's neighbours, nearest first, and their squared distances. A point is not its own neighbour.

        Where too few are found, the rest of the row is -1.
        """
        import faiss

        queries, index = np.ascontiguousarray(queries, dtype=np.float32), self._index

        def search(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            faiss.omp_set_num_threads(1)  # This holds for the calling thread only.
            distances, found = index.search(queries[rows], n_neighbours + 1)
            gaps = queries[rows] - self.points[found[:, 0]]
            is_itself = (np.abs(gaps).max(axis=1, initial=0) <= 1e-5 * self._extent)[:, None]
            return np.where(is_itself, found[:, 1:], found[:, :-1]), np.where(
                is_itself, distances[:, 1:], distances[:, :-1]
            )

        found, distances = zip(*map_slices(search, len(queries), 2048), strict=True)
        return np.concatenate(found), np.concatenate(distances)

    @cached_property
    def _extent(self) -> float:
        return float(self.points.std())

    @cached_property
    def _index(self) -> Any:
        import faiss

        faiss.omp_set_num_threads(1)
        index = faiss.IndexFlatL2(self.points.shape[1])
        if len(self.centres):
            index.add(self.centres)
            index = faiss.IndexIVFFlat(index, self.points.shape[1], len(self.centres))
            index.nprobe = REGIONS_SEARCHED
        index.add(self.points)
        return index
