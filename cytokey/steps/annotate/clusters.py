"""The default annotation's clusters: communities of similar cells, divided where typing tells them apart."""

from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import Any

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.graph import Graph
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.sampling import draw, fit_population
from cytokey.engine.study import Context
from cytokey.steps.modes.clusters import Clusters

MIN_CLUSTER_CELLS = 10

MIN_TYPE_CELLS = 3
"""Fewer cells of a type are strays, and stay with their community."""


@dataclass(frozen=True, eq=False)
class TypedClusters:
    cluster: Score

    landmarks: Cells

    members: sp.csr_array
    """Clusters by landmarks: the cells that each member stands for."""

    def means(self, values: Any) -> Any:
        """Clusters by the columns of the landmarks' values."""
        return (sp.diags_array(1 / self.members.sum(axis=1)) @ self.members) @ values


def fit_cells(context: Context, weights: tuple[Op, ...]) -> Op:
    return reduce(mul, weights, fit_population(context, None))


def fit_clusters(
    context: Context, n_neighbours: int, resolution: float, max_cells: int, graph: Graph, cells: Op, typed: Output
) -> TypedClusters:
    landmarks, points, call = graph.landmarks, graph.atlas.embedding.points, typed.obs[""].op
    rows = np.flatnonzero(cells(landmarks.cells) > 0.5)
    drawn = points(landmarks.cells)[rows[draw(np.ones(len(rows)), max_cells, context.rng)[0]]]
    seed = int(context.rng.integers(2**32))
    communities = Clusters.of(drawn, n_neighbours=n_neighbours, resolution=resolution, umap=False, seed=seed)
    community = ops.pick(communities.placing(points, cells > 0.5), "cluster")

    shape = communities.n_clusters, len(typed.uns["types"]) + 1
    part, weights = community * shape[1] + call, landmarks.weights[rows]
    parts = part(landmarks.cells)[rows]
    joins = _joined_parts(np.bincount(parts, minlength=np.prod(shape)).reshape(shape))
    sizes = np.bincount(joins[parts], weights, len(joins))
    number, n_clusters = np.argsort(np.argsort(-sizes, kind="stable"))[joins].astype(np.int32), np.count_nonzero(sizes)
    members = sp.csr_array((weights, (number[parts], rows)), (n_clusters, len(landmarks.cells)))
    # A cell outside the step has the community -1, and so counts back into a last row of no cluster.
    table = np.pad(np.where(number < n_clusters, number, -1), (0, shape[1]), constant_values=-1)
    cluster = Score(ops.lookup(table, part), [*map(str, range(1, n_clusters + 1)), "none"])
    return TypedClusters(cluster, landmarks.cells, members)


def _joined_parts(n_cells: np.ndarray) -> np.ndarray:
    """For each part of a table of communities by calls, `unknown` last: the flat position of the part that it joins.

    A small part joins the largest of its call. Failing that, it joins the largest of its community.
    """
    own = np.arange(n_cells.size).reshape(n_cells.shape)
    of_call = np.take_along_axis(own, n_cells.argmax(axis=0)[None], axis=0)
    of_community = np.take_along_axis(own, n_cells.argmax(axis=1)[:, None], axis=1)
    is_type = n_cells.sum(axis=0) >= MIN_TYPE_CELLS
    is_type[-1] = False
    joins = np.select([n_cells >= MIN_CLUSTER_CELLS, is_type[None]], [own, of_call], of_community).ravel()
    return joins[joins]
