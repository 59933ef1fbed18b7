"""What the default method adds."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def calls_of(adata, label, column="cytokey"):
    return adata.obs[column][adata.obs["label"] == label].astype(str)


def test_absent_types_get_no_cells_unless_the_test_is_off(tissue, pipeline):
    ck.run(tissue, "tissue")
    absent = ["mast", "neutrophil"]
    assert set(tissue.uns["cytokey"]["types"].loc[absent, "status"]) == {"absent"}
    assert not tissue.obsm["cytokey_probabilities"][absent].any(axis=None)
    ck.run(tissue, pipeline(test_presence=False))
    assert set(tissue.uns["cytokey"]["types"].loc[absent, "status"]) == {"fitted"}


def test_a_type_of_one_cell_in_two_hundred_survives():
    adata = ck.simulate(4000)
    is_nk = (adata.obs["label"] == "nk").to_numpy()
    adata = adata[~is_nk | (np.cumsum(is_nk) <= 19)].copy()
    ck.run(adata, "tissue")
    assert np.mean(calls_of(adata, "nk", "cytokey_best") == "nk") > 0.9


def test_unlisted_types_stop_at_their_ancestor_and_can_be_added_back(tissue, tissue_without, pipeline):
    shorter = tissue_without("endothelial", "bcell")
    groups = ck.run(tissue, shorter).steps["typing"].tables["unknown_groups"].set_index("parent")
    assert np.mean(calls_of(tissue, "endothelial") == "unknown") > 0.95
    assert np.mean(calls_of(tissue, "bcell") == "immune") > 0.95
    assert "unknown" not in set(tissue.obs["cytokey_best"])
    assert sorted(groups.index) == ["", "immune"]
    assert groups.loc["", "n_cells"] == pytest.approx(len(calls_of(tissue, "endothelial")), rel=0.05)

    found = ck.unknown_markers(tissue).types[groups.loc["", "group"]]
    addition = {next(iter(shorter["levels"])): {"vessel": found}}
    ck.run(tissue, {"kind": "hierarchy", "format": 1, "name": "more", "extend": shorter, "add_types": addition})
    assert np.mean(calls_of(tissue, "endothelial") == "vessel") > 0.95

    ck.run(tissue, pipeline(shorter, allow_unknown=False))
    assert np.mean(calls_of(tissue, "endothelial") == "unknown") < 0.5


def test_a_complete_list_leaves_no_unknown_groups(tissue):
    ck.run(tissue, "tissue")
    with pytest.raises(ck.CytokeyError, match="no groups of unknown cells"):
        ck.unknown_markers(tissue)


def test_genes_beyond_the_lists_are_reported_and_can_be_shut_out(tissue, pipeline):
    types = {"epithelial": {"index": ["EPCAM", "KRT8"]}, "fibroblast": {"index": ["DCN", "LUM"]}}
    two = {"kind": "markers", "format": 1, "name": "two", "types": types}
    learned = ck.run(tissue, two).steps["typing"].tables["learned"]
    assert {"KRT18", "KRT19"} <= set(learned["gene"][learned["type"] == "epithelial"])
    assert "EPCAM" not in set(learned["gene"])

    # Passing the other genes round among cells with as many of them keeps all totals, and destroys all that they say.
    counts, unlisted = tissue.X.toarray(), ~tissue.var_names.isin(["EPCAM", "KRT8", "DCN", "LUM"])
    totals = counts[:, unlisted].sum(axis=1)
    for total in np.unique(totals):
        alike = np.ix_(totals == total, unlisted)
        counts[alike] = np.roll(counts[alike], 1, axis=0)
    shuffled = ad.AnnData(counts, var=tissue.var, obsm={"spatial": tissue.obsm["spatial"]})
    for adata in (tissue, shuffled):
        assert ck.run(adata, pipeline(two, genes="listed")).steps["typing"].tables["learned"].empty
    np.testing.assert_allclose(tissue.obsm["cytokey_probabilities"], shuffled.obsm["cytokey_probabilities"], atol=1e-4)


def test_doublets_are_flagged(tissue):
    first, second = (np.flatnonzero(tissue.obs["label"] == label)[:30] for label in ("epithelial", "fibroblast"))
    both = ad.AnnData(sp.vstack([tissue.X, tissue.X[first] + tissue.X[second]], format="csr"), var=tissue.var)
    ck.run(both, "tissue")
    single, double = np.split(both.obs["cytokey_mixed"].to_numpy(), [tissue.n_obs])
    assert single.mean() < 0.02
    assert double.mean() > 0.8


def test_evidence_agrees_with_the_counts(tissue):
    tables = ck.run(tissue, "tissue").steps["typing"].tables
    row = tables["evidence"].set_index(["type", "marker"]).loc["epithelial", "EPCAM"]
    detected = pd.Series(tissue[:, "EPCAM"].X.toarray().ravel() > 0, tissue.obs_names)
    called = tissue.obs["cytokey_depth1"] == "epithelial"
    assert row["role"] == "index"
    assert row["detected_in_type"] == pytest.approx(detected[called].mean(), abs=1e-4)
    assert row["detected_in_siblings"] == pytest.approx(detected[~called].mean(), abs=2e-3)
    diagnostics = tables["diagnostics"].set_index("type").loc["epithelial"]
    expected = tissue.obsm["cytokey_probabilities"]["epithelial"][called].mean()
    assert diagnostics["mean_probability"] == pytest.approx(expected, abs=1e-4)
