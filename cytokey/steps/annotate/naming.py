"""From clusters' scores for the marker sets to their names, by either method."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.model import Output, Score
from cytokey.steps.annotate.result import UNASSIGNED


def named_clusters(cluster: Score, sets: Sequence[str], means: np.ndarray, limits: np.ndarray) -> Output:
    """Each cell's cluster, and the set that scores highest in that. `means` is clusters by sets.

    `limits` has two columns of scores for "unassigned", which win ties. With two, there is always a runner-up.
    """
    scores = np.hstack([limits, means])
    types = np.array([UNASSIGNED, UNASSIGNED, *sets], object)
    best, second = np.argsort(-scores, axis=1, kind="stable")[:, :2].T
    clusters = np.arange(len(scores))
    calls = {
        "cluster": (clusters + 1).astype(str).astype(object),
        "annotation": types[best],
        "score": scores[clusters, best],
        "runner_up": types[second],
        "runner_up_score": scores[clusters, second],
    }
    long = {"cluster": np.repeat(calls["cluster"], len(sets)), "gene_set": np.tile(types[2:], len(means))}
    codes, names = pd.factorize(np.append(types[best], UNASSIGNED))
    obs = {"annotation": Score(ops.lookup(codes, cluster.op), list(names)), "cluster": cluster}
    tables = {"clusters": pd.DataFrame(calls), "scores": pd.DataFrame(long | {"score": means.ravel()})}
    return Output(obs, tables=tables)
