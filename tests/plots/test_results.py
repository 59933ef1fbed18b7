"""Colours, concerns and the summary of a run."""

import colorsys

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.colors import is_color_like, to_rgb

from cytokey.results import result_type
from cytokey.results.colours import GREY, type_colours
from cytokey.results.places import overlapping_slides, side_by_side
from cytokey.steps.typing.result import TypingResult
from tests.plots.sample import MARKUP_LABEL, MODE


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


def test_siblings_have_closer_hues_than_strangers():
    parents = {f"f{i}": "" for i in range(8)} | {f"f{i}k{j}": f"f{i}" for i in range(8) for j in range(5)}
    colours = type_colours(parents)
    hues = np.array([[colorsys.rgb_to_hsv(*to_rgb(colours[f"f{i}k{j}"]))[0] for j in range(5)] for i in range(8)])
    gaps = np.abs((hues[:, :, None, None] - hues + 0.5) % 1 - 0.5).mean(axis=(1, 3))
    assert (gaps.argmin(axis=1) == np.arange(8)).all()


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
    assert "Mural cell" in found["Absent types"]
    assert list(found["Types not on the panel"]) == ["Neuron"]
    assert found["Missing markers"] == {"Fibroblast": "lacks 2 of 4: COL14A1, COL15A1"}


def test_unknown_groups_are_listed_with_their_genes(tissue):
    groups = pd.DataFrame({"group": ["g1"], "parent": ["immune"], "n_cells": [1234], "genes": ["GNLY, NKG7"]})
    tissue.uns["cytokey"]["steps"]["types"]["tables"]["unknown_groups"] = groups
    assert concerns_of(tissue)["Unknown groups"] == {"g1": "1,234 cells under Leukocyte: GNLY, NKG7"}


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


def test_slides_are_put_apart_only_if_they_overlap(tissue):
    positions = tissue.obsm["spatial"]
    assert overlapping_slides(tissue, "cytokey", positions) is None
    del tissue.obs["sample"]
    tissue.obs["slide"] = np.resize(["a", "b", "c"], tissue.n_obs)
    assert overlapping_slides(tissue, "cytokey", positions).tolist() == tissue.obs["slide"].tolist()
    moved, _ = side_by_side(positions, tissue.obs["slide"])
    assert overlapping_slides(tissue[:, :0].copy(), "cytokey", moved) is None
    assert np.ptp(moved[::3] - positions[::3], axis=0) == pytest.approx([0, 0], abs=1e-6)


def test_the_summary_gives_counts_modes_and_concerns(fresh):
    lines = [" ".join(line.split()) for line in str(fresh).splitlines()]
    n_cells = (fresh.adata.obs["cytokey_types"] == "tcell").sum()
    assert f"T cell {n_cells} {n_cells / 1200:.1%}" in lines
    assert any(line.startswith(MODE) for line in lines)
    assert "Types not on the panel: Neuron" in lines
    assert len(lines) < 36


def test_the_notebook_view_escapes_names(fresh):
    html = fresh._repr_html_()
    assert "<img" not in html
    assert "&lt;b&gt;B&lt;/b&gt;" in html
    assert MARKUP_LABEL in str(fresh)
