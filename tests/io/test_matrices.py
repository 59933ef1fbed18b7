import contextlib
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import cytokey as ck
from cytokey.io import delimited
from cytokey.io.delimited import parse_digits
from cytokey.markers.symbols import TABLES

CLEAN = "cell,CD3E,LYZ,MS4A1\na,0,12,1\nb,3,0,0\nc,0,0,250\n"
COUNTS = [[0, 12, 1], [3, 0, 0], [0, 0, 250]]


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        (tmp_path / "counts.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return ck.read(tmp_path / "counts.csv", **options)

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        gzip.compress(CLEAN.encode()),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Counts, run 3\n\n" + CLEAN.replace("\n", "\n\n"),
        "Counts;;;;\n;;;;\n" + CLEAN.replace(",", ";").replace("\n", ";\n;;;;\n"),
        '"CD3E" "LYZ" "MS4A1"\n"a" 0 12 1\n"b" 3 0 0\n"c" 0 0 250\n',
        '"","cell","CD3E","LYZ","MS4A1"\n"1","a","0","12","1"\n"2","b",3,0,0\n"3","c",0,0,2.5e+02\n',
        ",CD3E,LYZ,MS4A1\na,0.0,12.0,1.0\nb,3.0,0.0,0.0\nc,0.0,0.0,250.0\n",
        "cell;CD3E;LYZ;MS4A1\na;0,00;12,00;1,00\nb;3,00;0;0\nc;0;0;250,00\n",
        "CD3E,LYZ,MS4A1,barcode\n0,12,1,a\n3,0,0,b\n0,0,250,c\n",
        CLEAN + "Total,3,12,251\n",
        ",a,b,c\nCD3E,0,3,0\nLYZ,12,0,0\nMS4A1,1,0,250\n",
        "id,symbol,a,b,c\nENSG00000198851,CD3E,0,3,0\nENSG00000090382,LYZ,12,0,0\nENSG00000156738,MS4A1,1,0,250\n",
    ],
    ids=range(17),
)
def test_reads_a_matrix_however_it_was_saved(read, monkeypatch, content):
    monkeypatch.setattr(delimited, "BLOCK_VALUES", 5)
    adata = read(content)
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (["a", "b", "c"], ["CD3E", "LYZ", "MS4A1"])
    assert (adata.X.format, adata.X.dtype, adata.X.toarray().tolist()) == ("csr", np.int32, COUNTS)


def test_keeps_descriptions_of_cells_out_of_the_counts(read):
    adata = read('cell,x,y,cluster,kind,CD3E,Blank-1\n007,1.5,2,4,"T, naïve",3,1\n008,3,4,5,B,0,2\n')
    assert adata.to_df().to_dict() == {"CD3E": {"007": 3, "008": 0}}
    assert adata.obsm["spatial"].tolist() == [[1.5, 2], [3, 4]]
    assert adata.obs.to_dict("list") == {"other_control_counts": [1, 2], "cluster": [4, 5], "kind": ["T, naïve", "B"]}


def test_numbered_cells_are_not_a_gene(read):
    assert read("object,x,y,CD3E\n7,1,2,3\n").to_df().to_dict() == {"CD3E": {"7": 3}}
    assert read("gene,x,y\nCD3E,1,2\n").obs_names.tolist() == ["x", "y"]


def test_reads_a_matrix_without_cell_names(read):
    assert read("CD3E,LYZ\n1,2\n3,4\n").X.toarray().tolist() == [[1, 2], [3, 4]]


def test_keeps_fractions(read):
    assert read("cell;CD3E;LYZ\na;0,125;1,250\n").X.toarray().tolist() == [[0.125, 1.25]]


