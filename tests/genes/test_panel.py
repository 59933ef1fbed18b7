import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cytokey.errors import DataError
from cytokey.markers import symbols
from cytokey.markers.columns import Kind, keys_of, kinds_by_name
from cytokey.markers.panel import Panel
from cytokey.markers.symbols import key_of, symbol_status

HUMAN = ["HLA-B", "GZMB", "ZNF641", "C1orf87", "TP53", "KRT8"]
MOUSE = ["H2-Q7", "Gzmb", "Zfp641", "Car2", "Trp53", "Krt8"]


def panel_of(names, proteins=(), gene_column=None, **columns):
    return Panel.from_var(pd.DataFrame(columns, index=names), proteins=proteins, gene_column=gene_column)


def matched(panel, marker):
    return tuple(panel.matches([marker]).iloc[0, 1:])


@pytest.mark.parametrize(
    ("marker", "column", "how"),
    [
        ("CD3E", "CD3E", "exact"),
        ("cd3e", "CD3E", "spelling"),
        ("CD3E", "cd3e", "spelling"),
        ("HLA-DRA", "HLA.DRA", "spelling"),
        ("NKX6-1", "NKX6/1", "spelling"),
        ("CXCL8", "IL8", "previous symbol"),
        ("IL8", "CXCL8", "previous symbol"),
        ("CD45", "PTPRC", "common name"),
        ("CD161", "KLRB1", "alias"),
        ("KLRB1", "CD161", "alias"),
        ("ENSG00000198851.10", "CD3E", "Ensembl id"),
        ("FCGR3A", "FCGR3A/B", "combined probe"),
        ("FCGR3B", "FCGR3A.B", "combined probe"),
        ("TPSB2", "TPSAB1/2", "combined probe"),
        ("HLA-A", "MHC I", "combined probe"),
        ("FCGR3A/B", "FCGR3A", "part of a combined probe"),
        ("MT-CO2", "COX2", "alias"),
        ("SEPTIN7", "7-Sep", "Excel date"),
        ("SEPT7", "X7.Sep", "previous symbol, Excel date"),
        ("SEPTIN7", "Sep-07", "Excel date"),
        ("MARCHF5", "2019-03-05", "Excel date"),
        ("7-Sep", "SEPTIN7", "Excel date"),
        ("Lyz2", "LYZ", "orthologue"),
        ("LYZ2", "LYZ", "orthologue"),
        ("Car1", "CA1", "orthologue"),
    ],
)
def test_marker_finds_its_human_gene(marker, column, how):
    assert matched(panel_of([*HUMAN, column]), marker) == (column, how)


@pytest.mark.parametrize("spell", [str, str.upper])
@pytest.mark.parametrize(
    ("marker", "column"),
    [
        ("CD3E", "Cd3e"),
        ("LYZ", "Lyz2"),
        ("LYZ", "Lyz1/2"),
        ("HLA-DRA", "H2-Aa"),
        ("CA1", "Car1"),
        ("JCHAIN", "Igj"),
        ("Ly6g", "Ly6g"),
        ("0610005C13Rik", "X0610005C13Rik"),
    ],
)
def test_marker_finds_its_mouse_gene(marker, column, spell):
    panel = panel_of([spell(name) for name in [*MOUSE, "Lyz3", column]])
    assert panel.species == "mouse"
    assert matched(panel, marker)[0] == spell(column)


@pytest.mark.parametrize(
    ("marker", "columns", "why"),
    [
        ("FCGR3", ["FCGR3A", "FCGR3B"], "ambiguous: FCGR3A or FCGR3B"),
        ("FCGR3", ["FCGR3A"], "ambiguous: FCGR3A or FCGR3B"),
        ("1-Mar", ["MARCHF1", "1-Mar"], "ambiguous: MARCHF1 or MTARC1"),
        ("DL", ["dl", "Dl"], "ambiguous: spelled in several ways"),
        ("MARCHF1", ["1-Mar"], "not on the panel"),
        ("PTGS2", ["COX2"], "not on the panel"),
        ("RNF2", ["RING1"], "not on the panel"),
        ("Retnlg", ["RETNLB"], "no single human orthologue"),
        ("Klrb1c", ["KLRB1"], "no single human orthologue"),
        ("protein:CD4", ["CD4"], "not on the panel"),
    ],
)
def test_never_guesses(marker, columns, why):
    assert matched(panel_of([*HUMAN, *columns]), marker) == ("", why)


