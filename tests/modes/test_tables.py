import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import cytokey as ck
from tests.modes.simulated import GENES, planted, run_modes


@pytest.fixture(scope="module")
def fitted():
    adata, rng = planted(900), np.random.default_rng(1)
    adata.obs["group"] = np.where(adata.obs["common"], "on", rng.choice(["x", "y", None], 900))
    adata.obs["donor"] = rng.integers(4, size=900)
    adata.obs["used"] = np.arange(900) >= 100
    run_modes(adata, start={"column": "used"})
    return adata


@pytest.fixture
def adata(fitted):
    return fitted.copy()


def test_specificity_counts_only_scored_cells_with_a_group(adata):
    means = ck.tables.activity(adata).groupby(adata.obs["group"]).mean()
    table = ck.tables.specificity(adata, "group").pivot(index="group", columns="mode", values="specificity")
    np.testing.assert_allclose(table[means.columns], means**2 / (means**2).sum(), rtol=1e-5)
    assert ck.tables.top_modes(adata, "group").query("group == 'on'")["mode"].tolist() == ["common_mode1"]


def test_wilcoxon_matches_scipy(adata):
    adata.obsm["cytokey_modes"] = adata.obsm["cytokey_modes"].round(1)
    table, cells = ck.tables.wilcoxon(adata, "group"), ck.tables.activity(adata).join(adata.obs["group"]).dropna()
    for row in table.itertuples():
        one, rest = cells[row.mode][cells["group"] == row.group], cells[row.mode][cells["group"] != row.group]
        twin = stats.mannwhitneyu(one.astype(float), rest.astype(float))
        assert (row.auc, row.p_value) == pytest.approx((twin.statistic / len(one) / len(rest), twin.pvalue))
    np.testing.assert_allclose(table["p_adjusted"], stats.false_discovery_control(table["p_value"]))


@pytest.mark.parametrize("test", ["paired t", "Welch t"])
def test_conditions_are_compared_per_sample_where_there_are_samples(adata, test):
    if test == "Welch t":
        adata.obs["donor"] = adata.obs["donor"].astype(str) + adata.obs["kind"]
    table = ck.tables.compare_conditions(adata, "kind", samples="donor", reference="b")
    row, activity = table.set_index("mode").loc["inner_mode1"], ck.tables.activity(adata)["inner_mode1"].astype(float)
    units = activity.groupby([adata.obs["kind"], adata.obs["donor"]]).mean()
    one, other = units["a"], units["b"]
    twin = stats.ttest_rel(one, other) if test == "paired t" else stats.ttest_ind(one, other, equal_var=False)
    assert (row["test"], row["n"], row["condition"]) == (test, len(one), "a")
    assert (row["difference"], row["p_value"]) == pytest.approx(
        (one.mean() - other.mean(), twin.pvalue), rel=1e-4, abs=0
    )


def test_a_donor_with_one_condition_leaves_the_others_paired(adata):
    donor, n_donors = adata.obs["donor"].iloc[0], adata.obs["donor"].nunique()
    rest = ck.tables.compare_conditions(adata[adata.obs["donor"] != donor], "kind", samples="donor")
    kept = (adata.obs["donor"] != donor) | (adata.obs["kind"] == "a")
    table = ck.tables.compare_conditions(adata[kept], "kind", samples="donor")
    assert set(zip(table["test"], table["n"], strict=True)) == {("paired t", n_donors - 1)}
    np.testing.assert_allclose(table["p_value"], rest["p_value"])


def test_cells_are_not_taken_for_replicates(adata):
    table = ck.tables.compare_conditions(adata, "kind")
    assert table["p_value"].isna().all()
    assert table["difference"].notna().all()
    assert table["test"].str.contains("cells are not replicates").all()


@pytest.mark.parametrize("min_cells", [10, 10_000])
def test_one_sample_a_condition_gives_no_p_value(adata, min_cells):
    table = ck.tables.compare_conditions(adata, "kind", samples="kind", min_cells=min_cells)
    assert set(table["test"]) == {"too few samples"}
    assert table["p_adjusted"].isna().all()


def test_sharing_tells_a_private_mode_from_a_shared_one(adata):
    table = ck.tables.sharing(adata, "kind").set_index("mode")
    assert table.loc["inner_mode1", ["n_samples_active", "top_sample"]].tolist() == [1, "a"]
    assert table.loc["inner_mode1", "diversity"] < 0.3 < 0.95 < table.loc["common_mode1", "diversity"]


