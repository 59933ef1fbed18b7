"""A store that is replaced keeps its manner, and a write that fails or is stopped leaves nothing behind."""

import os
import shutil
import signal
import subprocess
import sys
import time

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr

import cytokey as ck
from cytokey.data.opening import open_data
from cytokey.files import atomic_path
from cytokey.io.drafts import writing_zarr

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(Writing zarr v2|onsolidated metadata|autosharding)"),
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, limits and signals"),
]


@pytest.fixture(scope="module")
def tissue():
    return ck.simulate(400)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_an_h5ad_keeps_its_mode_compression_and_extras(cli, tissue, tmp_path, stream):
    tissue.write_h5ad(path := tmp_path / "a.h5ad", compression="gzip", compression_opts=6)
    with h5py.File(path, "r+") as file:
        file.attrs["lab"] = "B12"
    path.chmod(0o600)
    assert cli("run", path, "--spec", "tissue", "-o", path, "--force", stream).status == 0
    with h5py.File(path) as file:
        arrays = file["X/data"], file["obsm/cytokey_probabilities/epithelial"]
        assert {(array.compression, array.compression_opts) for array in arrays} == {("gzip", 6)}
        assert file.attrs["lab"] == "B12"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("cells", [slice(None), slice(50, None)])
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_store_keeps_its_version_modes_and_extras(tissue, tmp_path, version, stream, cells):
    with writing_zarr(version):
        ad.io.write_elem(zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=version), "/", tissue)
    zarr.consolidate_metadata(path)
    old = zarr.open_group(path, mode="r+", use_consolidated=False)
    old.attrs["lab"] = {"room": 12}
    (path / "notes.txt").write_text("Thawed twice.")
    compressors = old["X/data"].compressors
    for entry in [path, *path.rglob("*")]:
        entry.chmod(0o700 if entry.is_dir() else 0o600)
    ck.write(open_data(path, stream=stream)[cells].copy(), path, force=True)
    new = zarr.open_group(path, mode="r")
    assert (new.metadata.zarr_format, new.attrs["lab"], new["X/data"].compressors) == (
        version,
        {"room": 12},
        compressors,
    )
    assert (path / "notes.txt").read_text() == "Thawed twice."
    assert {entry.stat().st_mode & 0o077 for entry in [path, *path.rglob("*")]} == {0}
    assert (tissue.X[cells] != ck.read(path).X).nnz == 0