def test_a_combined_probe_stands_for_all_its_genes():
    assert panel_of(["FCGR3A", "CD14", "FCGR3B"]).features(["FCGR3A/B"]) == [0, 2]


def test_a_gene_of_its_own_beats_an_old_name_and_a_probe():
    panel = panel_of(["IL8", "CXCL8", "FCGR3A/B", "FCGR3A", "dl", "Dl"])
    assert panel.find(["CXCL8", "FCGR3A", "FCGR3B", "Dl"]).tolist() == [1, 3, 2, 5]


@pytest.mark.parametrize(
    "names",
    [
        ["ENSG00000198851", "ENSG00000090382"],
        ["ENSG00000198851.10", "ENSG00000090382.7"],
        ["ENSMUSG00000032093", "ENSMUSG00000069516.8"],
        ["CD3E_ENSG00000198851", "ENSG00000090382|LYZ"],
        ["GRCh38_CD3E", "GRCh38_LYZ"],
        [" CD3E", "LYZ "],
    ],
)
def test_reads_ids_and_decorated_names(names):
    assert panel_of(names).find(["CD3E", "LYZ", "CD4"]).tolist() == [0, 1, -1]


def test_reports_the_id_behind_a_match():
    assert matched(panel_of(["ENSG00000198851"]), "CD3E") == ("CD3E", "from ENSG00000198851")


def test_takes_symbols_from_a_column():
    assert panel_of(["916", "ENSG00000090382"], feature_name=["CD3E", None]).names.tolist() == ["CD3E", "LYZ"]
    assert panel_of(["a", "b"], gene_column="mine", mine=["CD3E", "LYZ"]).names.tolist() == ["CD3E", "LYZ"]
    assert panel_of(["CD3E"], name=["CD3 epsilon"]).names.tolist() == ["CD3E"]
    with pytest.raises(DataError, match=r"no column 'symbls'\. Did you mean 'symbols'"):
        panel_of(["a"], gene_column="symbls", symbols=["CD3E"])


def test_merges_duplicates_but_not_genes_that_end_in_a_number():
    panel = panel_of(["TBCE", "TBCE", "TBCE-1", "TBCE-2", "RGS5.1", "RGS5", "NKX2", "NKX2-1", "AL627309.1"])
    assert panel.feature_of_column.tolist() == [0, 0, 0, 0, 1, 1, 2, 3, 4]
    assert matched(panel, "TBCE") == ("TBCE", "sum of 4 columns")


def test_sorts_columns_by_the_names_of_controls():
    names = ["NEGR1", "NegPrb3", "Negative12", "NegControlProbe_00042", "SystemControl7", "Blank-1", "BLANK_0006"]
    panel = panel_of([*names, "CD4_TotalSeqB", "CD8_protein"], proteins=["CD3"])
    assert panel.feature_of_column.tolist() == [0, -1, -1, -1, -1, -1, -1, 1, 2, 3]
    assert np.flatnonzero(kinds_by_name(keys_of(names)) == Kind.NEGATIVE_PROBE).tolist() == [1, 2, 3]
    assert panel.is_protein.tolist() == [False, True, True, True]


def test_sorts_columns_by_feature_type_but_not_by_biotype():
    types = ["Gene Expression", "Antibody Capture", "A Control Of Tomorrow", "Negative Control Probe"]
    panel = panel_of(["CD4", "CD4-1", "CD8A", "CD19"], feature_types=types)
    assert panel.find(["CD4", "protein:CD4", "CD8A", "CD19"]).tolist() == [0, 1, -1, -1]
    assert panel_of(["CD4", "XIST"], feature_type=["protein_coding", "lncRNA"]).names.tolist() == ["CD4", "XIST"]


