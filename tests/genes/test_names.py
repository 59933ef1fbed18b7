"""Finding the genes' names in `var`, behind a reference's prefix, and among antibodies."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.markers import symbols
from cytokey.markers.panel import Panel

HUMAN = ["CD3E", "LYZ", "MS4A1", "HLA-DRA", "MT-CO1", "C3", "NKX2-1", "RP11-34P13.7"]
MOUSE = ["Cd3e", "Lyz2", "Ms4a1", "H2-Aa", "mt-Co1", "C3", "Nkx2-1", "Gm1992"]
IDS = ["ENSG00000198851", "ENSG00000090382.7", "ENSG00000156738"]
MOUSE_IDS = ["ENSMUSG00000032093", "ENSMUSG00000069516", "ENSMUSG00000024673"]
NUMBERS = [str(row) for row in range(len(HUMAN))]


def panel_of(names, **columns):
    return Panel.from_var(pd.DataFrame(columns, index=names))


def prefixed(prefix, names):
    return [prefix + name for name in names]


@pytest.fixture(scope="module")
def cells():
    return ck.simulate(400, seed=0)


@pytest.fixture(scope="module")
def calls(cells):
    return ck.run(cells.copy(), "tissue").adata.obs["cytokey"].tolist()


@pytest.mark.parametrize("column", ["_index", "features", "whatever"])
@pytest.mark.parametrize("index", [NUMBERS, prefixed("probe_", NUMBERS), prefixed("ENSG9000000000", NUMBERS)])
def test_finds_symbols_by_content(index, column):
    others = {"chromosome": "MT", "name": [f"a protein of family {row}" for row in NUMBERS], "mean": 0.5}
    assert panel_of(index, **others, **{column: HUMAN}).names.tolist() == HUMAN


@pytest.mark.parametrize("held", [pd.Categorical(HUMAN), [name.encode() for name in HUMAN], prefixed("hg19_", HUMAN)])
def test_finds_symbols_however_they_are_held(held):
    assert panel_of(NUMBERS, odd=held).names.tolist() == HUMAN


def test_takes_a_column_of_ids_where_there_are_no_symbols():
    assert panel_of(NUMBERS[:3], odd=IDS).names.tolist() == HUMAN[:3]
    assert panel_of(NUMBERS[:3], odd=IDS, other=["CD3E", "LYZ", "CD20"]).names.tolist() == ["CD3E", "LYZ", "CD20"]


def test_asks_between_columns_that_name_different_genes():
    assert panel_of(NUMBERS, _index=HUMAN, features=HUMAN).names.tolist() == HUMAN
    with pytest.raises(ck.DataError, match=r"'one' and 'other' of var name different genes.*gene_column"):
        panel_of(NUMBERS, one=HUMAN, other=HUMAN[::-1])


def test_names_that_mean_something_are_kept():
    assert panel_of(HUMAN, neighbour=HUMAN[::-1]).names.tolist() == HUMAN
    assert panel_of(IDS, neighbour=HUMAN[3:6]).names.tolist() == HUMAN[:3]
    assert panel_of(["ADT_CD4", "ADT_CD14"], target=["CD4", "CD14"]).is_protein.all()
    fly = panel_of(["Act5C", "elav", "repo"], orthologue=["ACTB", "ELAVL1", "ALX3"])
    assert fly.find(["elav", "repo"]).tolist() == [1, 2]


def test_types_the_raw_part_of_a_file_from_seurat(cells, calls, tmp_path):
    adata = ad.AnnData(cells.X, raw={"X": cells.X, "var": pd.DataFrame({"features": cells.var_names.to_numpy()})})
    adata.write_h5ad(tmp_path / "seurat.h5ad")
    with h5py.File(tmp_path / "seurat.h5ad", "a") as file:
        var = file["raw/var"]
        var.move("_index", "rows")
        var.move("features", "_index")
        var.attrs.update({"_index": "rows", "column-order": ["_index"]})
    raw = ck.read(tmp_path / "seurat.h5ad").raw
    assert raw.var.columns.tolist() == ["_index"]
    assert ck.run(ad.AnnData(raw.X, var=raw.var), "tissue").adata.obs["cytokey"].tolist() == calls


@pytest.mark.parametrize("names", [HUMAN, MOUSE, IDS, [f"{s}_{i}" for s, i in zip(HUMAN, IDS, strict=False)]])
@pytest.mark.parametrize("transgenes", [[], ["EGFP"], ["SARS2___S"]])
@pytest.mark.parametrize("prefix", ["GRCh38premrna-", "hg19___", "mm10---", "GRCh38-2020-A_", "our.ref.v2."])
def test_a_prefix_changes_no_feature(prefix, names, transgenes):
    panel = panel_of([*prefixed(prefix, names), *transgenes])
    assert panel.names.tolist() == panel_of([*names, *transgenes]).names.tolist()
    assert panel.find(["CD3E", "LYZ", prefix + names[2]]).tolist() == [0, 1, 2]


def test_a_prefix_changes_no_call(cells, calls):
    adata = cells.copy()
    adata.var_names = [*prefixed("GRCh38premrna-", cells.var_names[:-1]), cells.var_names[-1]]
    assert ck.run(adata, "tissue").adata.obs["cytokey"].tolist() == calls


def test_a_prefix_is_found_for_species_without_a_table():
    names = [f"CG{number}" for number in range(1000, 1030)]
    assert panel_of(prefixed("BDGP6.32_", names)).names.tolist() == names


@pytest.mark.parametrize(
    "names",
    [
        ["HLA-A", "HLA-B", "HLA-C"],
        ["MT-CO1", "MT-ND1", "MT-TF"],
        [f"gene_{number}" for number in range(30)],
        [*HUMAN, *prefixed("mm10___", MOUSE)],
    ],
)
def test_what_is_no_prefix_of_the_reference_stays(names):
    assert panel_of(names).names.tolist() == names


@pytest.mark.parametrize(
    ("names", "columns", "remedy"),
    [
        ([*prefixed("GRCh38_", HUMAN), *prefixed("mm10___", MOUSE)], {}, r"startswith\('GRCh38_'\)"),
        ([*prefixed("hg19_", IDS), *prefixed("mm10_", MOUSE_IDS)], {}, r"startswith\('hg19_'\)"),
        ([*IDS, *MOUSE_IDS], {}, r"contains\('ENSG'\)"),
        ([*HUMAN, *MOUSE], {"genome": np.repeat(["hg19", "mm10"], 8)}, r"var\['genome'\] == "),
    ],
)
def test_asks_which_of_two_species_to_type(names, columns, remedy):
    with pytest.raises(ck.DataError, match=f"several references.*{remedy}"):
        panel_of(names, **columns)


@pytest.mark.parametrize(
    "mark", ["AB_{}", "Ab-{}", "ab.{}", "{}_AB", "{} (Ab)", "{}(Ab)", "{}..Ab.", "{}-AbSeq", "CITE_{}", "{} (ADT)"]
)
def test_antibodies_are_known_by_their_names(mark):
    panel = panel_of(["CD4", *map(mark.format, ["CD3", "CD4", "CD14", "CD19"])])
    assert panel.is_protein.tolist() == [False, True, True, True, True]
    assert panel.find(["CD4", "protein:CD3", "protein:CD4", "CD14"]).tolist() == [0, 1, 2, -1]


def test_no_gene_is_taken_for_an_antibody():
    tables = [*symbols.TABLES.glob("*_genes.tsv"), *symbols.TABLES.glob("*_other_names.tsv")]
    names = {line.split("\t")[0] for table in tables for line in table.read_text().splitlines()}
    panel = panel_of([name for name in [*names, "AB015752.1", "ab", "ab-1", "abd-A"] if "AB" in name.upper()])
    assert panel.names[panel.is_protein].tolist() == []
