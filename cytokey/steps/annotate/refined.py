"""The default annotation's names: typing's probabilities, weighed by what a whole cluster shows of each whole set."""

import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.model import Output
from cytokey.engine.numerics import normalised_exp
from cytokey.engine.sparse import weighted_moments
from cytokey.engine.study import Context
from cytokey.markers.panel import Panel
from cytokey.markers.specificity import specificity
from cytokey.spec.lists import GeneSets
from cytokey.steps.annotate.clusters import TypedClusters
from cytokey.steps.annotate.naming import named_clusters
from cytokey.steps.typing.refined.evidence import VARIANCE_FLOOR

HOLDS_FROM = 0.3
"""The probability that names a cluster. A cell needs more, but here many cells agree."""

LEAST_CHANCE = 0.01
"""What each type that typing found starts from, in a cluster that it gave to others."""

ENRICHMENT_WEIGHT = 2.0
"""In log-odds. Typing goes by a set's few best markers, which near relatives share."""


def fit_annotation(
    context: Context, sets: GeneSets, min_genes: int, min_score: float, clusters: TypedClusters, typed: Output
) -> Output:
    if min_score >= 1:
        warnings.warn(
            f"min_score={min_score:g} leaves every cluster unassigned, since scores are probabilities. Go below 1.",
            stacklevel=1,
        )
    measured = {name: set(context.panel.features(genes)) for name, genes in sets.sets.items()}
    rows = [(name, len(genes), len(measured[name])) for name, genes in sets.sets.items()]
    table = pd.DataFrame(rows, columns=["gene_set", "n_listed", "n_measured"])
    table["tested"] = table["n_measured"] >= min_genes

    types, probabilities = typed.uns["types"], typed.obsm["probabilities"].op(clusters.landmarks)
    # A type that is sure of no cell may still have a third of every cell that nothing else explains.
    joint, is_found = clusters.means(probabilities), probabilities.max(axis=0) > 0.5
    can_name = types["label"].isin(table["gene_set"][table["tested"]]).to_numpy() & is_found
    names, scores = types["label"][can_name], _narrowest(joint, types["parent"], can_name)
    if scores.size:
        enrichment = _enrichment(clusters, [measured[name] for name in names], context.panel)
        # Enrichment is relative to the other cells, so it only divides what typing gives to these sets.
        is_child = types["parent"].to_numpy()[:, None] == types.index.to_numpy()
        held = (joint - joint @ is_child)[:, can_name].sum(axis=1, keepdims=True).clip(0, 1)
        scores = held * normalised_exp(np.log(scores + LEAST_CHANCE) + ENRICHMENT_WEIGHT * enrichment)
    # The bar stands only where no set clears it, so that the runner-up is a set.
    bar = max(min_score, HOLDS_FROM)
    named = named_clusters(clusters.cluster, names, scores, np.outer(scores.max(axis=1, initial=0) <= bar, [bar, 0]))
    return named | Output(tables={"gene_sets": table} | {name: typed.tables[name] for name in ("evidence", "matches")})


def _narrowest(joint: np.ndarray, parents: pd.Series, can_name: np.ndarray) -> np.ndarray:
    """The columns that can name. A set gives way to one below it that holds the cluster, or it would always win."""
    parent_of, gives_way = parents.index.get_indexer(parents), np.zeros((len(joint), len(parents) + 1), bool)
    for column in reversed(range(len(parents))):
        gives_way[:, parent_of[column]] |= gives_way[:, column] | (can_name[column] & (joint[:, column] > HOLDS_FROM))
    return np.where(gives_way[:, :-1], 0, joint)[:, can_name]


def _enrichment(clusters: TypedClusters, sets: list[set[int]], panel: Panel) -> np.ndarray:
    """Clusters by sets: the mean of a sum of z-scored log counts, whose weights are the genes' specificity."""
    features = np.array(sorted(set().union(*sets), key=panel.names.__getitem__), np.intp)
    weights = np.array([np.isin(features, list(own)) for own in sets]) * list(map(specificity, panel.names[features]))
    weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)
    cells = clusters.landmarks
    logs = sp.csr_array(cells.scaled(features, cells.totals.mean()).log1p())
    means, variances = weighted_moments(logs, clusters.members.sum(axis=0))
    return (clusters.means(logs).toarray() - means) / np.sqrt(variances + VARIANCE_FLOOR) @ weights.T
