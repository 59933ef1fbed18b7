import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import cytokey as ck
from tests.modes.simulated import GENES, SETS, activities, auc, pipeline, planted, run_modes

both_methods = pytest.mark.parametrize("method", ["refined", "published"])


@pytest.mark.parametrize(("seed", "rare_share"), [(0, 0.02), (1, 0.02), (2, 0.01)])
def test_planted_programs_are_recovered_and_nothing_else(seed, rare_share):
    adata = planted(seed=seed, rare_share=rare_share)
    step = run_modes(adata)
    table = step.tables["modes"].set_index("gene_set")
    assert list(table.index) == ["common", "rare", "inner"]
    for name, mode in table.iterrows():
        activity, truth = step.obsm("modes")[mode["mode"]], adata.obs[name]
        assert auc(activity, truth) > 0.99
        assert ((activity >= mode["threshold"]) != truth).sum() < 0.3 * truth.sum()
        assert mode["active_share"] == pytest.approx((activity >= mode["threshold"]).mean(), abs=1e-3)
        assert mode["strength"] > 3


def test_two_programs_of_one_set_get_a_mode_each():
    adata = planted()
    found = activities(adata, {"both": SETS["common"] + SETS["inner"]})
    assert auc(found["both_mode1"], adata.obs["common"]) > 0.99
    assert auc(found["both_mode2"], adata.obs["inner"]) > 0.99
    assert abs(found.corr().iloc[0, 1]) < 0.2


def test_a_state_of_most_cells_is_high_where_its_genes_are():
    adata = planted()
    adata = adata[adata.obs["common"] | (np.arange(adata.n_obs) % 20 == 0)].copy()
    assert auc(activities(adata)["common_mode1"], adata.obs["common"]) > 0.99


def test_two_depths_make_no_mode():
    adata, rng = planted(), np.random.default_rng(0)
    counts = adata.X.toarray()
    adata.X = rng.binomial(counts, np.where(adata.obs["inner"], 1, 0.15)[:, None])
    assert "idle_mode1" in activities(adata, method="published")
    assert not activities(adata).filter(like="idle").shape[1]


def test_a_gradient_with_no_distinct_state_is_no_mode():
    rng = np.random.default_rng(0)
    rates = np.full((2000, 400), 2.0)
    rates[:, :20] *= rng.lognormal(0, 0.4, (2000, 1))
    assert activities(ad.AnnData(rng.poisson(rates), var=pd.DataFrame(index=GENES))).shape == (2000, 0)


def test_an_outlier_makes_no_mode_and_does_not_squeeze_one():
    adata = planted()
    before = activities(adata)
    counts = adata.X.toarray()
    counts[0] = 0
    counts[0, :20] = counts[0, 120:160] = 500
    adata.X = counts
    after = activities(adata)
    assert list(after) == list(before)
    assert np.abs(after - before)[1:].to_numpy().mean() < 0.02


@both_methods
def test_each_mode_reports_its_correlation_with_depth(method):
    adata = planted()
    step = run_modes(adata, method=method)
    expected = step.obsm("modes").corrwith(pd.Series(np.log(adata.X.sum(axis=1).A1), adata.obs_names))
    np.testing.assert_allclose(step.tables["modes"]["depth_correlation"], expected, atol=0.01)


@both_methods
@pytest.mark.parametrize("max_cells", [500, 20_000])
def test_weights_of_0_and_1_equal_a_run_on_the_subset(method, max_cells):
    adata = planted()
    is_inside = (adata.obs["kind"] == "a").to_numpy()
    alone = activities(adata[is_inside].copy(), method=method, max_cells=max_cells)
    weighted = activities(adata, method=method, max_cells=max_cells, start={"column": "kind", "values": ["a"]})
    assert auc(alone["inner_mode1"], adata.obs["inner"][is_inside]) > 0.9
    pd.testing.assert_frame_equal(weighted[is_inside], alone)
    assert not weighted[~is_inside].to_numpy().any()


def test_a_program_that_exists_only_within_a_type():
    adata = ck.simulate(2000)
    genes = [name for name in adata.var_names if name.startswith("SIM")][:30]
    is_t, rng = adata.obs["label"].isin(["cd4t", "cd8t"]).to_numpy(), np.random.default_rng(0)
    is_on = is_t & (rng.random(adata.n_obs) < 0.3)
    adata.X = adata.X.toarray() + rng.poisson(3 * np.outer(is_on, adata.var_names.isin(genes[:15])))
    within = {"do": "modes", "gene_sets": {"sets": {"planted": genes}}}
    types = {"do": "typing", "hierarchy": "tissue"}
    ck.run(adata, pipeline(types=types, t=within | {"within": ["tcell"]}, b=within | {"within": ["bcell"]}))
    activity, is_inside = (
        adata.obsm["cytokey_t_modes"]["planted_mode1"],
        adata.obsm["cytokey_types_probabilities"]["tcell"] > 0.5,
    )
    assert auc(activity[is_t], is_on[is_t]) > 0.95
    assert not activity[~is_inside].any()
    assert ck.tables.activity(adata, step="t").index.equals(adata.obs_names[is_inside])
    assert adata.obsm["cytokey_b_modes"].shape == (2000, 0)


@both_methods
def test_a_set_has_the_same_modes_alone_and_among_others(method):
    adata = planted()
    together = activities(adata, SETS | {"overlap": GENES[10:90]}, method=method, max_cells=800)
    alone = activities(adata, {"common": SETS["common"][::-1]}, method=method, max_cells=800)
    assert alone.shape[1]
    pd.testing.assert_frame_equal(together.filter(like="common"), alone, check_exact=True)


