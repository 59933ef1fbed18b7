import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import gaussian_kde

from cytokey.engine.sparse import as_counts
from cytokey.steps.modes.clusters import jaccard_graph
from cytokey.steps.modes.components import principal_components
from cytokey.steps.modes.density import N_POINTS, Distribution, smoothed
from cytokey.steps.modes.refined import Detection
from tests.modes.simulated import GENES, planted, run_modes


@pytest.mark.parametrize(("n_genes", "rate"), [(30, 0.05), (30, 2), (520, 0.1)], ids=["sparse", "dense", "lanczos"])
def test_components_match_a_weighted_svd(n_genes, rate):
    rng = np.random.default_rng(0)
    values = rng.poisson(rate * rng.gamma(1, 1, (300, 3)) @ rng.dirichlet([0.5] * 3, n_genes).T)
    weights, scales = rng.random(300), rng.uniform(0.5, 2, n_genes)
    means = values.mean(axis=0)
    found = principal_components(as_counts(values.T), weights, means, scales, 3)
    _, singular, axes = np.linalg.svd(np.sqrt(weights / weights.sum())[:, None] * (values - means) * scales, False)
    np.testing.assert_allclose(found.variances, singular[:3] ** 2, rtol=1e-4)
    np.testing.assert_allclose(found.loadings, axes[:3].T * np.sign(axes[:3].sum(axis=1)), atol=2e-3)


@pytest.mark.parametrize("scale", [True, False])
def test_published_activity_is_the_weighted_pca_of_log_cpm(scale):
    adata = planted(600, depth_spread=0.1)
    adata.obs["weight"] = weights = np.random.default_rng(0).uniform(0.2, 1, 600).astype(np.float32)
    step = run_modes(adata, {"set": GENES[:24]}, method="published", scale=scale, start={"column": "weight"})
    counts = adata.X.toarray()
    values = np.log1p(1e6 * counts / counts.sum(axis=1, keepdims=True))[:, :24]
    values -= np.average(values, axis=0, weights=weights)
    values /= np.sqrt(np.average(values**2, axis=0, weights=weights)) if scale else 1
    variances, axes = np.linalg.eigh(np.cov(values.T, aweights=weights))
    scores = (values @ axes[:, -1] * np.sign(axes[:, -1].sum()))[weights > 0.5]
    np.testing.assert_allclose(
        step.obsm("modes")["set_mode1"][weights > 0.5], (scores - scores.min()) / np.ptp(scores), atol=1e-4
    )
    assert step.tables["modes"]["explained_variance"][0] == pytest.approx(variances[-1] / variances.sum(), rel=1e-4)


def test_density_matches_scipy():
    rng = np.random.default_rng(0)
    scores = Distribution(np.append(rng.normal(size=400), rng.normal(5, 1, 100)), rng.random(500))
    grid = np.linspace(scores.values.min(), scores.values.max(), N_POINTS)
    twin = gaussian_kde(scores.values, 0.2, scores.weights)
    width = twin.covariance.item() ** 0.5
    near = smoothed(scores.histogram(grid[0], grid[-1]), width / (grid[1] - grid[0]))
    np.testing.assert_allclose(near / (scores.size * width * np.sqrt(2 * np.pi)), twin(grid), atol=1e-4)


@pytest.mark.parametrize("jitter", [0, 1e-9])
def test_quantiles_match_numpy(jitter):
    values, levels = np.random.default_rng(0).normal(size=41), [0, 0.1, 0.25, 0.9, 1]
    found = Distribution(values, 1 + jitter * values).quantiles(levels)
    np.testing.assert_allclose(found, np.quantile(values, levels), atol=1e-6)


@pytest.mark.parametrize("total", [500, 2000, 20_000])
def test_mean_detection_does_not_depend_on_depth(total):
    shares = np.array([1e-4, 1e-3, 4e-3])
    counts = sp.csr_array(np.random.default_rng(0).binomial(total, shares, (50_000, 3)).astype(np.float32))
    values = Detection(500, 500, np.full(3, 500, np.float32)).values(counts, np.full(50_000, total))
    np.testing.assert_allclose(values.mean(axis=0), 1 - np.exp(-500 * shares), atol=0.005)


def test_jaccard_weights_match_sets():
    rng = np.random.default_rng(0)
    neighbours = np.array([rng.choice(np.delete(np.arange(15), point), 4, replace=False) for point in range(15)])
    sets = [{point, *row} for point, row in enumerate(neighbours)]
    expected = [[len(a & b) / len(a | b) * (len(a & b) > 1) for b in sets] for a in sets]
    np.testing.assert_allclose(jaccard_graph(neighbours).toarray(), np.triu(expected), rtol=1e-6)


def test_the_moments_within_groups_are_numpys():
    rng = np.random.default_rng(0)
    values, weights, groups = rng.normal(50, 1, 200), rng.random(200), 2 * rng.integers(2, size=200)
    sizes, means, variances = Distribution(values, weights).within(groups)
    assert sizes[1] == 0
    for group in (0, 2):
        own, shares = values[groups == group], weights[groups == group]
        expected = shares.sum(), np.average(own, weights=shares), np.cov(own, aweights=shares, ddof=0)
        np.testing.assert_allclose((sizes[group], means[group], variances[group]), expected)
