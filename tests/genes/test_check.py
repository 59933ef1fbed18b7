import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import cytokey as ck

GENES = ["CD3E", "CD2", "FCGR3A/B", "CD14", "LYZ", "EPCAM", "KRT8", "IL8", "MS4A1", "CD4", "IL7R"]
ROOT = {
    "tcell": {"index": ["CD3E"], "predictors": ["CD2", "LCK"]},
    "nk": {"index": ["FCGR3A"], "predictors": ["NKG7"]},
    "neutrophil": {"index": ["FCGR3B"], "predictors": ["CSF3R"]},
    "monocyte": {"index": ["CD14"], "predictors": ["LYZ", "CXCL8"]},
    "macrophage": {"index": ["CD68", "LYZ"], "predictors": ["CD14"]},
    "bcell": {"index": ["MS4A1"], "predictors": ["CD19"]},
    "epithelial": {"index": ["EPCAM"], "predictors": ["KRT8", "CD2"]},
    "tumour": {"index": ["EPCAM", "MKI67"], "predictors": ["IL7R"]},
    "mast": {"index": ["CPA3", "KIT"], "predictors": ["CD4"]},
    "neuron": {"index": ["SNAP25"]},
}
BELOW = {"parent": "neuron", "markers": {"types": {"odd": {"negative": ["CD4"]}}}}
TREE = {"kind": "hierarchy", "format": 1, "name": "toy", "levels": {"top": {"markers": {"types": ROOT}}, "sub": BELOW}}


def data(genes):
    return ad.AnnData(np.ones((2, len(genes)), np.int32), var=pd.DataFrame(index=genes))


def test_says_what_the_panel_tells_apart_and_why():
    report = ck.check(data(GENES), TREE)
    assert {name: (row.verdict, row.reason) for name, row in report.types.iterrows()} == {
        "tcell": ("weak", "its markers are few, faint or shared: CD3E, CD2"),
        "nk": ("indistinct", "has the same markers as neutrophil: FCGR3A/B"),
        "neutrophil": ("indistinct", "has the same markers as nk: FCGR3A/B"),
        "monocyte": ("weak", "its markers are few, faint or shared: CD14, IL8, LYZ"),
        "macrophage": ("weak", "shares all its markers with monocyte: LYZ, CD14"),
        "bcell": ("weak", "rests on one marker: MS4A1"),
        "epithelial": ("weak", "shares all its index markers with tumour: EPCAM"),
        "tumour": ("weak", "shares all its index markers with epithelial: EPCAM"),
        "mast": ("weak", "lacks every index marker: CPA3, KIT; it rests on CD4"),
        "neuron": ("not on the panel", "lacks every index marker: SNAP25"),
        "odd": ("not on the panel", "its parent neuron cannot be found"),
    }
    assert report.types.loc["tcell", ["n_found", "n_markers", "missing"]].tolist() == [2, 3, "LCK"]
    assert "CXCL8 as IL8" in str(report)
    assert not report.refusals


def test_counts_the_genes_of_each_set():
    sets = {"kind": "gene_sets", "format": 1, "name": "toy", "sets": {"all": GENES, "few": ["CXCL8", "IL8", "MX1"]}}
    report = ck.check(data(GENES), sets)
    assert report.sets[["n_found", "usable"]].to_numpy().tolist() == [[11, True], [1, False]]
    assert "Too few: few (1)" in str(report)


def test_command_fails_where_a_run_would(cli, tmp_path):
    data(GENES).write_h5ad(tmp_path / "symbols.h5ad")
    data(["1", "2"]).write_h5ad(tmp_path / "numbers.h5ad")
    good, bad = (cli("check", tmp_path / name, "--spec", "tissue") for name in ("symbols.h5ad", "numbers.h5ad"))
    assert (good.status, bad.status) == (0, 1)
    assert "lacks every index marker" in good.out
    assert "are numbers" in bad.out


PAIR = {
    "kind": "hierarchy", "format": 1, "name": "pair",
    "levels": {
        "top": {"markers": {"types": {
            "t": {"index": ["CD3D", "CD3E", "ACTB"], "predictors": ["NKG7", "CCL5", "GZMA", "CST7", "PRF1"]},
            "nk": {"index": ["NCAM1"], "predictors": ["NKG7", "CCL5", "GZMA", "CST7", "PRF1"]},
            "b": {"index": ["MS4A1", "CD79A", "protein:CD19"]},
        }}},
        "t_kind": {"parent": "t", "markers": {"types": {"cd8": {"index": ["CD8A", "CD8B", "CTSW"]}}}},
    },
    "states": {"cycling": {"index": ["MKI67", "TOP2A"], "predictors": ["CENPF", "STMN1"]},
               "tired": {"index": ["PDCD1"], "within": ["b"]}},
}  # fmt: skip


