import random
import sys

import numpy as np
import pytest

import cytokey as ck
from cytokey.steps.modes.clusters import Clusters, jaccard_graph
from tests.modes.simulated import planted, run_modes

MARKERS = {
    "epithelial": ["EPCAM", "KRT8", "KRT18", "KRT19"],
    "fibroblast": ["COL1A1", "COL1A2", "DCN", "LUM", "PDGFRA"],
    "bcell": ["MS4A1", "CD79A", "CD79B"],
    "mast": ["TPSAB1", "CPA3", "KIT"],
}


def test_short_lists_name_their_types_and_leave_the_rest():
    adata = ck.simulate(1500)
    state = random.getstate()
    result = ck.annotate(adata, MARKERS)
    assert random.getstate() == state
    expected = np.where(adata.obs["label"].isin(list(MARKERS)), adata.obs["label"], "unassigned")
    assert np.mean(adata.obs["cytokey_annotation"] == expected) > 0.9
    assert "mast" not in adata.obs["cytokey_annotation"].cat.categories
    clusters = result.steps["annotate"].tables["clusters"].set_index("cluster")
    assert (clusters["annotation"][adata.obs["cytokey_cluster"]].to_numpy() == adata.obs["cytokey_annotation"]).all()
    assert clusters["n_cells"].sum() == 1500


def test_a_minimum_that_no_probability_reaches_is_pointed_out():
    adata = ck.simulate(300)
    with pytest.warns(UserWarning, match="scores are probabilities"):
        ck.annotate(adata, MARKERS, min_score=2)
    assert set(adata.obs["cytokey_annotation"]) == {"unassigned"}


def test_a_type_that_fills_the_sample_is_named():
    adata = ck.simulate(1500)
    adata = adata[adata.obs["label"] == "epithelial"].copy()
    ck.annotate(adata, MARKERS)
    assert np.mean(adata.obs["cytokey_annotation"] == "epithelial") > 0.9


def test_one_community_is_divided_among_its_types():
    adata = ck.simulate(1500)
    clusters = ck.annotate(adata, MARKERS, resolution=1e-6).steps["annotate"].tables["clusters"]
    assert set(clusters["annotation"]) == {"epithelial", "fibroblast", "bcell", "unassigned"}
    assert set(clusters["runner_up"]) <= set(MARKERS)
    assert clusters["n_cells"].is_monotonic_decreasing


def test_a_set_with_too_few_genes_names_nothing():
    adata = ck.simulate(1000)
    sets = ck.annotate(adata, MARKERS, min_genes=4).steps["annotate"].tables["gene_sets"].set_index("gene_set")
    assert not sets["tested"]["bcell"]
    assert set(adata.obs["cytokey_annotation"]) == {"epithelial", "fibroblast", "unassigned"}


def test_cells_outside_the_step_are_in_no_cluster():
    adata = ck.simulate(1000)
    ck.run(adata, "tissue")
    ck.annotate(adata, MARKERS, within="immune")
    assert ((adata.obs["cytokey_cluster"] == "none") == (adata.obsm["cytokey_probabilities"]["immune"] <= 0.5)).all()
    assert set(adata.obs["cytokey_annotation"]) == {"bcell", "unassigned"}


def test_sets_in_a_tree_give_their_own_names(monkeypatch):
    sets = {"T": ["CD3D", "CD3E", "CD2"], "CD8 T": ["CD8A", "CD8B"], "B": MARKERS["bcell"]}
    types = {name: {"label": name, "index": genes} for name, genes in (sets | {"inserted": ["PTPRC"]}).items()}
    levels = {
        parent or "root": {"parent": parent, "markers": {"types": {name: types[name] for name in names}}}
        for parent, names in {None: ["inserted"], "inserted": ["T", "B"], "T": ["CD8 T"]}.items()
    }
    tree = ck.load({"kind": "hierarchy", "format": 1, "name": "tree", "levels": levels})
    monkeypatch.setattr("cytokey.importers.outline.as_kind", lambda *_: (tree, []))
    adata = ck.simulate(1500)
    ck.annotate(adata, sets)
    expected = adata.obs["label"].astype(str).map({"cd4t": "T", "cd8t": "CD8 T", "bcell": "B"}).fillna("unassigned")
    is_right = adata.obs["cytokey_annotation"].astype(str) == expected
    assert is_right.groupby(adata.obs["label"], observed=True).mean().min() > 0.8


def test_a_model_needs_the_markers_of_its_types():
    adata = ck.simulate(1000)
    model = ck.annotate(adata, MARKERS).model
    with pytest.raises(ck.DataError, match="markers of 'bcell' in step 'annotate'"):
        ck.apply(adata[:, ~adata.var_names.isin(["MS4A1", "CD79A"])].copy(), model)


def test_options_of_modes_need_the_published_method():
    with pytest.raises(ck.CytokeyError, match="needs method='published'"):
        ck.annotate(ck.simulate(50), MARKERS, max_loading=0.9)


@pytest.mark.parametrize(
    ("sets", "options", "message"),
    [("tissue", {}, "annotation needs gene_sets"), ("hallmark", {"organs": "Brain"}, "choose rows of a table")],
)
def test_other_documents_are_refused(sets, options, message):
    with pytest.raises(ck.CytokeyError, match=message):
        ck.annotate(ck.simulate(50), sets, **options)


@pytest.mark.parametrize("most_dimensions", [2, 128])
def test_activity_clusters_part_the_states(monkeypatch, most_dimensions):
    monkeypatch.setattr("cytokey.steps.modes.clusters.MOST_DIMENSIONS", most_dimensions)
    adata = planted(1000)
    clusters = run_modes(adata, cluster=True).obs("modes_cluster")
    assert (
        np.mean(adata.obs["common"].groupby(clusters, observed=True).transform("mean").round() == adata.obs["common"])
        > 0.95
    )


def test_equal_cells_do_not_all_link_to_each_other():
    points = np.vstack([np.zeros((1500, 3)), np.random.default_rng(0).normal(9, 1, (100, 3))]).astype(np.float32)
    clusters = Clusters.of(points, n_neighbours=20, resolution=1, umap=False, seed=0)
    assert jaccard_graph(clusters.search.nearest(clusters.search.points, 19)[0]).nnz < 100 * len(points)
    placed = clusters.place(points, np.ones(len(points), bool))["cluster"]
    assert len(set(placed[:1500])) == 1
    assert placed[0] not in placed[1500:]


def test_a_missing_umap_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    with pytest.raises(ck.CytokeyError, match=r"cytokey\[umap\]"):
        run_modes(planted(300), umap=True)


def test_cells_are_placed_among_their_like_in_the_layout(monkeypatch):
    # umap-learn compiles for longer than all these tests take, so the first two activities stand in for its layout.
    monkeypatch.setattr("cytokey.steps.modes.clusters._umap", lambda points, *_: points[:, :2])
    adata = planted(300)
    places, is_on = run_modes(adata, umap=True).obsm("modes_umap"), adata.obs["common"].to_numpy()
    distances = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(300, np.inf))
    assert np.mean(is_on[distances.argmin(axis=1)] == is_on) > 0.95
