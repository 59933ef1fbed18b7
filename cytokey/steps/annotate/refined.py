"""The default annotation: communities of similar cells, divided where typing tells them apart, and named by it."""

import warnings
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.model import Output, Score
from cytokey.engine.ops import Op
from cytokey.engine.sampling import draw, fit_population
from cytokey.engine.study import Context
from cytokey.results.checks import panel_features
from cytokey.spec.lists import GeneSets
from cytokey.steps.annotate.naming import named_clusters
from cytokey.steps.modes.clusters import Clusters

MIN_CLUSTER_CELLS = 10

MIN_TYPE_CELLS = 3
"""Fewer cells of a type are strays, and stay with their community."""

HOLDS_FROM = 0.3
"""The mean probability that names a cluster. A cell needs more, but here many cells agree."""


@dataclass(frozen=True, eq=False)
class TypedClusters:
    cluster: Score

    means: np.ndarray
    """Clusters by the hierarchy's types: mean joint probabilities."""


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

    joint, weights = typed.obsm["probabilities"].op(landmarks.cells)[rows], landmarks.weights[rows]
    shape = communities.n_clusters, joint.shape[1] + 1
    part = community * shape[1] + call
    parts = part(landmarks.cells)[rows]
    joins = _joined_parts(np.bincount(parts, minlength=np.prod(shape)).reshape(shape))
    sizes = np.bincount(joins[parts], weights, len(joins))
    number = np.argsort(np.argsort(-sizes, kind="stable"))[joins].astype(np.int32)
    sums = np.zeros((np.count_nonzero(sizes), joint.shape[1]))
    np.add.at(sums, number[parts], joint * (weights / sizes[joins[parts]])[:, None])
    # A cell outside the step has the community -1, and so counts back into a last row of no cluster.
    table = np.pad(np.where(number < len(sums), number, -1), (0, shape[1]), constant_values=-1)
    return TypedClusters(Score(ops.lookup(table, part), [*map(str, range(1, len(sums) + 1)), "none"]), sums)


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


def fit_annotation(
    context: Context, sets: GeneSets, min_genes: int, min_score: float, clusters: TypedClusters, typed: Output
) -> Output:
    if min_score >= 1:
        warnings.warn(
            f"min_score={min_score:g} leaves every cluster unassigned, since scores are probabilities. Go below 1.",
            stacklevel=1,
        )
    types, bar = typed.uns["types"], max(min_score, HOLDS_FROM)
    rows = [(name, len(genes), len(panel_features(genes, context.panel))) for name, genes in sets.sets.items()]
    table = pd.DataFrame(rows, columns=["gene_set", "n_listed", "n_measured"])
    table["tested"] = table["n_measured"] >= min_genes
    can_name = types["label"].isin(table["gene_set"][table["tested"]]).to_numpy()
    scores = _own_shares(clusters.means, types["parent"], can_name, bar)[:, can_name]
    named = named_clusters(clusters.cluster, types["label"][can_name], scores, bar)
    return named | Output(tables={"gene_sets": table} | {name: typed.tables[name] for name in ("evidence", "matches")})


def _own_shares(means: np.ndarray, parents: pd.Series, can_name: np.ndarray, bar: float) -> np.ndarray:
    """A set above another gives way to that where it holds the cluster, or the broader one would always win."""
    shares, parent_of = means.copy(), parents.index.get_indexer(parents)
    gives_way = np.zeros((len(means), len(parents) + 1), bool)
    for column in reversed(range(len(parents))):
        gives_way[:, parent_of[column]] |= gives_way[:, column] | (can_name[column] & (means[:, column] > bar))
    return np.where(gives_way[:, :-1], 0, shares)