@both_methods
def test_gene_order_storage_blocks_and_threads_change_nothing(method, monkeypatch):
    adata = planted()
    expected = activities(adata, method=method, max_cells=800)
    shuffled = adata[:, np.random.default_rng(0).permutation(adata.n_vars)].copy()
    shuffled.X = shuffled.X.toarray().astype(np.float64)
    monkeypatch.setattr("cytokey.engine.study.BLOCK_CELLS", 300)
    found = activities(shuffled, method=method, max_cells=800, threads=2)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@both_methods
def test_a_saved_model_gives_any_cell_its_result(method, tmp_path):
    adata = planted(800)
    step = {"do": "modes", "gene_sets": {"sets": SETS}, "cluster": True}
    ck.run(
        adata, pipeline(modes=step, annotate={"do": "annotate", "gene_sets": {"sets": SETS}}), method=method
    ).model.save(tmp_path / "model.cytokey")
    few = ad.AnnData(adata.X[:30], adata.obs[[]][:30], adata.var)
    ck.apply(few, tmp_path / "model.cytokey")
    pd.testing.assert_frame_equal(few.obsm["cytokey_modes_modes"], adata.obsm["cytokey_modes_modes"][:30])
    for column in ("cytokey_modes_modes_cluster", "cytokey_annotate_annotation"):
        assert few.obs[column].tolist() == adata.obs[column][:30].tolist()


@settings(max_examples=25)
@given(
    n_cells=st.sampled_from([1, 2, 5, 17, 40]),
    rate=st.sampled_from([0.01, 0.5, 50]),
    n_kinds=st.sampled_from([1, 2, 40]),
    method=st.sampled_from(["refined", "published"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_empty_and_repeated_cells_give_finite_results(n_cells, rate, n_kinds, method):
    counts = np.random.default_rng(0).poisson(rate, (n_kinds, 40))[np.arange(n_cells) % n_kinds]
    counts[0, 0] += 1
    adata = ad.AnnData(sp.csr_matrix(counts), var=pd.DataFrame(index=GENES[:40]))
    step = {"gene_sets": {"sets": {"all": GENES[:40]}}, "min_cells": 1}
    ck.run(adata, pipeline(m=step | {"do": "modes", "cluster": True}, a=step | {"do": "annotate"}), method=method)
    found = adata.obsm["cytokey_m_modes"].to_numpy()
    assert ((found >= 0) & (found <= 1)).all()
    assert not found[counts.sum(axis=1) == 0].any()
    assert (adata.obs["cytokey_a_annotation"][counts.sum(axis=1) == 0] == "unassigned").all()


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
@pytest.mark.parametrize(("source", "modes"), [("common", ["IL-2-STAT5 (é)_mode1"]), ("idle", [])])
def test_a_result_reads_back_whatever_the_names(tmp_path, suffix, source, modes):
    adata = planted(400)
    run_modes(adata, {"IL-2/STAT5 (é)": SETS[source]})
    ck.annotate(adata, {"IL-2/STAT5 (é)": SETS[source]})
    (adata.write_h5ad if suffix == ".h5ad" else adata.write_zarr)(tmp_path / f"out{suffix}")
    back = ck.read(tmp_path / f"out{suffix}")
    assert list(back.obsm["cytokey_modes"]) == ck.tables.modes(back)["mode"].tolist() == modes
    pd.testing.assert_frame_equal(
        ck.tables.specificity(back, "kind"), ck.tables.specificity(adata, "kind"), check_dtype=False
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({"min_share": 0.05}, ["common", "inner"]), ({"max_loading": 0.1}, []), ({"min_cells": 1990}, [])],
)
def test_limits_are_kept(fields, expected):
    assert run_modes(planted(), **fields).tables["modes"]["gene_set"].tolist() == expected


def test_names_that_differ_by_a_slash_stay_apart():
    found = activities(planted(400), {"a/b": SETS["inner"], "a-b": SETS["common"]})
    assert list(found) == ["a-b-_mode1", "a-b_mode1"]


def test_sets_that_are_too_small_are_reported():
    with pytest.warns(UserWarning, match="no set has 10 genes"):
        step = run_modes(planted(200), {"small": [*GENES[:8], "ABSENT"]})
    assert step.tables["gene_sets"].iloc[0].tolist() == ["small", 9, 8, 8, 0, False]


TYPES = {"do": "typing", "hierarchy": "tissue"}


@pytest.mark.parametrize(
    ("fields", "others", "message"),
    [
        ({"within": ["tcell"]}, {}, "has no typing step"),
        ({"within": ["tcel"]}, {"a": TYPES}, "Did you mean 'tcell'"),
        ({"within": ["tcell"]}, {"a": TYPES, "b": TYPES}, "several typing steps"),
        ({"within": ["tcell"], "of": "c"}, {"a": TYPES}, "no such typing step"),
        ({"of": "a"}, {"a": TYPES}, "no effect without `within`"),
    ],
)
def test_a_wrong_within_is_explained(fields, others, message):
    with pytest.raises(ck.CytokeyError, match=message):
        ck.load(pipeline(modes={"do": "modes", "gene_sets": {"sets": SETS}, **fields}, **others))


def test_modes_alone_need_no_graph():
    assert set(ck.compile("hallmark").graph) == {"counts", "seed", "modes/sample", "modes/modes", "modes/activity"}


@pytest.mark.parametrize(("name", "n_sets"), [("hallmark", 50), ("reactome", 1615)])
def test_built_ins_carry_their_credit(name, n_sets):
    document = ck.load(name)
    assert (len(document.sets), document.license) == (n_sets, "CC-BY-4.0")
    assert "MSigDB" in document.description
