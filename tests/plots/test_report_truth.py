"""What a report must never show, in a real browser."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.report.sampling import Sample
from cytokey.results import steps
from tests.plots.sample import HIERARCHY, SETS

PAIR = {
    "kind": "markers",
    "format": 1,
    "name": "pair",
    "types": {"t": {"index": ["CD3D", "CD3E"]}, "epithelial": {"index": ["EPCAM", "KRT8"]}},
}
pytestmark = pytest.mark.filterwarnings("ignore:.*of cells are unknown")
SETS_ALONE = {"kind": "gene_sets", "format": 1, **SETS}


def made_again(report, data, folder, monkeypatch):
    """What the page's own instructions give."""
    monkeypatch.chdir(folder)
    for file in report.page.locator("#methods a[download]").all_text_contents():
        shutil.copy(report.download(f"a[download='{file}']"), file)
    data.write_h5ad("DATA.h5ad")
    exec(report.page.locator("#recipe").text_content(), made := {})
    return made["adata"]


@pytest.mark.parametrize(("scale", "shift"), [(0.2, 0.4), (1, 0.99)], ids=["inside", "edge"])
def test_slides_are_apart_and_named(opened, tissue, scale, shift):
    del tissue.obs["sample"]
    is_biopsy, positions = np.arange(tissue.n_obs) < 300, tissue.obsm["spatial"]
    tissue.obs["Run_Tissue_name"] = np.where(is_biopsy, "biopsy", "resection")
    positions[is_biopsy] = scale * positions[is_biopsy] + [shift * positions.max(), 0]
    report = opened(tissue)
    assert report.text("#map") == "biopsy, resection"
    places, is_biopsy = report.places(), is_biopsy[Sample.of(tissue.n_obs, []).rows]
    gaps = np.maximum(*(places[one].min(axis=0) - places[~one].max(axis=0) for one in (is_biopsy, ~is_biopsy)))
    assert gaps.max() > 10


def test_cards_methods_pipeline_and_mean_follow_the_slider(opened, unsure):
    report = opened(unsure)
    report.slide_to(0.9)
    ck.set_threshold(unsure, 0.9)
    calls = unsure.obs["cytokey_types"]
    assert f"unknown {(calls == 'unknown').sum():,} cells" in report.text("#attention")
    assert "at least 0.9," in report.text("#methods")
    assert json.loads(report.download("#methods a[download]").read_text())["steps"]["types"]["threshold"] == 0.9
    report.choose("Fibroblast")
    mean = unsure.obs["cytokey_types_probability"][calls == "fibroblast"].mean()
    assert f"Mean probability: {mean:.2f}" in report.text("#evidence")


def test_back_takes_controls_and_page_along(opened, unsure):
    report = opened(unsure)
    page, before = report.page, report.size("unknown")

    def shown():
        return page.input_value("#threshold"), report.text("#threshold-value"), report.size("unknown")

    first = shown()
    page.locator("#threshold").press("ArrowRight")
    second = shown()
    assert second[2] > before
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#tree button")
    assert shown() == second
    page.go_back()
    assert shown() == first


def test_a_run_on_a_layer_is_made_again(opened, tmp_path, monkeypatch):
    data = ck.simulate(300)
    data.layers["other"] = data.X[::-1].copy()
    result = ck.run(data.copy(), PAIR, layer="other").adata
    found = ck.compare(result, "interferon", pairs="sample", gene_sets=SETS_ALONE)
    again = made_again(opened(result), data, tmp_path, monkeypatch)
    assert again.obs.equals(result.obs)
    pd.testing.assert_frame_equal(steps(again)["compare"].genes, found.genes)


def test_an_applied_model_is_made_again(opened, fresh, tmp_path, monkeypatch):
    fresh.model.save(model := tmp_path / "tissue.cytokey")
    data = ck.simulate(200, seed=1)
    report = opened(result := ck.apply(data.copy(), model).adata)
    report.slide_to(0.9)
    ck.set_threshold(result, 0.9)
    assert made_again(report, data, tmp_path, monkeypatch).obs.equals(result.obs)


def test_niches_are_made_again_after_a_new_threshold(opened, tissue, tmp_path, monkeypatch):
    ck.set_threshold(tissue, 0.99)
    report = opened(tissue)
    assert "That step used the calls at a threshold of 0.5." in report.text("#methods-text")
    again = made_again(report, ck.simulate(tissue.n_obs), tmp_path, monkeypatch)
    assert again.obs.astype(str).equals(tissue.obs.astype(str))


