import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.io import cell_tables
from cytokey.io.store_writing import storable_copy

LABELS = ["=1+1", 'T, "naïve"', "@x", "B\tcell"]


@pytest.fixture
def results():
    obs = pd.DataFrame({"mine": 1, "k_t": pd.Categorical(LABELS), "k_t_p": [0.5, 1, -0.25, 0]}, [*"abc", "-d"])
    steps = {
        "m": {"format": 1, "do": "modes", "prefix": "k_m", "obs": [], "obsm": ["k_m_modes"]},
        "t": {"format": 1, "do": "typing", "prefix": "k_t", "obs": ["k_t", "k_t_p"], "obsm": ["k_t_probabilities"]},
    }
    obsm = {"k_m_modes": pd.DataFrame({"+set_mode1": np.arange(4, dtype=np.float32)}, obs.index)}
    return ad.AnnData(obs=obs, obsm=obsm, uns={"k": {"steps": steps}})


@pytest.mark.parametrize("name", ["a.csv", "a.CSV", "a.tsv", "a.csv.gz"])
def test_text_keeps_formulas_as_text(tmp_path, monkeypatch, results, name):
    monkeypatch.setattr(cell_tables, "BLOCK_VALUES", 12)
    monkeypatch.setattr(cell_tables, "MIN_BLOCK_ROWS", 1)
    ck.write(results, tmp_path / name, key="k")
    assert pd.read_csv(tmp_path / name, sep="\t" if "tsv" in name else ",").to_dict("list") == {
        "cell_id": ["a", "b", "c", "'-d"],
        "k_t": ["'=1+1", 'T, "naïve"', "'@x", "B\tcell"],
        "k_t_p": [0.5, 1, -0.25, 0],
        "'+set_mode1": [0, 1, 2, 3],
    }


def test_parquet_keeps_values_and_types(tmp_path, monkeypatch, results):
    monkeypatch.setattr(cell_tables, "BLOCK_VALUES", 12)
    monkeypatch.setattr(cell_tables, "MIN_BLOCK_ROWS", 1)
    ck.write(results, tmp_path / "a.parquet", key="k")
    expected = results.obs.drop(columns="mine").join(results.obsm["k_m_modes"]).reset_index(names="cell_id")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), expected, check_categorical=False)


def test_cell_groups(tmp_path, results):
    ck.write(results[:1], tmp_path / "a.csv", key="k", cell_groups="mine")
    assert (tmp_path / "a.csv").read_text() == "cell_id,group\na,1\n"
    ck.write(results, tmp_path / "b.csv", key="k", cell_groups=True)
    assert pd.read_csv(tmp_path / "b.csv")["group"][0] == "'=1+1"


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_stores_read_back_and_leave_the_object_alone(tmp_path, results, name):
    results.obs["CD4/CD8"] = ["x", "x", "y", None]
    before = results.obs.copy()
    ck.write(results, tmp_path / name)
    pd.testing.assert_frame_equal(results.obs, before)
    again = ck.read(tmp_path / name)
    assert again.obs["CD4-CD8"].tolist()[:3] == ["x", "x", "y"]
    for adata, table in ((results, "before.csv"), (again, "after.csv")):
        ck.write(adata, tmp_path / table, key="k")
    assert (tmp_path / "before.csv").read_text() == (tmp_path / "after.csv").read_text()


@pytest.mark.parametrize("backed", [None, "r"])
def test_stores_keep_every_part(tmp_path, backed):
    adata = ck.simulate(20)
    adata.raw, adata.layers["twice"], adata.obsp["links"] = adata, 2 * adata.X, np.eye(20)
    adata.write_h5ad(tmp_path / "a.h5ad")
    ck.write(ad.read_h5ad(tmp_path / "a.h5ad", backed=backed), tmp_path / "b.h5ad")
    again = ck.read(tmp_path / "b.h5ad")
    assert again.X.sum() == again.raw.X.sum() == again.layers["twice"].sum() / 2 == adata.X.sum()
    assert (list(again.obsp), list(again.obsm)) == (["links"], list(adata.obsm))