def test_asks_which_way_round_a_matrix_is(read):
    content = ",u1x,u2x\nv1x,1,2\n"
    with pytest.raises(ck.DataError, match="unclear whether the rows"):
        read(content)
    assert read(content, cells_in="columns").shape == (2, 1)
    assert read("cell" + content).shape == (1, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("cell,CD3E\n", "a header but no rows"),
        ("CD3E\nLYZ\n", "no header row"),
        ("1,2\n3,4\n", "numbers stand where names should"),
        (CLEAN[:-5], "line 4: 3 values, but the header in line 1 has 4. The file is cut short"),
        (gzip.compress(CLEAN.encode())[:-10], "cut short"),
        (CLEAN + "d,1,2,3,4\n", "line 5: 5 values"),
        (CLEAN.replace("12", ""), "line 2, column 'LYZ': the cell is empty"),
        (CLEAN.replace("12", "NA"), "line 2, column 'LYZ': 'NA' is not a count"),
        (CLEAN.replace("12", "nan"), "line 2, column 'LYZ': 'nan' is not a count"),
        (CLEAN.replace("12", '"1,200"'), "'1,200' is not a count"),
        (CLEAN.replace(",", ";").replace("250", "2.000"), "line 4, column 'MS4A1': '2.000' may hold a thousands"),
        (CLEAN.replace("LYZ", ""), "column 3 has no name"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(14),
)
def test_names_the_place_and_cause_of_a_fault(read, content, cause):
    with pytest.raises(ck.CytokeyError, match=cause):
        read(content)


@given(arrays(np.int32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 12) | st.integers(0, 10**9 - 1)))
def test_quick_parser_returns_what_was_written(matrix):
    lines = [",".join(map(str, row)) for row in matrix]
    assert parse_digits(lines, ",", matrix.shape[1]).tolist() == matrix.tolist()


@given(st.lists(st.text("0019,,,.-/: ", max_size=6), min_size=1, max_size=3))
def test_quick_parser_declines_all_else(lines):
    rows = [line.split(",") for line in lines]
    is_plain = all(len(row) == 2 and all(map(str.isdigit, row)) for row in rows)
    parsed = parse_digits(lines, ",", 2)
    assert (parsed if parsed is None else parsed.tolist()) == ([list(map(int, r)) for r in rows] if is_plain else None)


def test_reads_counts_of_ten_digits(read):
    assert read("cell,CD3E\na,2000000000\n").X.data.tolist() == [2_000_000_000]


@given(st.integers(0, len(CLEAN)), st.integers(0, 4), st.text('01,;\t\n". -e\0é', max_size=3))
def test_any_damage_gives_a_matrix_or_our_error(tmp_path_factory, start, length, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(CLEAN[:start] + inserted + CLEAN[start + length :], encoding="utf-8")
    with contextlib.suppress(ck.CytokeyError):
        assert np.isfinite(ck.read(path).X.data).all()


def test_never_holds_the_matrix_dense(tmp_path):
    row = ",".join(["1", *"0" * 1999])
    header = ",".join(["fov", "cell_ID", *(f"G{gene}" for gene in range(1999)), "Negative1"])
    (tmp_path / "a_exprMat_file.csv").write_text("\n".join([header, *(f"1,{cell},{row}" for cell in range(5001))]))
    ck.read(tmp_path)
    tracemalloc.start()
    adata = ck.read(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pd.Series(adata.X.sum(axis=0).A1).value_counts().to_dict() == {0: 1998, 5000: 1}
    assert peak < 5000 * 2000


@pytest.mark.parametrize("name", ["nUMI", "nGene", "UMAP_1", "PC_2", "S.Score", "RNA_snn_res.0.5", "orig.ident", "age"])
def test_seurats_metadata_is_not_counted(read, name):
    in_rows = read(f"cell,CD3E,LYZ,{name}\nc1,0,12,7\nc2,3,0,8\n")
    in_columns = read(f",c1,c2\n{name},7,8\nCD3E,0,3\nLYZ,12,0\n")
    for adata in (in_rows, in_columns):
        assert adata.to_df().to_dict("list") == {"CD3E": [0, 3], "LYZ": [12, 0]}
        assert adata.obs[name].tolist() == [7, 8]


def test_what_describes_a_row_depends_on_which_way_round_the_matrix_is(read):
    adata = read(",PCT_1,PCT_2,DCT_1,Length\nCD3E,1,2,3,900\nLYZ,1,2,3,800\n")
    assert adata.obs_names.tolist() == ["PCT_1", "PCT_2", "DCT_1"]


def test_spike_ins_and_unassigned_reads_are_not_genes(read):
    adata = read("gene,c1\nCD3E,1\nERCC1,2\nERCC-00002,10\n__no_feature,100\nN_unmapped,1000\n")
    assert (adata.var_names.tolist(), adata.obs["other_control_counts"].tolist()) == (["CD3E", "ERCC1"], [1110])


@pytest.mark.parametrize("content", ["IL8,CD3E\n1,2\n3,4\n", "AL627309.1,CD3E\n0,2\n0,4\n"])
def test_a_first_column_of_counts_is_not_taken_for_ids(read, content):
    assert read(content).shape == (2, 2)


def test_cells_named_by_letters_are_not_mouse_genes(read):
    assert read("cell,CD3E,g1,g2,g3\na,0,1,2,3\nb,3,0,0,0\n").obs_names.tolist() == ["a", "b"]


def test_refuses_a_long_table(read):
    with pytest.raises(ck.DataError, match=r"line 1: 'cell' and 'gene'.*not a matrix"):
        read("cell,gene,count\nc1,CD3E,2\nc1,LYZ,4\nc2,LYZ,1\n")


def test_cells_in_is_refused_for_other_formats(tmp_path):
    ck.write(ck.simulate(20), tmp_path / "cells.h5ad")
    with pytest.raises(ck.DataError, match=r"cells_in .* only for a CSV or TSV matrix"):
        ck.read(tmp_path / "cells.h5ad", cells_in="rows")


def both_ways(read, table):
    return read(table.to_csv()), read(table.T.to_csv())


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("x_coord", "y_coord"),
        ("X_position", "Y_position"),
        ("centroid_x", "centroid_y"),
        ("CenterX_global_px", "CenterY_global_px"),
        ("pos_x", "pos_y"),
        ("xcoord", "ycoord"),
        ("Centroid X µm", "Centroid Y µm"),
        ("x (um)", "y (um)"),
        ("Location_Center_X", "Location_Center_Y"),
        ("pxl_col_in_fullres", "pxl_row_in_fullres"),
        ("centroid-1", "centroid-0"),
    ],
)
def test_coordinates_are_not_counted(read, x, y):
    table = pd.DataFrame({y: [900, -20.5], "CD3E": [0, 3], "MAX": [12, 0], x: [4000, 70]}, ["c1", "c2"])
    for adata in both_ways(read, table):
        assert (adata.to_df().to_dict("list"), adata.X.dtype) == ({"CD3E": [0, 3], "MAX": [12, 0]}, np.int32)
        assert adata.obsm["spatial"].tolist() == [[4000, 900], [70, -20.5]]


