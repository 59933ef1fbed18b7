"""The classifier of a level: it learns from the first guess what else sets the types apart."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.numerics import averaged, packed
from cytokey.engine.ops import Op
from cytokey.engine.study import Context
from cytokey.steps.typing.nodes import NEGLIGIBLE, FittedLevel, expected_shares
from cytokey.steps.typing.refined.signatures import Presence, Signatures
from cytokey.steps.typing.step import Status

SHRINKAGE = 0.01

BATCH_PRIOR_CELLS = 20
"""A batch's offset is shrunk as if this many more of its cells had none."""

DOUBT = 0.35
"""The share of a cell's ambiguity that goes to no type: a cell between two types is often neither."""

COHESIVE_FROM = 0.8
"""A class whose neighbours are this much of its own kind is smoothed in full."""

UNKNOWN_DISCOUNT = 0.9
"""How much less an unknown cell counts towards what a type looks like."""


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Gaussian classes with one covariance, and an offset for each batch. scikit-learn's takes no soft labels."""

    coefficients: np.ndarray

    intercepts: np.ndarray
    """Batches by classes. The last row serves an unseen batch."""

    @classmethod
    def fit(
        cls, features: np.ndarray, memberships: np.ndarray, priors: np.ndarray, batch: np.ndarray, n_batches: int
    ) -> "Discriminant":
        """`memberships` are cells by classes, and each row sums to the cell's weight."""
        features, memberships = features.astype(np.float64), memberships.astype(np.float64)
        sizes, weights = np.maximum(memberships.sum(axis=0), 1e-12), memberships.sum(axis=1)
        means = memberships.T @ features / sizes[:, None]
        offsets = np.zeros((n_batches + 1, features.shape[1]))
        if n_batches > 1:
            # Offsets are taken within classes, so that a batch with other types in it is not mistaken for a shift.
            in_batch = sp.csr_array((np.ones(len(batch)), (batch, np.arange(len(batch)))), (len(offsets), len(batch)))
            residuals = in_batch @ (features * weights[:, None]) - (in_batch @ memberships) @ means
            offsets = residuals / (in_batch @ weights + BATCH_PRIOR_CELLS)[:, None]
            features -= offsets[batch]
            means = memberships.T @ features / sizes[:, None]
        covariance = ((features.T * weights) @ features - (means.T * sizes) @ means) / sizes.sum()
        variances = np.maximum(np.diag(covariance), 0)
        covariance += np.diag(variances * (SHRINKAGE + len(variances) / sizes.sum()) + 1e-6)
        coefficients = np.linalg.solve(covariance, means.T)
        intercepts = np.log(np.maximum(priors, 1e-30)) - 0.5 * np.einsum("kj,jk->k", means, coefficients)
        return cls(coefficients.astype(np.float32), (intercepts - offsets @ coefficients).astype(np.float32))

    def posteriors(self, features: Op) -> Op:
        """Cells by classes."""
        return ops.softmax(ops.linear(features, self.coefficients) + ops.lookup(self.intercepts, ops.fact("batch")))


@dataclass(frozen=True, eq=False)
class Refinement(FittedLevel):
    signatures: Signatures
    parent: Op

    was_judged: bool
    """Whether it had the cells and the markers to tell anything."""

    @cached_property
    def unlisted(self) -> Op:
        """The probability of being of the level's parent type, and of none of its types."""
        return self.parent - ops.summarise(self.joint, "sum")


def fit_refinement(
    context: Context, smoothing: float, signatures: Signatures, presence: Presence, graph: Graph, parent: Op
) -> Refinement:
    """A discriminant over the embedding and the signatures, averaged with the neighbours'."""
    roles, is_class, landmarks = signatures.roles, presence.is_class, graph.landmarks
    cells, joint = landmarks.cells, ops.constant(np.zeros(len(is_class), np.float32))
    if is_class.any():
        weights = parent(cells) * (parent(cells) > NEGLIGIBLE)
        of_classes = ops.arrange((signatures.scores,), np.flatnonzero(is_class))
        features = ops.arrange((graph.atlas.embedding.points, of_classes))
        # Landmarks count alike towards a type's shape, and by what they stand for towards its share.
        memberships = presence.seeds * (weights * (1 - UNKNOWN_DISCOUNT * presence.unlisted(cells)))[:, None]
        shares = [roles.siblings.shares.get(type_id) for type_id in compress(roles.status, is_class)]
        priors, rows = expected_shares(landmarks.weights @ memberships, shares), np.flatnonzero(weights)
        n_batches = len(context.study.batches)
        discriminant = Discriminant.fit(features(cells)[rows], memberships[rows], priors, cells.batch[rows], n_batches)
        own = discriminant.posteriors(features)
        posteriors = packed(own(cells), weights)
        del cells.scores[features]

        # The neighbours' share is less for a class that the graph does not keep together.
        around = averaged(graph.links(cells), posteriors, own(cells), 1e-6)
        cohesion = weights @ (own(cells) * around) / np.maximum(weights @ own(cells), 1e-30)
        share = ops.linear(own, smoothing * np.minimum(cohesion / COHESIVE_FROM, 1).astype(np.float32)).at_least(1e-6)
        smoothed = ops.neighbour_average(graph.links, posteriors, own, (1 - share) / share * parent + 1e-6)
        ambiguity = 1 - ops.summarise(smoothed, "squares")
        joint = smoothed * (parent * (1 - presence.unlisted) * np.minimum(1 - DOUBT * ambiguity, 1))
        is_named = is_class & ~roles.has(Status.NOT_ON_PANEL)
        joint = ops.arrange((joint,), np.where(is_named, np.cumsum(is_class) - 1, -1))
    was_judged = bool(presence.evidence.any())
    return Refinement(
        roles, presence.status, joint, signatures.scores, signatures.table, signatures, parent, was_judged
    )
