import gzip
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import cytokey as ck

COSMX_COUNTS = "fov,cell_ID,CD3E,NEGR1,Negative1,SystemControl1\n1,0,9,9,9,9\n1,1,2,0,1,0\n2,1,0,5,0,3\n"
COSMX_CELLS = (
    "fov,cell_id,cell_ID,slide_ID,CenterX_global_px,CenterY_global_px\n2,c_4_2_1,1,4,30.5,40\n1,c_4_1_1,1,4,10,20\n"
)
FEATURES = [
    ("ENSG00000010610", "CD4", "Gene Expression"),
    ("CD4", "CD4", "Antibody Capture"),
    ("HLA", "HLA-A/B/C", "Protein Expression"),
    ("N1", "Probe1", "Negative Control Probe"),
    ("T1", "Tomorrow1", "A Control Of Tomorrow"),
    ("ENSG00000090382", "LYZ", "Gene Expression"),
]
FEATURE_COUNTS = np.array([[1, 20, 30, 4, 5, 6], [0, 70, 0, 0, 8, 9]])


@pytest.fixture
def vendor(shared):
    return shared / "data" / "vendor"


def write_cosmx(folder, name="a", counts=COSMX_COUNTS, cells=COSMX_CELLS):
    folder.mkdir(exist_ok=True)
    for kind, text in (("exprMat", counts), ("metadata", cells)):
        (folder / f"{name}_{kind}_file.csv.gz").write_bytes(gzip.compress(text.encode()))
    return folder


def write_h5(path):
    matrix = sp.csr_matrix(FEATURE_COUNTS)
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/shape"], file["matrix/barcodes"] = matrix.shape[::-1], np.array([b"aaa-1", b"bbb-1"])
        for name, values in zip(("id", "name", "feature_type"), zip(*FEATURES, strict=True), strict=True):
            file[f"matrix/features/{name}"] = np.array(values, "S")
    return path


def write_mtx(folder, prefix=""):
    folder.mkdir(exist_ok=True)
    scipy.io.mmwrite(folder / f"{prefix}matrix.mtx", sp.coo_matrix(FEATURE_COUNTS.T))
    (folder / f"{prefix}features.tsv").write_text("".join("\t".join(row) + "\n" for row in FEATURES))
    (folder / f"{prefix}barcodes.tsv").write_text("aaa-1\nbbb-1\n")
    return folder


@pytest.mark.parametrize("name", ["CosMx_DBKero_Tiny", "CosMx_small", "S01_prot"])
def test_cosmx_samples_agree_with_pandas(vendor, name):
    counts, cells = (
        pd.read_csv(next((vendor / name).glob(pattern)), compression=None, index_col=["fov", "cell_ID"])
        for pattern in ("*exprMat*", "*metadata*")
    )
    counts = counts.query("cell_ID > 0")
    probes = counts.filter(like="NegPrb")
    adata = ck.read(vendor / name)
    values = adata.obsm["protein"] if name == "S01_prot" else adata.to_df()
    assert adata.n_vars == (0 if name == "S01_prot" else values.shape[1])
    assert values.columns.tolist() == counts.columns.drop(probes.columns).tolist()
    np.testing.assert_allclose(values, counts[values.columns], rtol=1e-6)
    np.testing.assert_allclose(adata.obsm["spatial"], cells.loc[counts.index].filter(regex="Center._global"))
    assert np.all(adata.obs.get("negative_probe_counts", 0) == probes.sum(axis=1).to_numpy())
    assert adata.uns.get("n_negative_probes", 0) == probes.shape[1]


@pytest.mark.parametrize("name", ["MERSCOPE_small", "Merfish_Tiny"])
def test_merscope_samples_agree_with_pandas(vendor, name):
    counts, cells = (pd.read_csv(file, index_col=0) for file in sorted((vendor / name).glob("*.csv")))
    adata = ck.read(vendor / name)
    assert adata.to_df().to_dict("split") == counts.rename(index=str).to_dict("split")
    np.testing.assert_allclose(adata.obsm["spatial"], cells.loc[counts.index, ["center_x", "center_y"]])


