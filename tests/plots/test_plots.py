from itertools import combinations, pairwise

import anndata as ad
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from scipy.spatial import KDTree
from scipy.stats import gaussian_kde

import cytokey as ck
from cytokey.engine import layout
from tests.plots.sample import MARKUP_LABEL, MARKUP_MODE, MODE, SETS

CALLS = "cytokey_types"
ARGUMENTS = {"confusion": ["label"], "coefficients": ["bcell"], "mode_pair": [MODE, MARKUP_MODE]}
ARGUMENTS |= {name: [MARKUP_MODE] for name in ("top_genes", "specificity", "violins", "density")}


def texts(labels):
    return [label.get_text() for label in labels]


def row_of(ax, start):
    return next(row for row, text in enumerate(texts(ax.get_yticklabels())) if text.startswith(start))


@pytest.fixture(scope="module")
def compared(stored):
    adata, mouse = stored.copy(), np.arange(stored.n_obs) % 4
    adata.obs["mouse"], adata.obs["diet"] = mouse, np.where(mouse < 2, "control", MARKUP_LABEL)
    return ck.compare(adata, "diet", samples="mouse", gene_sets={"kind": "gene_sets", "format": 1, **SETS}).adata


@pytest.mark.parametrize("name", ck.pl.__all__)
def test_a_plot_of_a_saved_result_fits_its_figure_and_changes_nothing(name, compared):
    tissue = compared.copy()
    settings, keys = dict(mpl.rcParams), repr(tissue)
    drawn = getattr(ck.pl, name)(tissue, *ARGUMENTS.get(name, []))
    axes = [drawn] if isinstance(drawn, Axes) else drawn
    figure = axes[0].figure
    figure.draw_without_rendering()
    content, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.02)
    assert page.contains(*content.p0) and page.contains(*content.p1)
    for ax in axes:
        assert ax.has_data() or ax.texts
        for labels in (ax.get_xticklabels(), ax.get_yticklabels()) if ax.axison else ():
            boxes = [label.get_window_extent().padded(-1) for label in labels]
            assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    assert (dict(mpl.rcParams), repr(tissue)) == (settings, keys)


@pytest.mark.parametrize("name", ck.pl.__all__)
def test_a_plot_stays_in_the_figure_of_its_ax(name, compared):
    figure, (left, right) = plt.subplots(1, 2)
    drawn = getattr(ck.pl, name)(compared, *ARGUMENTS.get(name, []), ax=right)
    assert plt.get_fignums() == [figure.number]
    assert drawn is right or all(ax.get_position(original=True).x0 > left.get_position().x1 for ax in drawn)


def test_the_map_puts_each_cell_in_its_place_with_the_colour_that_scanpy_would_use(tissue):
    tissue.uns[f"{CALLS}_colors"][0] = "#123456"
    drawn = ck.pl.spatial(tissue).collections[0]
    distances, rows = KDTree(tissue.obsm["spatial"]).query(drawn.get_offsets())
    assert distances.max() == 0 and len(set(rows)) == tissue.n_obs
    expected = tissue.uns[f"{CALLS}_colors"][tissue.obs[CALLS].cat.codes.iloc[rows]]
    assert list(map(to_hex, drawn.get_facecolors())) == list(expected)


def test_a_sample_is_announced(stored):
    ax = ck.pl.spatial(stored, MODE, max_cells=100)
    assert len(ax.collections[0].get_offsets()) == 100
    assert ax.get_title("right") == "sample: 100 of 1,200 cells"
    assert ck.pl.spatial(stored).get_title("right") == ""


def test_overlapping_slides_get_a_panel_each_and_cells_without_a_position_are_left_out(tissue):
    tissue.obs["slide"] = np.resize(["a", "b"], tissue.n_obs)
    tissue.obsm["spatial"][0] = np.nan
    sizes = {ax.get_title(): len(ax.collections[0].get_offsets()) for ax in ck.pl.spatial(tissue)}
    assert sizes == {"a": 599, "b": 600}


def test_the_hierarchy_counts_subtypes_with_their_parent(stored):
    written = texts(ck.pl.hierarchy(stored).texts)
    n_immune = (stored.obs[f"{CALLS}_depth1"] == "immune").sum()
    assert written[written.index("Leukocyte") + 1].startswith(f"{n_immune} (")
    assert written[written.index("Neuron") + 1] == "not on the panel"


