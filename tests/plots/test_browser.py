"""Working in the report, in a real browser."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import cytokey as ck
from cytokey.report.sampling import Sample
from cytokey.steps.typing.result import TypingResult
from tests.plots.browsing import agree, numbers_in
from tests.plots.sample import MARKUP_LABEL, MARKUP_MODE, MODE, SETS

BLUE, ORANGE = "#2b8fe0", "#f08a00"


def test_users_text_stays_text_and_the_page_fits_a_small_screen(opened, stored):
    report = opened(stored, title="</script><i>mine</i>")
    assert report.text("h1") == "</script><i>mine</i>"
    report.choose(MARKUP_LABEL)
    assert report.text("#map-title") == MARKUP_LABEL
    overflow = "() => [...document.querySelectorAll('html, .pane')].some((one) => one.scrollWidth > one.clientWidth)"
    for tab in ("Methods", "Cells", "Pathways"):
        report.click(tab, "nav")
        assert report.page.evaluate("document.documentElement.scrollHeight") == 720
        assert not report.page.evaluate(overflow)
    report.click(MARKUP_MODE, "#pathways")
    assert report.text("#map-title") == MARKUP_MODE
    assert report.page.locator("main img").count() == 0


def test_every_name_in_a_card_leads_to_its_cells_and_absences_have_causes(opened, tissue):
    tissue.obs["fov"] = (tissue.obsm["spatial"][:, 0] // 150).astype(int)
    tissue.obsm["cytokey_types_probabilities"].loc[tissue.obs["fov"] == 1] *= 0.6
    ck.set_threshold(tissue, 0.5)
    tissue.uns["cytokey"]["steps"]["programs"]["tables"]["modes"]["depth_correlation"] = 0.7
    report = opened(tissue)
    titles = report.page.locator("#attention h3").all_text_contents()
    assert titles.index("Modes that follow depth") < titles.index("Missing markers") < titles.index("Absent types")
    details = {}
    for name in report.page.locator("#attention li > :first-child").all_text_contents():
        report.page.locator("#attention button").get_by_text(name, exact=True).first.dispatch_event("click")
        assert report.text("#evidence h2").startswith(name)
        details[name] = report.text("#evidence")
    assert {"unknown_1", "unknown", "Fibroblast", MODE} < set(details)
    assert f"{((tissue.obs['fov'] == 1) & (tissue.obs['sample'] == 'a')).sum()} cells" in details["sample a, fov 1"]
    assert "Why it has no cells: the priors rule it out" in details["Mural cell"]
    assert "the data lacks its markers.Index markers not in the data: SNAP25" in details["Neuron"]


def test_hover_and_colours_by_probability_and_marker(opened, stored):
    report, typing = opened(stored), TypingResult.find(stored)
    rows, places = Sample.of(stored.n_obs, []).rows, report.places()
    at = np.flatnonzero((typing.obs() == "tcell").to_numpy()[rows] & (stored[rows, "CD3E"].X.toarray()[:, 0] > 0))[0]

    def hovered():
        report.page.mouse.move(*report.places()[at])
        return report.text("#hover")

    assert hovered().startswith(f"T cell, probability {typing.obs('probability').iloc[rows[at]]:.2f}")
    assert len(places) == stored.n_obs
    report.page.select_option("#colour", "types/type/macrophage")
    chance = typing.obsm("probabilities")["macrophage"].iloc[rows[at]]
    assert f"Probability of Macrophage: {chance:.2f}" in hovered()
    report.page.select_option("#colour", "marker/CD3E")
    totals = np.ravel(stored.X.sum(axis=1))
    amount = stored[rows[at], "CD3E"].X.sum() * np.median(totals) / totals[rows[at]]
    assert float(numbers_in(hovered().partition("CD3E:")[2])[0]) == pytest.approx(amount, rel=0.1)
    assert typing.types["colour"]["tcell"] not in report.colours_on_map()


def test_a_type_beside_its_rival_and_as_a_figure(opened, stored):
    report, calls = opened(stored), stored.obs["cytokey_types"]
    report.choose("T cell")
    report.page.select_option("select[name=rival]", "macrophage")
    pixels = report.colours_on_map()
    assert pixels[BLUE] / pixels[ORANGE] == pytest.approx(
        (calls == "tcell").sum() / (calls == "macrophage").sum(), 0.15
    )
    rows = report.page.locator("table.rivals tbody tr").all_inner_texts()
    assert {"CD3D", "CD68"} <= {row.split()[0] for row in rows}
    for row in rows:
        shares = [(stored[calls == one, row.split()[0]].X > 0).mean() for one in ("tcell", "macrophage")]
        assert agree(numbers_in(row), shares)

    figure, (width, height) = (
        report.picture("#save-figure"),
        report.page.evaluate("[map.clientWidth, map.clientHeight]"),
    )
    legend, scale_bar = figure[:, 3 * width :], figure[3 * (height + 18), : 3 * width]
    for colour in (BLUE, ORANGE):
        assert (legend == np.rint(255 * np.array(to_rgb(colour)))).all(axis=2).any()
    pixels_in_unit = np.ptp(report.places()[:, 0]) / np.ptp(stored.obsm["spatial"][:, 0])
    assert round((scale_bar.max(axis=1) < 100).sum() / 3 / pixels_in_unit, -1) in (50, 100)


def test_the_keyboard_zoom_and_dark_mode(opened, stored):
    report, colours = opened(stored), TypingResult.find(stored).types["colour"]
    page = report.page
    page.focus("#save-counts")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert report.text("#evidence h2") == "Fibroblast"
    assert page.evaluate("document.activeElement.textContent").startswith("Fibroblast")

    def dots():
        """The pixels of one fibroblast, and the number of colours of other cells."""
        places, box = report.places(), page.locator("#map").bounding_box()
        is_seen = (
            (places > [box["x"], box["y"]]) & (places < [box["x"] + box["width"], box["y"] + box["height"]])
        ).all(1)
        is_chosen = (stored.obs["cytokey_types"] == "fibroblast").to_numpy()[Sample.of(stored.n_obs, []).rows]
        pixels = report.colours_on_map()
        return pixels[colours["fibroblast"]] / (is_seen & is_chosen).sum(), sum(n > 500 for n in pixels.values())

    far = dots()
    for _ in range(3):  # Past the colours and the figure's button.
        page.keyboard.press("Tab")
    for key in "++":
        page.keyboard.press(key)
    near, before = dots(), report.places()
    assert near[0] > 2 * far[0]
    assert near[1] > far[1] + 2
    page.keyboard.press("ArrowRight")
    assert report.places() - before == pytest.approx(np.tile([-40, 0], (len(before), 1)), abs=0.1)
    assert "probability" in report.text("#hover")
    page.keyboard.press("Escape")
    assert page.locator("#attention").is_visible()

    page.emulate_media(color_scheme="dark")
    page.wait_for_function("() => map.getContext('2d').getImageData(0, 0, 1, 1).data[0] === 20")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 27)"
    page.emulate_media(color_scheme="light")


def test_search_sorting_and_copying(opened, stored):
    report = opened(stored)
    page = report.page
    names = [
        "B cell", "T cell", "Club cell", "HALLMARK_TNFA_SIGNALING_VIA_NFKB_mode1", "NF_KAPPA_B_ACTIVATION",
        "HALLMARK_INTERFERON_ALPHA_RESPONSE", "HALLMARK_INTERFERON_GAMMA_RESPONSE", "INTERFERON_ACTIVATION",
        "HALLMARK_IL6_JAK_STAT3", "CD4", "CD44", "Natural killer cell",
    ]  # fmt: skip
    meant = {
        "B cell": [0], "b-cells": [0], "NF-kB": [3, 4], "NF-\N{GREEK SMALL LETTER KAPPA}B": [3, 4], "TNF-alpha": [3],
        "interferon-alpha": [5], "IFN\N{GREEK SMALL LETTER GAMMA}": [6], "response interferon": [5, 6], "IL-6": [8],
        "cd4": [9], "NK cells": [11], "interferon alph": [5], "signalling": [3],
    }  # fmt: skip
    search = """async ([queries, names]) => {
        const { matcher } = await import("search.js");
        return queries.map((query) => [...names.keys()].filter((at) => matcher(query)([names[at]])));
    }"""
    assert dict(zip(meant, page.evaluate(search, [list(meant), names]), strict=True)) == meant
    page.fill("#search", "T cells")
    assert page.locator("#tree .name").all_text_contents()[0] == "T cell"
    assert "Fibroblast" not in report.text("#tree")

    report.click("Pathways", "nav")
    assert page.locator("#pathways h2").first.text_content().startswith("Programs")
    orders = []
    for _ in range(2):
        report.click("Active", "table.modes")
        orders.append([float(text[:-1]) for text in page.locator("table.modes td:nth-child(2)").all_text_contents()])
    assert orders[0] == sorted(orders[1], reverse=True) != orders[1] == sorted(orders[0])
    page.fill("#search", "col1a1")
    assert MODE not in report.text("#pathways")
    assert MARKUP_MODE in report.text("#pathways")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    report.click("Methods", "nav")
    page.click("#copy")
    page.wait_for_selector("#copied:has-text('Copied')")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(report.text("#methods-text"))
    assert copied.endswith("doi 10.1038/s41467-023-37410-2.")


def test_modes_and_scores_alone_without_coordinates(opened):
    adata = ck.simulate(500)
    del adata.obsm["spatial"]
    ck.score(adata, sets := {"kind": "gene_sets", "format": 1, **SETS})
    report = opened(ck.run(adata, sets).adata)
    assert not report.page.locator("#threshold").is_visible()
    assert "no coordinates" in report.text("#map-note")
    assert "of 500 cells" in report.text("#size")
    report.page.select_option("#colour", "score/score/interferon_response")
    report.page.mouse.move(*report.places()[0])
    scores = adata.obsm["cytokey_scores"]["interferon_response"]
    shown = float(numbers_in(report.text("#hover").partition("response:")[2])[0])
    assert shown == pytest.approx(scores.iloc[Sample.of(500, []).rows[0]], abs=0.05 * float(np.ptp(scores)))
