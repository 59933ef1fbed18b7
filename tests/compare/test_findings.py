"""What a comparison finds, in a simulated study and in real ones."""

from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree

import cytokey as ck


def findings(table, *columns):
    return set(map(tuple, table.query("p_adjusted < 0.05")[list(columns)].to_numpy()))


def test_a_change_is_traced_to_the_branch_where_it_starts(study):
    shares = study.found.shares.set_index("type")
    assert findings(study.found.shares, "type", "starts_at") == {("t", "cd4"), ("cd4", "cd4"), ("dividing", "")}
    assert shares["low"]["cd4"] < -1 < shares["high"]["cd4"]
    assert shares["effect_in_parent"]["cd8"] == pytest.approx(1, abs=0.2)


def test_a_change_of_a_whole_lineage_starts_there(typed):
    typed.obs["half"] = np.random.default_rng(0).choice(["control", "less"], typed.n_obs)
    is_lost = (
        typed.obs["label"].isin(["cd4", "cd8"]) & (typed.obs["half"] == "less") & (np.arange(typed.n_obs) % 2 == 0)
    )
    found = ck.compare(typed[~is_lost], "half", pairs="donor")
    assert findings(found.shares, "type", "starts_at") == {("t", "t"), ("cd4", "t"), ("cd8", "t")}


