"""Which types lie side by side, and where that is stored."""

from itertools import permutations

import anndata as ad
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.tables.contacts import permutation_moments


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 6))
def test_the_moments_are_those_of_going_through_all_permutations(seed, n_cells):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n_cells, n_cells)) < 0.6, 1)
    links, labels = (upper + upper.T) * 1.0, np.unique(rng.integers(3, size=n_cells), return_inverse=True)[1]
    members = np.eye(labels.max() + 1)[np.array(list(permutations(labels)))]
    counts = members.transpose(0, 2, 1) @ links @ members
    expected = [counts[0], counts.mean(axis=0), counts.var(axis=0)]
    assert np.allclose(permutation_moments(sp.csr_array(links), labels), expected)


def test_types_of_one_stripe_are_neighbours_and_those_of_others_are_not(stripes):
    pairs = ck.tables.neighbours(stripes, "kind").set_index(["group", "neighbour"])
    assert set(pairs["slide"]) == {"all"}
    assert pairs.loc[("stroma", "CD4+ T"), "log2_ratio"] > 0.5 and pairs.loc[("tumour", "b"), "log2_ratio"] < -2
    assert pairs.loc[[("stroma", "CD4+ T"), ("tumour", "b")], "p_adjusted"].max() < 1e-6


def test_slides_that_differ_only_in_their_shares_show_nothing(stripes):
    stripes.obs["slide"], stripes.obsm["spatial"] = stripes.obs["stripe"], stripes.obsm["spatial"] % 1
    stripes.obs.loc[stripes.obs_names[:100], "kind"] = np.nan
    pairs = ck.tables.neighbours(stripes, "kind")
    assert list(pairs["slide"].unique()) == ["all", "slide 0", "slide 1", "slide 2"]
    assert pairs["p_adjusted"].min() > 0.01 and pairs["z_score"].abs().max() < 4
    sums = pairs.groupby([pairs["slide"] == "all", "group", "neighbour"])[["observed", "expected"]].sum()
    assert np.allclose(sums.loc[True].loc[sums.loc[False].index], sums.loc[False])


def test_one_link_between_two_rare_types_is_no_finding(stripes):
    stripes.obs["kind"] = ["a", "b"] + ["rest"] * 1498
    stripes.obsm["spatial"][1] = stripes.obsm["spatial"][0] + 1e-4
    pair = ck.tables.neighbours(stripes, "kind").iloc[1]
    assert pair["z_score"] > 10 and pair["p_value"] == pytest.approx(2 * pair["expected"], rel=0.05)


def test_the_graph_is_stored_with_its_distances_and_survives_a_file(stripes, tmp_path):
    assert [ck.to_squidpy(stripes, "kind") for _ in range(2)] == ["spatial", "spatial"]
    stripes.write_h5ad(tmp_path / "slide.h5ad")
    stored = ad.read_h5ad(tmp_path / "slide.h5ad")
    distances, members = stored.obsp["spatial_distances"].tocoo(), np.eye(4)[stored.obs["kind"].cat.codes]
    ends = stored.obsm["spatial"][distances.row], stored.obsm["spatial"][distances.col]
    assert np.allclose(distances.data, np.linalg.norm(ends[0] - ends[1], axis=1))
    counts = members.T @ stored.obsp["spatial_connectivities"] @ members
    assert np.array_equal(stored.uns["kind_nhood_enrichment"]["count"], counts)


def test_the_users_own_graph_and_enrichment_stay(stripes, tmp_path):
    stripes.obsp["spatial_connectivities"] = own = sp.eye(1500, format="csr")
    stripes.write_h5ad(tmp_path / "slide.h5ad")
    assert ck.to_squidpy(open_data(tmp_path / "slide.h5ad", stream=True), "kind") == "cytokey_spatial"
    stripes.uns["kind_nhood_enrichment"] = {"zscore": 1}
    with pytest.warns(UserWarning, match="is your own"):
        assert ck.to_squidpy(stripes, "kind") == "cytokey_spatial"
    assert (stripes.obsp["spatial_connectivities"] != own).nnz == 0 and "spatial_distances" not in stripes.obsp
    assert stripes.uns["kind_nhood_enrichment"] == {"zscore": 1}


def test_bad_input(stripes):
    with pytest.raises(ck.DataError, match="no column 'slde'"):
        ck.tables.neighbours(stripes, "kind", slide="slde")
    with pytest.raises(ck.DataError, match="no slide 'b'"):
        ck.pl.neighbours(stripes, "kind", on="b")
    del stripes.obsm["spatial"]
    with pytest.raises(ck.DataError, match="need coordinates"):
        ck.tables.neighbours(stripes, "kind")
