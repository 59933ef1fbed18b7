"""Empty droplets are left out, and no real cell is taken for one."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.data.opening import open_data

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.data.DataNote")


def soup(profile, n_droplets, median, spread=0.6):
    rng, profile = np.random.default_rng(0), np.ravel(profile).astype(float)
    rows = np.repeat(np.arange(n_droplets), rng.lognormal(np.log(median), spread, n_droplets).astype(int))
    genes = rng.choice(len(profile), len(rows), p=profile / profile.sum())
    return sp.csr_matrix((np.ones(len(rows), np.int32), (rows, genes)), (n_droplets, len(profile)))


def thinned(counts, total):
    kept = np.minimum(total / np.maximum(np.ravel(counts.sum(axis=1)), 1), 1)
    thin = counts.copy()
    thin.data = np.random.default_rng(0).binomial(thin.data, np.repeat(kept, np.diff(thin.indptr))).astype(np.int32)
    return thin


def joined(like, *parts):
    return ad.AnnData(sp.vstack(parts, "csr"), var=like.var)


def found(like, *parts):
    return Dataset.of(joined(like, *parts), DataOptions()).is_droplet


@pytest.fixture(scope="module")
def small():
    """Simulated cells, well apart from three times as many droplets."""
    tissue = ck.simulate(600)
    cells = ad.AnnData(
        tissue.X + sp.csr_matrix(np.random.default_rng(0).poisson(3 * tissue.X.toarray())), var=tissue.var
    )
    return cells, joined(cells, cells.X, soup(cells.X.sum(axis=0), 1800, 20, 0.4))


PIPELINE = {
    "kind": "pipeline",
    "format": 1,
    "name": "all",
    "steps": {
        "types": {"do": "typing", "hierarchy": "tissue"},
        "old": {"do": "typing", "hierarchy": "tissue", "method": "published"},
        "programs": {"do": "modes", "gene_sets": "hallmark", "cluster": True},
        "opinion": {"do": "annotate", "gene_sets": {"sets": {"T": ["CD3D", "CD3E", "CD2", "LCK"]}}},
    },
}


@pytest.mark.parametrize("stream", [False, True])
def test_droplets_change_nothing_for_the_cells_and_get_no_type(small, tmp_path, stream):
    cells, unfiltered = small
    ck.write(unfiltered, tmp_path / "raw.h5ad")
    expected, result = ck.run(cells.copy(), PIPELINE), ck.run(open_data(tmp_path / "raw.h5ad", stream=stream), PIPELINE)
    obs, obsm = result.adata.obs, result.adata.obsm
    assert obs["cytokey_droplet"].tolist() == [False] * 600 + [True] * 1800
    for name, table in expected.adata.obsm.items():
        np.testing.assert_array_equal(np.asarray(obsm[name])[:600], table)
    assert (obs[["cytokey_types", "cytokey_types_best", "cytokey_old"]][600:] == "unknown").all(axis=None)
    assert (obs["cytokey_opinion_annotation"][600:] == "unassigned").all()
    assert not obsm["cytokey_programs_modes"][600:].any(axis=None)
    assert str(result) == f"1,800 of 2,400 barcodes are empty droplets, and were left out.\n\n{expected}"


def test_every_way_in_and_out_leaves_droplets_out(small, tmp_path):
    cells, unfiltered = small[0].copy(), small[1].copy()
    model = ck.run(cells, "tissue").model
    assert ck.apply(unfiltered, model).adata.obs["cytokey"].tolist() == [*cells.obs["cytokey"], *["unknown"] * 1800]
    pd.testing.assert_frame_equal(ck.tables.fold_changes(unfiltered), ck.tables.fold_changes(cells))
    labels = [[label.get_text() for label in ck.pl.markers(each).get_yticklabels()] for each in (unfiltered, cells)]
    plt.close("all")
    assert labels[0] == labels[1]
    assert "<p>600 cells" in ck.write_report(unfiltered, tmp_path / "report.html").read_text()
    ck.write(unfiltered, tmp_path / "calls.csv")
    assert pd.read_csv(tmp_path / "calls.csv")["cytokey_droplet"].sum() == 1800
    unfiltered.obsp["links"] = sp.random(2400, 2400, 0.01, "csr", random_state=0)
    assert (ck.run(unfiltered, "tissue", graph="links").adata.obs["cytokey_best"] == "unknown").sum() == 1800
    ck.run(unfiltered, "tissue", keep_droplets=True)
    assert "cytokey_droplet" not in unfiltered.obs
    assert (unfiltered.obs["cytokey_best"] != "unknown").all()


def test_a_real_matrix_keeps_its_calls_and_modes(pbmc, typed_pbmc):
    unfiltered = joined(pbmc, pbmc.X, soup(pbmc.X.sum(axis=0), 5 * pbmc.n_obs, 25, 0.7))
    calls = ck.run(unfiltered, "blood").adata.obs["cytokey"]
    assert np.mean(calls.to_numpy()[: pbmc.n_obs] == typed_pbmc.obs["cytokey"].to_numpy()) > 0.99
    assert np.mean(calls[pbmc.n_obs :] == "unknown") > 0.999
    modes = [set(ck.run(each, "hallmark").adata.obsm["cytokey_modes"]) for each in (unfiltered, pbmc.copy())]
    assert len(modes[0] ^ modes[1]) <= 0.1 * len(modes[1])


def test_a_raw_matrix_with_a_soup_of_its_own_is_filtered(pbmc):
    """As instruments give it: most barcodes nearly blank, and a soup that is rich in fragile cells and in red ones."""
    profile = pbmc.X.T @ np.where(pbmc.obs["label"].str.contains("Mono"), 5, 1)
    profile[pbmc.var_names.isin(["HBB", "HBA1"])] += profile.sum() // 10
    parts = soup(profile, 8 * pbmc.n_obs, 60, 0.4), soup(pbmc.X.sum(axis=0), 20 * pbmc.n_obs, 1)
    is_droplet = found(pbmc, pbmc.X, *parts)
    assert not is_droplet[: pbmc.n_obs].any()
    assert np.count_nonzero(~is_droplet[pbmc.n_obs :]) < 10


@pytest.mark.parametrize("total", [50, 200])
@pytest.mark.parametrize("copies", [1, 6])
def test_neutrophils_beside_large_cells_are_cells(shared, total, copies):
    lung = ad.read_h5ad(shared / "data/mouse_lung_zilionis.h5ad")
    is_small = (lung.obs["label"] == "Neutrophils").to_numpy()
    neutrophils = thinned(sp.vstack([lung.X[is_small]] * copies, "csr"), total)
    assert not found(lung, lung.X[~is_small], neutrophils).any()


def test_neutrophils_among_droplets_are_cells(shared):
    lung = ad.read_h5ad(shared / "data/mouse_lung_zilionis.h5ad")
    is_small = (lung.obs["label"] == "Neutrophils").to_numpy()
    is_droplet = found(lung, thinned(lung.X[is_small], 200), lung.X[~is_small], soup(lung.X.sum(axis=0), 4000, 25))
    assert is_droplet[:200].mean() < 0.05
    assert is_droplet[800:].mean() > 0.99


@pytest.mark.parametrize(
    ("name", "total"),
    [("cosmx_nsclc", 20), ("xenium_breast", 12), ("merfish_mouse_colon", 12), ("pbmc_kang_stim", 100)],
)
def test_shallow_cells_are_cells(shared, name, total):
    adata = ad.read_h5ad(shared / f"data/{name}.h5ad")
    assert not found(adata, adata.X).any()
    assert not found(adata, adata.X[::3], thinned(adata.X, total)).any()


def test_a_filtered_cell_line_of_many_depths_has_none(pbmc):
    profile = pbmc.X.sum(axis=0)
    assert not found(pbmc, soup(profile, 1500, 350, 0.2), soup(profile, 500, 5000, 0.3)).any()


@pytest.mark.parametrize(("name", "total", "mitochondrial"), [("breast_cancer_wu", 200, 1), ("citeseq_malt", 100, 3)])
def test_a_soup_that_holds_most_counts_or_is_rich_in_a_few_genes_is_found(shared, name, total, mitochondrial):
    cells = ad.read_h5ad(shared / f"data/{name}.h5ad")
    profile = np.ravel(cells.X.sum(axis=0)) * np.where(cells.var_names.str.match("MT-"), mitochondrial, 1)
    is_droplet = found(cells, cells.X, soup(profile, 9 * cells.n_obs, total, 0.3))
    assert is_droplet[: cells.n_obs].mean() < 0.01
    assert is_droplet[cells.n_obs :].mean() > 0.99
