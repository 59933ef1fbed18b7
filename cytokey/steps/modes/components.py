"""The weighted principal components of one gene set, and what either method makes of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import row_range, scale_rows
from cytokey.engine.threads import kernel
from cytokey.steps.modes.density import Distribution

MOST_GENES_FOR_MATRIX = 500
DENSE_FROM = 0.15
DENSE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class SetValues:
    """The expression of a set's genes in the sampled cells."""

    values: sp.csr_array
    means: np.ndarray
    variances: np.ndarray

    scales: np.ndarray
    """What each gene is multiplied by, once centred."""

    weights: np.ndarray

    precision: np.ndarray
    """A further weight in means and covariances."""

    trust: np.ndarray
    """What each cell's scores are multiplied by: less than 1 where it has too few counts."""

    log_totals: np.ndarray

    spill: np.ndarray | None = None
    """Cells by types of neighbour: the shares of their counts that come from those, where that is known."""

    @property
    def total_variance(self) -> float:
        return float(self.variances @ self.scales**2)

    @property
    def is_member(self) -> np.ndarray:
        """The cells that set the 0-1 scale, which leaves out those of little weight."""
        return self.weights > 0.5 * self.weights.max()

    def scores(self, loadings: np.ndarray) -> Distribution:
        factors = loadings * self.scales
        projected = (self.values @ factors.astype(np.float32)).astype(np.float64) - self.means @ factors
        return Distribution(projected * self.trust, self.weights)


@dataclass(frozen=True, eq=False)
class Mode:
    """An informative component. `low`, `high` and `threshold` are raw scores."""

    component: int
    variance: float
    loadings: np.ndarray
    scores: Distribution
    low: float
    high: float
    threshold: float

    @property
    def strength(self) -> float:
        """How far active cells lie from the others, in the standard deviations within the two groups."""
        is_active = self.scores.values >= self.threshold
        if is_active.all() or not is_active.any():
            return 0.0
        active, rest = self.scores.where(is_active), self.scores.where(~is_active)
        spread = max((active.variance + rest.variance) / 2, 1e-6 * self.scores.variance)
        return (active.mean - rest.mean) / spread**0.5

    def correlation(self, other: np.ndarray) -> float:
        scores, others = self.scores, Distribution(other, self.scores.weights)
        covariance = scores.weights @ ((scores.values - scores.mean) * (other - others.mean)) / scores.size
        return float(covariance / max(np.sqrt(scores.variance * others.variance), 1e-9))


@dataclass(frozen=True)
class Components:
    """Principal axes, in the order of their variances."""

    loadings: np.ndarray
    """Genes by components. Each column has length 1, and a sum of at least 0."""

    variances: np.ndarray

    @classmethod
    def ordered(cls, axes: np.ndarray, variances: np.ndarray) -> "Components":
        order = np.argsort(-variances, kind="stable")
        return cls((axes * np.where(axes.sum(axis=0) < 0, -1, 1))[:, order], variances[order])

    def rotated(self, chosen: np.ndarray) -> "Components":
        """Some of the axes, turned by varimax so that each rests on one program instead of contrasting two."""
        axes, turn = self.loadings[:, chosen], np.eye(chosen.sum())
        for _ in range(100 * (len(turn) > 1)):
            turned = axes @ turn
            left, _, right = np.linalg.svd(axes.T @ (turned * turned * turned))
            turn, before = left @ right, turn
            if np.abs(turn - before).max() < 1e-4:
                break
        return Components.ordered(axes @ turn, self.variances[chosen] @ turn**2)


def principal_components(
    values: sp.csr_array, weights: np.ndarray, means: np.ndarray, scales: np.ndarray, n_components: int
) -> Components:
    """The PCA of `(values - means) * scales`, in which each cell counts by its weight."""
    n_genes, shares = values.shape[1], weights / weights.sum()
    n_components = min(n_components, n_genes)
    if n_genes <= MOST_GENES_FOR_MATRIX:
        from scipy.linalg import eigh

        drift = np.outer(values.T @ shares - means / 2, means)
        covariance = (_second_moments(values, shares) - drift - drift.T) * np.outer(scales, scales)
        variances, axes = eigh(covariance, subset_by_index=(n_genes - n_components, n_genes - 1), check_finite=False)
    else:
        doubles = values.astype(np.float64)

        def times_covariance(axis: np.ndarray) -> np.ndarray:
            scores = shares * (doubles @ (axis * scales) - means @ (axis * scales))
            return (doubles.T @ scores - means * scores.sum()) * scales

        variances, axes = _lanczos(times_covariance, n_genes, n_components)
    return Components.ordered(axes, variances)


def _lanczos(product: Callable[[np.ndarray], np.ndarray], size: int, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.random.default_rng(0).random(size)
    return eigsh(LinearOperator((size, size), product, dtype=np.float64), n_axes, which="LA", v0=start, tol=1e-5)


def _second_moments(values: sp.csr_array, shares: np.ndarray) -> np.ndarray:
    n_cells, n_genes = values.shape
    moments = np.zeros((n_genes, n_genes))
    if values.nnz < DENSE_FROM * n_cells * n_genes:
        _add_lower_products(values.data, values.indices, values.indptr, shares, moments)
        return moments + np.tril(moments, -1).T
    weighted = scale_rows(values, np.sqrt(shares))
    for start in range(0, n_cells, DENSE_ROWS):
        block = row_range(weighted, slice(start, min(start + DENSE_ROWS, n_cells))).toarray()
        moments += block.T @ block
    return moments


@kernel
def _add_lower_products(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shares: np.ndarray, moments: np.ndarray
) -> None:
    for row in range(len(shares)):
        start = np.uint64(indptr[row])
        for entry in range(start, np.uint64(indptr[row + 1])):
            target, value = moments[np.uint32(indices[entry])], shares[row] * data[entry]
            for other in range(start, entry + np.uint64(1)):
                target[np.uint32(indices[other])] += value * data[other]
