import anndata as ad
import numpy as np
import pandas as pd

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
        "tcell": ("distinct", ""),
        "nk": ("indistinct", "has the same markers as neutrophil: FCGR3A/B"),
        "neutrophil": ("indistinct", "has the same markers as nk: FCGR3A/B"),
        "monocyte": ("distinct", ""),
        "macrophage": ("weak", "shares all its markers with monocyte: CD14, LYZ"),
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