def test_no_boxes_of_a_wide_pipeline_overlap():
    def level(names, **more):
        return {"markers": {"types": {name: {"index": [name.upper()]} for name in names}}, **more}

    levels = {"root": level("abcdefgh")} | {f"of_{p}": level([f"{p}1", f"{p}2"], parent=p) for p in "abcdefgh"}
    plan = ck.compile({"kind": "hierarchy", "format": 1, "name": "wide", "levels": levels})
    ax = ck.pl.pipeline(plan)
    ax.figure.draw_without_rendering()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(boxes) == len(plan.graph)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_confusion_agrees_with_crosstab(tissue):
    tissue.obs.loc[tissue.obs_names[:50], "label"] = np.nan
    ax = ck.pl.confusion(tissue, "label")
    expected = 100 * pd.crosstab(tissue.obs["label"], tissue.obs[CALLS], normalize="index")
    column = texts(ax.get_xticklabels()).index("T cell")
    for label in expected.index:
        assert ax.images[0].get_array()[row_of(ax, label), column] == pytest.approx(expected.loc[label, "tcell"])


@pytest.mark.parametrize("form", ["sparse", "dense", "backed", "layer"])
def test_marker_dots_show_the_share_of_cells_with_the_gene(form, tissue, saved):
    expected = (tissue[tissue.obs[CALLS] == "tcell", ["CD3D", "EPCAM"]].X.toarray() > 0).mean(axis=0)
    if form == "layer":
        tissue.layers["counts"], tissue.X = tissue.X, tissue.X.log1p()
    elif form == "dense":
        tissue.X = tissue.X.toarray()
    adata = ad.read_h5ad(saved, backed="r") if form == "backed" else tissue
    ax = ck.pl.markers(adata, ["cd3d", "EPCAM"], layer="counts" if form == "layer" else None)
    areas = ax.collections[0].get_sizes().reshape(-1, 2)[row_of(ax, "T cell")]
    assert areas / areas[0] == pytest.approx(expected / expected[0])


def test_detection_agrees_with_counting(stored):
    (ax,) = ck.pl.detection(stored, ["T cell"])
    line = next(line for line in ax.lines if line.get_label() == "CD3E")
    for threshold, shown in line.get_xydata()[[0, 50, 90]]:
        passes = (stored.obs[f"{CALLS}_best"] == "tcell") & (
            stored.obsm[f"{CALLS}_probabilities"]["tcell"] >= threshold
        )
        assert shown == pytest.approx(100 * (stored[passes, "CD3E"].X.toarray() > 0).mean())


def test_the_density_agrees_with_scipy(stored):
    values = stored.obsm["cytokey_programs_modes"][MODE].to_numpy()
    places, heights = ck.pl.density(stored, MODE).lines[0].get_data()
    width = 0.9 * min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34) * len(values) ** -0.2
    expected = gaussian_kde(values, max(width, 0.006) / values.std(ddof=1))(places)
    assert np.corrcoef(heights, expected)[0, 1] > 0.999


def test_specificity_and_violins_show_the_tables(tissue):
    tissue.obs["cluster"] = np.where(tissue.obs["interferon"], 10, np.resize([2, 3], tissue.n_obs))
    (ax,) = ck.pl.specificity(tissue, MODE, groupby="cluster")
    table = ck.tables.specificity(tissue, "cluster").query("mode == @MODE")
    assert texts(ax.get_yticklabels()) == ["2", "3", "10"]
    assert [bar.get_width() for bar in ax.patches] == table["specificity"].tolist()
    assert texts(ck.pl.violins(tissue, MODE, groupby="cluster").texts) == ["↓ ***", "↓ ***", "↑ ***"]
    tissue.obs["half"] = np.resize(["a", "b"], tissue.n_obs)
    assert texts(ck.pl.violins(tissue, MODE, groupby="half").texts) == ["n.s.", "n.s."]


def test_cells_outside_a_step_are_not_shown_as_inactive():
    adata = ck.simulate(900)
    step = {"do": "modes", "gene_sets": SETS, "start": {"column": "label", "values": ["epithelial"]}}
    ck.run(adata, {"kind": "pipeline", "format": 1, "name": "part", "steps": {"part": step}})
    assert len(ck.pl.mode_pair(adata, MODE, MODE).collections[0].get_offsets()) == sum(
        adata.obs["label"] == "epithelial"
    )
    assert texts(ck.pl.activity(adata, groupby="label").get_xticklabels()) == ["epithelial"]


