"""HieraType's classifier of a level: a Gaussian mixture over the metagenes of each type's anchor cells."""

import numpy as np

from cytokey.engine import ops
from cytokey.engine.neighbours import kmeans, nearest_centres
from cytokey.engine.numerics import quadratic_terms, term_pairs
from cytokey.engine.op import Op
from cytokey.engine.sampling import draw
from cytokey.engine.study import Context
from cytokey.engine.threads import parallel_map
from cytokey.steps.typing.hieratype.metagenes import Metagenes
from cytokey.steps.typing.nodes import MIN_LEVEL_CELLS, NEGLIGIBLE, FittedLevel, expected_shares, spread
from cytokey.steps.typing.step import Status

ANCHOR_WEIGHT = 0.1
MIN_ANCHORS = 3
ANCHORS_PER_COMPONENT = 15
MAX_ANCHORS = 1500

MAX_ITERATIONS = 30
TOLERANCE = 2e-3
RIDGE = 1e-4


def fit_mixture(context: Context, n_components: int, metagenes: Metagenes, parent: Op) -> FittedLevel:
    """Bayes' rule over the types' mixtures, times the parent's probability."""
    sample, fitted, status = metagenes.sample, metagenes.roles.fitted, dict(metagenes.roles.status)
    eligible = sample.parent > ANCHOR_WEIGHT
    anchors = np.zeros((len(eligible), len(status) + 1), bool)
    if np.count_nonzero(sample.parent > 0.5) >= MIN_LEVEL_CELLS:
        anchors[:, :-1][:, metagenes.roles.is_fitted] = _anchors(metagenes) & eligible[:, None]
        # With no rival to compare it to, a lone type would take every cell.
        if len(fitted) == 1 and (len(status) == 1 or Status.NOT_ON_PANEL in status.values()):
            anchors[:, -1] = eligible & ~anchors.any(axis=1)
    anchors &= anchors.sum(axis=0) >= MIN_ANCHORS
    for column, type_id in enumerate(status):
        if type_id in fitted and not anchors[:, column].any():
            status[type_id] = Status.TOO_FEW_CELLS.value
    priors = expected_shares(sample.multiplicity @ anchors, list(map(metagenes.roles.siblings.shares.get, status)))
    columns = np.flatnonzero(priors)

    def fit_type(job: tuple[int, np.random.Generator]) -> np.ndarray:
        column, rng = job
        weights = anchors[:, column] * sample.parent * sample.multiplicity
        rows, stands_for = draw(weights, MAX_ANCHORS, rng)
        points = sample.predicted[rows]
        n_gaussians = int(np.clip(len(rows) // ANCHORS_PER_COMPONENT, 1, n_components))
        coefficients = fit_gaussians(points, weights[rows] * stands_for, n_gaussians, variances, rng)
        coefficients[:, 0] += np.log(priors[column])
        return coefficients

    variances = 0.25 * sample.predicted[eligible].var(axis=0) if len(columns) else np.empty(0)
    mixtures = list(parallel_map(fit_type, zip(columns.tolist(), context.rng.spawn(len(columns)), strict=True)))
    # One class past the last type stands for cells of no listed type.
    posteriors = ops.constant(priors.astype(np.float32))
    if mixtures:
        class_of = np.repeat(columns, [len(mixture) for mixture in mixtures])
        components, is_reached = np.concatenate(mixtures), parent > NEGLIGIBLE
        posteriors = ops.gaussians(metagenes.scores, is_reached, components, class_of, priors.astype(np.float32))
    joint = ops.arrange((posteriors,), np.arange(len(status))) * parent
    scores = spread(metagenes.scores, metagenes.roles.is_fitted)
    return FittedLevel(metagenes.roles, status, joint, scores, metagenes.coefficients)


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
    return form[:, *term_pairs(n_dimensions)]


def fit_gaussians(
    points: np.ndarray, weights: np.ndarray, n_components: int, variances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit by weighted EM from a k-means start, and return `log_density_coefficients`.

    Each covariance counts one extra point of variances `variances`, so that none collapses onto a few cells.
    A log density is linear in [1, s, s s'], so each step is one product. scikit-learn's mixture takes no weights.
    """
    points, n_dimensions = points.astype(np.float64), points.shape[1]
    terms, weights = quadratic_terms(points), weights / weights.mean()
    nearest, _ = nearest_centres(points, kmeans(points, n_components, rng, n_rounds=2))
    responsibilities = (nearest == np.arange(nearest.max() + 1)[:, None]) * weights
    (left, right), previous = term_pairs(n_dimensions), -np.inf
    for _ in range(MAX_ITERATIONS):
        sums = responsibilities @ terms.T
        sums = sums[sums[:, 0] > 1e-6]
        raw = np.empty((len(sums), n_dimensions + 1, n_dimensions + 1))
        raw[:, left, right] = raw[:, right, left] = sums
        sizes, means = sums[:, 0], raw[:, 0, 1:] / sums[:, :1]
        scatter = raw[:, 1:, 1:] - raw[:, 1:, :1] * means[:, None, :]
        covariances = (scatter + np.diag(variances)) / (sizes + 1)[:, None, None] + RIDGE * np.eye(n_dimensions)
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


def _anchors(metagenes: Metagenes) -> np.ndarray:
    """Sampled cells by fitted types: whether the cell is a fair example of the type."""
    sample, is_fitted = metagenes.sample, metagenes.roles.is_fitted
    positive = sample.predicted > 0
    is_alone = positive.sum(axis=1, keepdims=True) == 1
    is_claimed = (sample.blended > 0).astype(np.float32) @ metagenes.roles.yields[np.ix_(is_fitted, is_fitted)] > 0
    return positive & (is_alone | ((sample.observed > 0) & ~is_claimed))
