"""Data whose counts are not simply in X: elsewhere, normalised, among other columns, or cut down to markers."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.data import DataOptions, Dataset
from cytokey.spec.step import COORDINATES

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.data.DataNote")

TISSUE = ck.simulate(400)
COUNTS = TISSUE.X.toarray()
TRANSFORMS = {
    "log": np.log1p,
    "log2": lambda x: np.log2(1 + x),
    "log10": lambda x: np.log10(1 + x),
    "linear": np.asarray,
    "sqrt": np.sqrt,
    "arcsinh": np.arcsinh,
}


def normalised(counts=COUNTS, total=1e4):
    return total * counts / counts.sum(axis=1, keepdims=True)


def tpm():
    return normalised(COUNTS * np.random.default_rng(0).lognormal(0, 0.3, COUNTS.shape), 1e6)


def tissue(values, genes=slice(None), **parts):
    return ad.AnnData(
        sp.csr_matrix(values[:, genes], dtype=np.float32), TISSUE.obs.copy(), TISSUE.var.iloc[genes], **parts
    )


def counts_of(adata, **options):
    return Dataset.of(adata, DataOptions(**options)).cells(np.arange(adata.n_obs)).counts.toarray()


LOGS = np.log1p(normalised())
SCALED = (LOGS - LOGS.mean(axis=0)) / (LOGS.std(axis=0) + 1e-9)


@pytest.fixture(scope="module")
def plain():
    return ck.run(TISSUE.copy(), "tissue", spatial=False).adata


@given(
    st.sampled_from(list(TRANSFORMS)), st.sampled_from([1, 333, 1e4, 1e6]), st.sampled_from([1, 2]), st.integers(0, 99)
)
def test_any_usual_normalisation_is_undone(transform, total, step, seed):
    counts = np.random.default_rng(seed).poisson(COUNTS[:80] * (1 + seed % 5))
    adata = ad.AnnData(TRANSFORMS[transform](normalised(counts, total))[:, ::step].astype(np.float32))
    np.testing.assert_array_equal(counts_of(adata), counts[:, ::step])


@pytest.mark.parametrize(
    "values",
    [
        LOGS.round(3),
        np.log1p(COUNTS),
        np.vstack([LOGS[:200], COUNTS[200:]]),
        np.vstack([LOGS[:200], LOGS[200:] / np.log(2)]),
        COUNTS / np.random.default_rng(0).uniform(0.3, 3, (400, 1)),
    ],
    ids=["three decimals", "never scaled", "half raw", "two bases", "by volume"],
)
def test_other_normalisations_are_undone(values):
    np.testing.assert_array_equal(counts_of(tissue(values)), COUNTS)


def test_a_cell_without_a_single_count_is_restored():
    counts = np.where((COUNTS == 1) & (np.arange(400) < 20)[:, None], 3, COUNTS)
    np.testing.assert_array_equal(counts_of(tissue(np.log1p(normalised(counts)))), counts)


def test_antibodies_that_were_normalised_apart_stay_as_they_are():
    levels = np.random.default_rng(0).normal(0, 1, (400, 30)).astype(np.float32)
    names = [*TISSUE.var_names, *(f"CD{number}_TotalSeqB" for number in range(30))]
    restored = counts_of(ad.AnnData(np.hstack([LOGS, levels]), var=pd.DataFrame(index=names)))
    np.testing.assert_array_equal(restored, np.hstack([COUNTS, levels]))


@pytest.mark.parametrize(
    "values", [tpm(), np.log2(1 + tpm().round(2)), np.log1p(tpm() / 100), np.log2(1 + tpm()).round(2)]
)
def test_values_that_hold_no_counts_are_typed_as_they_are(plain, values):
    result = ck.run(tissue(values), "tissue")
    assert "No counts could be restored" in str(result)
    assert np.mean(result.adata.obs["cytokey_best"].astype(str) == plain.obs["cytokey_best"].astype(str)) > 0.97


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (SCALED, "negative values"),
        (np.minimum(LOGS / (LOGS.std(axis=0) + 1e-9), 10), "scaled to one spread"),
        ((LOGS / (LOGS.std(axis=0) + 1e-9))[LOGS[:, 0] == 0].repeat(2, axis=0)[:400] * 0.7, "scaled to one spread"),
        (COUNTS + 0.5 * (np.arange(COUNTS.shape[1]) == 0), "fractions.*assume_counts"),
        (LOGS / (LOGS.max(axis=0) + 1e-9), "scaled to one spread"),
        (COUNTS * np.random.default_rng(0).uniform(0.7, 1, COUNTS.shape), "fractions.*assume_counts"),
    ],
)
def test_scaled_and_corrected_values_are_refused(values, cause):
    with pytest.raises(ck.DataError, match=f"X does not hold raw counts: .*{cause}"):
        ck.run(tissue(values), "tissue")


def with_raw(adata, values):
    adata.raw = tissue(values)
    return adata


@pytest.mark.parametrize(
    ("adata", "matrix"),
    [
        (tissue(LOGS, layers={"umis": COUNTS}), "layers['umis']"),
        (tissue(SCALED, layers={"is_detected": COUNTS > 0, "logs": LOGS}), "layers['logs']"),
        (tissue(LOGS, layers={"counts": COUNTS, "copy": sp.csc_matrix(COUNTS)}), "layers['counts']"),
        (with_raw(tissue(LOGS), COUNTS), "raw"),
        (with_raw(tissue(SCALED, slice(50, 200)), LOGS), "raw"),
        (with_raw(tissue(SCALED, slice(50, 200), layers={"counts": COUNTS[:, 50:200]}), LOGS), "raw"),
        (with_raw(tissue(COUNTS, slice(0, 60)), COUNTS), "raw"),
        (with_raw(tissue(COUNTS, slice(100, 300)), COUNTS), "raw"),
        (tissue(LOGS, layers={"counts": COUNTS * (np.arange(400) < 300)[:, None]}), "X"),
        (tissue(LOGS, layers={"unspliced": COUNTS // 3}), "X"),
        (tissue(LOGS, layers={"ambient": COUNTS[::-1], "umis": COUNTS}), "layers['umis']"),
        (ad.AnnData(None, TISSUE.obs.copy(), TISSUE.var, layers={"counts": COUNTS}), "layers['counts']"),
    ],
)
def test_counts_are_found_and_named(plain, adata, matrix):
    with pytest.warns(UserWarning, match="The counts were (taken|restored)"):
        result = ck.run(adata, "tissue")
    assert result.steps["typing"].record["matrix"] == matrix
    assert matrix in str(result).splitlines()[0]
    pd.testing.assert_frame_equal(adata.obsm["cytokey_probabilities"], plain.obsm["cytokey_probabilities"])
    pd.testing.assert_frame_equal(ck.tables.fold_changes(adata), ck.tables.fold_changes(plain))
    sizes = [ck.pl.markers(each).collections[0].get_sizes() for each in (adata, plain)]
    plt.close("all")
    np.testing.assert_array_equal(*sizes)


def test_differing_counts_need_a_choice():
    adata = with_raw(tissue(LOGS, layers={"spliced": (COUNTS + 1) // 2}), COUNTS)
    with pytest.raises(ck.DataError, match=r"hold different ones. Choose with layer='spliced' or layer='raw'"):
        ck.run(adata, "tissue")
    np.testing.assert_array_equal(counts_of(adata, layer="raw"), COUNTS)
    np.testing.assert_array_equal(counts_of(adata, layer="spliced"), (COUNTS + 1) // 2)


def test_the_command_takes_the_layout_of_cellxgene_and_says_so_once(cli, plain, tmp_path):
    var = pd.DataFrame({"feature_name": TISSUE.var_names}, [f"ENSG9{number:010}" for number in range(TISSUE.n_vars)])
    adata = ad.AnnData(sp.csr_matrix(LOGS), var=var)
    adata.raw = ad.AnnData(TISSUE.X, var=var)
    adata.write_h5ad(tmp_path / "a.h5ad")
    done = cli("run", tmp_path / "a.h5ad", "--spec", "tissue", "-o", tmp_path / "a.csv")
    assert (done.out + done.err).count("The counts were taken from raw.") == 1
    assert pd.read_csv(tmp_path / "a.csv")["cytokey"].tolist() == plain.obs["cytokey"].tolist()


@pytest.mark.parametrize(
    ("name", "t_cells"), [("pbmc_symphony", "T_CD4"), ("til_melanoma_sadefeldman", "Memory T-cells")]
)
def test_published_logs_run_with_no_option(shared, name, t_cells):
    obs = ck.run(shared / f"data/{name}.h5ad", "blood").adata.obs
    assert np.mean(obs["cytokey_depth1"][obs["label"] == t_cells] == "tcell") > 0.8


@pytest.mark.parametrize(
    ("names", "low", "high"),
    [(["x_coord", "y_coord"], 0, 9000), (["pos1", "pos2"], -50.5, 9000), ([f"clone {n}" for n in range(20)], 0, 60)],
)
def test_columns_that_are_no_genes_stay_out_of_the_counts(pbmc, typed_pbmc, names, low, high):
    extra = np.random.default_rng(0).integers(0, high, (pbmc.n_obs, len(names))) + low
    adata = ad.AnnData(sp.hstack([pbmc.X, extra], "csr"), pbmc.obs[[]], pd.DataFrame(index=[*pbmc.var_names, *names]))
    result = ck.run(adata, "blood")
    assert f"no genes, and were left out: {names[0]}" in str(result)
    assert adata.obs["cytokey"].tolist() == typed_pbmc.obs["cytokey"].tolist()
    assert ck.apply(adata.copy(), result.model).adata.obs["cytokey"].equals(adata.obs["cytokey"])
    assert not ck.tables.fold_changes(adata)["gene"].isin(names).any()


def test_an_abundant_transgene_that_a_list_names_is_a_gene(pbmc):
    reporter = 900 * (pbmc.obs["label"] == "B").to_numpy()[:, None]
    adata = ad.AnnData(
        sp.hstack([pbmc.X, reporter], "csr"), pbmc.obs.copy(), pd.DataFrame(index=[*pbmc.var_names, "tdTomato"])
    )
    types = {"traced": {"index": ["tdTomato"]}, "tcell": {"index": ["CD3D", "CD3E"]}, "monocyte": {"index": ["LYZ"]}}
    ck.run(adata, {"kind": "markers", "format": 1, "name": "traced", "types": types})
    assert np.mean(adata.obs["cytokey"][adata.obs["label"] == "B"] == "traced") > 0.9


def test_totals_of_markers_alone_are_not_taken_for_depth(pbmc, typed_pbmc, tmp_path):
    found = typed_pbmc.uns["cytokey"]["steps"]["typing"]["tables"]["matches"]["feature"]
    markers = pbmc[:, pbmc.var_names.isin(found)].copy()
    ck.run(markers, "blood").model.save(tmp_path / "cut.cytokey")
    calls = markers.obs["cytokey"].copy()
    assert (calls == "nk").sum() < 1.2 * (typed_pbmc.obs["cytokey"] == "nk").sum()
    assert ck.apply(markers, tmp_path / "cut.cytokey").adata.obs["cytokey"].equals(calls)


def test_a_layer_that_only_some_cells_have_is_not_taken_beside_scaled_values():
    with pytest.raises(ck.DataError, match=r"layers\['counts'\] has none for many of the cells"):
        ck.run(tissue(SCALED, layers={"counts": COUNTS * (np.arange(400) < 300)[:, None]}), "tissue")


@pytest.mark.parametrize("assume_counts", [False, True])
@pytest.mark.parametrize("highest", [1, 50])
def test_a_column_of_fractions_among_counts_is_no_gene(plain, highest, assume_counts):
    values = np.column_stack([COUNTS, highest * np.random.default_rng(0).random(400)]).astype(np.float32)
    adata = ad.AnnData(sp.csr_matrix(values), TISSUE.obs, pd.DataFrame(index=[*TISSUE.var_names, "eccentricity"]))
    assert "no genes, and were left out: eccentricity" in str(ck.run(adata, "tissue", assume_counts=assume_counts))
    assert np.mean(adata.obs["cytokey"].astype(str) == plain.obs["cytokey"].astype(str)) > 0.99


def test_corrected_counts_go_before_their_logs():
    corrected = COUNTS * np.random.default_rng(0).uniform(0.7, 1, COUNTS.shape).astype(np.float32)
    adata = tissue(np.log1p(normalised(corrected)), layers={"counts": corrected})
    np.testing.assert_allclose(counts_of(adata, assume_counts=True), corrected, rtol=1e-6)


def test_coordinates_come_with_the_counts():
    cells = Dataset.of(TISSUE, DataOptions()).study(obs_columns=COORDINATES).take(np.array([3, 7]))
    np.testing.assert_array_equal(cells.obs, TISSUE.obsm["spatial"][[3, 7]])
