"""Lists and samples that are not ideal. Each test also shows that it fails without its part of the method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.engine import graph
from cytokey.steps.typing import refined
from cytokey.steps.typing.refined import evidence, lists, network, remarks, signs, verdict

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

T_CELL = {"index": ["CD3D", "CD3E", "CD3G"]}
CD8 = {"index": ["CD8A", "CD8B"]}


def markers(**types):
    return {"kind": "markers", "format": 1, "name": "list", "types": types}


def under_t_cells(**types):
    levels = {"root": {"markers": markers(tcell=T_CELL)}, "kind": {"parent": "tcell", "markers": markers(**types)}}
    return {"kind": "hierarchy", "format": 1, "name": "t", "levels": levels}


def share_called(adata, label, call):
    return np.mean(adata.obs["cytokey"][adata.obs["label"] == label] == call)


def status(adata, type_id):
    return adata.uns["cytokey"]["types"].loc[type_id, "status"]


def concerns(result):
    return {concern.title: dict(concern.items) for concern in result.steps["typing"].concerns("cytokey")}


def blinded(monkeypatch, name, *words):
    """Take from a network the signs with one of these words in their name."""
    fitted = {each: network.fitted(each) for each in ("evidence", "verdict")}
    is_kept = [[not any(word in sign for word in words)] for sign in fitted[name].names]
    fitted[name] = replace(fitted[name], weights=fitted[name].weights * np.float32(is_kept))
    monkeypatch.setattr(network, "fitted", fitted.get)


def test_a_lone_child_takes_only_its_own_cells(tissue):
    ck.run(tissue, under_t_cells(cd8t=CD8))
    assert share_called(tissue, "cd8t", "cd8t") > 0.9
    assert share_called(tissue, "cd4t", "tcell") > 0.9
    ck.run(tissue, under_t_cells(cd8t=CD8), allow_unknown=False)
    assert share_called(tissue, "cd4t", "cd8t") > 0.9


def test_a_lone_child_that_no_cell_shows_gets_none(tissue):
    treg = under_t_cells(treg={"index": ["FOXP3"], "predictors": ["IL2RA"]})
    ck.run(tissue, treg)
    assert (status(tissue, "treg") == "fitted", share_called(tissue, "cd4t", "treg")) == (False, 0)
    ck.run(tissue, treg, test_presence=False, allow_unknown=False)
    assert share_called(tissue, "cd4t", "treg") > 0.9


def test_lists_of_genes_that_do_not_go_together_name_no_cell(tissue):
    genes = np.random.default_rng(0).choice(tissue.var_names[-300:], (10, 5), replace=False)
    nonsense = markers(**{f"t{number}": {"index": row.tolist()} for number, row in enumerate(genes)})
    ck.run(tissue, nonsense)
    assert np.mean(tissue.obs["cytokey"] != "unknown") < 0.03
    ck.run(tissue, nonsense, test_presence=False, allow_unknown=False)
    assert np.mean(tissue.obs["cytokey"] != "unknown") > 0.5


@pytest.mark.parametrize("other", [{"remainder": True}, {"negative": ["CD8A", "CD8B"]}])
def test_a_type_without_markers_takes_what_its_siblings_leave(tissue, other, monkeypatch):
    ck.run(tissue, under_t_cells(cd8t=CD8, other=other))
    assert share_called(tissue, "cd8t", "cd8t") > 0.9
    assert share_called(tissue, "cd4t", "other") > 0.9
    assert share_called(tissue, "bcell", "other") == 0
    probabilities = tissue.obsm["cytokey_probabilities"]
    assert (probabilities["cd8t"] + probabilities["other"] <= probabilities["tcell"] + 1e-5).all()
    monkeypatch.setattr(verdict, "with_defaults", lambda joint, weighed, *_: (joint, weighed.status))
    ck.run(tissue, under_t_cells(cd8t=CD8, other=other))
    assert share_called(tissue, "cd4t", "other") == 0


def test_negative_markers_alone_keep_out_the_cells_that_have_them(tissue):
    ck.run(tissue, under_t_cells(rest={"remainder": True}, not_cd8={"negative": ["CD8A", "CD8B"]}))
    assert share_called(tissue, "cd4t", "not_cd8") > 0.9
    assert share_called(tissue, "cd8t", "rest") > 0.9


def test_a_remainder_cannot_be_told_while_a_sibling_is_off_the_panel(tissue):
    ck.run(tissue, under_t_cells(gamma_delta={"index": ["TRDC", "TRGC1"]}, other={"remainder": True}))
    assert (status(tissue, "other"), share_called(tissue, "cd4t", "tcell") > 0.9) == ("cannot be told", True)


def test_absent_types_and_those_off_the_panel_change_nothing(tissue):
    types = {"cd4t": {"index": ["CD4", "CD40LG"], "predictors": ["IL7R", "LTB"]}, "cd8t": CD8}
    ck.run(tissue, under_t_cells(**types))
    before, calls = tissue.obsm["cytokey_probabilities"], tissue.obs["cytokey"].astype(str)
    off_panel = {f"off{number}": {"index": [f"NOGENE{number}"]} for number in range(6)}
    ck.run(tissue, under_t_cells(**types, **off_panel))
    np.testing.assert_allclose(tissue.obsm["cytokey_probabilities"][list(before)], before, atol=1e-4)

    absent = {"mast": {"index": ["TPSAB1", "CPA3", "KIT"]}, "pdc": {"index": ["LILRA4", "CLEC4C"]}}
    ck.run(tissue, under_t_cells(**types, **absent))
    assert np.mean(tissue.obs["cytokey"].astype(str) != calls) < 0.002
    ck.run(tissue, under_t_cells(**types, **absent), test_presence=False)
    assert tissue.obsm["cytokey_probabilities"]["mast"].any()


def test_predictors_stand_in_for_index_markers_that_the_panel_lacks(tissue):
    ck.run(tissue, under_t_cells(cd8t={"index": ["EOMES"], "predictors": ["CD8A", "CD8B", "GZMK", "CCL5"]}))
    assert share_called(tissue, "cd8t", "cd8t") > 0.9
    assert share_called(tissue, "cd4t", "cd8t") < 0.05
    ck.run(tissue, under_t_cells(cd8t={"index": ["EOMES"]}))
    assert (status(tissue, "cd8t"), share_called(tissue, "cd8t", "cd8t")) == ("not on the panel", 0)


def test_a_parent_is_known_by_its_children(tissue, monkeypatch):
    kinds = markers(bcell={"index": ["MS4A1", "CD79A", "CD19"]}, macrophage={"index": ["C1QA", "C1QB", "CD68"]})
    lineages = markers(immune={"index": ["NOGENE"]}, epithelial={"index": ["EPCAM", "KRT8", "KRT18"]})
    levels = {"root": {"markers": lineages}, "kind": {"parent": "immune", "markers": kinds}}
    ck.run(tissue, tree := {"kind": "hierarchy", "format": 1, "name": "t", "levels": levels})
    assert share_called(tissue, "macrophage", "macrophage") > 0.9
    assert share_called(tissue, "fibroblast", "unknown") > 0.9
    monkeypatch.setattr(signs, "_best_child", lambda _, __, ___, shown, *____: np.zeros((3, *shown.on.shape)))
    ck.run(tissue, tree)
    assert share_called(tissue, "macrophage", "macrophage") < 0.1


def test_a_marker_of_other_cells_counts_for_little_and_is_reported(tissue, monkeypatch):
    noisy = markers(
        bcell={"index": ["MS4A1", "CD79A", "CD19", "BANK1", "EPCAM"]}, epithelial={"index": ["KRT8", "KRT18", "KRT19"]}
    )

    def weight_of_the_stray(result):
        weights = result.steps["typing"].tables["coefficients"].set_index(["type", "marker"])["weight"]
        return weights["bcell", "EPCAM"] / weights["bcell", "MS4A1"]

    result = ck.run(tissue, noisy)
    assert weight_of_the_stray(result) < 0.25
    assert concerns(result)["Contradicted markers"] == {"bcell": "EPCAM"}
    monkeypatch.setattr(lists, "MIN_VOTERS", 100)
    assert weight_of_the_stray(ck.run(tissue, noisy)) > 0.6


def test_a_subtype_is_not_known_by_the_markers_of_its_parent(tissue, monkeypatch):
    kinds = {
        "cd8t": {"index": [*T_CELL["index"], "CD8A", "CD8B"]},
        "gamma_delta": {"index": [*T_CELL["index"], "TRDC"]},
    }
    ck.run(tissue, under_t_cells(**kinds))
    assert share_called(tissue, "cd4t", "tcell") > 0.9
    assert (status(tissue, "gamma_delta"), share_called(tissue, "cd8t", "cd8t") > 0.9) == ("cannot be told", True)
    monkeypatch.setattr(refined, "with_inheritance", tuple)
    ck.run(tissue, under_t_cells(**kinds))
    assert share_called(tissue, "cd4t", "gamma_delta") > 0.5


def test_absent_is_said_only_where_the_panel_could_have_shown_the_type(tissue, monkeypatch):
    ck.run(tissue, "tissue")
    assert status(tissue, "mast") == "absent"
    ck.run(fewer := tissue[:, ~tissue.var_names.isin(["TPSAB1", "CPA3"])].copy(), "tissue")
    assert status(fewer, "mast") == "cannot be told"
    ck.run(tissue, markers(tcell=T_CELL, stroma={"index": ["COL1A1", "PECAM1", "RGS5"]}))
    assert status(tissue, "stroma") != "absent"
    monkeypatch.setattr(evidence, "_is_ruled_out", lambda _, __, roles, ___: np.ones(len(roles.status), bool))
    ck.run(fewer, "tissue")
    assert status(fewer, "mast") == "absent"


def test_a_few_cells_get_fewer_names_and_no_wrong_ones(tissue, monkeypatch):
    def shares_right_and_wrong():
        right, wrong = [], []
        for start in range(0, 120, 20):
            ck.run(few := tissue[start : start + 20].copy(), "tissue")
            parents = few.uns["cytokey"]["types"]["parent"]
            for label, call in few.obs[["label", "cytokey"]].astype(str).to_numpy():
                right.append(call == label)
                wrong.append(call not in (label, parents[label], "immune" * bool(parents[label]), "unknown"))
        return np.mean(right), np.mean(wrong)

    right, wrong = shares_right_and_wrong()
    assert (right > 0.5, wrong < 0.04) == (True, True)
    monkeypatch.setattr(graph, "CELLS_PER_NEIGHBOUR", 1)
    monkeypatch.setattr(graph, "REACH", 100)
    assert shares_right_and_wrong()[0] < right - 0.15


@pytest.mark.parametrize("label", ["epithelial", "fibroblast", "bcell", "cd4t"])
def test_a_sample_of_one_type_keeps_it(tissue, label):
    ck.run(alone := tissue[tissue.obs["label"] == label].copy(), "tissue")
    assert share_called(alone, label, label) > 0.9


def test_a_pure_sample_is_known_by_the_usual_levels_of_its_markers(tissue, monkeypatch):
    def doubt():
        ck.run(alone := tissue[tissue.obs["label"] == "fibroblast"].copy(), "tissue")
        return 1 - alone.obsm["cytokey_probabilities"]["fibroblast"].mean()

    with_usual_levels = doubt()
    blinded(monkeypatch, "evidence", "as usual")
    assert doubt() > 0.2 > 3 * with_usual_levels


def test_a_model_does_not_name_cells_unlike_any_that_it_was_fitted_on(tissue):
    is_new = (tissue.obs["label"] == "bcell").to_numpy()
    fitted = ck.run(tissue[~is_new].copy(), "tissue")
    assert status(fitted.adata, "bcell") == "absent"
    result = ck.apply(tissue, fitted.model)
    assert tissue.obs["cytokey"][is_new].isin(["immune", "unknown"]).mean() > 0.9
    assert share_called(tissue, "cd4t", "cd4t") > 0.9
    assert (status(tissue, "bcell"), concerns(result)["Absent types"]) == ("not in the model", {})
    n_showing = int(concerns(result)["Types not in the model"]["B cell"].split()[0])
    assert n_showing == pytest.approx(is_new.sum(), rel=0.15)

    ck.apply(tissue, ck.run(tissue[~is_new].copy(), "tissue", allow_unknown=False).model)
    assert tissue.obs["cytokey"][is_new].isin(["immune", "unknown"]).mean() < 0.5


def test_priors_enter_the_evidence(tissue, monkeypatch):
    def cells_called(share):
        ck.run(tissue, under_t_cells(faint={"index": ["CD8A", "FOXP3", "KIT"]}), priors={"faint": share})
        return np.sum(tissue.obs["cytokey"] == "faint")

    assert cells_called(0.9) > 100
    assert (cells_called(1e-6), status(tissue, "faint")) == (0, "absent")
    monkeypatch.setattr(evidence, "PRIOR_WEIGHT", 0)
    assert cells_called(0.9) == cells_called(1e-6)


def test_an_absent_type_is_explained_by_what_its_best_candidates_lack(tissue):
    types = {"bcell": {"index": ["MS4A1", "CD79A", "CD19"]}, "tcell": T_CELL}
    result = ck.run(
        tissue, markers(**types, mast={"index": ["TPSAB1", "CPA3", "KIT", "FCER1A"], "predictors": ["SRGN"]})
    )
    table = result.steps["typing"].tables["evidence"].set_index(["type", "marker"])
    assert set(table.loc["mast", "cells"]) == {"best candidates"}
    assert table.loc["mast", "is_lacking"][["TPSAB1", "CPA3", "KIT"]].sum() >= 2
    assert table.loc[("mast", "SRGN"), "detected_in_type"] > 0.5
    assert (set(table.loc["bcell", "cells"]), table.loc["bcell", "is_lacking"].any()) == ({"called"}, False)
    assert concerns(result)["Absent types"]["mast"].startswith("its best candidates lack ")


def test_each_unexplained_population_is_one_unknown_group(tissue, monkeypatch):
    ck.run(tissue, immune := markers(immune={"index": ["PTPRC", "CD52", "CORO1A", "LAPTM5"]}))
    table = pd.crosstab(tissue.obs["label"], tissue.obs["cytokey_unknown_group"])
    lineages = table.loc[["endothelial", "epithelial", "fibroblast", "mural", "plasma"]]
    assert (lineages.max(axis=1) > 0.9 * lineages.sum(axis=1)).all()
    assert lineages.idxmax(axis=1).nunique() == 5
    assert "none" not in set(lineages.idxmax(axis=1))

    monkeypatch.setattr(remarks, "ALIKE_FROM", -1)
    ck.run(tissue, immune)
    assert tissue.obs["cytokey_unknown_group"].nunique() < 5


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"a": {"remainder": True}, "b": {"remainder": True}}, "'a' is already the remainder"),
        ({"a": {"remainder": True, "index": ["CD4"]}}, "A remainder has no positive markers"),
        ({"a": {"predictors": ["CD4"], "negative": ["CD8A"]}}, "no index markers"),
    ],
)
def test_types_without_markers_are_validated(types, message):
    with pytest.raises(ck.CytokeyError, match=message):
        ck.load(markers(**types))


def test_types_without_markers_pass_through_a_sheet_and_a_report_and_not_through_hieratype(tissue, tmp_path):
    tree = ck.load(under_t_cells(cd8t=CD8, no_cd4={"negative": ["CD4"]}, rest={"remainder": True}))
    ck.export(tree, tmp_path / "tree.csv")
    back = ck.convert(tmp_path / "tree.csv").types
    assert [back[name].definition for name in ("no_cd4", "rest")] == ["without CD4", "the remainder"]
    ck.run(tissue, tree)
    ck.write_report(tissue, tmp_path / "report.html")
    assert "no_cd4" in (tmp_path / "report.html").read_text()
    assert len(ck.pl.detection(tissue, ["cd8t", "no_cd4"])) == 2
    with pytest.raises(ck.CytokeyError, match="needs index markers, and 'no_cd4' has none"):
        ck.run(tissue, tree, method="published")
