"""Which points lie close together: nearest neighbours, k-means regions and Leiden communities."""

import random
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from cytokey.engine.nearest import Regions
from cytokey.engine.threads import map_parts

EXACT_UP_TO = 4096
POINTS_PER_REGION = 80
REGIONS_SEARCHED = 4

_igraph_generator = threading.Lock()


@dataclass(frozen=True, eq=False)
class NeighbourSearch:
    """Finds the nearest of some fixed points: exactly if they are few, else within the nearest k-means regions."""

    points: np.ndarray
    centres: np.ndarray
    n_regions_searched: int = REGIONS_SEARCHED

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
        queries, (points, centres) = np.ascontiguousarray(queries, dtype=np.float32), self._regions

        def search(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            searched = centres and centres.nearest(queries[rows], min(self.n_regions_searched, len(self.centres)))[0]
            found, distances = points.nearest(queries[rows], n_neighbours + 1, searched)
            gaps = queries[rows] - self.points[found[:, 0]]
            is_itself = ((np.abs(gaps, out=gaps) <= 1e-5 * self._extent).all(axis=1))[:, None]
            found = np.where(is_itself, found[:, 1:], found[:, :-1])
            return found, np.where(is_itself, distances[:, 1:], distances[:, :-1])

        found, distances = zip(*map_parts(search, len(queries)), strict=True)
        return np.concatenate(found), np.concatenate(distances)

    @cached_property
    def _extent(self) -> float:
        return float(self.points.std())

    @cached_property
    def _regions(self) -> tuple[Regions, Regions | None]:
        """The points, and the centres of their regions."""
        if not len(self.centres):
            return Regions.of(self.points), None
        region = nearest_centres(self.points, self.centres)[0]
        return Regions.of(self.points, region, len(self.centres)), Regions.of(self.centres)


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and the squared distance to it."""
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    nearest = closeness.argmax(axis=1)
    gaps = points - centres[nearest]
    return nearest, np.einsum("ij,ij->i", gaps, gaps)


def kmeans(points: np.ndarray, n_centres: int, rng: np.random.Generator, n_rounds: int = 4) -> np.ndarray:
    """Up to `n_centres` centres: k-means++ seeds, and then a few rounds of Lloyd's algorithm.

    Importing scikit-learn's takes longer than typing a small data set does.
    """
    lengths = np.einsum("ij,ij->i", points, points)
    seeds: list[int] = []
    distances = np.ones(len(points))
    while len(seeds) < n_centres and (cumulative := np.cumsum(distances))[-1] > 0:
        seed = int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))
        to_seed = np.maximum(lengths - 2 * (points @ points[seed]) + lengths[seed] * (1 - 1e-5), 0)
        distances = np.minimum(distances, to_seed) if seeds else to_seed.astype(np.float64)
        seeds.append(seed)
    centres = points[seeds]
    for _ in range(n_rounds):
        nearest, _ = nearest_centres(points, centres)
        sizes = np.bincount(nearest)
        sums = np.stack([np.bincount(nearest, column) for column in points.T], axis=1)
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(points.dtype)
    return centres


def leiden(links: sp.coo_array, resolution: float, seed: int, n_iterations: int = 2) -> np.ndarray:
    """Each vertex's community by modularity, numbered from the largest. `links` holds each edge once."""
    import igraph

    graph = igraph.Graph(links.shape[0], list(zip(links.row.tolist(), links.col.tolist(), strict=True)))
    strengths = links.sum(axis=0) + links.sum(axis=1)
    # igraph draws from Python's global generator unless it is lent another.
    with _igraph_generator:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            # With these weights CPM is modularity, but unlike igraph's own it counts links from a vertex to itself.
            found = graph.community_leiden(
                "CPM",
                weights=links.data.tolist(),
                node_weights=strengths.tolist(),
                resolution=resolution / max(strengths.sum(), 1e-30),
                n_iterations=n_iterations,
            )
        finally:
            igraph.set_random_number_generator(random)
    membership = np.array(found.membership)
    return np.argsort(np.argsort(-np.bincount(membership), kind="stable"))[membership].astype(np.int32)
