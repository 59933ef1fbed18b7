import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.api import suggest as advice
from cytokey.choosing.lists import DISCOUNT_OF_BEST, Weights


@pytest.fixture(scope="module")
def tissue():
    return ck.simulate(600)


def cells_of(hierarchy, type_ids, n_cells=400):
    """Cells that express the markers of these types, on a panel that also has those of `tissue`."""
    rng, types = np.random.default_rng(0), ck.load(hierarchy).types
    listed = [types[type_id].index + types[type_id].predictors[:10] for type_id in type_ids]
    genes = pd.Index(sorted({g.upper() for genes in listed for g in genes} | set(ck.simulate(1).var_names[:150])))
    rates = np.array([0.03 + 3 * genes.isin([gene.upper() for gene in own]) for own in listed])
    counts = rng.poisson(rates[rng.integers(len(listed), size=n_cells)])
    return ad.AnnData(sp.csr_matrix(counts), var=pd.DataFrame(index=genes))


def test_an_organ_comes_first_only_where_its_own_types_are_seen(tissue):
    before = tissue.copy()
    assert ck.suggest(tissue).best in ("tissue", "tissue-deep")
    assert not tissue.uns and tissue.obs.equals(before.obs)
    found = ck.suggest(cells_of("liver", ["hepatocyte", "endothelial", "tcell"]))
    assert found.best == "liver"
    assert found.table.loc["liver", "types"].startswith("hepatocyte 3")
    assert "podocyte" in found.table.loc["kidney", "lacks"]


def test_nothing_fits_shuffled_or_foreign_genes(tissue):
    for names in (np.random.default_rng(0).permutation(tissue.var_names), [f"fly{n}" for n in range(tissue.n_vars)]):
        found = ck.suggest(ad.AnnData(tissue.X, var=pd.DataFrame(index=names)))
        assert found.best is None
        assert str(found).startswith("No built-in hierarchy fits")


def test_the_command_reads_several_files(tissue, cli, tmp_path):
    for name, part in (("a", tissue[:300]), ("b", tissue[300:])):
        part.write_h5ad(tmp_path / f"{name}.h5ad")
    assert cli("suggest", tmp_path / "a.h5ad", tmp_path / "b.h5ad").out == f"{ck.suggest(tissue)}\n"


def test_refuses_cells_without_counts(tissue):
    with pytest.raises(ck.DataError, match="counts"):
        ck.suggest(ad.AnnData(tissue.X * 0, var=tissue.var))


def test_a_run_that_explains_little_names_a_better_hierarchy(tissue, monkeypatch):
    with pytest.warns(advice.FitNote, match="The built-in 'tissue"):
        assert re.search("Better hierarchy: +tissue", str(ck.run(tissue.copy(), "blood")))

    asked = []
    monkeypatch.setattr(advice, "rank", lambda *_: asked.append(1) / 0)
    ck.run(tissue.copy(), "tissue")
    assert not asked
    with pytest.warns(UserWarning, match="no better hierarchy was looked for, because of TypeError"):
        assert "Better" not in str(ck.run(tissue.copy(), "blood"))


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("mouse_liver_tms", "liver"),
        ("pbmc_symphony", "blood"),
        ("cytof_pbmc_mem", "immune-protein"),
        ("codex_crc_schurch", "tissue-protein"),
        ("cell_lines_hashed", None),
    ],
)
def test_real_samples(shared, name, best):
    assert ck.suggest(shared / "data" / f"{name}.h5ad").best == best


def test_scores_and_agreement_against_plain_loops():
    rng = np.random.default_rng(0)
    on, matrix = rng.random((7, 12)) ** 3, rng.random((5, 12)) * (rng.random((5, 12)) < 0.4) / 4
    matrix[[0, 4]] = 0
    weights, correlations = Weights(sp.csr_array(matrix)), np.corrcoef(on.T) - np.eye(12)
    parts = [[row * (group - group.mean()) / (1 - group.mean()) for row in matrix] for group in on]
    expected = np.sum(parts, axis=2) - DISCOUNT_OF_BEST * np.max(parts, axis=2)
    np.testing.assert_allclose(weights.scores(on), expected.clip(0, 1), atol=1e-6)
    np.testing.assert_allclose(weights.agreement(on), [row @ correlations @ row for row in matrix], atol=1e-6)
