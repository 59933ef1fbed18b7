import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck


@pytest.mark.parametrize(("name", "lists"), [("pbmc3k", "blood"), ("cosmx_nsclc", "tissue")])
def test_published_typing_agrees_with_the_original(shared, name, lists):
    adata, stem = ad.read_h5ad(shared / "data" / f"{name}.h5ad"), shared / "bench" / "reference" / f"typing_{name}"
    adata.obsp["given"] = sp.load_npz(f"{stem}_graph.npz")
    ck.run(adata, shared / "bench" / "lists" / f"{lists}.json", method="published", graph="given")

    metagenes = pd.read_csv(f"{stem}_root_metagenes.csv.gz", index_col=0)
    roots = list(metagenes)
    assert adata.obsm["cytokey_metagenes"][roots].corrwith(metagenes).min(skipna=False) >= 0.995
    theirs = pd.read_csv(f"{stem}_calls.csv.gz", index_col=0)[roots].idxmax(axis=1)
    assert (adata.obsm["cytokey_probabilities"][roots].idxmax(axis=1) == theirs).mean() >= 0.88


@pytest.fixture(scope="module")
def blood(shared):
    return ad.read_h5ad(shared / "data" / "pbmc3k.h5ad")


def test_blood_has_no_tissue_lineages(shared, blood):
    ck.run(blood, shared / "bench" / "lists" / "tissue.json")
    types = blood.uns["cytokey"]["types"]
    assert types.loc[["epithelial", "endothelial", "fibroblast", "mural"], "n_cells"].sum() == 0
    assert set(types.loc[["epithelial", "fibroblast"], "status"]) == {"absent"}
    assert types.loc["immune", "n_cells"] > 0.98 * blood.n_obs


def test_unlisted_b_cells_are_an_unknown_group_with_their_markers(shared, blood):
    lists = json.loads((shared / "bench" / "lists" / "blood.json").read_text())
    del lists["markerslists"]["lineage"]["bcell"]
    ck.run(blood, lists)
    is_b = blood.obs["label"] == "B"
    assert np.mean(blood.obs["cytokey"][is_b] == "unknown") > 0.95
    assert np.mean(is_b[blood.obs["cytokey_unknown_group"] == "unknown_1"]) > 0.95
    assert {"MS4A1", "CD79A"} <= set(ck.unknown_markers(blood).types["unknown_1"].index)


@pytest.mark.parametrize(("label", "call"), [("B", "bcell"), ("CD14+ Mono", "monocyte"), ("NK", "nk")])
def test_a_sample_of_one_type_keeps_it(shared, blood, label, call):
    alone = blood[blood.obs["label"] == label].copy()
    ck.run(alone, shared / "bench" / "lists" / "blood.json")
    assert np.mean(alone.obs["cytokey_depth1"] == call) > 0.9


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_faint_types_survive_among_sorted_cells(shared):
    adata = ad.read_h5ad(shared / "data" / "pbmc_zheng_facs.h5ad")
    ck.run(adata, shared / "bench" / "lists" / "blood.json")
    labels = adata.obs["label"].astype(str)
    assert np.mean(adata.obs["cytokey_depth2"][labels.str.startswith("CD4+")] == "cd4t") > 0.85
    assert labels[adata.obs["cytokey"] == "cd4_treg"].mode()[0] == "CD4+/CD25 T Reg"


def test_t_cells_are_leukocytes_on_a_panel_with_only_myeloid_index_markers_of_those(shared):
    adata = ad.read_h5ad(shared / "data" / "til_breast_spectra.h5ad")
    panel = ad.read_h5ad(shared / "data" / "cosmx_nsclc.h5ad").var_names
    adata = adata[:, adata.var_names.isin(panel)].copy()
    ck.run(adata, "tissue-deep")
    is_t = adata.obs["label"].isin(["CD4_T", "CD8_T", "Treg"])
    assert (adata.obs["cytokey_depth1"][is_t] == "immune").mean() > 0.95
