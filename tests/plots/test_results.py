"""Colours, concerns and the summary of a run."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.colors import is_color_like
from scipy.spatial.distance import pdist

import cytokey as ck
from cytokey.results import result_type
from cytokey.results.colours import GREY, _looks, type_colours
from cytokey.results.places import side_by_side, slides_apart
from cytokey.steps.typing.result import TypingResult
from tests.plots.sample import HIERARCHY, MARKUP_LABEL, MODE


def concerns_of(adata, do="typing"):
    return {
        concern.title: dict(concern.items)
        for concern in result_type(do).find(adata).concerns("cytokey")
        if concern.items
    }


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=60))
@example([0, 0, 1, 0, 298, 149, 0, 0, 0, 116])
def test_every_type_of_any_tree_has_its_own_colour(choices):
    parents = {}
    for number, choice in enumerate(choices):
        parents[f"t{number}"] = ["", *parents][choice % (number + 1) if choice % 3 else 0]
    colours = type_colours(parents)
    assert all(map(is_color_like, colours.values()))
    assert len(set(colours.values())) == len(parents)


@pytest.mark.parametrize("hierarchy", ["lung", "tissue"])
@pytest.mark.parametrize(("others", "least"), [([], 0.1), (["cd4t", "cd8t", "plasma", "fibroblast"], 0.05)])
def test_types_that_mingle_differ_with_any_vision(hierarchy, others, least):
    colours = type_colours(ck.compile(hierarchy).pipeline.steps["typing"].parents)
    looks = _looks([colours[type_id] for type_id in ("tcell", "nk", "bcell", "macrophage", *others)])
    normal, *blind = (pdist(looks[:, vision]).min() for vision in range(3))
    assert normal > least  # The eye just sees 0.02.
    assert min(blind) > least / 2


def test_red_and_green_are_alike_without_green_cones():
    red, green = _looks(["#d62728", "#2ca02c"])
    normal, _, without_green = np.linalg.norm(red - green, axis=1)
    assert without_green < normal / 4


def test_colours_are_stored_for_scanpy_and_agree_between_columns(tissue):
    colours = TypingResult.find(tissue, "cytokey").types["colour"].to_dict() | {"unknown": GREY}
    for column in ("cytokey_types", "cytokey_types_best", "cytokey_types_depth1"):
        assert list(tissue.uns[f"{column}_colors"]) == [colours[call] for call in tissue.obs[column].cat.categories]


def test_a_subset_keeps_its_colours_and_is_counted_anew(tissue):
    whole = TypingResult.find(tissue, "cytokey").types
    part = TypingResult.find(tissue[tissue.obs["cytokey_types"] == "tcell"].copy(), "cytokey").types
    assert part["colour"].equals(whole["colour"])
    assert part["n_cells"][["immune", "tcell", "epithelial"]].tolist() == [whole["n_cells"]["tcell"]] * 2 + [0]


def test_absent_types_and_missing_markers_need_attention(tissue):
    found = concerns_of(tissue)
    assert found["Absent types"] == {"Mural cell": "the priors rule it out"}
    assert list(found["Types not on the panel"]) == ["Neuron"]
    assert found["Missing markers"] == {"Fibroblast": "lacks 2 of 4: COL14A1, COL15A1"}


def test_unknown_groups_are_listed_with_their_genes(tissue):
    groups = pd.DataFrame({"group": ["g1"], "parent": ["immune"], "n_cells": [1234], "genes": ["GNLY, NKG7"]})
    tissue.uns["cytokey"]["steps"]["types"]["tables"]["unknown_groups"] = groups
    tissue.obs["cytokey_types_unknown_group"] = np.where(np.arange(tissue.n_obs) < 12, "g1", "none")
    assert concerns_of(tissue)["Unknown groups"] == {"g1": "12 cells under Leukocyte: GNLY, NKG7"}


def test_an_expected_type_without_cells_is_a_surprise():
    hierarchy = {"kind": "hierarchy", "format": 1, **HIERARCHY}
    text = str(ck.run(ck.simulate(300), hierarchy, priors={"neuron": 0.1, "mural": 0}))
    assert text.index("Expected types without cells:  Neuron") < text.index("Missing markers") < text.index("Absent")


def test_only_a_field_of_view_that_stands_out_is_named(tissue):
    rng = np.random.default_rng(0)
    tissue.obs["slide"], tissue.obs["FOV"] = rng.choice(["s1", "s2"], tissue.n_obs), rng.integers(8, size=tissue.n_obs)
    assert "Low confidence" not in concerns_of(tissue)
    tissue.obsm["cytokey_types_probabilities"].loc[(tissue.obs["slide"] == "s2") & (tissue.obs["FOV"] == 3)] *= 0.6
    assert list(concerns_of(tissue)["Low confidence"]) == ["slide s2, FOV 3"]


def test_a_mode_that_follows_depth_needs_attention(tissue):
    table = tissue.uns["cytokey"]["steps"]["programs"]["tables"]["modes"]
    table["depth_correlation"] = np.where(table["mode"] == MODE, -0.7, 0.2)
    assert concerns_of(tissue, "modes") == {"Modes that follow depth": {MODE: "r = -0.70"}}


def test_samples_are_put_apart_only_if_they_overlap_and_slides_always(tissue):
    positions = tissue.obsm["spatial"]
    assert slides_apart(tissue, "cytokey", positions) is None
    tissue.obs["slide"] = np.where(tissue.obs["sample"].isin(["a", "b"]), "lower", "upper")
    assert slides_apart(tissue, "cytokey", positions).tolist() == tissue.obs.pop("slide").tolist()
    tissue.obs["sample"] = np.resize(["a", "b", "c"], tissue.n_obs)
    assert slides_apart(tissue, "cytokey", positions).tolist() == tissue.obs["sample"].tolist()
    moved, _ = side_by_side(positions, tissue.obs["sample"])
    assert slides_apart(tissue[:, :0].copy(), "cytokey", moved) is None
    assert np.ptp(moved[::3] - positions[::3], axis=0) == pytest.approx([0, 0], abs=1e-6)


def test_the_summary_gives_counts_modes_and_concerns(fresh):
    lines = [" ".join(line.split()) for line in str(fresh).splitlines()]
    n_cells = (fresh.adata.obs["cytokey_types"] == "tcell").sum()
    assert f"T cell {n_cells} {n_cells / 1200:.1%}" in lines
    n_stop = (fresh.adata.obs["cytokey_types"] == "immune").sum()
    assert next(line for line in lines if line.startswith("Leukocyte")).endswith(f" {n_stop} with no subtype")
    assert any(line.startswith(MODE) for line in lines)
    assert "Types not on the panel: Neuron" in lines
    assert len(lines) < 36


def test_the_notebook_view_escapes_names(fresh):
    html = fresh._repr_html_()
    assert "<img" not in html
    assert "&lt;b&gt;B&lt;/b&gt;" in html
    assert MARKUP_LABEL in str(fresh)
