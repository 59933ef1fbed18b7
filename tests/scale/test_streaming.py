import re

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import cytokey as ck
from cytokey.data import DataOptions, Dataset, opening
from cytokey.data.opening import open_data
from cytokey.engine import study
from cytokey.engine.graph import fit_landmarks
from cytokey.engine.sparse import as_counts
from cytokey.io.stored_matrices import StoredMatrix
from tests.scale.checks import PIPELINE, assert_agree, assert_identical

LAYOUTS = {"csr": sp.csr_matrix, "csc": sp.csc_matrix, "dense": lambda matrix: matrix.toarray()}


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2, min_side=0), elements=st.sampled_from([0, 0, 1, 7])))
def test_dense_blocks_are_compressed_as_scipy_does(dense):
    for block in (dense, np.asfortranarray(dense), dense.astype(np.uint8)):
        np.testing.assert_array_equal(as_counts(block).toarray(), dense)
        assert as_counts(block).nnz == np.count_nonzero(dense)


@given(st.lists(st.integers(0, 2 * study.BLOCK_BYTES), max_size=30))
def test_blocks_cover_all_rows_within_their_bytes(sizes):
    blocks = study.block_slices(np.cumsum([0, *sizes]))
    assert [row for block in blocks for row in range(len(sizes))[block]] == list(range(len(sizes)))
    assert all(sum(sizes[block]) <= study.BLOCK_BYTES or len(sizes[block]) == 1 for block in blocks)


@pytest.mark.parametrize(("layout", "suffix"), [("csr", "h5ad"), ("csr", "zarr"), ("dense", "h5ad"), ("csc", "zarr")])
def test_a_streamed_run_equals_one_in_memory(fitted, tissue, tmp_path, layout, suffix):
    tissue.X = LAYOUTS[layout](tissue.X)
    ck.write(tissue, path := tmp_path / f"tissue.{suffix}")
    result = ck.run(open_data(path, stream=True), PIPELINE)
    assert result.adata.X is None
    assert_identical(result.adata, fitted.adata)


@pytest.mark.parametrize(("layout", "mode"), [("csr", "r"), ("dense", "r+")])
def test_backed_data_is_read_in_blocks(fitted, tissue, tmp_path, monkeypatch, layout, mode):
    tissue.X = LAYOUTS[layout](tissue.X)
    tissue.write_h5ad(path := tmp_path / "tissue.h5ad")
    sizes, read = [], StoredMatrix.read
    monkeypatch.setattr(StoredMatrix, "read", lambda self, rows: sizes.append(len(rows)) or read(self, rows))
    backed = ad.read_h5ad(path, backed=mode)
    ck.run(backed, PIPELINE)
    assert backed.isbacked
    assert max(sizes[1:-1]) == 250  # Samples show first what the matrix holds, and last if another hierarchy fits.
    assert_identical(backed, fitted.adata)
    with pytest.raises(ck.DataError, match="subset of a backed AnnData"):
        ck.run(backed[:100], PIPELINE)


def test_a_zarr_matrix_inside_an_anndata_is_streamed(fitted, tissue, tmp_path):
    ck.write(tissue, tmp_path / "tissue.zarr")
    matrix = ad.io.sparse_dataset(zarr.open_group(tmp_path / "tissue.zarr", mode="r")["X"])
    adata = ad.AnnData(matrix, tissue.obs, tissue.var, obsm={"spatial": tissue.obsm["spatial"]})
    assert_identical(ck.apply(adata, fitted.model).adata, fitted.adata)


def test_only_a_large_store_is_streamed_by_itself(h5ad, monkeypatch):
    assert open_data(h5ad).X is not None
    monkeypatch.setattr(opening, "STREAM_ABOVE_BYTES", 1000)
    assert open_data(h5ad).X is None


def test_several_files_are_one_study(fitted, tissue, tmp_path):
    first, second, third = tissue[:500].copy(), tissue[500:900, ::-1].copy(), tissue[900:, ::-1].copy()
    third.X, third.obs["slide"] = third.X.toarray(), "mine"
    first.obs["age"], second.obs["is_treated"] = 61, True
    paths = [tmp_path / name for name in ("a.h5ad", "b.zarr", "c.h5ad")]
    for part, path in zip((first, second, third), paths, strict=True):
        ck.write(part, path)
    adata = ck.run(paths, PIPELINE).adata
    assert_agree(adata, fitted.adata)
    assert adata.obs_names.equals(tissue.obs_names)
    assert adata.obs["slide"].value_counts().to_dict() == {"a": 500, "b": 400, "mine": 300}
    np.testing.assert_array_equal(adata.obsm["spatial"], tissue.obsm["spatial"])
    ck.write(adata, tmp_path / "all.h5ad")
    obs = ck.read(tmp_path / "all.h5ad").obs
    assert (obs["age"].sum(), obs["is_treated"].count()) == (61 * 500, 400)


