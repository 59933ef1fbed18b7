import anndata as ad
import numpy as np
import pandas as pd
import pytest

import cytokey as ck
from cytokey.markers.panel import Panel
from cytokey.markers.spares import spares_needed
from cytokey.spec.lists import CellType

SPARES = ["ESAM", "KDR", "TEK", "TIE1", "ERG", "SOX17", "CD34", "ENG"]
VESSEL = CellType(index=["PECAM1"], predictors=["CDH5", "VWF"], spare_predictors=SPARES, negative=["TEK"])


@pytest.mark.parametrize(
    ("genes", "needed"),
    [
        (["PECAM1", *SPARES], []),
        (["CDH5", "VWF", *SPARES], ["ESAM", "KDR", "TIE1", "ERG"]),
        (["Eng", "Kdr", "Vwf"], ["KDR", "ENG"]),
        (["Eng", "Kdr", "Actb"], []),
    ],
)
def test_spares_step_in_only_without_an_index_marker(genes, needed):
    assert list(spares_needed(VESSEL, Panel.from_var(pd.DataFrame(index=genes)))) == needed


def listing(**fibroblast):
    types = {"epithelial": {"index": ["EPCAM", "KRT8", "KRT18"]}, "fibroblast": {"index": ["PDGFRL"], **fibroblast}}
    return {"kind": "markers", "format": 1, "name": "m", "types": types}


def test_spares_find_a_type_that_the_panel_would_miss(tmp_path):
    adata = ck.simulate(500, seed=0)
    is_fibroblast = (adata.obs["label"] == "fibroblast").to_numpy()
    ck.run(adata, listing())
    assert adata.uns["cytokey"]["types"].loc["fibroblast", "status"] == "not on the panel"
    model = ck.run(adata, listing(spare_predictors=["DCN", "LUM", "COL1A1", "COL1A2"])).model
    assert np.mean((adata.obs["cytokey"] == "fibroblast") == is_fibroblast) > 0.95
    with pytest.raises(ck.DataError, match="fibroblast"):
        ck.apply(adata[:, ~adata.var_names.isin(["DCN", "LUM", "COL1A1"])].copy(), model)


def test_new_predictors_replace_the_spares_and_other_edits_keep_them():
    def spares_after(change):
        edited = {"kind": "hierarchy", "format": 1, "name": "x", "extend": "tissue", "change_types": {"nk": change}}
        return ck.load(edited).types["nk"].spare_predictors

    first, *others = ck.load("tissue").types["nk"].spare_predictors
    assert spares_after({"predictors": ["NCR1"]}) == ()
    assert spares_after({"remove": [first], "add": {"predictors": ["NCR3"]}}) == tuple(others)


def test_the_shipped_spares_are_those_of_the_script(shared):
    from scripts.library import catalogue, spares

    for type_id, genes in spares.ranked(["cd8t", "hepatocyte"]).items():
        assert genes == catalogue.types()[type_id].spare_predictors != ()


def test_spares_invent_no_subtype_on_data_without_its_index_markers(shared):
    adata = ad.read_h5ad(shared / "data/pbmc_kang_donors.h5ad")[:4000].copy()
    calls = ck.run(adata, "blood").adata.obs["cytokey"][adata.obs["label"] == "CD4 T cells"]
    assert (calls == "cd4_treg").mean() < 0.05
