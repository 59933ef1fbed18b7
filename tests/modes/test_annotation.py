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


def test_a_high_minimum_leaves_all_unassigned():
    adata = ck.simulate(300)
    ck.annotate(adata, MARKERS, min_score=100)
    assert set(adata.obs["cytokey_annotation"]) == {"unassigned"}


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
