"""Leiden clusters and a UMAP of some points, which any other points can then be placed in."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.neighbours import NeighbourSearch, leiden
from cytokey.engine.numerics import voted
from cytokey.engine.op import Op
from cytokey.errors import needing_extra

MOST_DIMENSIONS = 128
N_VOTERS = 7


@dataclass(frozen=True, eq=False)
class Clusters:
    """A cell joins the cluster that most of its nearest points are in, and lies among those points in the UMAP."""

    search: NeighbourSearch | None
    """None if there is nothing to tell the points apart by, and so one cluster."""

    axes: np.ndarray | None
    """Leading principal axes, if the points have too many dimensions to be searched quickly."""

    membership: np.ndarray
    """Each point's cluster, numbered from the largest."""

    layout: np.ndarray | None

    @classmethod
    def of(cls, points: np.ndarray, *, n_neighbours: int, resolution: float, umap: bool, seed: int) -> "Clusters":
        n_points, rng = len(points), np.random.default_rng(seed)
        if n_points <= n_neighbours + 1 or not points.shape[1]:
            return cls(None, None, np.zeros(n_points, np.int32), np.zeros((n_points, 2), np.float32) if umap else None)
        axes = _leading_axes(points) if points.shape[1] > MOST_DIMENSIONS else None
        search = NeighbourSearch.among(_without_ties(points if axes is None else points @ axes, rng), rng)
        found, distances = search.nearest(search.points, n_neighbours - 1)
        membership = leiden(jaccard_graph(found), resolution, seed)
        return cls(search, axes, membership, _umap(search.points, found, distances, seed) if umap else None)

    @property
    def n_clusters(self) -> int:
        return int(self.membership.max(initial=0)) + 1

    @property
    def names(self) -> list[str]:
        """Cluster numbers from "1" up. A cell that is in none has "none"."""
        return [*map(str, range(1, self.n_clusters + 1)), "none"]

    def placing(self, points: Op, among: Op) -> Op:
        """The operation that gives the `cluster` and the `umap` of the chosen cells."""
        points = points if self.axes is None else ops.linear(points, self.axes)
        return ops.vote(points, among, self.search, N_VOTERS, self.membership, self.layout)

    def place(self, points: np.ndarray, among: np.ndarray) -> dict[str, np.ndarray]:
        """The same for points at hand."""
        points = points if self.axes is None else points @ self.axes
        return voted(points, among, self.search, N_VOTERS, self.membership, self.layout)


def jaccard_graph(neighbours: np.ndarray) -> sp.coo_array:
    """Link points whose neighbourhoods overlap by their Jaccard index, each point to itself included, as MAYA does."""
    n_points = len(neighbours)
    members = np.column_stack([np.arange(n_points), neighbours])
    sizes = (members >= 0).sum(axis=1)
    ends = np.concatenate([[0], np.cumsum(sizes)])
    holds = sp.csr_array((np.ones(ends[-1], np.float32), members[members >= 0], ends), shape=(n_points, n_points))
    links = sp.triu(holds @ holds.T, format="coo")
    # Pairs with a single neighbour in common are many and weigh little, and Leiden's time goes by the links.
    links.data[links.data < min(2, sizes.max() - 1)] = 0
    links.eliminate_zeros()
    links.data /= sizes[links.row] + sizes[links.col] - links.data
    return links


def _without_ties(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Nudge equal points apart. Cells without any marker would all share their neighbours, and link each to each."""
    is_tied = pd.DataFrame(points).duplicated(keep=False).to_numpy()
    nudged = points.copy()
    nudged[is_tied] += rng.normal(0, 0.01 * points.std(), nudged[is_tied].shape)
    return nudged


def _leading_axes(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    axes = centred[np.linspace(0, len(points) - 1, MOST_DIMENSIONS).astype(np.intp)].T
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    return axes


def _umap(points: np.ndarray, found: np.ndarray, squared_distances: np.ndarray, seed: int) -> np.ndarray:
    with needing_extra("umap", "A UMAP needs umap-learn"):
        from umap import UMAP
    # UMAP counts a point as its own first neighbour.
    neighbours = np.column_stack([np.arange(len(points)), found])
    distances = np.pad(np.sqrt(np.where(found < 0, np.inf, np.maximum(squared_distances, 0))), ((0, 0), (1, 0)))
    model = UMAP(neighbours.shape[1], precomputed_knn=(neighbours, distances), random_state=seed, n_jobs=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="precomputed_knn")  # It says that `transform` will not work.
        warnings.filterwarnings("ignore", message="compatibility_layout")  # Either of its layouts will do.
        return model.fit_transform(points).astype(np.float32)
