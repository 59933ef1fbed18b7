"""From another tool's file to a result."""

import pytest

import cytokey as ck
from cytokey.importers import FORMATS
from tests.formats.samples import SCGATE_HEADER, write_sample

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.registry.ImportNote")

CALLS = {"epithelial": "Epithelial", "endothelial": "Endothelial", "fibroblast": "Fibroblast", "bcell": "B cell"}


@pytest.fixture(scope="module")
def tissue():
    return ck.simulate(n_cells=1500)


def only(tissue, labels):
    return tissue[tissue.obs["label"].isin(list(labels))].copy()


def worst_recall(adata, calls):
    labels = adata.obs["label"].astype(str)
    return (adata.obs["cytokey_best"].astype(str) == labels.map(calls)).groupby(labels).mean().min()


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_types_cells(format, write, tissue):
    adata, path = only(tissue, CALLS), write_sample(format, write)
    ck.run(adata, ck.load(path, kind="hierarchy") if format in ("gmt", "decoupler") else path)
    assert worst_recall(adata, CALLS) > 0.95


def test_groups_without_markers_type_cells(write, tissue):
    text = """\
cell_types:
  epithelial: [EPCAM, KRT8, KRT18]
  cd8t: [CD3D, CD3E, CD8A]
  bcell: [MS4A1, CD79A, CD19]
  macrophage: [CD68, CD163, C1QA]
hierarchy:
  immune:
    lymphoid: [cd8t, bcell]
    myeloid: [macrophage]
"""
    calls = {name: name for name in ("epithelial", "cd8t", "bcell", "macrophage")}
    adata = only(tissue, calls)
    ck.run(adata, write("astir.yml", text))
    assert worst_recall(adata, calls) > 0.9


def test_one_scgate_model_finds_its_cells_and_no_others(write, tissue):
    model = f"{SCGATE_HEADER}level1\tpositive\tImmune\tPTPRC;CD52\nlevel2\tpositive\tB\tMS4A1;CD79A;CD19\n"
    adata = tissue.copy()
    ck.run(adata, write("B_scGate_Model.tsv", model + "level2\tnegative\tT\tCD3D;CD3E\n"))
    is_called, is_b = adata.obs["cytokey"] == "B", adata.obs["label"] == "bcell"
    assert min(is_called[is_b].mean(), is_b[is_called].mean()) > 0.9


@pytest.mark.parametrize("format", ["gmt", "decoupler"])
def test_gene_sets_give_modes(format, write, tissue):
    genes = ["ISG15", "MX1", "IFIT2", "IFIT3", "IFI44", "IFI44L", "OAS1", "OASL", "RSAD2", "IFI27", "LY6E", "BST2"]
    if format == "gmt":
        path = write("sets.gmt", "\t".join(["interferon", "na", *genes]))
    else:
        path = write("net.csv", "source,target\n" + "".join(f"interferon,{gene}\n" for gene in genes))
    adata = tissue.copy()
    ck.run(adata, path)
    assert adata.obsm["cytokey_modes"]["interferon_mode1"].corr(adata.obs["interferon"]) > 0.8


def test_the_command_runs_a_workbook(write, cli, tissue, tmp_path):
    adata = only(tissue, CALLS)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    done = cli("run", tmp_path / "cells.h5ad", "--spec", write_sample("sctype", write), "-o", tmp_path / "out.h5ad")
    assert done.status == 0
    assert worst_recall(ck.read(tmp_path / "out.h5ad"), CALLS) > 0.95
