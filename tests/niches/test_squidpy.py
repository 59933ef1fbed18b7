"""Squidpy itself takes our results. `.ci/run` installs it last, for this file alone."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt

import cytokey as ck

matplotlib.use("Agg")
sq = pytest.importorskip("squidpy")
pytestmark = pytest.mark.filterwarnings("ignore")


def test_its_permutations_within_slides_agree_with_our_closed_form(stripes):
    stripes.obs["slide"] = np.where(stripes.obs["stripe"] == 2, "right", "left")
    stripes.obs["slide"] = stripes.obs["slide"].astype("category")
    ck.to_squidpy(stripes, "kind")
    theirs = sq.gr.nhood_enrichment(stripes, "kind", "slide", n_perms=2000, seed=0, copy=True, show_progress_bar=False)
    ours = stripes.uns["kind_nhood_enrichment"]
    assert np.array_equal(ours["count"], theirs.counts)
    assert np.allclose(ours["zscore"], theirs.zscore, rtol=0.06, atol=0.1)


def test_its_functions_and_plots_take_what_a_run_wrote_beside_its_own_graph(stripes):
    sq.gr.spatial_neighbors(stripes, coord_type="generic")
    own = stripes.obsp["spatial_connectivities"].copy()
    stripes.obs["cytokey_kind"] = stripes.obs["kind"]
    ck.niches(stripes, groups="cytokey_kind")
    counts = sq.gr.interaction_matrix(stripes, "cytokey_kind", "cytokey_spatial", copy=True)
    assert np.array_equal(counts, stripes.uns["cytokey_kind_nhood_enrichment"]["count"])
    sq.pl.nhood_enrichment(stripes, "cytokey_kind", method="average")
    graph = "cytokey_spatial_connectivities"
    ax = sq.pl.spatial_scatter(stripes, color="cytokey_niche", shape=None, connectivity_key=graph, return_ax=True)
    drawn = {matplotlib.colors.to_hex(colour) for dots in ax.collections for colour in dots.get_facecolors()}
    plt.close("all")
    assert drawn >= set(stripes.uns["cytokey_niche_colors"])
    assert ck.to_squidpy(stripes, "kind") == "cytokey_spatial"
    assert (stripes.obsp["spatial_connectivities"] != own).nnz == 0
