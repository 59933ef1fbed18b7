"""MAYA's annotation: a cluster takes the set whose first mode is highest in it."""

import numpy as np

from cytokey.engine.model import Output
from cytokey.engine.study import Context
from cytokey.steps.annotate.naming import named_clusters
from cytokey.steps.modes.nodes import Communities


def fit_annotation(context: Context, min_score: float, communities: Communities) -> Output:
    tables, limits = communities.modes.tables, np.full((len(communities.means), 2), min_score)
    named = named_clusters(communities.cluster, tables["modes"]["gene_set"], communities.means, limits)
    return Output(tables=tables) | named