def test_the_layout_keeps_groups_apart_also_beyond_its_anchors(monkeypatch):
    monkeypatch.setattr(layout, "N_ANCHORS", 300)
    rng = np.random.default_rng(0)
    groups = rng.integers(8, size=900)
    positions = layout.neighbour_layout(8 * np.eye(8)[groups] + rng.normal(size=(900, 8)))
    assert (groups[KDTree(positions).query(positions, 6)[1]] == groups[:, None]).mean() > 0.97


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (40, 1)])
def test_the_layout_takes_few_and_equal_cells(shape):
    positions = layout.neighbour_layout(np.ones(shape))
    assert positions.shape == (shape[0], 2) and np.isfinite(positions).all()


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda a: ck.pl.spatial(a, "lable"), "Did you mean 'label'"),
        (lambda a: ck.pl.spatial(a, basis="spacial"), "Did you mean 'spatial'"),
        (lambda a: ck.pl.hierarchy(a, key="other"), "no typing results under 'other'"),
        (lambda a: ck.pl.coefficients(a, "neuron"), "its status is 'not on the panel'"),
        (lambda a: ck.pl.detection(a, ["tcel"]), "Did you mean 'tcell'"),
        (lambda a: ck.pl.metagene_pairs(a, "tcell"), "two fitted types"),
        (lambda a: ck.pl.markers(a, ["NOSUCHGENE"]), "no gene 'NOSUCHGENE'"),
        (lambda a: ck.pl.density(a, "interferon_response"), "Did you mean 'interferon_response_mode"),
        (lambda a: ck.pl.confusion(ad.AnnData(obs=a.obs.assign(n=range(1200)), uns=a.uns), "n"), "1,200 distinct"),
        (lambda a: ck.pl.markers(ad.AnnData(obs=a.obs, uns=a.uns)), "holds no counts"),
        (lambda a: ck.pl.markers(ad.AnnData(-a.X, a.obs, a.var, a.uns)), "negative values"),
        (lambda a: ck.pl.pipeline("tissue"), "Expected what ck.compile returns"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_figure(plot, message, stored):
    with pytest.raises(ck.CytokeyError, match=message):
        plot(stored)
    assert not plt.get_fignums()


@pytest.mark.parametrize("name", ck.pl.__all__)
def test_a_result_or_an_empty_subset_in_place_of_the_data_is_explained(fresh, stored, name):
    with pytest.raises(ck.DataError, match="not Result"):
        getattr(ck.pl, name)(fresh, *ARGUMENTS.get(name, []))
    with pytest.raises(ck.DataError, match="has no cells"):
        getattr(ck.pl, name)(stored[:0], *ARGUMENTS.get(name, []))


def test_a_wrong_key_is_answered_with_the_right_one(stored, tmp_path):
    with pytest.raises(ck.DataError, match=r"under 'mine'.*key='cytokey'"):
        ck.pl.hierarchy(stored, key="mine")
    with pytest.raises(ck.DataError, match=r"under 'mine'.*key='cytokey'"):
        ck.write_report(stored, tmp_path / "report.html", key="mine")


@pytest.mark.filterwarnings("error")
def test_repeated_cell_ids_bring_no_warning(tissue):
    tissue.obs_names = ["a", "b"] * (tissue.n_obs // 2)
    assert ck.pl.violins(tissue, MODE).collections


def test_data_of_proteins_alone_shows_its_markers():
    levels = np.random.default_rng(0).poisson(np.repeat([[200, 10], [10, 200]], 100, axis=0))
    adata = ad.AnnData(np.empty((200, 0), np.float32))
    adata.obsm["protein"] = pd.DataFrame(levels, adata.obs_names, ["CD3", "CD20"])
    types = {"t": {"index": ["protein:CD3"]}, "b": {"index": ["protein:CD20"]}}
    ck.run(adata, {"kind": "markers", "format": 1, "name": "two", "types": types})
    assert texts(ck.pl.markers(adata).get_xticklabels()) == ["protein:CD3", "protein:CD20"]


def test_a_marker_that_was_filtered_out_after_the_run_is_explained(stored):
    with pytest.raises(ck.DataError, match="had the gene 'MS4A1' when it ran, and the data has lost it since"):
        ck.pl.markers(stored[:, stored.var_names != "MS4A1"])


def test_renamed_calls_are_not_counted_as_no_cells(tissue, tmp_path):
    tissue.obs[CALLS] = tissue.obs[CALLS].cat.rename_categories({"bcell": "B"})
    assert ck.pl.spatial(tissue).collections
    for count in (ck.pl.hierarchy, lambda adata: ck.write_report(adata, tmp_path / "report.html")):
        with pytest.raises(ck.DataError, match=r"holds 'B', which is no type.*set_threshold"):
            count(tissue)