def test_repeated_ids_get_the_name_of_their_file(fitted, tissue, tmp_path):
    paths = [tmp_path / folder / "cells.h5ad" for folder in ("left", "right")]
    for path in paths:
        path.parent.mkdir()
        ck.write(tissue[:20].copy(), path)
    adata = ck.apply(paths, fitted.model).adata
    ck.write(adata, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["cell_id"][[0, 20]].tolist() == ["left_cells_cell0", "right_cells_cell0"]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("stream", [True, False])
def test_files_may_repeat_a_gene(fitted, tissue, tmp_path, stream):
    twice = sp.hstack([tissue.X, tissue.X[:, :1]], format="csr")
    whole = ad.AnnData(twice, tissue.obs, pd.DataFrame(index=[*tissue.var_names, "EPCAM"]))
    ck.write(whole[:600].copy(), tmp_path / "a.h5ad")
    ck.write(whole[600:, ::-1].copy(), tmp_path / "b.h5ad")
    joined = open_data([tmp_path / "a.h5ad", tmp_path / "b.h5ad"], stream=stream)
    assert_agree(ck.apply(joined, fitted.model).adata, ck.apply(whole, fitted.model).adata)


def test_files_that_are_no_study_are_refused(tissue, h5ad, tmp_path):
    ck.write(tissue[:, 1:].copy(), tmp_path / "fewer.h5ad")
    for data, message in [
        ([h5ad, tmp_path / "fewer.h5ad"], "different panels.*EPCAM"),
        ([h5ad, h5ad], "named 2 times"),
        ([h5ad, tmp_path / "tisue.h5ad"], "does not exist"),
        ([], "list of files is empty"),
        (tissue.X, "Expected an AnnData, a path or a list of paths"),
    ]:
        with pytest.raises(ck.DataError, match=message):
            ck.run(data, PIPELINE)


@pytest.mark.parametrize("place", ["layers['counts']", "raw", "X"])
def test_counts_are_streamed_from_wherever_they_are(fitted, tissue, tmp_path, place):
    if place == "raw":
        tissue.raw = tissue.copy()
    elif place != "X":
        tissue.layers["counts"] = tissue.X
    tissue.X = tissue.X.log1p()
    ck.write(tissue, path := tmp_path / "tissue.h5ad")
    with pytest.warns(UserWarning, match=re.escape(place)):
        assert_identical(ck.run(open_data(path, stream=True), PIPELINE).adata, fitted.adata)


def test_a_users_graph_is_refused_when_streaming(h5ad):
    with pytest.raises(ck.DataError, match="needs the counts in memory"):
        ck.run(ad.read_h5ad(h5ad, backed="r"), PIPELINE, graph="connectivities")


@pytest.mark.parametrize(("array", "message"), [("indptr", "row pointers"), ("indices", "beyond its last column")])
def test_a_damaged_matrix_is_refused(fitted, h5ad, array, message):
    with h5py.File(h5ad, "r+") as file:
        file["X"][array][600] = 2**30
    with pytest.raises(ck.DataError, match=message):
        ck.apply(open_data(h5ad, stream=True), fitted.model)


def test_a_file_that_is_cut_short_or_replaced_is_refused(fitted, tissue, h5ad):
    streamed = open_data(h5ad, stream=True)
    ck.write(tissue[:100].copy(), h5ad, force=True)
    with pytest.raises(ck.DataError, match="has changed since it was opened"):
        ck.apply(streamed, fitted.model)
    h5ad.write_bytes(h5ad.read_bytes()[:5000])
    with pytest.raises(ck.DataError, match="cut short"):
        ck.run(h5ad, PIPELINE)


def test_the_sample_keeps_a_rare_type_and_a_small_batch():
    adata = ck.simulate(6000)
    adata = adata[(adata.obs["label"] != "mural") | ((adata.obs["label"] == "mural").cumsum() <= 20)].copy()
    adata.obs["slide"] = np.where(np.arange(adata.n_obs) < 20, "small", "large")
    data = Dataset.of(adata, DataOptions())
    cells, panel = data.study(batch="slide"), data.panel
    landmarks = fit_landmarks(study.Context(cells, panel, np.random.default_rng(0)), None, size=400)
    rows = landmarks.rows
    sample = adata.obs.iloc[rows]
    assert len(sample) < 500
    assert (sample["slide"] == "small").sum() >= 15
    is_rare = (sample["label"] == "mural") & (sample["slide"] == "large")
    assert np.median(landmarks.weights[is_rare]) < 0.5 * adata.n_obs / len(sample)
    assert (cells.take(rows).counts != adata.X[rows]).nnz == 0