def test_xenium_sample(vendor):
    adata = ck.read(vendor / "Xenium_small")
    with h5py.File(vendor / "Xenium_small" / "cell_feature_matrix.h5") as file:
        assert (adata.shape, adata.X.sum()) == ((6, 4), file["matrix/data"][:].sum())
    cells = pd.read_csv(vendor / "Xenium_small" / "cells.csv.gz")
    np.testing.assert_allclose(adata.obsm["spatial"], cells[["x_centroid", "y_centroid"]])


@pytest.mark.parametrize(
    ("h5", "folder"),
    [
        ("1.2.0/filtered_gene_bc_matrices_h5.h5", "1.2.0/filtered_gene_bc_matrices/hg19_chr21"),
        ("3.0.0/filtered_feature_bc_matrix.h5", "3.0.0/filtered_feature_bc_matrix"),
    ],
)
def test_10x_samples_agree_in_both_forms(vendor, h5, folder):
    first, second = ck.read(vendor / "10x" / h5), ck.read(vendor / "10x" / folder)
    pd.testing.assert_frame_equal(first.to_df(), second.to_df())
    assert (first.X != scipy.io.mmread(next((vendor / "10x" / folder).glob("matrix*"))).T).nnz == 0


def test_10x_samples_with_several_genomes_and_integer_ids(vendor):
    adata = ck.read(vendor / "10x/1.2.0/multiple_genomes.h5")
    assert adata.var["genome"].value_counts().to_dict() == {"another_genome": 343, "hg19_chr21": 343}
    assert adata[:, adata.var["genome"] == "hg19_chr21"].X.sum() == 12
    assert ck.read(vendor / "10x/int-ids").var["gene_ids"].iloc[:1].to_dict() == {"Pwwp4b": "574405"}


@pytest.mark.parametrize("write", [lambda path: write_h5(path / "a.h5"), write_mtx, lambda p: write_mtx(p, "GSM1_")])
def test_splits_genes_proteins_and_controls(tmp_path, write):
    adata = ck.read(write(tmp_path))
    assert adata.to_df().to_dict("list") == {"CD4": [1, 0], "LYZ": [6, 9]}
    assert adata.obsm["protein"].to_dict("list") == {"CD4": [20, 70], "HLA-A-B-C": [30, 0]}
    assert adata.obs.to_dict("list") == {"negative_probe_counts": [4, 0], "other_control_counts": [5, 8]}


def test_xenium_scales_proteins_and_joins_cells_by_id(tmp_path):
    with h5py.File(write_h5(tmp_path / "cell_feature_matrix.h5"), "a") as file:
        file.attrs["protein_scaling_factor"] = 10
    write_mtx(tmp_path / "cell_feature_matrix")
    cells = pd.DataFrame({"cell_id": [b"bbb-1", b"aaa-1"], "x_centroid": [3.0, 1], "y_centroid": [4.0, 2]})
    cells.to_parquet(tmp_path / "cells.parquet")
    adata = ck.read(tmp_path)
    assert adata.obsm["protein"]["CD4"].tolist() == [2, 7]
    assert adata.obsm["spatial"].tolist() == [[1, 2], [3, 4]]
    assert ck.read(tmp_path / "cell_feature_matrix").obsm["spatial"].tolist() == [[1, 2], [3, 4]]


def excel(text):
    return "\ufeffRun 3;\r\n\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", ";\r\n;;\r\n")


@pytest.mark.parametrize("save", [str, excel])
def test_cosmx_joins_by_fov_and_cell(tmp_path, save):
    adata = ck.read(write_cosmx(tmp_path, "a", save(COSMX_COUNTS), save(COSMX_CELLS)))
    assert adata.to_df().to_dict("index") == {"c_4_1_1": {"CD3E": 2, "NEGR1": 0}, "c_4_2_1": {"CD3E": 0, "NEGR1": 5}}
    assert adata.obsm["spatial"].tolist() == [[10, 20], [30.5, 40]]
    assert adata.obs[["slide", "fov", "negative_probe_counts"]].to_numpy().tolist() == [["a", 1, 1], ["a", 2, 0]]


