"""The weighted principal components of one gene set, and what either method makes of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import as_counts, row_range, scale_rows
from cytokey.engine.threads import kernel
from cytokey.steps.modes.density import Distribution

MOST_GENES_FOR_MATRIX = 500
DENSE_FROM = 0.15
DENSE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class SetValues:
    """The expression of a set's genes in the sampled cells."""

    by_gene: sp.csr_array
    """Genes by cells. A set has few entries in a cell, so its rows are long only this way round."""

    means: np.ndarray
    variances: np.ndarray

    scales: np.ndarray
    """What each gene is multiplied by, once centred."""

    weights: np.ndarray

    precision: np.ndarray
    """A further weight in means and covariances."""

    trust: np.ndarray
    """What each cell's scores are multiplied by: less than 1 where it has too few counts."""

    depth_bands: np.ndarray
    """Each cell's narrow band of total counts, as a number."""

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
        projected = weighted_rows(self.by_gene, factors).astype(np.float64) - self.means @ factors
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
        sizes, means, variances = self.scores.within((self.scores.values >= self.threshold).astype(np.intp))
        if np.count_nonzero(sizes) < 2:
            return 0.0
        return float(means[1] - means[0]) / max(variances.mean(), 1e-6 * self.scores.variance) ** 0.5

    def correlation(self, others: Distribution) -> float:
        """With other values of the same cells."""
        scores = self.scores
        covariance = scores.values @ others.weighted_deviations / scores.size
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
        from scipy.linalg.lapack import dgesvd  # For matrices this small, numpy's checks take most of its time.

        axes, turn = self.loadings[:, chosen], np.eye(chosen.sum())
        for _ in range(100 * (len(turn) > 1)):
            turned = axes @ turn
            left, _, right, _ = dgesvd(axes.T @ (turned * turned * turned))
            turn, before = left @ right, turn
            if np.abs(turn - before).max() < 1e-4:
                break
        return Components.ordered(axes @ turn, self.variances[chosen] @ turn**2)


def weighted_rows(by_gene: sp.csr_array, factors: np.ndarray) -> np.ndarray:
    """`factors @ by_gene`, in single precision."""
    sums = np.zeros(by_gene.shape[1], np.float32)
    _add_rows(by_gene.data, by_gene.indices, by_gene.indptr, factors.astype(np.float32), sums)
    return sums


def principal_components(
    by_gene: sp.csr_array, weights: np.ndarray, means: np.ndarray, scales: np.ndarray, n_components: int
) -> Components:
    """The PCA of `(by_gene.T - means) * scales`, in which each cell counts by its weight."""
    n_genes, shares = by_gene.shape[0], weights / weights.sum()
    n_components = min(n_components, n_genes)
    if n_genes <= MOST_GENES_FOR_MATRIX:
        from scipy.linalg import eigh

        drift = np.outer(by_gene @ shares - means / 2, means)
        covariance = (_second_moments(as_counts(by_gene.T), shares) - drift - drift.T) * np.outer(scales, scales)
        variances, axes = eigh(covariance, subset_by_index=(n_genes - n_components, n_genes - 1), check_finite=False)
    else:
        doubles = by_gene.T.astype(np.float64)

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


@kernel
def _add_rows(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(factors)):
        factor = factors[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            sums[np.uint32(indices[entry])] += factor * data[entry]
