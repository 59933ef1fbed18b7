import pandas as pd
import pytest

import cytokey as ck

WITHOUT = {"kind": "hierarchy", "format": 1, "name": "short", "extend": "tissue", "drop_types": ["endothelial"]}


@pytest.fixture(scope="module")
def runs():
    return [ck.run(ck.simulate(600), spec) for spec in (WITHOUT, "tissue")]


def test_moves_say_which_cells_went_where(runs):
    old, new = (run.adata.obs["cytokey"].astype(str) for run in runs)
    moves = ck.diff(*runs)
    assert moves.cells.index.tolist() == old.index[old != new].tolist()
    n_cells = ((old == "unknown") & (new == "endothelial")).sum()
    assert moves.table.iloc[0].tolist() == ["unknown", "endothelial", n_cells, n_cells / (old == "unknown").sum()]
    assert f"{n_cells}  unknown -> endothelial" in str(moves)


def test_cells_are_paired_by_name(runs):
    adata = runs[0].adata
    moves = ck.diff(adata, adata[:99:-1].copy())
    assert str(moves) == "0 of 500 cells moved (0.0%).\nNot compared: 100 cells that only the old result has."


def test_two_runs_on_one_object_need_two_keys(runs):
    adata = ck.simulate(600)
    first = ck.run(adata, WITHOUT)
    assert ck.diff(first, ck.run(adata, "tissue", key_added="second")).cells.equals(ck.diff(*runs).cells)
    with pytest.raises(ck.DataError, match="another key_added"):
        ck.diff(first, ck.run(adata, "tissue"))


@pytest.mark.parametrize("suffix", [".h5ad", ".csv", ".tsv.gz", ".parquet"])
def test_the_command_compares_files(runs, cli, tmp_path, suffix):
    files = [tmp_path / f"{name}{suffix}" for name in ("old", "new")]
    for run, file in zip(runs, files, strict=True):
        ck.write(run.adata, file)
    moves = ck.diff(*runs)
    assert cli("diff", *files, "-o", tmp_path / "moved.csv").out == f"{moves}\n"
    assert pd.read_csv(tmp_path / "moved.csv", index_col="cell_id").to_dict() == moves.cells.to_dict()


def test_what_cannot_be_compared_is_refused(runs):
    adata, others = runs[0].adata, runs[1].adata.copy()
    others.obs_names = "other_" + others.obs_names
    for new, options, message in [
        ("tissue", {}, "two results or two documents"),
        (others, {}, "no cell in common"),
        (runs[1], {"step": "typin"}, "Did you mean 'typing'"),
        (ck.run(ck.simulate(100), "hallmark"), {}, "no cell types"),
    ]:
        with pytest.raises(ck.CytokeyError, match=message):
            ck.diff(adata, new, **options)
