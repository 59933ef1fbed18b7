"""The output of an annotate step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.modes.communities import Communities
from cytokey.spec.steps.modes_nodes import AnnotationNode

UNASSIGNED = "unassigned"


@dataclass(frozen=True, eq=False)
class Annotation(Output, kind="annotation"):
    """Each cell's cluster, and the cluster's type."""

    communities: Communities

    calls: pd.DataFrame
    """A row for each cluster: its type and score, and those of the runner-up."""

    @classmethod
    def fit(cls, node: AnnotationNode, context: Context, communities: Communities) -> "Annotation":
        # Two columns for "unassigned" at the limit come first, so that they win ties and there is always a runner-up.
        scores = np.pad(communities.means, ((0, 0), (2, 0)), constant_values=node.min_score)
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
        return cls(communities, pd.DataFrame(calls))

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        return self.communities(cells)

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        cluster, modes = scores["cluster"], self.communities.modes
        codes, types = pd.factorize(np.array([*self.calls["annotation"], UNASSIGNED], object))
        obs = {
            "annotation": pd.Categorical.from_codes(codes[cluster], types).remove_unused_categories(),
            "cluster": self.communities.clusters.labels(cluster),
        }
        means, sets = self.communities.means, modes.tables["modes"]["gene_set"].to_numpy()
        long = {
            "cluster": np.repeat(self.calls["cluster"].to_numpy(), len(sets)),
            "gene_set": np.tile(sets, len(means)),
        }
        tables = {
            "clusters": self.calls.assign(n_cells=np.bincount(cluster[cluster >= 0], minlength=len(self.calls))),
            "scores": pd.DataFrame(long | {"score": means.ravel()}),
        }
        return Outcome(obs=obs, tables=modes.tables | tables)
