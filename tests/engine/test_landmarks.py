import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.engine import executor
from cytokey.engine.counts import add_counts
from cytokey.engine.graph import fit_landmarks, principal_axes
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.sampling import draw, inclusion_probabilities
from cytokey.engine.sparse import as_counts
from cytokey.spec import Builder


@given(st.lists(st.just(0.0) | st.floats(1e-6, 1e6), min_size=1, max_size=50), st.integers(1, 60))
def test_inclusion_probabilities_fill_the_sample_in_order_of_priority(priority, size):
    priority = np.array(priority)
    probabilities = inclusion_probabilities(priority, size)
    assert probabilities.sum() == pytest.approx(min(size, np.count_nonzero(priority)))
    assert probabilities.max() <= 1
    assert (np.diff(probabilities[np.argsort(priority)]) >= -1e-12).all()


def test_a_weighted_sample_estimates_totals_without_bias():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=50_000)
    rows, stands_for = draw(values**0.5, 5000, rng)
    assert stands_for @ values[rows] == pytest.approx(values.sum(), rel=0.04)


@pytest.mark.parametrize(("n_points", "recall"), [(300, 1), (6000, 0.85)])
def test_neighbours_agree_with_scikit_learn_and_leave_out_the_point_itself(n_points, recall):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n_points, 5)) @ rng.normal(size=(5, 20))
    found, _ = NeighbourSearch.among(points, rng).nearest(points[:200], 10)
    exact = NearestNeighbors(n_neighbors=11).fit(points).kneighbors(points[:200], return_distance=False)[:, 1:]
    assert not (found == np.arange(200)[:, None]).any()
    assert np.mean([np.isin(ours, theirs) for ours, theirs in zip(found, exact, strict=True)]) >= recall


@pytest.mark.parametrize("n_genes", [12, 300])
def test_principal_axes_agree_with_scikit_learn(n_genes):
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.gamma(1, size=(800, 3)) @ rng.gamma(0.5, size=(3, n_genes))).astype(np.float32)
    scales = rng.uniform(0.5, 2, n_genes)
    strengths, axes = principal_axes(as_counts(values), values.mean(axis=0), scales, 6, rng, 3)
    expected = PCA(3).fit(values * scales)
    np.testing.assert_allclose(strengths[:3], expected.singular_values_**2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(np.diag(expected.components_ @ axes[:, :3])), 1, atol=1e-3)


def test_landmarks_favour_a_rare_type_and_a_small_batch():
    adata = ck.simulate(8000)
    is_plasma = (adata.obs["label"] == "plasma").to_numpy()
    adata = adata[~is_plasma | (np.cumsum(is_plasma) <= 40)].copy()
    adata.obs["slide"] = np.where(np.arange(adata.n_obs) < 30, "small", "large")
    builder = Builder({})
    builder.add("landmarks", fit_landmarks, {"size": 600}, counts=add_counts(builder))
    data = Dataset.of(adata, DataOptions())
    landmarks = executor.fit(builder.graph, data.study(batch="slide"), data.panel, seed=0)["landmarks"]
    drawn = adata.obs.iloc[landmarks.rows]
    assert len(drawn) == pytest.approx(600, rel=0.15)
    assert (drawn["slide"] == "small").sum() == 30
    assert (drawn["label"] == "plasma").sum() >= 6  # A uniform sample would hold 3.
    assert landmarks.weights.sum() == pytest.approx(adata.n_obs, rel=0.15)