def test_the_global_pair_places_the_cells(read):
    others = ["CenterX_local_px", "CenterY_local_px", "x", "y", "z_pos", "min_x"]
    table = pd.DataFrame([range(9)], ["c1"], [*others, "x_global", "y_global", "CD3E"])
    for adata in both_ways(read, table):
        assert (adata.var_names.tolist(), adata.obs.columns.tolist()) == (["CD3E"], others)
        assert adata.obsm["spatial"].tolist() == [[6, 7]]


def test_no_gene_is_taken_for_a_coordinate(read):
    names = {line.split("\t")[0] for table in TABLES.glob("*_genes.tsv") for line in table.read_text().splitlines()}
    names = sorted(name for name in names if set(name) & set("XYZ"))
    assert read("gene,c1\n" + "".join(f"{name},1\n" for name in names)).obs.columns.tolist() == []


def test_antibodies_in_a_table_are_proteins(read):
    table = pd.DataFrame({"CD3E": [0, 3], "AB_CD3": [500, 9], "CD4 (Ab)": [7, 8]}, ["c1", "c2"])
    for adata in both_ways(read, table):
        assert adata.var_names.tolist() == ["CD3E"]
        assert adata.obsm["protein"].to_dict("list") == {"AB_CD3": [500, 9], "CD4 (Ab)": [7, 8]}


def test_genes_with_a_prefix_show_which_way_round_a_matrix_is(read):
    table = pd.DataFrame({"GRCh38premrna-CD3E": [1, 3], "GRCh38premrna-LYZ": [12, 2]}, ["first", "second"])
    for adata in both_ways(read, table):
        assert adata.to_df().to_dict() == table.to_dict()
    assert read(table.to_csv(index=False)).shape == (2, 2)


def test_a_column_of_symbols_names_genes_but_not_cells(read):
    assert read("probe,odd,c1\np_1,CD3E,1\np_2,LYZ,2\n").to_df().to_dict("index") == {"c1": {"CD3E": 1, "LYZ": 2}}
    assert read(",target,CD3E,RP11-34P13.7\n1,TP53,1,0\n2,KRAS,2,0\n").obs["target"].tolist() == ["TP53", "KRAS"]
