"""Mixtures of full-covariance Gaussians. A log density is linear in [1, s, s s'], so each EM step is one product."""

from functools import cache

import numpy as np

from cytokey.engine.clustering import kmeans, nearest_centres

MAX_ITERATIONS = 30
TOLERANCE = 2e-3
RIDGE = 1e-4


@cache
def _pairs(n_dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    return np.triu_indices(n_dimensions + 1)


def quadratic_terms(points: np.ndarray) -> np.ndarray:
    """The distinct products of two entries of [1, point]. Terms are rows, and points are columns."""
    n_points, n_dimensions = points.shape
    terms = np.empty((len(_pairs(n_dimensions)[0]), n_points), points.dtype)
    terms[0], terms[1 : n_dimensions + 1], filled = 1, points.T, n_dimensions + 1
    for first in range(1, n_dimensions + 1):
        others = terms[first : n_dimensions + 1]
        np.multiply(terms[first], others, out=terms[filled : filled + len(others)])
        filled += len(others)
    return terms


def log_density_coefficients(shares: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """For each component, the coefficients on `quadratic_terms` of the log of its share times its density."""
    n_components, n_dimensions = means.shape
    precisions = np.linalg.inv(covariances)
    pulls = np.einsum("kij,kj->ki", precisions, means)
    form = np.empty((n_components, n_dimensions + 1, n_dimensions + 1))
    log_volumes = np.linalg.slogdet(covariances)[1] + n_dimensions * np.log(2 * np.pi)
    form[:, 0, 0] = np.log(shares) - 0.5 * (log_volumes + np.einsum("ki,ki->k", pulls, means))
    form[:, 0, 1:] = pulls
    form[:, 1:, 1:] = precisions * (0.5 * np.eye(n_dimensions) - 1)
    return form[:, *_pairs(n_dimensions)]


def fit_mixture(
    points: np.ndarray, weights: np.ndarray, n_components: int, spread: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit by weighted EM from a k-means start, and return `log_density_coefficients`.

    Each covariance counts one extra point of variances `spread`, so that a component cannot collapse onto a few cells.
    """
    points, n_dimensions = points.astype(np.float64), points.shape[1]
    terms, weights = quadratic_terms(points), weights / weights.mean()
    nearest, _ = nearest_centres(points, kmeans(points, n_components, rng, n_rounds=2))
    responsibilities = (nearest == np.arange(nearest.max() + 1)[:, None]) * weights
    (left, right), previous = _pairs(n_dimensions), -np.inf
    for _ in range(MAX_ITERATIONS):
        sums = responsibilities @ terms.T
        sums = sums[sums[:, 0] > 1e-6]
        raw = np.empty((len(sums), n_dimensions + 1, n_dimensions + 1))
        raw[:, left, right] = raw[:, right, left] = sums
        sizes, means = sums[:, 0], raw[:, 0, 1:] / sums[:, :1]
        scatter = raw[:, 1:, 1:] - raw[:, 1:, :1] * means[:, None, :]
        covariances = (scatter + np.diag(spread)) / (sizes + 1)[:, None, None] + RIDGE * np.eye(n_dimensions)
        coefficients = log_density_coefficients(sizes / sizes.sum(), means, covariances)
        responsibilities = coefficients @ terms
        peaks = responsibilities.max(axis=0)
        responsibilities -= peaks
        totals = np.exp(responsibilities, out=responsibilities).sum(axis=0)
        responsibilities *= weights / totals
        likelihood = weights @ (peaks + np.log(totals)) / len(weights)
        if likelihood - previous < TOLERANCE:
            break
        previous = likelihood
    return coefficients


def class_posteriors(points: np.ndarray, coefficients: np.ndarray, class_of: np.ndarray, n_classes: int) -> np.ndarray:
    """Points by classes: Bayes' rule over components, each of which belongs to a class and carries its prior."""
    members = (class_of[:, None] == np.arange(n_classes)).astype(np.float32)
    posteriors = np.empty((len(points), n_classes), np.float32)
    step = max(2**17 // coefficients.shape[1], 256)  # Small enough to stay in the cache.
    for start in range(0, len(points), step):
        logs = coefficients @ quadratic_terms(points[start : start + step].astype(np.float64))
        logs -= logs.max(axis=0)
        # The floor keeps float32 clear of subnormal numbers, which are slow.
        densities = np.exp(np.maximum(logs.astype(np.float32), -60))
        densities /= densities.sum(axis=0)
        posteriors[start : start + step] = densities.T @ members
    return posteriors
