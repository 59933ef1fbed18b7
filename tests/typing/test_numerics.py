"""Each solver against scipy, scikit-learn or a plain twin."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls
from scipy.stats import multivariate_normal, zscore
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture

import cytokey as ck
from cytokey.engine import op, ops
from cytokey.engine.numerics import quadratic_terms
from cytokey.steps.typing.hieratype import mixture, regression
from cytokey.steps.typing.nodes import call_columns, expected_shares
from cytokey.steps.typing.refined.discriminant import Discriminant
from cytokey.steps.typing.refined.expression import high_values


@given(st.integers(0, 999))
def test_signed_least_squares_agrees_with_nnls(seed):
    rng = np.random.default_rng(seed)
    design, response, signs = rng.gamma(1, size=(60, 12)), rng.normal(size=60), rng.integers(-1, 2, 12)
    ours = regression.signed_least_squares(design.T @ design, (response @ design)[None], signs[None], 1e-12)[0]
    np.testing.assert_allclose(ours, nnls(design * signs, response)[0] * signs, atol=1e-4)


def test_variance_components_maximise_the_likelihood():
    rng = np.random.default_rng(0)
    fitted, weights = rng.normal(size=4000), rng.random(4000)
    observed = rng.normal(fitted, np.sqrt(0.3 + 0.8 * np.abs(fitted)))

    def cost(parameters):
        variance = parameters[0] + parameters[1] * np.abs(fitted)
        return weights @ (np.log(variance) + (observed - fitted) ** 2 / variance)

    ours = regression.variance_components(observed[:, None], fitted[:, None], weights)
    np.testing.assert_allclose(np.ravel(ours), minimize(cost, [1, 1], bounds=[(1e-6, None)] * 2).x, rtol=0.01)


def test_the_first_axis_leaves_out_what_it_would_have_to_weight_negatively():
    covariance = np.array([[1, 0.8, -0.5], [0.8, 1, -0.5], [-0.5, -0.5, 1]])
    axis = regression.non_negative_axes(covariance, np.ones((3, 1), bool))
    np.testing.assert_allclose(axis.ravel(), [0.5**0.5, 0.5**0.5, 0])


def test_gaussian_log_densities_agree_with_scipy():
    rng = np.random.default_rng(0)
    points, mean, root = rng.normal(size=(20, 3)), rng.normal(size=3), rng.normal(size=(3, 5))
    coefficients = mixture.log_density_coefficients(np.array([0.25]), mean[None], (root @ root.T)[None])
    expected = np.log(0.25) + multivariate_normal(mean, root @ root.T).logpdf(points)
    np.testing.assert_allclose(coefficients[0] @ quadratic_terms(points), expected)


def test_a_weighted_mixture_fits_as_well_as_scikit_learn_on_repeated_points():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(centre, [1, 0.4], (300, 2)) for centre in ([0, 0], [6, 1], [2, 7])])
    repeats = np.repeat([1, 2, 4], 300)
    coefficients = mixture.fit_gaussians(points, repeats * 1.0, 3, np.full(2, 0.1), rng)
    ours = np.log(np.exp(coefficients @ quadratic_terms(points)).sum(axis=0))
    theirs = GaussianMixture(3, random_state=0).fit(np.repeat(points, repeats, axis=0)).score_samples(points)
    assert np.average(ours - theirs, weights=repeats) == pytest.approx(0, abs=0.005)


def posteriors(discriminant, features, batch):
    given = ops.constant(0)
    return ops.softmax(discriminant.logs(given))(SimpleNamespace(scores={given: features}, batch=batch))


def test_the_discriminant_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    features, batch = rng.normal(size=(3000, 4)) + rng.normal(size=(3, 4))[labels], np.zeros(3000, int)
    ours = posteriors(
        Discriminant.fit(features, np.eye(3)[labels], np.bincount(labels) / 3000, batch, 1), features, batch
    )
    np.testing.assert_allclose(
        ours, LinearDiscriminantAnalysis().fit(features, labels).predict_proba(features), atol=0.01
    )


def test_the_discriminant_takes_out_a_batch_shift_but_not_a_batch_of_other_types():
    rng = np.random.default_rng(0)
    batch = np.repeat([0, 1], 2000)
    labels = (rng.random(4000) < np.where(batch, 0.7, 0.3)).astype(int)
    features = (rng.normal(size=4000) + 4 * labels - 2 * batch)[:, None]

    def accuracy(batch, n_batches):
        fitted = Discriminant.fit(features, np.eye(2)[labels], np.ones(2) / 2, batch, n_batches)
        return np.mean(posteriors(fitted, features, batch).argmax(axis=1) == labels)

    assert accuracy(batch, 2) > 0.96 > accuracy(batch * 0, 1)


@pytest.mark.parametrize(("n_rows", "rank"), [(3, 1), (60, 3), (2051, 5), (12_000, 30)])
def test_high_values_are_order_statistics(n_rows, rank):
    values = np.random.default_rng(0).normal(size=(n_rows, 3))
    np.testing.assert_array_equal(high_values(values, n_rows), np.sort(values, axis=0)[-rank])


def test_stated_shares_hold_and_the_rest_follow_the_sizes():
    np.testing.assert_allclose(expected_shares(np.array([10, 30, 10, 0]), [0.6, None, None, 0.2]), [0.6, 0.3, 0.1, 0])


@given(st.integers(0, 999), st.floats(0, 1))
def test_calls_descend_greedily(seed, threshold):
    rng, parents, joint = np.random.default_rng(seed), {"a": "", "b": "", "a1": "a", "a2": "a", "x": "a2"}, {"": 1.0}
    for parent in ("", "a", "a2"):
        children = [child for child in parents if parents[child] == parent]
        joint |= dict(zip(children, joint[parent] * rng.dirichlet(np.ones(len(children) + 1)), strict=False))
    path = [""]
    while children := [child for child in parents if parents[child] == path[-1]]:
        path.append(max(children, key=joint.get))
    confident = [type_id for type_id in path if joint[type_id] >= threshold][-1]

    scores = call_columns(given := ops.constant(0), parents, threshold)
    values = op.given([score.op for score in scores.values()], {given: np.array([[joint[name] for name in parents]])})
    columns = {suffix: score.as_column(values[score.op]) for suffix, score in scores.items()}
    assert (columns["best"][0], columns[""][0]) == (path[-1], confident or "unknown")
    assert columns["depth1"][0] == (path[1] if confident else "unknown")
    assert columns["probability"][0] == pytest.approx(joint[confident] if confident else 1 - joint["a"] - joint["b"])


def test_metagenes_agree_with_a_plain_twin_given_weights_and_batches():
    adata, rng = ck.simulate(600), np.random.default_rng(0)
    adata.obs["weight"] = rng.uniform(0.1, 1, 600)
    adata.obsp["graph"] = sp.csr_array((rng.random((600, 600)) < 0.03) * (1 - np.eye(600)))
    types = {
        "t": {"index": ["CD3D", "CD3E"], "predictors": ["CD2", "PTPRC"], "negative": ["DCN"]},
        "b": {"index": ["MS4A1"], "predictors": ["CD79A", "PTPRC"], "siblings_negative": False},
    }
    document = {"kind": "markers", "format": 1, "name": "two", "types": types}
    ours = ck.metagenes(adata, document, weights="weight", batch="sample", graph="graph").scores

    counts, links = adata.to_df(), adata.obsp["graph"].toarray()
    totals, links, roots = counts.sum(axis=1), links / links.sum(axis=1, keepdims=True), np.sqrt(adata.obs["weight"])
    scaled, by_batch = counts.div(totals, axis=0) * totals.mean(), counts.groupby(adata.obs["sample"], observed=True)
    batch_sums = by_batch.transform("sum")
    expected = batch_sums.div(batch_sums.sum(axis=1), axis=0).mul(totals, axis=0)
    residuals = ((counts - expected) / np.sqrt(expected))[["CD3D", "CD3E", "MS4A1"]]
    responses = residuals.clip(upper=residuals.mean() + 10 * residuals.std(ddof=0), axis=1).apply(zscore)
    signs = {"t": {"CD3D": 1, "CD3E": 1, "CD2": 1, "PTPRC": 1, "DCN": -1, "MS4A1": -1, "CD79A": -1}}
    signs["b"] = {"MS4A1": 1, "CD79A": 1, "PTPRC": 1}
    for type_id, signed in signs.items():
        index, fitted = types[type_id]["index"], []
        for marker in index:
            design = np.column_stack(
                [links @ responses[gene] for gene in index]
                + [sign * links @ scaled[gene] for gene, sign in signed.items() if gene not in index]
                + [sign * scaled[gene] for gene, sign in signed.items() if gene != marker]
            )
            fitted.append(zscore(design @ nnls(design * roots.to_numpy()[:, None], responses[marker] * roots)[0]))
        np.testing.assert_allclose(ours[type_id], np.sum(fitted, axis=0) / np.sqrt(len(index)), atol=0.01)