def test_batches_are_named_only_for_steps_that_use_them(opened):
    adata = ck.run(ck.simulate(300), PAIR).adata
    pipeline = {"kind": "pipeline", "format": 1, "name": "sets", "batch": "sample"}
    ck.run(adata, pipeline | {"steps": {"modes": {"do": "modes", "gene_sets": SETS}}})
    assert "batches" not in opened(adata).text("#methods-text")
    ck.run(adata, PAIR, batch="sample")
    assert opened(adata).text("#methods-text").count("batches") == 1


def test_an_annotation_claims_no_checks_and_counts_its_subset(opened):
    adata = ck.annotate(ck.simulate(400), SETS_ALONE)
    part = adata.adata[::2].copy()
    del part.obsm["spatial"]
    report = opened(part)
    assert "found" not in report.text("#attention")
    assert "like markers are placed together" in report.text("#map-note")
    assert "The analysis was of 400 cells, and the data now has 200." in report.text("header")
    assert "No checks" in report.text("#attention")
    name = part.obs["cytokey_annotation"].drop(part.obs_names[part.obs["cytokey_annotation"] == "unassigned"]).iloc[0]
    report.choose(name)
    cluster = part.obs["cytokey_cluster"][part.obs["cytokey_annotation"] == name].iloc[0]
    assert f"Cluster {cluster}: {(part.obs['cytokey_cluster'] == cluster).sum()} cells" in report.text("#evidence")


def test_a_subset_has_its_own_unknown_groups(opened, tissue):
    part = tissue[::3].copy()
    n_cells = (part.obs["cytokey_types_unknown_group"] == "unknown_1").sum()
    assert f"unknown_1 {n_cells} cells" in opened(part).text("#attention")


def test_cells_outside_start_are_not_unknown(opened):
    adata = ck.simulate(400)
    result = ck.run(
        adata, {"kind": "hierarchy", "format": 1, **HIERARCHY}, start={"column": "sample", "values": ["a", "b"]}
    )
    report, is_inside = opened(adata), adata.obs["sample"].isin(["a", "b"])
    assert report.size("unknown") == (adata.obs["cytokey"][is_inside] == "unknown").sum()
    assert f"not looked at {(~is_inside).sum()}" in " ".join(str(result).split())
    assert report.size("not looked at") == (~is_inside).sum()


def test_cells_without_coordinates_are_announced(opened, tissue):
    tissue.obsm["spatial"][:250] = np.nan
    assert "250 of 1,200 cells have no coordinates" in opened(tissue).text("#map-note")


def test_a_colour_may_have_any_name_that_matplotlib_knows(opened, tissue):
    tissue.uns["cytokey_types_colors"][:2] = ["tab:red", "xkcd:sky blue"]
    report = opened(tissue)
    swatch = report.entry("Epithelial cell").locator(".swatch")
    assert swatch.evaluate("(swatch) => getComputedStyle(swatch).backgroundColor") == "rgb(214, 39, 40)"
    t_cells = tissue.uns["cytokey_types_colors"][tissue.obs["cytokey_types"].cat.categories.get_loc("tcell")]
    assert {"#d62728", "#75bbfd", t_cells} <= set(report.colours_on_map())


def test_calls_may_be_strings(opened, tissue):
    tissue.uns["cytokey_types_colors"] = ["red"] * tissue.obs["cytokey_types"].nunique()
    n_cells = (tissue.obs["cytokey_types"] == "tcell").sum()
    tissue.obs = tissue.obs.astype(dict.fromkeys(tissue.obs.select_dtypes("category"), str))
    report = opened(tissue)
    assert report.size("T cell") == n_cells
    assert "(196, 196, 196)" in report.entry("unknown").locator(".swatch").get_attribute("style")


def test_calls_that_were_corrected_by_hand_are_announced(opened, tissue):
    calls = tissue.obs["cytokey_types"]
    tissue.obs["cytokey_types"] = pd.Categorical(calls.mask(calls == "tcell", "macrophage"), calls.cat.categories)
    assert f"{(calls == 'tcell').sum()} cells changed" in opened(tissue).text("#attention")
