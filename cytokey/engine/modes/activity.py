"""The output of a modes step."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.modes.communities import Communities
from cytokey.engine.modes.modes import Modes
from cytokey.spec.steps.modes_nodes import ActivityNode


@dataclass(frozen=True, eq=False)
class Activity(Output, kind="activity"):
    """Each cell's activities, which are 0 outside the step's cells, and on request its cluster and place."""

    modes: Modes
    communities: Communities | None

    @classmethod
    def fit(
        cls, node: ActivityNode, context: Context, modes: Modes, communities: Communities | None = None
    ) -> "Activity":
        return cls(modes, communities)

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        activities, is_inside = self.modes.activities(cells), self.modes.sample(cells)
        activities[~is_inside] = 0
        return {"modes": activities, "inside": is_inside, **(self.communities(cells) if self.communities else {})}

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        outcome = Outcome(obsm={"modes": (scores["modes"], self.modes.names)}, tables=dict(self.modes.tables))
        if not scores["inside"].all():
            outcome.obsm["modes_scored"] = scores["inside"][:, None], None
        if self.communities:
            outcome.obs["modes_cluster"] = self.communities.clusters.labels(scores["cluster"])
        if "umap" in scores:
            outcome.obsm["modes_umap"] = scores["umap"], None
        return outcome
