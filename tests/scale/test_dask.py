"""Every cluster here is started by the tests, and listens on loopback only."""

import json
import os
from contextlib import nullcontext
from functools import partial
from unittest import mock

import anndata as ad
import h5py
import numpy as np
import pytest
import scipy.sparse as sp

import cytokey as ck
from cytokey.api import run as run_module
from cytokey.api.progress import Progress
from cytokey.choosing import groups
from cytokey.data import choice
from cytokey.data.opening import open_data
from cytokey.engine import study
from cytokey.engine.dask_cluster import cluster_map
from cytokey.io import cell_tables
from cytokey.io.stored_matrices import StoredMatrix
from tests.scale.checks import PIPELINE, assert_agree, assert_identical, assert_same_table, thread_counts

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
psutil = pytest.importorskip("psutil")
da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    two_threads = dask.config.set({"distributed.nanny.pre-spawn-environ.OPENBLAS_NUM_THREADS": 2})
    with (
        mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="2"),
        two_threads,
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
    ):
        yield local


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        yield connected


def lazy(tissue, h5ad):
    with h5py.File(h5ad) as file:
        return ad.AnnData(ad.experimental.read_elem_lazy(file["X"], chunks=(110, -1)), tissue.obs, tissue.var)


@pytest.mark.parametrize("form", [sp.csr_matrix, lambda chunk: chunk])
def test_a_dask_array_needs_no_cluster(fitted, tissue, form):
    tissue.X = da.from_array(tissue.X.toarray(), chunks=((100, 0, 700, 400), 300)).map_blocks(form)
    assert_agree(ck.apply(tissue, fitted.model).adata, fitted.adata)


def test_a_dask_array_is_computed_on_the_workers(fitted, tissue, h5ad, client):
    def away_from(client_process, chunk):
        assert os.getpid() != client_process
        return chunk

    adata = lazy(tissue, h5ad)
    adata.X = adata.X.map_blocks(partial(away_from, os.getpid()), meta=adata.X._meta)
    assert_agree(ck.run(adata, PIPELINE).adata, fitted.adata)
    adata.X = adata.X.persist()
    assert_agree(ck.apply(adata, fitted.model).adata, fitted.adata)


def test_the_command_joins_a_cluster_whose_workers_read_the_file(fitted, h5ad, cluster, cli, tmp_path, monkeypatch):
    reads, read = [], StoredMatrix.read
    monkeypatch.setattr(StoredMatrix, "read", lambda matrix, rows: reads.append(len(rows)) or read(matrix, rows))
    (spec := tmp_path / "both.json").write_text(json.dumps(PIPELINE))
    done = cli("run", h5ad, "--spec", spec, "-o", tmp_path / "out.h5ad", "--scheduler", cluster.scheduler_address)
    assert done.status == 0, done.err
    # Only the samples that show what the matrix holds, and whether another hierarchy would fit.
    assert reads == [choice.N_RUNS * choice.RUN_CELLS, min(groups.N_CELLS, fitted.adata.n_obs)]
    assert_identical(ck.read(tmp_path / "out.h5ad"), fitted.adata)


def test_workers_write_their_own_parts(fitted, tissue, client, tmp_path, monkeypatch):
    files, out = [tmp_path / "a.h5ad", tmp_path / "b.h5ad"], tmp_path / "o.parquet"
    for file, part in zip(files, (tissue[:700], tissue[700:]), strict=True):
        ck.write(part.copy(), file)
    monkeypatch.setattr(cell_tables, "results", lambda *_: pytest.fail("The client made rows of the table."))
    ck.stream(files[1:], fitted.model, out)
    streamed = ck.stream(files, fitted.model, out, force=True)
    monkeypatch.undo()
    assert len(list(out.iterdir())) == 2
    assert_same_table(out, expected := ck.apply(files, fitted.model))
    assert str(streamed) == str(expected)


def test_a_workers_refusal_reaches_the_user(tissue, h5ad, client, monkeypatch):
    monkeypatch.setattr(choice, "N_RUNS", 1)
    tissue.X = tissue.X.astype(np.float32)
    tissue.X.data[-1] = 0.3
    ck.write(tissue, h5ad, force=True)
    adata = lazy(tissue, h5ad)
    with pytest.raises(ck.DataError, match=r"X does not hold raw counts.*assume_counts"):
        ck.run(adata, PIPELINE)


def test_libraries_are_held_to_one_thread_in_a_task(client):
    if os.cpu_count() > 1:
        assert client.submit(thread_counts).result() == {2}
    assert list(cluster_map(client, thread_counts, [None])) == [{1}]


def test_a_lost_worker_changes_nothing(fitted, tissue, h5ad, cluster, client, monkeypatch):
    stages, killed = [], []

    def kill_one(done, total):
        if stages[-1] == "scoring" and not killed:
            # One of the workers that the fixture started. Its nanny starts another.
            killed.append(psutil.Process(next(iter(cluster.workers.values())).pid))
            killed[0].kill()

    monkeypatch.setattr(run_module, "progress", lambda _: nullcontext(Progress(stages.append, kill_one)))
    monkeypatch.setattr(study, "BLOCK_CELLS", 50)
    adata = open_data(h5ad, stream=True)
    ck.run(adata, PIPELINE)
    assert not killed[0].is_running()
    assert_identical(adata, ck.run(tissue, PIPELINE).adata)