def test_other_cells_do_not_inherit_a_stores_attributes(tissue, tmp_path):
    tissue[:100].write_h5ad(path := tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file.attrs["patient"] = "P7"
    ck.write(tissue[100:], path, force=True)
    with h5py.File(path) as file:
        assert "patient" not in file.attrs


def test_a_zarr_store_of_something_else_is_never_replaced(tissue, tmp_path):
    zarr.open_group(tmp_path / "image.zarr", mode="w").create_array("pixels", shape=(2, 2), dtype="u1")
    with pytest.raises(ck.CytokeyError, match="not the zarr store of an AnnData"):
        ck.write(tissue, tmp_path / "image.zarr", force=True)


@pytest.mark.parametrize("force", [True, False])
def test_of_two_writers_at_once_the_later_is_refused(tmp_path, force):
    target = tmp_path / "calls.csv"
    with pytest.raises(ck.CytokeyError, match="meanwhile"), atomic_path(target, force=force) as slow:
        slow.write_text("slow")
        with atomic_path(target, force=force) as quick:
            quick.write_text("quick")
    assert contents(tmp_path) == {target: b"quick"}


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
@pytest.mark.parametrize("stream", [True, False])
def test_seurats_index_column_and_other_reserved_names_are_saved(tissue, tmp_path, name, stream):
    adata = tissue.copy()
    adata.raw = ad.AnnData(tissue.X, var=pd.DataFrame({"features": tissue.var_names}, map(str, range(tissue.n_vars))))
    adata.write_h5ad(source := tmp_path / "seurat.h5ad")
    with h5py.File(source, "r+") as file:
        var = file["raw/var"]
        var.move("_index", "rows")
        var.move("features", "_index")
        var.attrs.update({"_index": "rows", "column-order": ["_index"]})
    read = open_data(source, stream=stream)
    read.obs = read.obs.rename_axis("label")
    read.uns["CD4/CD8"] = {"table": pd.DataFrame({"_index": [1], 2: [3]}), "one": np.array(1)}
    ck.write(read, tmp_path / name)
    again = ck.read(tmp_path / name)
    assert again.raw.var["index"].tolist() == tissue.var_names.tolist()
    assert again.obs["label"].equals(tissue.obs["label"])
    assert again.uns["CD4-CD8"]["table"].to_numpy().tolist() == [[1, 3]]


@pytest.mark.parametrize("base", ["", "a.zarr"])
def test_a_zipped_store_is_read(tissue, tmp_path, base):
    tissue.write_zarr(tmp_path / "a.zarr")
    archive = shutil.make_archive(tmp_path / "b.zarr", "zip", tmp_path if base else tmp_path / "a.zarr", base or ".")
    assert (ck.read(archive).X != tissue.X).nnz == 0


INTERRUPTIBLE = """
import signal
from cytokey.__main__ import start
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
start()
"""
WITH_LIMITS = """
import os, resource
import cytokey as ck
from cytokey.cli import main
ck.run(ck.simulate(100), "tissue")  # Compiled code is cached in files, too.
for out, stream, limit in {cases}:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        main(["run", "a.h5ad", "--spec", "tissue", "-o", out, stream, "--force"])
    except SystemExit as stop:
        print(stop.code, *os.listdir())
"""


def test_a_full_disk_ends_with_one_line_and_leaves_nothing(tissue, tmp_path):
    tissue.write_h5ad(tmp_path / "a.h5ad")
    before = contents(tmp_path)
    cases = [("a.h5ad", "--stream", 200_000), ("b.h5ad", "--no-stream", 20_000), ("b.zarr", "--stream", 20_000)]
    script = WITH_LIMITS.format(cases=cases)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()) == (0, ["1 a.h5ad"] * len(cases))
    for (out, _, _), line in zip(cases, done.stderr.splitlines(), strict=True):
        assert f"{out} was not written: File too large" in line
    assert contents(tmp_path) == before


AT_EVERY_POINT = """
import resource
import cytokey as ck
adata = ck.simulate(2500)[:, :20].copy()
adata.obs["note"] = "cell number " + adata.obs_names
for limit in range(0, 400_000, 20_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
    try:
        ck.write(adata, "a.h5ad")
    except ck.CytokeyError as error:
        print(error)
"""


def test_the_disk_may_fill_at_any_point_of_an_h5ad(tmp_path):
    done = subprocess.run([sys.executable, "-c", AT_EVERY_POINT], capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr, done.stdout.count("File too large")) == (0, "", 20)
    assert contents(tmp_path) == {}


@pytest.fixture(scope="module")
def slow_to_write(tissue, tmp_path_factory):
    adata = tissue.copy()
    adata.obsp.update({f"graph{n}": sp.random(400, 400, 0.3, "csr", random_state=n) for n in range(20)})
    adata.write_h5ad(path := tmp_path_factory.mktemp("slow") / "a.h5ad", compression="gzip")
    return path


@pytest.mark.parametrize(
    ("out", "number", "status"), [("a.h5ad", "SIGTERM", 1), ("b.zarr", "SIGTERM", 1), ("a.h5ad", "SIGINT", 130)]
)
def test_a_signal_during_a_write_leaves_nothing(slow_to_write, tmp_path, out, number, status):
    shutil.copy(slow_to_write, tmp_path / "a.h5ad")
    before = contents(tmp_path)
    arguments = ["run", tmp_path / "a.h5ad", "--spec", "tissue", "-o", tmp_path / out, "--force"]
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTIBLE, *arguments], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not list(tmp_path.glob(".cytokey-*/*")):
            time.sleep(0.002)
        process.send_signal(getattr(signal, number))
        said = process.stderr.read()
    assert (process.returncode, len(said.strip().splitlines())) == (status, status == 1)
    assert contents(tmp_path) == before
