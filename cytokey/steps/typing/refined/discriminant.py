"""A linear discriminant that is fitted to a guess."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine import ops
from cytokey.engine.groups import members_of
from cytokey.engine.op import Op

SHRINKAGE = 0.01

BATCH_PRIOR_CELLS = 20
"""A batch's offset is shrunk as if this many more of its cells had none."""


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Gaussian classes with one covariance, and an offset for each batch. scikit-learn's takes no soft labels."""

    coefficients: np.ndarray

    intercepts: np.ndarray
    """Batches by classes. The last row serves an unseen batch."""

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        memberships: np.ndarray,
        priors: np.ndarray,
        batch: np.ndarray,
        n_batches: int,
        floor: float = 1e-6,
    ) -> "Discriminant":
        """`memberships` are cells by classes, and each row sums to the cell's weight. `floor` adds to each variance."""
        features, memberships = features.astype(np.float64), memberships.astype(np.float64)
        sizes, weights = np.maximum(memberships.sum(axis=0), 1e-12), memberships.sum(axis=1)
        means = memberships.T @ features / sizes[:, None]
        offsets = np.zeros((n_batches + 1, features.shape[1]))
        if n_batches > 1:
            # Offsets are taken within classes, so that a batch with other types in it is not mistaken for a shift.
            in_batch = members_of(batch, len(offsets))
            residuals = in_batch @ (features * weights[:, None]) - (in_batch @ memberships) @ means
            offsets = residuals / (in_batch @ weights + BATCH_PRIOR_CELLS)[:, None]
            features -= offsets[batch]
            means = memberships.T @ features / sizes[:, None]
        covariance = ((features.T * weights) @ features - (means.T * sizes) @ means) / sizes.sum()
        variances = np.maximum(np.diag(covariance), 0)
        covariance += np.diag(variances * (SHRINKAGE + len(variances) / sizes.sum()) + floor)
        coefficients = np.linalg.solve(covariance, means.T)
        intercepts = np.log(np.maximum(priors, 1e-30)) - 0.5 * np.einsum("kj,jk->k", means, coefficients)
        return cls(coefficients.astype(np.float32), (intercepts - offsets @ coefficients).astype(np.float32))

    def logs(self, features: Op) -> Op:
        """Cells by classes: the logs of the posteriors, but for a constant in each row."""
        return ops.linear(features, self.coefficients) + ops.lookup(self.intercepts, ops.fact("batch"))