def test_a_failure_or_refusal_leaves_the_old_file(tmp_path, results):
    (target := tmp_path / "a.h5ad").write_text("old")
    with pytest.raises(ck.CytokeyError, match="exists"):
        ck.write(results, target)
    results.uns["odd"] = object()
    with pytest.raises(ck.CytokeyError, match=r"was not written: .*'odd'"):
        ck.write(results, target, force=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.xlsx", {}, "names no format"),
        ("a.csv", {}, "no results under 'cytokey'.* Set key"),
        ("a.parquet", {"cell_groups": True}, "End the name in .csv"),
        ("a.csv", {"cell_groups": "min"}, "Did you mean 'mine'"),
    ],
)
def test_refuses_with_a_remedy(tmp_path, results, name, options, cause):
    with pytest.raises(ck.CytokeyError, match=cause):
        ck.write(results, tmp_path / name, **options)


def test_saving_copies_no_table_and_renames_none_of_the_users(results):
    results.obsm["k_m_modes"].columns = ["a/b"]
    stored = storable_copy(results).obsm["k_m_modes"]
    assert (stored.columns.tolist(), results.obsm["k_m_modes"].columns.tolist()) == (["a-b"], ["a/b"])
    assert np.shares_memory(stored.to_numpy(), results.obsm["k_m_modes"].to_numpy())


IDS = ["aaaabbcc-1", "ppppaaaa-1", "aaaabbcc-1", "cdefghij-1"]


@pytest.mark.filterwarnings("ignore:Each slide's groups", "ignore:Observation names")
@pytest.mark.parametrize(
    ("names", "columns", "ids"),
    [
        ("0123", {"cell_id": IDS, "slide": list("aabb")}, IDS),
        ("0123", {"cell_id": [cell.encode() for cell in IDS], "sample": list("aabb")}, IDS),
        ([f"{slide}_{cell}" for slide, cell in zip("aabb", IDS, strict=True)], {}, IDS),
        ([f"{cell}-{n // 2}" for n, cell in enumerate(IDS)], {"batch": list("aabb")}, IDS),
        (["a_7", "a_8", "b_7", "b_9"], {"slide": list("aabb")}, ["7", "8", "7", "9"]),
        (["7-a", "8-a", "7-b", "9-b"], {"slide": list("aabb")}, ["7", "8", "7", "9"]),
        (["7_a", "8_a", "7_b", "9_b"], {}, ["7", "8", "7", "9"]),
        ("0123", {"cell_id": [7.0, 8, 6, 9], "library_id": list("aabb")}, ["7", "8", "6", "9"]),
    ],
)
def test_cell_groups_have_the_instruments_ids_in_a_file_for_each_slide(tmp_path, names, columns, ids):
    adata = ad.AnnData(obs=pd.DataFrame({"type": list("TBBT"), **columns}, list(names)))
    ck.write(adata, tmp_path / "groups.csv", cell_groups="type")
    assert {file.name: file.read_text().split() for file in tmp_path.iterdir()} == {
        "groups_a.csv": ["cell_id,group", f"{ids[0]},T", f"{ids[1]},B"],
        "groups_b.csv": ["cell_id,group", f"{ids[2]},B", f"{ids[3]},T"],
    }


def test_cell_groups_of_one_slide_with_two_samples_stay_together(tmp_path):
    obs = pd.DataFrame({"type": list("TB"), "sample": list("ab")}, [f"run1_{cell}" for cell in IDS[:2]])
    ck.write(ad.AnnData(obs=obs), tmp_path / "groups.csv", cell_groups="type")
    assert pd.read_csv(tmp_path / "groups.csv")["cell_id"].tolist() == IDS[:2]


def test_cell_groups_refuse_ids_that_repeat_without_a_slide(tmp_path):
    obs = pd.DataFrame({"type": list("TBBT"), "cell_id": IDS}, list("0123"))
    with pytest.raises(ck.DataError, match="'aaaabbcc-1' stands twice"):
        ck.write(ad.AnnData(obs=obs), tmp_path / "groups.csv", cell_groups="type")