def test_a_modes_genes_export_as_a_document(adata, tmp_path):
    genes = ck.tables.contributing_genes(adata).query("mode == 'common_mode1'")
    assert genes["contribution"].is_monotonic_decreasing
    assert ck.tables.modes(adata, n_genes=2)["genes"][0] == ", ".join(genes["gene"][:2])
    ck.save(ck.tables.mode_gene_sets(adata, "common"), tmp_path / "sets.json")
    sets = ck.load(tmp_path / "sets.json").sets
    assert sets == {"common_mode1": tuple(genes["gene"])}
    assert len(set(GENES[:20]) ^ set(sets["common_mode1"])) <= 2


def test_clusters_after_the_run_and_their_diversity(adata):
    adata.obs["cluster"] = ck.tables.activity_clusters(adata)
    assert ((adata.obs["cluster"] == "none") != adata.obs["used"]).all()
    expected = stats.entropy(pd.crosstab(adata.obs["cluster"], adata.obs["donor"]), base=4, axis=1)
    np.testing.assert_allclose(ck.tables.batch_diversity(adata, "cluster", "donor")["diversity"], expected)


def test_agreement_by_hand():
    obs = pd.DataFrame({"label": list("TTTBB"), "call": ["cd4", "cd8", "B", "B", "unknown"]}, index=list("abcde"))
    table = ck.tables.agreement(AnnData(obs=obs), "label", calls="call", names={"cd4": "T", "cd8": "T"})
    np.testing.assert_allclose(table[["precision", "recall", "f1"]], [[0.5, 0.5, 0.5], [1, 2 / 3, 0.8]])


def test_fold_changes_match_pandas(adata, monkeypatch):
    monkeypatch.setattr("cytokey.engine.study.BLOCK_CELLS", 250)
    counts = adata.to_df()[adata.obs["group"].notna()]
    scaled, is_on = 1e4 * counts.div(counts.sum(axis=1), axis=0), adata.obs["group"].dropna() == "on"
    table = ck.tables.fold_changes(adata, "group").query("group == 'on'").set_index("gene")
    assert set(table.index[:20]) == set(GENES[:20])
    expected = [scaled[is_on].mean(), scaled[~is_on].mean(), (counts[is_on] > 0).mean(), (counts[~is_on] > 0).mean()]
    np.testing.assert_allclose(table.loc[GENES, "mean":].T, expected)
    np.testing.assert_allclose(table.loc[GENES, "log2_fold_change"], np.log2(expected[0] / expected[1]), atol=0.1)


def test_merging_fills_in_calls_from_clusters_and_keeps_contrary_ones():
    adata = ck.simulate(400)
    ck.run(adata, "tissue")
    adata = adata[:12].copy()
    adata.obs["leiden"] = [0] * 6 + [1] * 3 + [2] * 2 + [None]
    calls = ["cd4t"] * 4 + ["tcell", "bcell", "cd4t", "cd8t", "unknown", "unknown", "fibroblast", "unknown"]
    adata.obs["cytokey"] = calls
    table = ck.tables.merge_clusters(adata, "leiden")
    assert table["cluster_type"].tolist() == ["cd4t"] * 6 + ["tcell"] * 3 + ["unknown"] * 3
    assert table["merged"].tolist() == ["cd4t"] * 5 + ["bcell", "cd4t", "cd8t", "tcell", "2", "fibroblast", "unknown"]


@pytest.mark.parametrize(
    ("table", "arguments", "options", "message"),
    [
        ("specificity", ["gruop"], {}, "Did you mean 'group'"),
        ("compare_conditions", ["used"], {}, "column with two conditions"),
        ("compare_conditions", ["kind"], {"reference": "c"}, "no condition 'c'"),
        ("agreement", ["kind"], {"calls": "group"}, "Translate them"),
        ("fold_changes", ["kind"], {"genes": ["G1000"]}, "no gene 'G1000'"),
        ("fold_changes", ["kind"], {"layer": "scaled"}, "negative values"),
        ("merge_clusters", ["kind"], {}, "no typing results"),
    ],
)
def test_bad_input_is_explained(adata, table, arguments, options, message):
    adata.layers["scaled"] = -adata.X
    with pytest.raises(ck.CytokeyError, match=message):
        getattr(ck.tables, table)(adata, *arguments, **options)


def test_fold_changes_are_by_default_of_the_calls_under_the_key():
    typed = ck.run(ck.simulate(300), "tissue", key_added="second").adata
    typed.obs["cytokey"] = typed.obs["sample"]
    assert set(ck.tables.fold_changes(typed, key="second")["group"]) == set(typed.obs["second"])
