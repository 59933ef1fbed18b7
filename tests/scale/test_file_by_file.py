import json
import signal
from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.spatial import KDTree

import cytokey as ck
from cytokey.api import by_file, stream
from cytokey.cli import jobs
from cytokey.data import DataNote, DataOptions, Dataset, ids
from cytokey.data.thinning import FEWEST_CELLS, thinned
from tests.scale.checks import PIPELINE, assert_same_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def files(tissue):
    ck.write(tissue[:700].copy(), "a.h5ad")
    ck.write(tissue[700:, ::-1].copy(), "b.h5ad")
    return ["a.h5ad", "b.h5ad"]


def test_a_study_no_larger_than_the_sample_gets_the_results_of_a_run(files):
    expected, streamed = (
        ck.run(files, PIPELINE, batch="sample"),
        ck.stream(files, PIPELINE, "o.parquet", batch="sample"),
    )
    assert "cytokey_types_spill" in expected.adata.obs
    assert_same_table("o.parquet", expected)
    assert str(streamed) == str(expected)


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_ids_of_any_script_and_under_any_name_are_kept(tissue, name):
    part = tissue[:300].copy()
    part.obs_names = pd.Index([f"{'é細胞 '[number % 4]}{number}" for number in range(300)], name="barcode")
    part.obs["barcode"] = part.obs_names
    part.obsm["sizes"] = pd.DataFrame({"area": 1.0}, part.obs_names)
    ck.write(part, name)
    ck.stream([name], "tissue", "o.parquet")
    assert pd.read_parquet("o.parquet")["cell_id"].tolist() == part.obs_names.tolist()


def test_the_command_fits_on_a_sample_and_counts_all_cells(cli, fitted, files, folder, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_CELLS_AT_ONCE", 1000)
    monkeypatch.setattr(stream, "SAMPLE_CELLS", 500)
    (folder / "both.json").write_text(json.dumps(PIPELINE))
    done = cli("run", *files, "--spec", "both.json", "-o", "o.csv", "--save-model", "m", "--no-spatial")
    assert (done.status, done.err) == (0, "")
    assert not np.allclose(ck.Model.load("m").mean_counts, fitted.model.mean_counts)
    applied = ck.apply(files, "m", spatial=False)
    ck.write(applied.adata, "whole.csv")
    pd.testing.assert_frame_equal(pd.read_csv("o.csv"), pd.read_csv("whole.csv"), atol=1e-5)
    assert done.out.split("programs:")[0] == str(applied).split("programs:")[0]
    assert f"unknown_1: {(applied.adata.obs['cytokey_types_unknown_group'] == 'unknown_1').sum()} cells" in done.out
    assert f"unknown: {(applied.adata.obs['cytokey_types'] == 'unknown').sum()} cells" in done.out
    assert {path.name for path in folder.iterdir()} == {*files, "both.json", "o.csv", "m", "whole.csv"}


def test_ids_that_repeat_get_their_files_name_and_droplets_a_column_in_all_files(fitted, tissue, monkeypatch):
    is_droplet = property(lambda data: data.adata.obs["empty"].to_numpy() & (not data.options.keep_droplets))
    monkeypatch.setattr(Dataset, "is_droplet", is_droplet)
    for name, n_empty in (("a.h5ad", 0), ("b.h5ad", 70)):
        part = tissue[:300].copy()
        part.obs["empty"] = np.arange(300) < n_empty
        ck.write(part, name)
    ck.write(part[:0].copy(), "none.h5ad")
    with pytest.warns(DataNote, match="70 of 600 barcodes"):
        streamed = ck.stream(["a.h5ad", "none.h5ad", "b.h5ad"], fitted.model, "o.parquet")
    with pytest.warns(DataNote):
        expected = ck.apply(["a.h5ad", "b.h5ad"], fitted.model)
    assert expected.adata.obs_names[300].startswith("b_")
    assert_same_table("o.parquet", expected)
    assert str(streamed) == str(expected)


@pytest.mark.parametrize("stop", [lambda: signal.raise_signal(signal.SIGTERM), lambda: 1 / 0])
def test_a_run_that_stops_at_the_last_file_leaves_the_old_table(fitted, files, folder, monkeypatch, stop):
    score = by_file.Scorer.__call__
    monkeypatch.setattr(by_file.Scorer, "__call__", lambda self, it: stop() if it.file.number else score(self, it))
    (folder / "o.parquet").write_text("old")
    with pytest.raises((SystemExit, ZeroDivisionError)):
        ck.stream(files, fitted.model, "o.parquet", force=True, threads=1)
    assert (folder / "o.parquet").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {*files, "o.parquet"}


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("o.h5ad", {}, "no format of tables"),
        ("o.csv", {"treshold": 0.3}, "threshold"),
        ("o.csv", {"batch": "donor"}, "a.h5ad: obs has no 'donor'"),
        ("mine.parquet", {"force": True}, "is a folder"),
    ],
)
def test_bad_input_is_refused(files, folder, out, options, message):
    (folder / "mine.parquet").mkdir()
    (folder / "mine.parquet/part-0.parquet").touch()
    with pytest.raises(ck.CytokeyError, match=message):
        ck.stream(files, PIPELINE, out, **options)


def test_steps_that_need_all_cells_are_refused(files):
    with pytest.raises(ck.CytokeyError, match="'regions' needs all cells"):
        ck.stream(files, PIPELINE | {"steps": PIPELINE["steps"] | {"regions": {"do": "niches"}}}, "o.csv")


def test_the_sample_keeps_small_batches_and_its_cells_neighbours():
    rng, n_cells = np.random.default_rng(0), 60_000
    positions = rng.random((n_cells, 2))
    obs = pd.DataFrame({"donor": np.arange(n_cells) >= 250}, map(str, range(n_cells)))
    adata = ad.AnnData(sp.csr_matrix(np.full((n_cells, 1), 3)), obs, obsm={"spatial": positions})
    study = Dataset.of(adata, DataOptions()).study(batch="donor")
    for each in (study, replace(study, space=None)):
        rows = thinned(each, 5000, rng)
        assert 4000 < len(rows) < 6500
        assert np.sum(rows < 250) >= FEWEST_CELLS
    rows = thinned(study, 5000, rng)
    rows, others = rows[rows >= 250] - 250, positions[250:]
    assert np.isin(KDTree(others).query(others[rows], 7)[1][:, 1:], rows).mean() > 0.88


@pytest.mark.parametrize("repeated", [None, *range(0, 40, 7)])
def test_one_repeated_id_is_found_in_any_range(folder, monkeypatch, repeated):
    monkeypatch.setattr(ids, "IDS_AT_ONCE", 16)
    paths = [folder / "a.npy", folder / "b.npy"]
    for path, numbers in zip(paths, (range(40), [repeated, *range(40, 80)]), strict=True):
        ids.save_hashes(pd.Index(map(str, numbers)), path)
    assert ids.any_repeats(paths) == (repeated is not None)
