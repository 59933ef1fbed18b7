"""Output folders of pipelines, files as they are deposited, and several segmentations of one region."""

import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import cytokey as ck
from cytokey.io.reading import find_count_files

GENES, IDS = ["CD3E", "LYZ", "MS4A1"], ["ENSG00000198851", "ENSG00000090382", "ENSG00000156738"]
CELLS = ["AAACCTGA-1", "TTTGGTCA-1"]
COUNTS = np.array([[1, 0, 2], [0, 3, 4]])
FEATURES = "".join(f"{gene_id}\t{gene}\tGene Expression\n" for gene_id, gene in zip(IDS, GENES, strict=True))
BARCODES = "".join(f"{cell}\n" for cell in CELLS)
POSITIONS = "GGGGGGGG-1,0,0,0,5,5\nTTTGGTCA-1,1,1,3,40,30\nAAACCTGA-1,1,0,2,20,10\n"
POSITION_COLUMNS = "barcode,in_tissue,array_row,array_col,pxl_row_in_fullres,pxl_col_in_fullres\n"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def put_matrix(path, counts=COUNTS, cells=CELLS):
    """An h5 file, or an mtx file without its lists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix != ".h5":
        with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
            scipy.io.mmwrite(file, sp.coo_matrix(counts.T), symmetry="general")
        return
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(sp.csr_matrix(counts), name)
        file["matrix/shape"], file["matrix/barcodes"] = counts.shape[::-1], np.array(cells, "S")
        file["matrix/features/name"] = np.array(GENES, "S")


def put_outputs(folder, wanted, *others):
    """Matrices with their lists. Only the first has the counts that `assert_read` expects."""
    for name in (wanted, *others):
        put_matrix(folder / name, COUNTS if name == wanted else COUNTS + 7)
        if ".mtx" in name:
            put((folder / name).with_name("features.tsv"), FEATURES)
            put((folder / name).with_name("barcodes.tsv"), BARCODES)


def assert_read(path):
    adata = ck.read(path)
    assert adata.to_df().to_dict("split") == {"index": CELLS, "columns": GENES, "data": COUNTS.tolist()}
    return adata


SAMPLE = "run/outs/per_sample_outs/lung"
SOLO = "run/lung_Solo.out"
LAYOUTS = {
    "Cell Ranger 2": [f"run/outs/{stage}_gene_bc_matrices/hg19/matrix.mtx" for stage in ("filtered", "raw")],
    "Cell Ranger 2, h5": [
        "run/outs/filtered_gene_bc_matrices_h5.h5",
        "run/outs/filtered_gene_bc_matrices/hg19/matrix.mtx",
        "run/outs/filtered_gene_bc_matrices/mm10/matrix.mtx",
    ],
    "count": ["run/outs/filtered_feature_bc_matrix/matrix.mtx.gz", "run/outs/raw_feature_bc_matrix.h5"],
    "raw alone": ["run/outs/raw_feature_bc_matrix.h5", "run/outs/raw_feature_bc_matrix/matrix.mtx.gz"],
    "multi": [
        f"{SAMPLE}/count/sample_filtered_feature_bc_matrix.h5",
        f"{SAMPLE}/count/sample_filtered_feature_bc_matrix/matrix.mtx.gz",
        f"{SAMPLE}/count/sample_raw_feature_bc_matrix.h5",
        "run/outs/multi/count/raw_feature_bc_matrix/matrix.mtx.gz",
    ],
    "multi, version 6": [
        f"{SAMPLE}/count/sample_feature_bc_matrix/matrix.mtx.gz",
        "run/outs/multi/count/raw_feature_bc_matrix.h5",
    ],
    "multi, with a pool": [f"{SAMPLE}/sample_filtered_feature_bc_matrix.h5", "run/outs/filtered_feature_bc_matrix.h5"],
    "STARsolo": [
        f"{SOLO}/GeneFull/filtered/matrix.mtx",
        f"{SOLO}/GeneFull/raw/matrix.mtx",
        f"{SOLO}/GeneFull/raw/UniqueAndMult-EM.mtx",
        f"{SOLO}/Velocyto/filtered/spliced.mtx",
        f"{SOLO}/SJ/raw/matrix.mtx",
    ],
    "STARsolo, raw": [f"{SOLO}/Gene/raw/{name}.mtx" for name in ("matrix", "UniqueAndMult-Uniform")],
    "Visium HD": [
        "run/outs/segmented_outputs/filtered_feature_cell_matrix.h5",
        "run/outs/segmented_outputs/raw_feature_cell_matrix.h5",
        "run/outs/binned_outputs/square_008um/filtered_feature_bc_matrix.h5",
    ],
    "GEO": ["GSE1_RAW/GSM1_lung_filtered_feature_bc_matrix.h5", "GSE1_RAW/GSM1_lung_raw_feature_bc_matrix.h5"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_the_one_best_matrix_from_any_folder_above_it(tmp_path, layout):
    put_outputs(tmp_path, *LAYOUTS[layout])
    for folder in (tmp_path / LAYOUTS[layout][0]).relative_to(tmp_path).parents:
        assert_read(tmp_path / folder)


@pytest.mark.parametrize(
    "names",
    [
        [f"outs/per_sample_outs/{sample}/count/sample_filtered_feature_bc_matrix.h5" for sample in "ab"],
        [f"Solo.out/{features}/filtered/matrix.mtx" for features in ("Gene", "GeneFull")],
        [f"outs/binned_outputs/square_{size}um/filtered_feature_bc_matrix.h5" for size in ("008", "016")],
        ["a/outs/filtered_feature_bc_matrix.h5", "b/outs/raw_feature_bc_matrix.h5"],
        ["GSM1_filtered_feature_bc_matrix.h5", "GSM2_matrix.mtx"],
    ],
)
def test_asks_between_matrices_of_which_none_replaces_the_other(tmp_path, names):
    put_outputs(tmp_path, *names)
    with pytest.raises(ck.DataError, match=f"several data sets.*{names[0]}, .*{names[1]}"):
        ck.read(tmp_path)
    assert_read(tmp_path / names[0])


@pytest.mark.parametrize(
    "names",
    [
        "GSM{0}_lung_matrix.mtx.gz GSM{0}_lung_features.tsv.gz GSM{0}_lung_barcodes.tsv.gz",
        "s{0}.matrix.mtx.gz s{0}.genes.tsv.gz s{0}.barcodes.tsv.gz",
        "s{0}_counts.mtx s{0}_genes.txt s{0}_cells.txt",
        "matrix_s{0}.mtx features_s{0}.tsv barcodes_s{0}.tsv",
        "GSM{0}_countMatrix.mtx GSM{0}_geneNames.csv GSM{0}_cellIDs.csv",
        "GSM{0}_raw_matrix.mtx GSE9_features.tsv.gz GSM{0}_raw_barcodes.tsv",
    ],
)
def test_pairs_a_matrix_with_its_own_lists(tmp_path, names):
    for sample in (11, 1):
        matrix, features, barcodes = (tmp_path / name for name in names.format(sample).split())
        put_matrix(matrix, COUNTS * sample)
        put(features, FEATURES if sample == 1 else FEATURES.replace("LYZ", "CD4"))
        put(barcodes, BARCODES.replace("-1", f"-{sample}"))
    assert_read(matrix)
    with pytest.raises(ck.DataError, match="several data sets"):
        ck.read(tmp_path)
    barcodes.unlink()
    with pytest.raises(ck.DataError, match=r"barcodes\.tsv is missing"):
        ck.read(matrix)


def from_r(names):
    return '"x"\n' + "".join(f'"{row}" "{name}"\n' for row, name in enumerate(names, 1))


@pytest.mark.parametrize("counts", [COUNTS, COUNTS.T], ids=["genes by cells", "cells by genes"])
@pytest.mark.parametrize(
    ("features", "barcodes"),
    [
        (FEATURES, BARCODES),
        ("id\tname\ttype\n" + FEATURES, "barcode\n" + BARCODES),
        ("x\n" + "\n".join(GENES), "x\r\n" + BARCODES.replace("\n", "\r\n")),
        (from_r(GENES), from_r(CELLS)),
        (pd.Series(GENES).to_csv(), pd.Series(CELLS).to_csv()),
        (pd.DataFrame({"ensembl": IDS, "chr": "1", "external": GENES}).to_csv(index=False), "bc_wells\n" + BARCODES),
        (pd.DataFrame(IDS, GENES).to_csv(header=False, sep="\t"), BARCODES.replace("\n", "\tT cell\n")),
    ],
    ids=range(7),
)
def test_reads_lists_however_they_were_saved(tmp_path, features, barcodes, counts):
    put_matrix(tmp_path / "matrix.mtx", counts)
    put(tmp_path / "features.tsv", features)
    put(tmp_path / "barcodes.tsv", barcodes)
    assert_read(tmp_path)


def test_numbers_may_be_the_ids_of_cells(tmp_path):
    put_outputs(tmp_path, "matrix.mtx")
    put(tmp_path / "barcodes.tsv", "1\tT cell\n2\tT cell\n")
    assert ck.read(tmp_path).obs_names.tolist() == ["1", "2"]


def test_keeps_what_a_list_says_about_its_cells(tmp_path):
    put_outputs(tmp_path, "matrix.mtx")
    cells = pd.DataFrame({"donor": "a", "barcode": CELLS, "pos_x": [1, 3], "pos_y": [2, 4]})
    cells.to_csv(tmp_path / "barcodes.tsv", sep="\t", index=False)
    adata = assert_read(tmp_path)
    assert (adata.obs["donor"].tolist(), adata.obsm["spatial"].tolist()) == (["a", "a"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("barcodes.tsv", BARCODES + "CCCCCCCC-1\n"),
        ("barcodes.tsv", f"barcode\n{CELLS[0]}\n"),
        ("features.tsv", "LYZ\nCD3E\nMS4A1\nCD4\n"),
    ],
)
def test_never_shifts_a_list_by_a_row(tmp_path, name, text):
    put_outputs(tmp_path, "matrix.mtx")
    put(tmp_path / name, text)
    with pytest.raises(ck.DataError, match="must be whole and of one run"):
        ck.read(tmp_path)


@pytest.mark.parametrize(
    ("matrix", "name", "header"),
    [
        ("filtered_feature_bc_matrix.h5", "spatial/tissue_positions.csv", POSITION_COLUMNS),
        ("filtered_feature_bc_matrix.h5", "spatial/tissue_positions.parquet", POSITION_COLUMNS),
        ("filtered_feature_bc_matrix/matrix.mtx.gz", "spatial/tissue_positions_list.csv", ""),
        ("V1_Brain_filtered_feature_bc_matrix.h5", "spatial/tissue_positions_list.csv", POSITION_COLUMNS),
        ("GSM1_A1_matrix.mtx.gz", "GSM1_A1_tissue_positions_list.csv.gz", ""),
    ],
)
@pytest.mark.filterwarnings("error")
def test_places_visium_spots(tmp_path, matrix, name, header):
    put_outputs(tmp_path, matrix)
    put(tmp_path / name, header + POSITIONS)
    if name.endswith("parquet"):
        pd.read_csv(tmp_path / name).to_parquet(tmp_path / name)
    adata = assert_read(tmp_path)
    assert (adata.obsm["spatial"].tolist(), adata.obs["array_col"].tolist()) == ([[10, 20], [30, 40]], [2, 3])


def test_never_takes_another_slides_positions(tmp_path):
    put_outputs(tmp_path, "a_filtered_feature_bc_matrix.h5", "b_filtered_feature_bc_matrix.h5")
    put(tmp_path / "spatial/tissue_positions_list.csv", POSITIONS)
    put(tmp_path / "b_spatial/tissue_positions_list.csv", POSITIONS.replace("20,10", "2,1"))
    assert "spatial" not in ck.read(tmp_path / "a_filtered_feature_bc_matrix.h5").obsm
    assert ck.read(tmp_path / "b_filtered_feature_bc_matrix.h5").obsm["spatial"][0].tolist() == [1, 2]


def test_places_segmented_cells_at_their_centroids(tmp_path):
    def outlines(rings):
        cells = [
            {"geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"cell_id": cell}}
            for cell, ring in rings.items()
        ]
        return json.dumps({"type": "FeatureCollection", "features": cells})

    square, triangle = [[0, 0], [1, 0], [2, 0], [4, 0], [4, 2], [0, 2], [0, 0]], [[9, 9], [9, 12], [15, 9], [9, 9]]
    source = tmp_path / "segmented_outputs" / "cell_segmentations.geojson"
    put_matrix(source.with_name("filtered_feature_cell_matrix.h5"), cells=["cellid_000000007-1", "cellid_000000012-1"])
    put(source, outlines({12: triangle, 3: square, 7: square}))
    assert ck.read(tmp_path).obsm["spatial"].tolist() == [[2, 1], [11, 10]]
    put(source, outlines({7: square}))
    with pytest.warns(UserWarning, match="no outline for 1 cells"):
        assert ck.read(tmp_path).n_obs == 2
    for text, cause in {outlines({1: square}): "none of the cells", outlines({7: square})[:-9]: "cut short"}.items():
        put(source, text)
        with pytest.raises(ck.DataError, match=cause):
            ck.read(tmp_path)


def test_a_zipped_store_is_a_store(tmp_path):
    (tmp_path / "cells.zarr.zip").touch()
    assert find_count_files(tmp_path / "cells.zarr.zip")[0].reader == "stores:read"


def put_region(path, places, xy=("center_x", "center_y")):
    put(path, pd.DataFrame({"CD3E": np.arange(len(places))}).to_csv(index_label="cell"))
    metadata = path.with_name(path.name.replace("cell_by_gene", "cell_metadata"))
    put(metadata, pd.DataFrame(places, columns=xy).to_csv(index_label="EntityID"))


@pytest.mark.parametrize(
    "names",
    [
        ["cell_by_gene.csv", "cellpose_cell_by_gene.csv"],
        ["cell_by_gene.csv", "cell_by_gene_cellpose.csv"],
        ["cell_by_gene.csv", "mine_cell_by_gene.csv"],
        ["r0_cellpose2_cell_by_gene.csv", "r0_watershed_cell_by_gene.csv"],
        ["r0/cell_by_gene.csv", "r0/second_try/cell_by_gene.csv"],
        ["baysor/cell_by_gene.csv", "cellpose/cell_by_gene.csv"],
    ],
)
def test_asks_which_segmentation_and_pairs_each_with_its_metadata(tmp_path, names):
    for number, name in enumerate(names):
        put_region(tmp_path / name, [[number, 5]])
    with pytest.raises(ck.DataError, match="two segmentations of one region"):
        ck.read(tmp_path)
    assert [ck.read(tmp_path / name).obsm["spatial"].tolist() for name in names] == [[[0, 5]], [[1, 5]]]


@pytest.mark.parametrize(
    "names",
    [
        ["lung/outs/cell_feature_matrix.h5", "lung_resegmented/outs/cell_feature_matrix.h5"],
        ["S1_exprMat_file.csv", "S1_reseg_exprMat_file.csv"],
    ],
)
def test_asks_which_segmentation_of_other_vendors(tmp_path, names):
    for name in names:
        put(tmp_path / name, "")
    with pytest.raises(ck.DataError, match="two segmentations of one region"):
        ck.read(tmp_path)


def test_knows_a_second_segmentation_by_where_its_cells_lie(tmp_path):
    random = np.random.default_rng(0)
    places = random.uniform(0, 500, (2000, 2))
    put_region(tmp_path / "cellpose_a_cell_by_gene.csv", places)
    put_region(tmp_path / "cellpose_b_cell_by_gene.csv", random.uniform(0, 500, (1500, 2)))
    assert ck.read(tmp_path).obs["slide"].value_counts().to_dict() == {"cellpose_a": 2000, "cellpose_b": 1500}
    put_region(tmp_path / "march_cell_by_gene.csv", places[:1700] + random.normal(0, 1, (1700, 2)))
    with pytest.raises(ck.DataError, match=r"cellpose_a_.* and .*march_.*lie in the same places"):
        ck.read(tmp_path)


def test_joins_slides_whose_names_only_resemble_segmentations(tmp_path):
    random = np.random.default_rng(0)
    for prefix in ("", "segment1_", "segment2_"):
        put_region(tmp_path / f"{prefix}cell_by_gene.csv", random.uniform(0, 500, (300, 2)))
    assert ck.read(tmp_path).obs["slide"].value_counts().tolist() == [300, 300, 300]


def test_metadata_may_spell_its_coordinates_otherwise(tmp_path):
    put_region(tmp_path / "cell_by_gene.csv", [[1, 2]], xy=("centroid_x", "centroid_y"))
    assert ck.read(tmp_path).obsm["spatial"].tolist() == [[1, 2]]


def test_lists_beside_a_matrix_are_split_whatever_stands_in_their_first_rows(tmp_path):
    (tmp_path / "matrix.mtx").write_text("%%MatrixMarket matrix coordinate integer general\n2 3 1\n1 1 3\n")
    (tmp_path / "features.tsv").write_text("My genes\t\n\t\nENSG00000198851\tCD3E\nENSG00000177455\tCD19\n")
    (tmp_path / "barcodes.csv").write_text("barcode,sample\nAAAC-1,lung; left\nAAAG-1,lung\nAAAT-1,gut\n")
    adata = ck.read(tmp_path)
    assert adata.var_names.tolist() == ["CD3E", "CD19"]
    assert adata.obs_names.tolist() == ["AAAC-1", "AAAG-1", "AAAT-1"]
