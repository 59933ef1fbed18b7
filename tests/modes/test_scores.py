import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.engine import study
from cytokey.pl.painting import colouring
from tests.modes.simulated import GENES, SETS, auc, pipeline, planted


@pytest.fixture(scope="module")
def counts():
    return planted(600)


def scores(adata, sets=SETS, **options):
    return ck.score(adata.copy(), sets, **options).adata.obsm["cytokey_scores"]


def test_a_score_is_the_mean_of_the_sets_genes_less_that_of_their_bins(counts):
    table = counts.to_df()
    logs = np.log1p(table.div(table.sum(axis=1), axis=0) * table.sum(axis=1).median())
    bins = (logs.mean().rank(method="first").astype(int) - 1) // 25
    for name, found in scores(counts).items():
        twin = np.mean([logs[gene] - logs.loc[:, bins == bins[gene]].mean(axis=1) for gene in SETS[name]], axis=0)
        np.testing.assert_allclose(found, twin, atol=1e-5)


def test_a_score_rises_with_its_genes_and_agrees_with_scanpy(counts):
    sc = pytest.importorskip("scanpy")
    found, logged = scores(counts)["common"], counts.copy()
    assert auc(found, counts.obs["common"]) > 0.99
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    sc.tl.score_genes(logged, SETS["common"], n_bins=10)
    assert found.corr(logged.obs["score"]) > 0.95


def test_within_some_cells_is_a_run_on_those_and_the_others_have_no_score(counts):
    is_a = counts.obs["kind"] == "a"
    found = scores(counts, start={"column": "kind", "values": ["a"]})
    assert found[~is_a].isna().all(axis=None)
    pd.testing.assert_frame_equal(found[is_a], scores(counts[is_a]), atol=1e-6)


def test_blocks_gene_order_and_a_saved_model_change_nothing(counts, tmp_path, monkeypatch):
    result = ck.score(counts.copy(), SETS)
    result.model.save(tmp_path / "model")
    counts[:, ::-1].copy().write_h5ad(tmp_path / "counts.h5ad")
    monkeypatch.setattr(study, "BLOCK_CELLS", 170)
    streamed = ck.score(open_data(tmp_path / "counts.h5ad", stream=True), SETS)
    for other in (streamed, ck.apply(counts[:50].copy(), tmp_path / "model")):
        found = other.adata.obsm["cytokey_scores"]
        np.testing.assert_allclose(found, result.adata.obsm["cytokey_scores"][: len(found)], atol=1e-6)
    with pytest.raises(ck.DataError, match="the expression of 'common'"):
        ck.apply(counts[:, 20:].copy(), tmp_path / "model")


def test_sets_that_the_data_hardly_has_are_named_and_not_scored(counts):
    sets = {"a/b": GENES[:2], "scarce": [*GENES[:3], *(f"X{number}" for number in range(4))], "large": GENES[:50]}
    result = ck.score(counts.copy(), sets)
    assert list(result.adata.obsm["cytokey_scores"]) == ["a-b", "large"]
    assert "scarce: 3 of 7 genes" in str(result)
    assert ck.check(counts, result.model.document).sets["usable"].tolist() == [True, False, True]


def test_a_step_without_cells_has_no_scores_and_says_so(counts, tmp_path):
    adata = counts.copy()
    adata.obs["none"] = 0.0
    result = ck.score(adata, SETS, start="none")
    assert adata.obsm["cytokey_scores"].shape == (adata.n_obs, 0)
    assert "0 of 4 gene sets" in str(result)
    result.model.save(tmp_path / "model")
    assert ck.apply(adata, tmp_path / "model").steps["score"].obsm("scores").empty


def test_the_command_scores_a_type_and_keeps_the_modes(cli, counts, tmp_path):
    types = {"types": {"on": {"index": GENES[:5]}, "off": {"negative": GENES[:5]}}}
    adata = ck.run(counts.copy(), pipeline(types={"do": "typing", "hierarchy": types})).adata
    ck.run(adata, pipeline(modes={"do": "modes", "gene_sets": {"sets": SETS}}))
    ck.write(adata, tmp_path / "typed.h5ad")
    ck.save(ck.spec.GeneSets(name="sets", sets={"inner": tuple(SETS["inner"])}), tmp_path / "sets.json")
    done = cli(
        "score", tmp_path / "typed.h5ad", "--spec", tmp_path / "sets.json", "--within", "on", "-o", tmp_path / "out.csv"
    )
    assert done.status == 0, done.err
    table = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert "common_mode1" in table
    assert (table["cytokey_score_inner"].notna() == (adata.obsm["cytokey_probabilities"]["on"] > 0.5)).all()


def test_a_map_of_a_score_is_centred_on_zero(counts):
    adata = ck.score(counts.copy(), SETS).adata
    paint, _ = colouring(adata, "idle", "cytokey")
    assert paint.scale.norm.vmin == -paint.scale.norm.vmax < 0
