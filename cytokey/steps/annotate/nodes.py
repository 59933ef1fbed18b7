"""The node that names clusters."""

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.model import Output, Score
from cytokey.engine.study import Context
from cytokey.steps.annotate.result import UNASSIGNED
from cytokey.steps.modes.nodes import Communities


def fit_annotation(context: Context, min_score: float, communities: Communities) -> Output:
    """Each cell's cluster, and the gene set that scores highest in that."""
    # Two columns for "unassigned" at the limit come first, so that they win ties and there is always a runner-up.
    scores = np.pad(communities.means, ((0, 0), (2, 0)), constant_values=min_score)
    types = np.array([UNASSIGNED, UNASSIGNED, *communities.modes.tables["modes"]["gene_set"]], object)
    best, second = np.argsort(-scores, axis=1, kind="stable")[:, :2].T
    clusters = np.arange(len(scores))
    calls = {
        "cluster": (clusters + 1).astype(str).astype(object),
        "annotation": types[best],
        "score": scores[clusters, best],
        "runner_up": types[second],
        "runner_up_score": scores[clusters, second],
    }
    means, sets = communities.means, types[2:]
    long = {"cluster": np.repeat(calls["cluster"], len(sets)), "gene_set": np.tile(sets, len(means))}
    codes, names = pd.factorize(np.append(types[best], UNASSIGNED))
    obs = {"annotation": Score(ops.lookup(codes, communities.cluster.op), list(names)), "cluster": communities.cluster}
    tables = {"clusters": pd.DataFrame(calls), "scores": pd.DataFrame(long | {"score": means.ravel()})}
    return Output(obs, tables=communities.modes.tables | tables)
