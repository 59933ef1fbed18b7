"""The refined classifier of a level: it learns from the first guess what else sets the types apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context
from cytokey.engine.graph import Graph
from cytokey.engine.typing.discriminant import Discriminant
from cytokey.engine.typing.level import NEGLIGIBLE, Level, Status, expected_shares
from cytokey.engine.typing.neighbourhoods import averaged, packed
from cytokey.engine.typing.presence import Presence
from cytokey.engine.typing.signatures import Signatures
from cytokey.engine.typing.weights import Weights
from cytokey.spec.steps.typing_nodes import RefinementNode

DOUBT = 0.35
"""The share of a cell's ambiguity that goes to no type: a cell between two types is often neither."""

COHESIVE_FROM = 0.8
"""A class whose neighbours are this much of its own kind is smoothed in full."""

UNKNOWN_DISCOUNT = 0.9
"""How much less an unknown cell counts towards what a type looks like."""


@dataclass(frozen=True, eq=False)
class Refinement(Level, kind="refinement"):
    """A discriminant over the embedding and the signatures, averaged with the neighbours'."""

    signatures: Signatures
    presence: Presence
    graph: Graph
    parent: Weights
    discriminant: Discriminant | None

    posteriors: np.ndarray
    """The landmarks', packed."""

    smoothing: np.ndarray
    """By class: the neighbours' share for its cells. It is less for a class that the graph does not keep together."""

    coefficients: pd.DataFrame

    @classmethod
    def fit(
        cls,
        node: RefinementNode,
        context: Context,
        signatures: Signatures,
        presence: Presence,
        graph: Graph,
        parent: Weights,
    ) -> "Refinement":
        cells, discriminant, posteriors = graph.landmarks.cells(context), None, np.empty((0, 0), np.float32)
        smoothing = np.empty(0, np.float32)
        if presence.is_class.any():
            weights = parent(cells) * (parent(cells) > NEGLIGIBLE)
            features = _features(cells, signatures, presence, graph)
            # Landmarks count alike towards a type's shape, and by what they stand for towards its share.
            memberships = presence.seeds * (weights * (1 - UNKNOWN_DISCOUNT * presence(cells)))[:, None]
            shares = [node.shares.get(type_id) for type_id in np.array(list(node.types))[presence.is_class]]
            priors = expected_shares(graph.landmarks.weights @ memberships, shares)
            rows = np.flatnonzero(weights)
            discriminant = Discriminant.fit(
                features[rows], memberships[rows], priors, cells.batch[rows], len(context.study.batches)
            )
            own = discriminant(features, cells.batch)
            posteriors = packed(own, weights)
            around = averaged(graph(cells), posteriors, own, 1e-6)
            cohesion = weights @ (own * around) / np.maximum(weights @ own, 1e-30)
            smoothing = node.smoothing * np.minimum(cohesion / COHESIVE_FROM, 1).astype(np.float32)
        table = signatures.table(node.level)
        return cls(presence.status, signatures, presence, graph, parent, discriminant, posteriors, smoothing, table)

    def score(self, cells: Cells) -> np.ndarray:
        joint = np.zeros((len(cells), len(self.status)), np.float32)
        if self.discriminant is not None:
            weights = self.parent(cells)
            own = self.discriminant(_features(cells, self.signatures, self.presence, self.graph), cells.batch)
            share = np.maximum(own @ self.smoothing, 1e-6)
            posteriors = averaged(self.graph(cells), self.posteriors, own, (1 - share) / share * weights + 1e-6)
            ambiguity = 1 - np.einsum("ij,ij->i", posteriors, posteriors)
            posteriors *= (weights * (1 - self.presence(cells)) * np.minimum(1 - DOUBT * ambiguity, 1))[:, None]
            joint[:, self.presence.is_class] = posteriors
            joint[:, self.signatures.roles.has(Status.NOT_ON_PANEL)] = 0
        return joint

    def is_unlisted(self, cells: Cells) -> np.ndarray:
        """Whether a cell is likelier than not to be of the level's parent type, and of none of its types."""
        was_judged = bool(self.presence.evidence.any())
        return was_judged & (self.parent(cells) - self(cells).sum(axis=1) > 0.5)

    def metagene_scores(self, cells: Cells) -> np.ndarray:
        return self.signatures(cells)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"coefficients": self.coefficients}


def _features(cells: Cells, signatures: Signatures, presence: Presence, graph: Graph) -> np.ndarray:
    return np.hstack([graph.coordinates(cells), signatures(cells)[:, presence.is_class]])
