"""Genes and proteins on a map, and its scale bar."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.spatial import KDTree

import cytokey as ck
from cytokey.results.colours import GREY, OUTSIDE_COLOUR
from tests.plots.sample import HIERARCHY


@pytest.fixture
def slide():
    adata = ck.simulate(300)
    adata.obsm["protein"] = pd.DataFrame({"CD20_TotalSeqB": np.linspace(0, 9, 300)}, adata.obs_names)
    return adata


def darkness(ax, adata):
    drawn = ax.collections[0]
    return -drawn.get_facecolors()[np.argsort(KDTree(adata.obsm["spatial"]).query(drawn.get_offsets())[1]), :3].sum(1)


@pytest.mark.parametrize(
    ("name", "title"), [("MS4A1", "MS4A1"), ("ms4a1", "ms4a1 (MS4A1)"), ("CD45", "CD45 (PTPRC)"), ("CD3", "CD3 (CD3")]
)
def test_a_gene_colours_the_cells_that_have_it_before_any_run(slide, name, title):
    ax = ck.pl.spatial(slide, name)
    assert ax.get_title("left").startswith(title) and ax.child_axes[0].get_ylabel() == "scaled counts"
    genes = [gene for gene in slide.var_names if gene in ax.get_title("left").replace("(", " ").strip(")").split()]
    shares = np.ravel(slide[:, genes].X.sum(axis=1) / slide.X.sum(axis=1))
    assert pd.Series(darkness(ax, slide)).corr(pd.Series(shares), method="spearman") > 0.98


@pytest.mark.parametrize("name", ["CD20", "protein:CD20"])
def test_a_protein_comes_before_the_gene_that_it_is_named_after(slide, name):
    ax = ck.pl.spatial(slide, name)
    assert "protein:CD20_TotalSeqB" in ax.get_title("left")
    assert np.corrcoef(darkness(ax, slide), np.arange(300))[0, 1] > 0.95
    assert "#e6e6e6" in map(to_hex, ax.collections[0].get_facecolors())


def test_a_name_that_is_not_there_gets_the_nearest(slide):
    with pytest.raises(ck.CytokeyError, match=r"nor a gene or protein.*EPCAM"):
        ck.pl.spatial(slide, "EPCAMM")


@pytest.mark.parametrize(
    ("unit", "words", "steps"),
    [("um", "50 µm", 50), ("0.12 µm", "5 µm", 5 / 0.12), ("mm", "50 mm", 50), ("pixels", "50 px", 50)],
)
def test_the_scale_bar_is_as_long_as_it_says(slide, unit, words, steps):
    slide.uns["spatial_unit"] = "nm"
    ax = ck.pl.spatial(slide, "label", unit=unit)
    assert (ax.texts[0].get_text(), np.ptp(ax.lines[0].get_xdata())) == (words, pytest.approx(steps))


def test_no_unit_is_guessed(slide):
    assert not ck.pl.spatial(slide, "label").lines
    slide.uns["spatial_unit"], slide.obsm["moved"] = "um", slide.obsm["spatial"] * 3
    assert ck.pl.spatial(slide, "label").lines and not ck.pl.spatial(slide, "label", basis="moved").lines
    for unit in ("furlong", "-1 um", 0.12):
        with pytest.raises(ck.CytokeyError, match="no unit of length"):
            ck.pl.spatial(slide, "label", unit=unit)


def test_a_small_slide_within_the_frame_of_a_large_one_is_drawn_apart(slide):
    del slide.obs["sample"]
    slide.obs["slide"] = np.where(np.arange(300) < 20, "small", "large")
    slide.obsm["spatial"][:20] /= 10
    assert [ax.get_title() for ax in ck.pl.spatial(slide, "label")] == ["large", "small"]


def test_fields_with_coordinates_of_their_own_are_drawn_apart_on_each_slide(slide):
    slide.obs = pd.DataFrame({"slide": np.repeat(["a", "b"], 150), "fov": np.resize([10, 2], 300)}, slide.obs_names)
    titles = [ax.get_title() for ax in ck.pl.spatial(slide, "EPCAM")]
    assert titles == ["a, fov 2", "a, fov 10", "b, fov 2", "b, fov 10"]


def test_no_map_piles_up_slides(tissue):
    del tissue.obs["sample"]
    tissue.obs["Run_Tissue_name"] = np.resize(["biopsy", "resection"], tissue.n_obs)
    tissue.obs["arm"] = np.resize(["x", "x", None], tissue.n_obs)
    assert [ax.get_title() for ax in ck.pl.spatial(tissue, by="arm")] == ["x, biopsy", "x, resection"]
    for ax in (ck.pl.embedding(tissue, basis="spatial"), *ck.pl.spatial_types(tissue, ["tcell"])):
        assert {"biopsy", "resection"} <= {text.get_text() for text in ax.texts}
        assert np.ptp(ax.collections[0].get_offsets(), axis=0).max() > 2 * np.ptp(tissue.obsm["spatial"])


@pytest.mark.parametrize("color", [None, "cytokey_depth1"])
def test_cells_outside_start_are_not_drawn_as_unknown(slide, color):
    hierarchy = {"kind": "hierarchy", "format": 1, **HIERARCHY}
    ck.run(slide, hierarchy, start={"column": "sample", "values": ["a", "b"]})
    is_outside = ~slide.obs["sample"].isin(["a", "b"])
    n_unknown = (slide.obs["cytokey"][~is_outside] == "unknown").sum()
    ax = ck.pl.embedding(slide, color, basis="spatial")
    listed = [text.get_text() for text in ax.get_legend().get_texts()]
    assert listed[-1] == "not looked at" and ("unknown" in listed) == (n_unknown > 0)
    drawn = list(map(to_hex, ax.collections[0].get_facecolors()))
    assert (drawn.count(OUTSIDE_COLOUR), drawn.count(GREY)) == (is_outside.sum(), n_unknown)
    assert ck.pl.spatial(slide, by=color or "cytokey")[-1].get_title().startswith("not looked at")
    assert ck.pl.markers(slide, groupby=color).get_yticklabels()[-1].get_text() == f"not looked at ({is_outside.sum()})"
    assert ck.pl.confusion(slide, "label", calls=color).get_xticklabels()[-1].get_text() == "not looked at"


def test_cells_outside_an_annotation_are_not_drawn_as_unassigned(slide):
    sets = {"sets": {"t": ["CD3D", "CD3E", "CD2"], "epithelial": ["EPCAM", "KRT8", "KRT18"]}}
    step = {"do": "annotate", "gene_sets": sets, "start": {"column": "sample", "values": ["a", "b"]}}
    ck.run(slide, {"kind": "pipeline", "format": 1, "name": "part", "steps": {"named": step}})
    drawn = list(map(to_hex, ck.pl.embedding(slide, basis="spatial").collections[0].get_facecolors()))
    assert drawn.count(OUTSIDE_COLOUR) == (~slide.obs["sample"].isin(["a", "b"])).sum()
