"""What either method is given for one gene set, and what it finds there."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.modes.density import Distribution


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