def test_cells_are_counted_by_their_probabilities(study):
    sums = study.typed.obsm["cytokey_probabilities"].groupby(study.typed.obs["sample"].astype(str)).sum()
    np.testing.assert_allclose(study.found.cells.loc[sums.index, sums.columns], sums, rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(study.found.composition().sum(axis=1), 1, atol=1e-5)
    assert list(study.found.composition(1)) == ["t", "b", "mono", "nk", "unknown"]


def test_a_state_rises_in_its_own_type_and_not_with_that_types_numbers(study, typed):
    states = study.found.states.set_index("type")
    assert findings(study.found.states, "type") == {("b",), ("all",)}
    assert states["effect"]["b"] == pytest.approx(2, abs=0.5)
    typed.obs["half"] = np.random.default_rng(0).choice(["control", "less"], typed.n_obs)
    is_lost = (typed.obs["label"] == "b") & (typed.obs["half"] == "less") & (np.arange(typed.n_obs) % 4 > 0)
    assert findings(ck.compare(typed[~is_lost], "half", pairs="donor").shares, "type") == {("b",)}


def test_pathways_have_the_sign_and_size_of_their_genes(study):
    pathways = study.found.pathways
    assert findings(pathways, "type", "gene_set") == {("mono", "rises"), ("mono", "falls")}
    effects = pathways.query("type == 'mono'").set_index("gene_set")["effect"]
    assert effects[["rises", "falls", "same0"]].tolist() == pytest.approx([2, -2, 0], abs=0.15)
    genes = study.found.genes_of("rises", "mono")
    assert sorted(genes["gene"]) == sorted(study.genes["rises"])
    assert genes["effect"].mean() == pytest.approx(effects["rises"], abs=0.02)


def test_a_few_strong_genes_do_not_make_their_set_rise(study, typed):
    genes = study.genes["rises"][:2] + study.genes["same0"]
    found = ck.compare(typed, "side", pairs="donor", gene_sets=study.sets | {"sets": {"mixed": genes}})
    assert findings(found.pathways, "type") == set()


def test_cells_that_lose_their_subtype_are_pointed_out(study, typed):
    table = typed.obsm["cytokey_probabilities"]
    table.loc[typed.obs["side"] == "drug", ["cd4", "cd8"]] *= 0.5
    assert "t without a subtype" in str(ck.compare(typed, "side", pairs="donor"))
    assert study.found.caveats == []


def test_neighbours_that_respond_are_not_taken_for_the_type_beside_them(study):
    adata, rng = study.raw.copy(), np.random.default_rng(0)
    adata.obsm["spatial"] = rng.uniform(0, 20, (adata.n_obs, 2))
    places = np.column_stack([adata.obsm["spatial"], 1000 * pd.factorize(adata.obs["sample"])[0]])
    taker = KDTree(places).query(places, 4)[1][np.arange(adata.n_obs), rng.integers(1, 4, adata.n_obs)]
    counts = adata.X.toarray().astype(int)
    responds = (adata.obs["label"] == "mono") & (adata.obs["side"] == "drug")
    counts[np.ix_(responds, adata.var_names.isin(study.genes["rises"]))] *= 5
    given = rng.binomial(counts, 0.25)
    np.add.at(counts := counts - given, taker, given)
    adata.X = sp.csr_matrix(counts)
    false = {}
    for spatial in (False, True):
        ck.run(adata, study.hierarchy, spatial=spatial, **{"slide": "sample"} if spatial else {})
        found = findings(ck.compare(adata, "side", pairs="donor", gene_sets=study.sets).pathways, "type", "gene_set")
        assert {("mono", "rises"), ("mono", "falls")} <= found
        false[spatial] = found - {("mono", "rises"), ("mono", "falls")}
    assert len(false[False]) >= 3
    assert false[True] == set()


@pytest.fixture(scope="module")
def donors(shared):
    return ck.run(ad.read_h5ad(shared / "data" / "pbmc_kang_donors.h5ad"), "blood").adata


def test_untreated_donors_rarely_differ(donors):
    (first, *others), n_with_finding, hallmark = donors.obs["batch"].unique(), np.zeros(2), ck.load("hallmark")
    for three in combinations(others, 3):
        donors.obs["side"] = donors.obs["batch"].isin([first, *three])
        found = ck.compare(donors, "side", samples="batch", gene_sets=hallmark)
        n_with_finding += [bool(findings(table, "type")) for table in (found.shares, found.pathways)]
    assert n_with_finding.max() <= 3


def test_halved_b_cells_are_found_and_little_else(donors):
    rng, found = np.random.default_rng(0), []
    for _ in range(10):
        donors.obs["side"] = rng.choice(["control", "less"], donors.n_obs)
        is_hit = (donors.obs["label"] == "B cells") & (rng.random(donors.n_obs) < 0.5)
        is_lost = (donors.obs["side"] == "less") & (is_hit | (donors.obs["batch"] == "donor1015"))
        found.append(findings(ck.compare(donors[~is_lost], "side", pairs="batch").shares, "type"))
    assert found.count({("bcell",)}) >= 9


def test_interferon_sets_are_the_top_rises_in_every_type(shared):
    adata = ck.run(ad.read_h5ad(shared / "data" / "pbmc_kang_paired.h5ad"), "blood").adata
    pathways = ck.compare(adata, "condition", samples="sample", pairs="donor", gene_sets="hallmark").pathways
    top = pathways.sort_values("effect").groupby("type").tail(2)
    assert {"tcell", "bcell", "monocyte"} <= set(top["type"])
    assert top["gene_set"].str.contains("INTERFERON").all()
    assert (top["p_adjusted"] < 0.01).all()
    assert (pathways.query("gene_set == 'HALLMARK_HYPOXIA'")["p_adjusted"] > 0.05).all()


def test_cells_that_were_not_typed_are_not_counted(study):
    adata = study.raw[study.raw.obs["donor"] < "d2"].copy()
    ck.run(adata, study.hierarchy, start={"column": "label", "values": ["cd4", "cd8", "b"]})
    n_typed = adata.obs["label"].isin(["cd4", "cd8", "b"]).sum()
    assert ck.compare(adata, "side", pairs="donor").cells["all"].sum() == n_typed


def test_a_state_is_not_tested_in_a_type_that_one_sample_a_side_has(typed):
    is_lost = (typed.obs["label"] == "b") & (typed.obs["donor"] != "d0")
    row = ck.compare(typed[~is_lost], "side", samples="sample").states.set_index("type").loc["b"]
    assert np.isnan(row["p"])


def test_a_lineage_that_is_all_cells_does_not_change_with_its_subtype(typed):
    found = ck.compare(typed[typed.obs["label"].isin(["cd4", "cd8"])], "side", pairs="donor")
    assert found.shares.set_index("type")["effect"]["t"] == pytest.approx(0, abs=0.02)
    assert len(findings(found.shares, "type")) == 1


def test_a_sample_that_was_joined_without_types_is_left_out(study, tmp_path):
    is_typed = study.raw.obs["donor"] != "d5"
    joined = ad.concat([study.typed[is_typed], study.raw[~is_typed]], join="outer", uns_merge="first")
    found, expected = (ck.compare(data, "side", pairs="donor") for data in (joined, study.typed[is_typed]))
    pd.testing.assert_frame_equal(found.shares, expected.shares, atol=1e-4)
    assert f"or a type: {(~is_typed).sum():,} cells" in found.caveats[0]
    with pytest.raises(ck.DataError, match=f"{(~is_typed).sum():,} cells have no call"):
        ck.write_report(joined, tmp_path / "report.html")


def test_pathways_of_too_few_cells_say_why_they_have_no_p_values(study, typed):
    is_kept = (typed.obs["side"] == "control") | (typed.obs["donor"] == "d0") | (np.arange(typed.n_obs) % 60 == 0)
    found = ck.compare(typed[is_kept], "side", samples="sample", gene_sets=study.sets)
    assert found.pathways["p"].isna().all()
    assert "`min_cells`" in found.caveats[-1]
