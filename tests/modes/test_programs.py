from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.steps.modes import programs
from cytokey.steps.modes.marking import with_marks
from cytokey.steps.modes.result import ModesResult
from tests.modes.simulated import GENES, pipeline

SETS = {
    "borrower": GENES[:14] + GENES[40:52] + GENES[200:220],
    "response": GENES[:30],
    "stress": GENES[60:90],
    "identity": GENES[90:120],
}
TYPES = {
    "kind": "markers",
    "format": 1,
    "name": "kinds",
    "types": {"a": {"index": GENES[90:96]}, "b": {"index": GENES[120:126]}},
}
MODES = {"do": "modes", "gene_sets": {"sets": SETS}}


@pytest.fixture(scope="module")
def counts():
    """In a response, 30 genes rise and 20 fall. `borrower` has some of each."""
    rng, n_cells = np.random.default_rng(0), 700
    obs = pd.DataFrame(rng.random((n_cells, 3)) < 0.2, [f"c{i}" for i in range(n_cells)], ["response", "stress", "a"])
    rates = rng.lognormal(-0.7, 0.4, len(GENES)) * np.ones((n_cells, 1))
    rates[:, 220:] *= 10
    for start, stop, cells in (
        (0, 30, obs["response"]),
        (40, 60, ~obs["response"]),
        (60, 90, obs["stress"]),
        (90, 120, obs["a"]),
        (120, 150, ~obs["a"]),
    ):
        rates[cells, start:stop] *= 3 if start == 40 else 10
    return AnnData(sp.csr_matrix(rng.poisson(rates).astype(np.int32)), obs, pd.DataFrame(index=GENES))


@pytest.fixture(scope="module")
def result(counts):
    return ck.run(counts.copy(), pipeline(found=MODES, types={"do": "typing", "hierarchy": TYPES}))


@pytest.mark.parametrize("method", ["refined", "published"])
def test_one_signal_is_one_program_led_by_the_set_that_moves_as_one(counts, method):
    table = ck.run(counts.copy(), pipeline(found=MODES), method=method).steps["found"].tables["modes"]
    table = table.set_index("mode").loc[[f"{name}_mode1" for name in SETS]]
    assert table["program"].tolist() == ["response_mode1", "response_mode1", "stress_mode1", "identity_mode1"]
    assert table["direction"].tolist() == ["mixed", "up", "up", "up"]
    assert table["type_share"].isna().all()


def test_fit_and_correlation_are_what_the_genes_and_activities_give(counts):
    found = ck.run(counts.copy(), pipeline(found=MODES), method="published").steps["found"]
    logs = counts.to_df().pipe(lambda table: np.log1p(1e6 * table.div(table.sum(axis=1), axis=0)))
    for row in found.table.itertuples():
        activity = found.activities[row.Index]
        with_genes = logs[SETS[row.gene_set]].corrwith(activity)
        assert row.fit == pytest.approx(with_genes.sum() / len(with_genes) ** 0.5, abs=1e-3)
        assert row.rising_share == pytest.approx(with_genes.clip(0).sum() / with_genes.abs().sum(), abs=1e-3)
        assert row.program_correlation == pytest.approx(activity.corr(found.activities[row.program]), abs=1e-3)


def grouped(activities, ratios, genes=None):
    """The programs of modes of 100 even loadings each, on genes of their own unless `genes` gives their first."""
    names = [f"m{number}" for number in range(len(ratios))]
    firsts = 100 * np.arange(len(names)) if genes is None else np.array(genes)
    loadings = {"mode": np.repeat(names, 100), "gene": (firsts[:, None] + np.arange(100)).ravel(), "loading": 0.1}
    modes = pd.DataFrame({"mode": names, "explained_variance": np.array(ratios) / 100})
    return programs.with_programs(modes, pd.DataFrame(loadings), activities)


def test_a_chain_of_likenesses_does_not_join_its_ends():
    angles = np.radians([0, 25, 50, 75])
    activities = np.random.default_rng(0).normal(size=(2000, 2)) @ [np.cos(angles), np.sin(angles)]
    assert grouped(activities, [90, 80, 70, 60])["program"].tolist() == ["m0", "m0", "m2", "m2"]


def test_noise_neither_parts_one_signal_nor_joins_two_through_common_genes():
    first, second, noise, other_noise = np.random.default_rng(0).normal(size=(4, 3000))
    assert grouped(np.column_stack([first + noise, -first + other_noise / 2]), [2, 5])["program"].tolist() == ["m1"] * 2
    sharing = np.column_stack([first / 3 + noise, second / 3 + noise])
    assert grouped(sharing, [1.12, 1.11], genes=[0, 0])["program"].tolist() == ["m0", "m1"]


@given(st.integers(0, 2**32 - 1), st.integers(1, 7))
def test_modes_follow_a_leader_that_fits_better_however_many_are_taken_at_once(seed, at_once):
    rng = np.random.default_rng(seed)
    activities, ratios = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 12)), rng.uniform(2, 50, 12)
    table = grouped(activities, ratios).set_index("mode")
    leaders = table.loc[table["program"]]
    assert (leaders["program"] == leaders.index).all()
    assert (leaders["fit"].to_numpy() >= table["fit"]).all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "_MODES_AT_ONCE", at_once)
        assert grouped(activities, ratios)["program"].tolist() == table["program"].tolist()