def test_shared_predictors_and_a_weak_parent_make_no_distinct_type():
    genes = ["NCAM1", "NKG7", "CCL5", "GZMA", "CST7", "PRF1", "CD8A", "CD8B", "CTSW", "MS4A1", "CD79A"]
    types = ck.check(genes, PAIR).types
    assert types["verdict"].to_dict() == {"t": "weak", "nk": "weak", "b": "distinct", "cd8": "weak"}
    assert types.loc["cd8", "reason"] == "its parent t has too few markers"


def test_suggests_specific_genes_in_the_panels_spelling():
    found = ck.check(["Cd3d", "Cd8a", "Cd8b1", "Ctsw", "Ms4a1", "Cd79a"], PAIR)
    assert found.additions.loc["Cd3e", "mends"] == "t, cd8"
    assert found.additions.index[0] == "Ncam1"
    assert not {"Actb", "protein:CD19"} & set(found.additions.index)
    assert "mends t, cd8" in str(found)


@settings(max_examples=15)
@given(st.sets(st.sampled_from([*GENES, "CD68", "NKG7", "KIT", "CPA3", "LCK", "SNAP25", "CD19"]), min_size=1))
def test_suggested_genes_mend_what_they_promise(genes):
    before = ck.check(genes, TREE)
    after = ck.check([*genes, *before.additions.index], TREE).types
    promised = {name for names in before.additions["mends"] for name in names.split(", ") if name}
    was, now = (set(types.index[types["verdict"] == "distinct"]) for types in (before.types, after))
    assert now == was | promised
    assert genes.isdisjoint(before.additions.index)


def test_says_which_states_can_be_shown():
    def verdicts(*genes):
        return ck.check(["CD3D", *genes], PAIR).states["verdict"].tolist()

    assert verdicts("Ki67", "TOP2A", "CENPF", "STMN1", "PDCD1") == ["measurable", "not on the panel"]
    assert verdicts("MKI67", "CENPF", "PDCD1", "MS4A1") == ["not on the panel", "weak"]


@pytest.mark.parametrize(
    "text",
    [
        "CD3E\nEPCAM\nKRT8\nEPCMA\n",
        "CD3E, EPCAM, KRT8, EPCMA",
        "ENSG00000198851.9\nENSG00000119888\nKRT8\nEPCMA\n",
        "My panel\n\nGene;Replaces;Probes\nCD3E;CD2;8\nEPCAM;MUC1;8\nKRT8;KRT7;3\nEPCMA;CDH1;3\nTotal;;22\n",
        "T cell,Tumour\nCD3E,EPCAM\n,KRT8\n,EPCMA\n",
        "Base genes,Add-on genes\nCD3E,KRT8\nEPCAM,EPCMA\nCD3E,KRT8\nCD3E,EPCAM\n",
        "Target protein,Gene\nCD247,CD3E\nTACSTD2,EPCAM\nKRT18,KRT8\nCDH1,EPCMA\n",
        'type,markers\nT cell,CD3E\nTumour,"EPCAM, KRT8, EPCMA"\n',
        "cell,CD3E,EPCAM,KRT8,EPCMA,batch\n" + "".join(f"c{n},1,0,2,3,1\n" for n in range(5)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*another column")
def test_reads_the_genes_of_a_file(tmp_path, text):
    (path := tmp_path / "panel.csv").write_text(text)
    assert sorted(ck.check(path, TREE).panel) == ["CD3E", "EPCAM", "EPCMA", "KRT8"]


def test_joins_lists_and_names_what_it_did_not_read_or_know(cli, tmp_path):
    book = Workbook()
    book.active.append(["MS4A1"])
    book.create_sheet("panel").append(["CD3E", "EPCAM", "KRT8", "EPCMA"])
    book.save(tmp_path / "base.xlsx")
    (tmp_path / "more.txt").write_text("PECAM1\nPTPRC\nCD3\n")
    done = cli("check", tmp_path / "base.xlsx", tmp_path / "more.txt", "--spec", "tissue")
    assert "It has 7 genes.\nNot known as human or mouse genes: EPCMA.\nMay mean several genes: CD3." in done.out
    assert "were left out: MS4A1." in done.err


def test_refuses_what_is_no_panel(tmp_path):
    (tmp_path / "notes.txt").write_text("some words\nand others\n")
    for panel, message in (
        (tmp_path / "notes.txt", "notes.txt: No gene names"),
        (["gone.h5ad"], "does not exist"),
        ([GENES], "one flat list"),
        ([], "The list is empty"),
        (pd.DataFrame({"gene": GENES}), "pass one column"),
    ):
        with pytest.raises(ck.CytokeyError, match=message):
            ck.check(panel, TREE)