@pytest.mark.parametrize(
    "antibody",
    ["CD8", "cd8a", "CD8a_TotalSeqB", "anti-human CD8", "Hu.CD8_SK1", "ADT_CD8", "CD8:RPA-T8|CD8A|AHS0027|pAbO"],
)
def test_finds_decorated_antibodies(antibody):
    panel = panel_of(["CD8A"], proteins=["CD80", "Channel-CD8", antibody])
    assert panel.find(["protein:CD8", "CD8A"]).tolist() == [3, 0]


def test_keeps_similar_antibodies_apart():
    panel = panel_of([], proteins=["CD45RA", "CD279 (PD-1)", "PD-L1", "CD4_SK3", "CD4_OKT4"])
    assert panel.find(["protein:CD45", "protein:PD1", "protein:CD274"]).tolist() == [-1, 1, 2]
    assert matched(panel, "protein:CD4") == ("", "ambiguous: protein:CD4_OKT4 or protein:CD4_SK3")


@pytest.mark.parametrize(
    ("names", "proteins", "cause"),
    [
        ([str(number) for number in range(50)], [], "are numbers"),
        ([f"ENSDARG{number:011}" for number in range(50)], [], "not those of human or mouse"),
        (["AAACCTGAGAAGGCCT-1", "AAACCTGAGACAGACC-1"], [], "Transpose the matrix"),
        ([*(f"locus{number}" for number in range(200)), "CD3E", "CD4"], [], "are not human or mouse symbols"),
        (HUMAN, [], "6 genes do not cover this list"),
        ([], ["CD3"], "holds only proteins"),
    ],
)
def test_refuses_too_few_matches_with_the_cause(names, proteins, cause):
    markers = ["CD3E", "CD4", "CD8A", "LYZ", "MS4A1", "NKG7", "GNLY", "CD14", "PPBP", "FCER1A", "CD79A"]
    with pytest.raises(DataError, match=f"my list: [02] of 11 markers .*{cause}"):
        panel_of(names, proteins).require(markers, what="my list")


def test_a_small_panel_may_cover_little_of_a_large_list():
    panel = panel_of(HUMAN)
    panel.require([*HUMAN[:5], *(f"ZNF{number}" for number in range(300))], what="a collection")
    other_assays = ["Ly6g", "Ngp", "Retnlg", "Ly6c2", "Siglech", *(f"protein:CD{number}" for number in range(9))]
    panel.require(["KRT8", *other_assays], what="a list for both species")
    with pytest.raises(DataError, match="4 of 304 markers"):
        panel.require([*HUMAN[:4], *(f"ZNF{number}" for number in range(300))], what="a collection")


def test_pickles():
    panel = panel_of(["IL8"], proteins=["CD3"])
    panel.find(["CXCL8", "protein:CD3"])
    assert pickle.loads(pickle.dumps(panel)).find(["protein:CD3E", "CXCL8"]).tolist() == [1, 0]


def test_symbol_status():
    assert symbol_status("CD3E", "human") == ("approved", ("CD3E",))
    assert symbol_status("IL8") == ("outdated", ("CXCL8",))
    assert symbol_status("FCGR3", "human") == ("ambiguous", ("FCGR3A", "FCGR3B"))
    assert symbol_status("Ngp") == ("approved", ("Ngp",))
    assert symbol_status("CD3EE") == ("unknown", ())


def test_symbols_load_without_numpy():
    code = "import sys, cytokey.markers.symbols, cytokey.text; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_tables_are_sorted_and_name_approved_genes():
    for path in [*symbols.TABLES.glob("*_genes.tsv"), *symbols.TABLES.glob("*_other_names.tsv")]:
        lines = path.read_text().splitlines()
        assert lines == sorted(lines)
    curated = [gene for _, genes in symbols.small_table("probes") for gene in genes.split()]
    curated += [gene for pair in symbols.small_table("marker_orthologues") for gene in pair]
    assert [gene for gene in curated if not any(symbols.approved(key_of(gene), s) for s in symbols.SPECIES)] == []
