import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.engine import executor
from cytokey.io import stored_matrices
from tests.scale.checks import PIPELINE, assert_identical


@pytest.fixture(autouse=True)
def folder(fitted, h5ad, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "both.json").write_text(json.dumps(PIPELINE))
    fitted.model.save("both.cytokey")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_run_writes_every_target_and_apply_repeats_it(cli, folder):
    extras = ["--save-model", "m", "--report", "r.html", "--no-report-markers", "--cell-groups", "groups.csv"]
    done = cli("run", "tissue.h5ad", "--spec", "both.json", "-o", "run.csv", *extras)
    assert (done.status, done.err) == (0, "")
    assert "1,200" in done.out
    assert "epithelial" in (folder / "r.html").read_text()
    assert pd.read_csv("groups.csv")["group"].equals(pd.read_csv("run.csv")["cytokey_types"])
    assert cli("apply", "tissue.h5ad", "--model", "m", "-o", "applied.csv", "--stream").status == 0
    assert (folder / "applied.csv").read_text() == (folder / "run.csv").read_text()


def test_results_may_go_beside_the_counts(cli, tissue, folder):
    (folder / "slide").mkdir()
    tissue[:60].to_df().rename_axis("cell").to_csv("slide/counts.csv")
    for _ in range(2):
        assert cli("apply", "slide/counts.csv", "--model", "both.cytokey", "-o", "slide/o.csv", "--force").status == 0


def test_run_passes_on_the_readers_options(cli, tissue):
    tissue[:60].to_df().T.to_csv("counts.csv")
    assert cli("apply", "counts.csv", "--model", "both.cytokey", "-o", "out.csv", "--cells-in", "columns").status == 0
    assert len(pd.read_csv("out.csv")) == 60
    assert "cannot be streamed" in cli("run", "counts.csv", "--spec", "both.json", "-o", "o.csv", "--stream").err


@pytest.mark.parametrize(
    ("source", "out"), [("a.h5ad", "a.h5ad"), ("a.zarr", "a.zarr"), ("a.h5ad", "b.zarr"), ("a.zarr", "b.h5ad")]
)
def test_a_streamed_store_keeps_all_that_the_input_held(tissue, monkeypatch, source, out):
    monkeypatch.setattr(stored_matrices, "PIECE_VALUES", 200_000)
    tissue.raw = tissue
    tissue.layers.update(dense=tissue.X.toarray(), by_gene=tissue.X.tocsc())
    tissue.obsp["graph"] = sp.eye(tissue.n_obs, format="csr")
    tissue.obsm["X_pca"], tissue.uns["note"] = np.ones((tissue.n_obs, 9)), "kept"
    ck.write(tissue, source)
    ck.write(open_data(source, stream=True), out, force=True)
    written = ck.read(out)
    for matrix in (written.X, written.raw.X, *map(written.layers.get, ("dense", "by_gene"))):
        assert (sp.csr_matrix(matrix) != tissue.X).nnz == 0
    assert written.raw.var_names.equals(tissue.var_names)
    assert (written.obsp["graph"].nnz, written.obsm["X_pca"].sum(), written.uns["note"]) == (1200, 10_800, "kept")


@pytest.mark.parametrize("out", ["all.h5ad", "all.zarr"])
def test_several_files_are_written_as_one(tissue, out):
    ck.write(tissue[:700].copy(), "a.h5ad")
    ck.write(tissue[700:, ::-1].copy(), "b.h5ad")
    ck.write(open_data(["a.h5ad", "b.h5ad"]), out)
    assert (ck.read(out).X != tissue.X).nnz == 0


def test_a_streamed_run_may_replace_its_input_and_keeps_the_counts(cli, fitted, tissue, h5ad):
    done = cli("run", h5ad, "--spec", "both.json", "-o", "tissue.h5ad", "--stream", "--force")
    assert (done.status, done.err) == (0, "")
    written = ad.read_h5ad(h5ad)
    assert (written.X != tissue.X).nnz == 0
    assert_identical(written, fitted.adata)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tissue.h5ad -o tissue.h5ad", "exists"),
        ("tissue.h5ad -o out.xlsx", "names no format"),
        ("tissue.h5ad -o out.csv --report none/r.html", "does not exist"),
        ("tissue.h5ad -o out.csv --report r.pdf", "end the name in .html"),
        ("tissue.h5ad -o out.csv --save-model both.cytokey", "exists"),
        ("tissue.h5ad -o out.csv --cell-groups ./out.csv", "both write to"),
        ("tissue.h5ad -o out.csv --save-model tissue.h5ad --force", "would overwrite the input"),
        ("tissue.h5ad -o out.csv --save-model both.json --force", "would overwrite the input"),
        ("counts.csv -o counts.csv --force", "would overwrite the input"),
        ("tissue.h5ad counts.csv -o tissue.h5ad --force", "would overwrite the input"),
        ("all.zarr/table -o all.zarr --force", "would overwrite the input"),
        ("xenium -o xenium/cells.parquet --force", "would overwrite the input"),
        ("all.zarr -o all.zarr/out.csv", "would overwrite the input"),
        ("tissue.h5ad -o out.csv --scheduler tcp://127.0.0.1:0 --no-stream", "Leave out --no-stream"),
    ],
)
def test_targets_are_checked_before_any_work(cli, folder, monkeypatch, arguments, message):
    monkeypatch.setattr(executor, "fit", lambda *_, **__: pytest.fail("The work began."))
    (folder / "all.zarr/table").mkdir(parents=True)
    (folder / "xenium").mkdir()
    for name in ("counts.csv", "xenium/cells.parquet", "all.zarr/.zgroup"):
        (folder / name).write_text("{}")
    before = contents(folder)
    done = cli("run", "--spec", "both.json", *arguments.split())
    assert done.status == 1
    assert message in done.err
    assert contents(folder) == before
