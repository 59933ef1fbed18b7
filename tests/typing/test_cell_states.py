"""States beside types: which cells get them, and where they show."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from sklearn.metrics import roc_auc_score

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.engine import ops
from cytokey.steps.typing.states.thresholds import HIGHEST, LOWEST, thresholds_of
from tests.scale.checks import INTERFERON, LEVELS, SETS

GENE_SETS = SETS | {"kind": "gene_sets", "format": 1, "name": "sets"}
ALERT = {"index": INTERFERON[:4], "predictors": INTERFERON[4:]}
STATES = {
    "alert": ALERT | {"label": "On alert"},
    "alert_t": ALERT | {"within": ["tcell"]},
    "alert_not_epithelial": ALERT | {"negative": ["EPCAM", "KRT8"]},
    "trait": {"index": ["MS4A1", "BANK1", "CD79B"]},
    "bcell_like": {"index": ["MS4A1", "BANK1"], "predictors": [f"ABSENT{number}" for number in range(10)]},
    "one_gene_on": {"index": ["ISG15", "TPSAB1", "CSF3R"]},
    "cycling": {"index": ["MKI67", "TOP2A"]},
}


def hierarchy(states=STATES, **base):
    return {"kind": "hierarchy", "format": 1, "name": "mine", **(base or {"levels": LEVELS}), "states": states}


def tissue():
    adata = ck.simulate(800)
    adata.obs = adata.obs.rename(columns={"interferon": "truth"})
    return adata


def has(adata, state):
    return adata.obsm["cytokey_states"][state] > 0.5


@pytest.fixture(scope="module")
def result():
    return ck.run(tissue(), hierarchy())


def test_a_state_is_found_across_types_or_within_some(result):
    adata, truth, label = result.adata, result.adata.obs["truth"], result.adata.obs["label"]
    assert (has(adata, "alert") == truth).mean() > 0.99
    assert (has(adata, "alert_t") == (truth & label.isin(["cd4t", "cd8t"]))).mean() > 0.99
    with_negative = has(adata, "alert_not_epithelial")[truth].groupby(label == "epithelial").mean()
    assert with_negative[True] < with_negative[False] - 0.2


def test_neither_a_types_own_genes_nor_one_gene_make_a_state(result):
    assert has(result.adata, "trait")[result.adata.obs["label"] == "bcell"].mean() < 0.1
    assert has(result.adata, "one_gene_on").mean() < 0.01
    assert "trait: its genes are on throughout bcell" in str(result)


def test_a_type_that_a_longer_programme_defines_has_that_state(result):
    assert has(result.adata, "bcell_like")[result.adata.obs["label"] == "bcell"].mean() > 0.9


@pytest.mark.parametrize("responds", [False, True])
def test_a_sample_may_be_without_the_state_or_all_in_it(result, responds):
    adata = tissue()
    adata = adata[adata.obs["truth"] == responds].copy()
    ck.run(adata, hierarchy())
    assert (has(adata, "alert") == responds).mean() > 0.98


def test_a_model_of_cells_in_the_state_does_not_lend_it_to_others():
    adata = tissue()
    ck.apply(adata, ck.run(adata[adata.obs["truth"]].copy(), hierarchy()).model)
    assert (has(adata, "alert") == adata.obs["truth"]).mean() > 0.98


@pytest.mark.parametrize("options", [{}, {"method": "published", "lag_index": False, "lag_predictors": False}])
def test_states_change_no_type(options):
    with_states, without = (ck.run(tissue(), hierarchy(states), **options).adata for states in (STATES, {}))
    pd.testing.assert_frame_equal(with_states.obs, without.obs, check_exact=True)
    assert "cytokey_states" not in without.obsm
    assert (has(with_states, "alert") == without.obs["truth"]).mean() > 0.98


def test_counts_and_statuses_are_stored_and_printed(result, tmp_path):
    ck.write(result.adata, tmp_path / "typed.h5ad")
    adata = ad.read_h5ad(tmp_path / "typed.h5ad")
    ck.set_threshold(adata, 0.95)
    table, by_type = adata.uns["cytokey"]["states"], adata.uns["cytokey"]["states_by_type"]
    assert table.loc["alert", ["status", "n_cells"]].tolist() == ["fitted", has(adata, "alert").sum()]
    assert by_type.loc["immune", "alert"] == (has(adata, "alert") & (adata.obs["cytokey_depth1"] == "immune")).sum()
    assert table.loc["cycling", "status"] == "not on the panel"
    assert adata.obsm["cytokey_states"]["cycling"].isna().all()
    assert by_type["cycling"].isna().all()
    lines = [" ".join(line.split()) for line in str(result).splitlines()]
    assert "not on the panel: cycling" in lines
    assert any(line.startswith(f"On alert {has(adata, 'alert').sum()} ") for line in lines)


def test_a_result_with_no_measured_state_can_be_saved(tmp_path):
    result = ck.run(ck.simulate(200), hierarchy({"cycling": STATES["cycling"]}))
    result.model.save(tmp_path / "model.cytokey")
    ck.write(ck.apply(result.adata, tmp_path / "model.cytokey").adata, tmp_path / "typed.h5ad")
    assert ad.read_h5ad(tmp_path / "typed.h5ad").uns["cytokey"]["states"]["status"].tolist() == ["not on the panel"]


@pytest.mark.filterwarnings("ignore:The data lacks")
def test_a_model_does_without_the_genes_of_its_states(result):
    model, adata = ck.run(tissue(), hierarchy(), genes="listed").model, tissue()
    some = ck.apply(adata[:, ~adata.var_names.isin(INTERFERON[2:9])].copy(), model).adata
    assert (has(some, "alert") == some.obs["truth"]).mean() > 0.95
    none = ck.apply(adata[:, ~adata.var_names.isin(INTERFERON[:4])].copy(), model).adata
    assert none.uns["cytokey"]["states"]["status"][["alert", "trait"]].tolist() == ["not on the panel", "fitted"]


def test_tables_and_plots(result, tmp_path):
    adata = result.adata
    table = ck.tables.states(adata, "sample").set_index(["state", "group"])
    plain = has(adata, "alert").groupby(adata.obs["sample"], observed=True)
    assert table.loc["alert", "n_in_state"].tolist() == plain.sum().tolist()
    assert table.loc["cycling", "share"].isna().all()
    assert ck.tables.states(adata, "alert").query("state == 'alert'")["share"].tolist() == [0, 1]

    ck.write(adata, tmp_path / "cells.csv")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "cells.csv").iloc[:, -len(STATES) :], adata.obsm["cytokey_states"], 1e-5
    )

    drawn = ck.pl.states(adata, groupby="sample").images[0].get_array()
    np.testing.assert_allclose(drawn[:, 0], 100 * plain.mean())
    assert ck.pl.spatial(adata, "alert").get_title("left") == "On alert"
    with pytest.raises(ck.DataError, match="'cycling' is not on the panel"):
        ck.pl.spatial(adata, "cycling")
    plt.close("all")


@pytest.mark.parametrize("afterwards", [False, True])
def test_modes_run_within_a_type_and_a_state(result, afterwards):
    within, typing = ["immune", "alert"], {"do": "typing", "hierarchy": hierarchy()}
    steps = {"typing": typing, "modes": {"do": "modes", "gene_sets": SETS}}
    adata = result.adata.copy() if afterwards else tissue()
    spec = GENE_SETS if afterwards else {"kind": "pipeline", "format": 1, "name": "p", "steps": steps}
    found = ck.run(adata, spec, within=within).steps["modes"]
    expected = adata.obs["truth"] & (result.adata.obs["cytokey_depth1"] == "immune")
    assert expected.sum() > 10
    assert (found.is_scored != expected).sum() <= 2
    assert found.cells_in_words() == "Cells of the type immune and in the state alert"


def test_modes_refuse_a_state_that_was_not_measured(result):
    with pytest.raises(ck.DataError, match="'cycling' is not on the panel"):
        ck.run(result.adata.copy(), GENE_SETS, within="cycling")


def test_pooling_is_a_product_with_the_plain_counts():
    cells = Dataset.of(ck.simulate(30), DataOptions()).cells(np.arange(30))
    features, weights = np.array([7, 2, 300]), np.random.default_rng(0).random((3, 2), np.float32)
    plain = cells.counts.toarray()[:, features] @ weights
    np.testing.assert_allclose(ops.pool(features, weights)(cells), plain, rtol=1e-5)


@given(st.lists(st.floats(0.01, 30), min_size=1, max_size=60), st.integers(1, 4))
def test_thresholds_keep_to_their_bounds_unless_the_genes_may_be_a_trait(levels, n_types):
    arguments = np.array(levels), np.arange(len(levels)) % n_types, np.ones(len(levels))
    bounded, raised = (thresholds_of(*arguments, np.full(n_types, may_be)) for may_be in (False, True))
    assert ((bounded >= LOWEST) & (bounded <= HIGHEST) & (raised >= bounded)).all()


@pytest.mark.parametrize(("first_type", "share"), [([3, 3, 3, 20], 0.25), ([3, 3, 4, 5], 1)])
def test_a_type_that_is_high_throughout_has_the_state_of_others_unless_some_of_it_stands_out(first_type, share):
    levels = np.concatenate([np.repeat(first_type, 50), np.repeat([0.1, 0.1, 3], 100)])
    thresholds = thresholds_of(levels, np.repeat([0, 1], [200, 300]), np.ones(500), np.ones(2, bool))
    assert (levels[:200] > thresholds[0]).mean() == share


def test_interferon_in_real_blood(shared):
    adata = ad.read_h5ad(shared / "data/pbmc_kang_stim.h5ad")
    ck.run(adata, hierarchy("cell-states", extend="blood"))
    cells = adata.obs.assign(p=adata.obsm["cytokey_states"]["interferon"], stimulated=adata.obs["batch"] == "STIM")
    assert min(roc_auc_score(one["stimulated"], one["p"]) for _, one in cells.groupby("label", observed=True)) >= 0.95
    assert has(adata, "interferon")[~cells["stimulated"]].mean() <= 0.05
    assert has(adata, "cycling").mean() <= 0.02


def test_cycling_on_a_real_panel(shared):
    adata = ad.read_h5ad(shared / "data/xenium_breast_janesick_strip.h5ad")
    ck.run(adata, hierarchy("cell-states", extend="tissue"))
    tumour = adata[adata.obs["label"].str.endswith("Invasive_Tumor")]
    assert roc_auc_score(tumour.obs["label"].str.startswith("Prolif"), tumour.obsm["cytokey_states"]["cycling"]) >= 0.9


def test_a_strong_response_of_one_lineage_is_no_trait_and_cells_outside_start_are_judged(shared):
    adata = ad.read_h5ad(shared / "data/pbmc_kang_stim.h5ad")
    adata = adata[adata.obs["label"].str.endswith("Mono") == (adata.obs["batch"] == "STIM")].copy()
    adata.obs["is_control"] = is_control = (adata.obs["batch"] == "CTRL").to_numpy()
    for start in (None, {"column": "is_control"}):
        responds = ck.run(adata, "blood", start=start).adata.obsm["cytokey_states"]["interferon"] > 0.5
        assert responds[~is_control].mean() > 0.9
        assert responds[is_control].mean() < 0.05
