"""The node that clusters cells by their modes."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.modes.clusters import Clusters
from cytokey.engine.modes.modes import Modes
from cytokey.spec.steps.modes_nodes import CommunitiesNode


@dataclass(frozen=True, eq=False)
class Communities(Fitted[dict[str, np.ndarray]], kind="communities"):
    """Scores each cell's `cluster`, and its `umap` if there is one."""

    modes: Modes

    raw: bool
    """Whether raw scores are clustered, rather than activities."""

    clusters: Clusters

    means: np.ndarray
    """Clusters by modes: the mean of what was clustered."""

    @classmethod
    def fit(cls, node: CommunitiesNode, context: Context, modes: Modes) -> "Communities":
        cells, weights = modes.sample.cells(context)
        points = (modes(cells) if node.raw else modes.activities(cells))[weights > 0.5 * weights.max(initial=0)]
        clusters = Clusters.of(
            points, n_neighbours=node.n_neighbours, resolution=node.resolution, umap=node.umap, seed=modes.sample.seed
        )
        sums = np.zeros((clusters.n_clusters, points.shape[1]))
        np.add.at(sums, clusters.membership, points)
        sizes = np.bincount(clusters.membership, minlength=clusters.n_clusters)
        return cls(modes, node.raw, clusters, sums / np.maximum(sizes, 1)[:, None])

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        points = self.modes(cells) if self.raw else self.modes.activities(cells)
        return self.clusters.place(points, self.modes.sample(cells))
