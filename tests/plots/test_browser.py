"""Drives the report in headless Chromium, which opens nothing but the file that the test wrote."""

import json
import shutil
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.engine.tree import Tree
from cytokey.report import content
from cytokey.steps.typing.result import TypingResult
from tests.plots.sample import MARKUP_LABEL, MARKUP_MODE, MODE, SETS


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path):
    """The page, which must cause no error and ask for nothing."""
    faults, requests = [], []
    page = browser.new_page(viewport={"width": 1400, "height": 1000}, offline=True)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert faults == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def row(page, name):
    return page.locator("#tree button").filter(has=page.get_by_text(name, exact=True))


def size(page, name):
    return int(row(page, name).locator(".size").inner_text().replace(",", ""))


def coloured_cells(page):
    return page.evaluate("document.getElementById('map').data[1].x.length")


def test_tree_slider_map_search_and_markup(browser, tissue, tmp_path):
    typing = TypingResult.find(tissue, "cytokey")
    with opened(browser, ck.write_report(tissue, tmp_path / "r.html", title="</script><i>mine</i>")) as page:
        assert page.locator("h1").inner_text() == "</script><i>mine</i>"
        assert page.locator("section").first.locator("h2").inner_text() == "Needs attention"
        attention = page.locator("#attention").inner_text()
        assert all(name in attention for name in ("Mural cell", "Neuron", "COL14A1"))
        assert coloured_cells(page) == tissue.n_obs
        assert size(page, "unknown") == typing.n_unknown

        row(page, "Leukocyte").click()
        n_immune = (tissue.obs["cytokey_types_depth1"] == "immune").sum()
        assert size(page, "Leukocyte") == coloured_cells(page) == n_immune
        assert "Leukocyte" in page.locator("#evidence h3").inner_text()
        page.evaluate("document.querySelectorAll('#tree button').forEach((button) => button.click())")
        row(page, "T cell").click()
        assert {"CD3D ", "TRAC "} <= set(page.locator("#evidence .ytick").all_text_contents())
        group = tissue.uns["cytokey"]["steps"]["types"]["tables"]["unknown_groups"].iloc[0]
        row(page, group["group"]).click()
        assert coloured_cells(page) == group["n_cells"]
        assert group["genes"] in page.locator("#evidence").inner_text()
        row(page, group["group"]).click()

        page.locator("#threshold").press("End")
        page.locator("#threshold").press("ArrowLeft")
        tree = Tree(typing.parents)
        strict = tree.calls(tissue.obsm["cytokey_types_probabilities"].to_numpy(), 0.99)["confident"]
        expected = Counter(np.array([*typing.types["name"][list(tree.parents)], "unknown"])[strict].tolist())
        shown = Counter(page.evaluate("document.getElementById('map').data[1].text"))
        assert size(page, "unknown") == expected["unknown"] > typing.n_unknown
        assert sorted(shown.values()) == sorted(expected.values())
        assert size(page, "T cell") == shown["T cell"] == expected["T cell"]

        row(page, MARKUP_LABEL).click()
        assert page.locator("#map-title").inner_text() == MARKUP_LABEL
        page.evaluate("Plotly.Fx.hover('map', [{curveNumber: 1, pointNumber: 0}])")
        assert page.locator("#map .hovertext").text_content() == MARKUP_LABEL

        view = "document.getElementById('map').layout.xaxis.range"
        whole = page.evaluate(view)
        page.locator("#map").hover()
        page.mouse.wheel(0, -300)
        page.wait_for_function(f"() => {view}[0] > {whole[0]}")

        modes = page.locator("#mode-rows button")
        assert {MODE, MARKUP_MODE} <= set(modes.all_inner_texts())
        page.fill("#search", "Interferon response")
        assert MODE in modes.all_inner_texts()
        assert MARKUP_MODE not in modes.all_inner_texts()
        page.fill("#search", "col1a1")
        assert MODE not in modes.all_inner_texts()
        assert "Fibroblast" in page.locator("#mode-rows").inner_text()
        modes.get_by_text(MARKUP_MODE).click()
        assert page.locator("#map-title").inner_text() == MARKUP_MODE
        assert page.evaluate(view)[0] > whole[0], "the zoom is kept"
        colours = page.evaluate("document.getElementById('map').data[1].marker.color")
        activities = tissue.obsm["cytokey_programs_modes"][MARKUP_MODE]
        np.testing.assert_allclose(np.sort(colours), np.sort(activities), atol=0.003)

        assert page.locator("main img").count() == 0
        assert json.loads(page.locator("#methods pre").text_content()) == typing.pipeline


def test_a_sample_is_announced_and_counts_stay_whole(browser, tissue, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAP_CELLS", 200)
    monkeypatch.setattr(content, "RARE_CELLS", 40)
    tissue.obs["slide"] = pd.Categorical(np.resize(["<b>one</b>", "two"], tissue.n_obs))
    with opened(browser, ck.write_report(tissue, tmp_path / "r.html")) as page:
        assert f"A sample: {coloured_cells(page)} of 1,200 cells" in page.locator("#map-note").inner_text()
        assert size(page, "Epithelial cell") == (tissue.obs["cytokey_types"] == "epithelial").sum()
        assert page.locator("#map .annotation-text").all_text_contents() == ["<b>one</b>", "two"]
        row(page, MARKUP_LABEL).click()
        assert coloured_cells(page) >= 40


def test_a_niche_can_be_chosen(browser, stored, tmp_path):
    with opened(browser, ck.write_report(stored, tmp_path / "r.html")) as page:
        page.select_option("#typing", label="places")
        page.locator("#tree button").first.click()
        assert coloured_cells(page) == stored.obs["cytokey_places_niche"].value_counts().max()
        assert "Made of" in page.locator("#evidence").inner_text()


def test_annotation_and_modes_without_typing_or_coordinates(browser, tmp_path):
    adata = ck.simulate(500)
    del adata.obsm["spatial"]
    steps = {"named": {"do": "annotate", "gene_sets": SETS}, "programs": {"do": "modes", "gene_sets": SETS}}
    ck.run(adata, {"kind": "pipeline", "format": 1, "name": "sets", "steps": steps})
    with opened(browser, ck.write_report(adata, tmp_path / "r.html")) as page:
        assert not page.locator("#threshold").is_visible()
        assert "no coordinates" in page.locator("#map-note").inner_text()
        row(page, "interferon_response").click()
        assert coloured_cells(page) == (adata.obs["cytokey_named_annotation"] == "interferon_response").sum()
        assert "Cluster" in page.locator("#evidence").inner_text()