def test_joins_slides_by_gene_name(tmp_path):
    write_cosmx(tmp_path / "one", "a")
    write_cosmx(tmp_path / "two", "b", COSMX_COUNTS.replace("CD3E,NEGR1", "NEGR1,CD3E"))
    (tmp_path / "two" / "b_exprMat_file.csv").write_text(COSMX_COUNTS.replace("CD3E,NEGR1", "NEGR1,CD3E"))
    adata = ck.read(tmp_path)
    assert adata.to_df()["CD3E"].to_dict() == {"a_c_4_1_1": 2, "a_c_4_2_1": 0, "b_c_4_1_1": 0, "b_c_4_2_1": 5}
    assert adata.obs["slide"].tolist() == ["a", "a", "b", "b"]
    assert (adata.obsm["spatial"].shape, adata.uns["n_negative_probes"]) == ((4, 2), 1)
    write_cosmx(tmp_path / "three", "c", COSMX_COUNTS.replace("CD3E", "CD4"))
    with pytest.raises(ck.DataError, match="'a' and 'c' have different panels"):
        ck.read(tmp_path)


@pytest.mark.parametrize(
    ("counts", "cells", "cause"),
    [
        (COSMX_COUNTS, COSMX_CELLS[:-5], "metadata_file.csv.gz.*cut short"),
        (COSMX_COUNTS, COSMX_CELLS[: COSMX_CELLS.index("1,c_4_1")], "lacks 1 of the 2 cells .* 'c_4_1_1'"),
        (COSMX_COUNTS, "", "metadata_file.csv.gz is empty"),
        (COSMX_COUNTS, COSMX_CELLS.replace("30.5", ""), "'c_4_2_1' has no plain numbers"),
        (COSMX_COUNTS + "2,1,0,0,0,0\n", COSMX_CELLS, "'c_4_2_1' stands twice"),
        (COSMX_COUNTS.replace("cell_ID", "id"), COSMX_CELLS, "needs the columns fov and cell_ID"),
    ],
    ids=range(6),
)
def test_refuses_a_damaged_cosmx_export(tmp_path, counts, cells, cause):
    with pytest.raises(ck.CytokeyError, match=cause):
        ck.read(write_cosmx(tmp_path, "a", counts, cells))


def test_warns_of_cells_without_counts(tmp_path):
    with pytest.warns(UserWarning, match="1 of its cells have no row of counts"):
        assert ck.read(write_cosmx(tmp_path, counts=COSMX_COUNTS.removesuffix("2,1,0,5,0,3\n"))).n_obs == 1


@pytest.mark.parametrize("share", [0, 0.7])
@pytest.mark.parametrize("name", ["a.h5", "a.h5ad", "matrix.mtx", "features.tsv", "barcodes.tsv"])
def test_refuses_files_that_are_cut_short(tmp_path, name, share):
    ck.write(ck.read(write_h5(write_mtx(tmp_path) / "a.h5")), tmp_path / "a.h5ad")
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(share * (len(content) - 4))])
    with pytest.raises(ck.CytokeyError, match=r"empty|cut short|must be whole"):
        ck.read(tmp_path if name.endswith(".tsv") else tmp_path / name)


@pytest.mark.parametrize(("old", "new"), [("6 2 9", "6 2"), ("6 2 9", "6 2 99"), ("1 1 1", "7 1 1"), ("general", "")])
def test_refuses_a_damaged_matrix_market_file(tmp_path, old, new):
    path = write_mtx(tmp_path) / "matrix.mtx"
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ck.DataError, match=r"damaged|does not start with"):
        ck.read(path)


def test_says_what_to_name_instead(tmp_path):
    (tmp_path / "pbmc.h5ad").touch()
    (tmp_path / "pbmc.rds").touch()
    for name, remedy in {"": "Name the file .*pbmc.h5ad", "pbmc.h5d": "Did you mean", "pbmc.rds": "From R"}.items():
        with pytest.raises(ck.DataError, match=remedy):
            ck.read(tmp_path / name)
    shutil.copytree(write_mtx(tmp_path / "raw_feature_bc_matrix"), tmp_path / "other")
    with pytest.raises(ck.DataError, match="several data sets"):
        ck.read(tmp_path)
    (write_mtx(tmp_path / "filtered_feature_bc_matrix") / "barcodes.tsv").unlink()
    with pytest.raises(ck.DataError, match=r"filtered_feature_bc_matrix.*barcodes.tsv is missing"):
        ck.read(tmp_path)