def test_marks_name_the_fewest_branches_and_spare_a_response_within_a_type():
    rng, parents = np.random.default_rng(0), {"t": "", "cd4": "t", "cd8": "t", "nk": "", "b": ""}
    calls = rng.choice(["cd4", "cd8", "nk", "b"], 2000)
    on = [np.isin(calls, names) for names in (["cd4", "cd8"], ["cd8", "nk"], ["b"])]
    activities = np.column_stack([*on, on[2] & (rng.random(2000) < 0.5)]) + rng.normal(0, 0.05, (2000, 4))
    table = with_marks(pd.DataFrame(index=range(4)), np.full(4, np.inf), activities, calls, parents)
    assert [set(marks.split(", ")) for marks in table["marks_type"]] == [{"t"}, {"cd8", "nk"}, {"b"}, {""}]
    left = pd.DataFrame(activities).pipe(lambda values: (values - values.groupby(calls).transform("mean")).var())
    np.testing.assert_allclose(table["type_share"], 1 - left / activities.var(axis=0, ddof=1), atol=2e-3)


def test_types_come_from_the_pipeline_or_from_a_typing_before_or_after(counts, result):
    marks = {"borrower_mode1": "", "response_mode1": "", "stress_mode1": "", "identity_mode1": "a"}
    assert result.steps["found"].tables["modes"].set_index("mode")["marks_type"].to_dict() == marks
    for specs in ((TYPES, pipeline(found=MODES)), (pipeline(found=MODES), TYPES)):
        adata = counts.copy()
        for spec in specs:
            ck.run(adata, spec)
        assert ck.tables.modes(adata).set_index("mode")["marks_type"].to_dict() == marks


def test_a_model_keeps_its_programs_and_marks_the_new_cells_types(counts, result, tmp_path):
    result.model.save(tmp_path / "model")
    table = ck.apply(counts[counts.obs["a"]].copy(), tmp_path / "model").steps["found"].tables["modes"]
    assert table["program"].tolist() == result.steps["found"].tables["modes"]["program"].tolist()
    assert set(table["marks_type"]) == {""}


def test_summary_tables_and_plots_show_programs_first(result):
    adata, table = result.adata, ck.tables.programs(result.adata).set_index("program")
    assert (len(table), table.index[-1]) == (3, "identity_mode1")
    assert table.loc["response_mode1", ["n_modes", "look_alikes"]].tolist() == [2, "borrower"]
    rows = result.steps["found"].summary().rows
    assert [row.name for row in rows] == table.index.tolist()
    assert rows[-1].remark.endswith("only marks a")
    top = ck.tables.top_modes(adata, "response")
    assert top[top["program"] == "response_mode1"].groupby("group").size().max() == 1
    assert ck.tables.sharing(adata, "stress")["marks_type"].tolist() == ["", "", "", "a"]
    labels = [label.get_text() for label in ck.pl.activity(adata).get_yticklabels()]
    assert (sorted(labels[:2]), labels[2:]) == (["response_mode1 +1", "stress_mode1"], ["identity_mode1"])
    assert "response mode1\nthe set's genes go both ways" in ck.pl.density(adata, "borrower_mode1").get_title("left")


def test_a_result_without_the_columns_gets_the_same_ones(result):
    adata = result.adata.copy()
    tables = adata.uns["cytokey"]["steps"]["found"]["tables"]
    tables["modes"] = tables["modes"].loc[:, :"depth_correlation"]
    pd.testing.assert_frame_equal(ck.tables.modes(adata), ck.tables.modes(result.adata), atol=1e-4)


def test_the_releases_results_have_programs():
    stored = ck.read(Path(__file__).parents[1] / "stored/fitted/format1.h5ad")
    found = max(ModesResult.all(stored).values(), key=lambda step: step.activities.shape[1])
    assert "program" not in found.tables["modes"]
    assert ck.tables.programs(stored, step=found.name)["n_modes"].sum() == found.activities.shape[1] > 0
    assert found.summary().rows[0].name == found.programs.index[0]
    assert len(ck.pl.activity(stored, groupby="cytokey_types", step=found.name).get_yticklabels()) == len(
        found.programs
    )


def test_no_modes_make_no_programs(counts):
    adata = ck.run(counts.copy(), pipeline(found=MODES | {"gene_sets": {"sets": {"idle": GENES[300:330]}}})).adata
    assert ck.tables.programs(adata).empty


@pytest.mark.parametrize("method", ["refined", "published"])
def test_the_interferon_response_of_monocytes_is_one_program(shared, method):
    adata = ck.read(shared / "data/pbmc_kang_stim.h5ad")
    adata = adata[adata.obs["label"].str.contains("Mono")].copy()
    found = ck.run(adata, "hallmark", method=method).steps["modes"]
    leader = found.programs.index[0]
    look_alikes = found.activities.corrwith(found.activities[leader]).abs().loc[lambda r: r > 0.8].index
    assert "INTERFERON" in leader
    assert len(look_alikes) >= 10
    assert set(found.table["program"][[*look_alikes, "HALLMARK_HYPOXIA_mode1"]]) == {leader}
    assert found.table["direction"]["HALLMARK_HYPOXIA_mode1"] == "mixed"
