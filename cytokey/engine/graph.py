"""The cell-cell graph, as links from any cell to its nearest landmarks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.embedding import Embedding
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.sampling import draw
from cytokey.engine.sparse import csr
from cytokey.spec.nodes import GraphNode

SPARE_LANDMARKS = 8000


@dataclass(frozen=True, eq=False)
class Atlas:
    """An embedding, and the landmarks that can be found in it."""

    embedding: Embedding
    search: NeighbourSearch

    @classmethod
    def of(cls, cells: Cells, features: np.ndarray | None, rng: np.random.Generator) -> "Atlas":
        embedding = Embedding.of(cells, rng, features=features)
        return cls(embedding, NeighbourSearch.among(embedding.project(cells), rng))


@dataclass(frozen=True, eq=False)
class Graph(Fitted[sp.csr_array], kind="graph"):
    """Scores a matrix of cells by landmarks, whose rows sum to 1, or to 0 for a cell without neighbours."""

    landmarks: Landmarks
    n_neighbours: int

    targets: np.ndarray
    """The landmarks in the atlas."""

    source: Atlas | Cells
    """With a user's graph, the atlas is needed only to apply the model. Until then this holds the cells for it."""

    features: np.ndarray | None
    """The only features that the embedding may use, if it is restricted."""

    seed: int

    @classmethod
    def fit(
        cls, node: GraphNode, context: Context, landmarks: Landmarks, markers: Fitted[Any] | None = None
    ) -> "Graph":
        cells, seed = landmarks.cells(context), int(context.rng.integers(2**32))
        size = len(cells) if cells.own_graph is None else SPARE_LANDMARKS
        targets, _ = draw(~cells.is_empty * 1.0, size, context.rng)
        mapped = cells if len(targets) == len(cells) else cells.subset(targets)
        features = None if markers is None else markers.needed_features
        graph = cls(landmarks, node.n_neighbours, targets, mapped, features, seed)
        return graph.portable if cells.own_graph is None else graph

    @cached_property
    def atlas(self) -> Atlas:
        if isinstance(self.source, Atlas):
            return self.source
        return Atlas.of(self.source, self.features, np.random.default_rng(self.seed))

    @property
    def portable(self) -> "Graph":
        return replace(self, source=self.atlas)

    @property
    def needed_features(self) -> np.ndarray:
        return self.atlas.embedding.features

    def coordinates(self, cells: Cells) -> np.ndarray:
        """The cells in the embedding."""
        return self.atlas.embedding.project(cells)

    def score(self, cells: Cells) -> sp.csr_array:
        if cells.own_graph is not None:
            return cells.own_graph
        found, _ = self.atlas.search.nearest(self.coordinates(cells), self.n_neighbours)
        linked = (found >= 0) & ~cells.is_empty[:, None]
        degrees = linked.sum(axis=1)
        weights = np.repeat((1 / np.maximum(degrees, 1)).astype(np.float32), degrees)
        ends = np.concatenate([[0], np.cumsum(degrees)]).astype(np.int32)
        return csr(weights, self.targets[found[linked]].astype(np.int32), ends, len(self.landmarks.rows))
