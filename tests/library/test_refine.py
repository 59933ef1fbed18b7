import json

import numpy as np
import pytest

import cytokey as ck

TYPES = {
    "epi": ["EPCAM", "KRT8", "KRT18"],
    "fib": ["COL1A1", "DCN", "LUM"],
    "vessel": ["PECAM1", "VWF", "CDH5"],
    "wall": ["RGS5", "MYH11", "ACTA2"],
    "pc": ["MZB1", "JCHAIN", "IGHG1"],
    "t": ["CD3D", "CD3E", "CD3G"],
    "killer": ["GNLY", "KLRD1", "KLRF1"],
    "b": ["MS4A1", "CD79A", "CD79B"],
    "mac": ["CD68", "CD163", "C1QA"],
}
FIBROBLAST_GENES = ["COL1A1", "COL1A2", "COL3A1", "DCN", "LUM", "PDGFRA", "FBLN1", "MMP2", "COL6A3"]


def listing(**changes):
    types = {name: {"index": genes} for name, genes in (TYPES | changes).items() if genes}
    return {"kind": "markers", "format": 1, "name": "mine", "version": "2", "license": "CC0-1.0", "types": types}


def renamed(adata, old, new):
    adata.var_names = [dict(zip(old, new, strict=False)).get(name, name) for name in adata.var_names]
    return adata


@pytest.fixture
def adata():
    return ck.simulate(1200)


def test_a_missing_type_comes_back_under_its_built_in_name(adata):
    proposal = ck.refine(ck.run(adata, listing(fib=None)))
    added = proposal.hierarchy.types["fibroblast"]
    assert (added.label, added.ontology) == ("Fibroblast", "CL:0000057")
    assert proposal.hierarchy.types.keys() - TYPES.keys() == {"fibroblast"}
    assert (proposal.hierarchy.title, proposal.hierarchy.license) == ("mine-refined", "CC0-1.0")
    ck.run(adata, proposal.hierarchy)
    assert np.mean(adata.obs["cytokey"][adata.obs["label"] == "fibroblast"] == "fibroblast") > 0.95


def test_no_type_is_put_beside_its_own_subtype(adata):
    adata = adata[:, ~adata.var_names.isin(["CD68", "CD163", "C1QA", "C1QB", "C1QC", "MRC1"])].copy()
    proposal = ck.refine(ck.run(adata, listing(mac=None, t=None, killer=None)))
    assert "Leukocyte" not in "".join(proposal.unknown_groups["suggestions"])
    assert "immune" not in proposal.hierarchy.types


def test_a_subtype_is_known_by_its_name_too(adata):
    proposal = ck.refine(ck.run(adata, listing(epi=None, Hepatocytes=["TPSAB1"])))
    assert "EPCAM" in proposal.unknown_groups["genes"][0]
    assert "epithelial" not in proposal.hierarchy.types


def test_groups_get_their_own_types_and_not_their_family(adata):
    types = ck.refine(ck.run(adata, listing(**dict.fromkeys(TYPES.keys() - {"epi"})))).hierarchy.types
    assert {"tcell", "nk", "macrophage", "bcell"} <= types.keys()


def test_a_new_marker_has_its_current_symbol(adata):
    proposal = ck.refine(ck.run(renamed(adata, ["KDR"], ["GPR116"]), listing()))
    assert "ADGRF5" in proposal.hierarchy.types["vessel"].predictors


def test_a_missing_subtype_joins_the_level_of_its_cells(adata):
    ck.run(adata, {"kind": "hierarchy", "format": 1, "name": "x", "extend": "tissue", "drop_types": ["cd8t"]})
    assert "cd8t" in ck.refine(adata).hierarchy.levels["t_kind"].types


def test_a_group_like_no_built_in_type_is_added_to_be_named(adata):
    own = ["UPK1A", "UPK2", "UPK3A", "SNX31", "IVL", "SHH", "PSCA", "RPL13", "MKI67"]
    proposal = ck.refine(ck.run(renamed(adata, FIBROBLAST_GENES, own), listing(fib=None)))
    added = proposal.hierarchy.types["unknown_1"]
    assert set(added.index + added.predictors) & set(own) == set(own[:-2])
    assert "Name it" in str(proposal)


def test_stressed_cells_are_no_type(adata):
    own = ["UPK1A", "UPK2", "UPK3A", "SNX31", "HSPA1A", "HSPA1B", "JUN", "MT-CO1", "FOS"]
    proposal = ck.refine(ck.run(renamed(adata, FIBROBLAST_GENES, own), listing(fib=None)))
    assert proposal.hierarchy.types.keys() <= TYPES.keys()
    assert "unknown_1: left as it is" in str(proposal)


def test_a_type_whose_markers_missed_its_cells_is_mended_and_not_doubled(adata):
    proposal = ck.refine(ck.run(adata, listing(fib=None, Fibroblasts=["TPSAB1"])))
    assert "fibroblast" not in proposal.hierarchy.types
    assert {"DCN", "LUM"} <= set(proposal.hierarchy.types["Fibroblasts"].predictors)


def test_markers_are_dropped_and_added_with_their_reasons(adata):
    proposal = ck.refine(ck.run(adata, listing(epi=[*TYPES["epi"], "VWF", "TPSAB1"])))
    epithelial = proposal.hierarchy.types["epi"]
    assert epithelial.index == (*TYPES["epi"], "TPSAB1")
    assert {"KRT19", "CDH1"} <= set(epithelial.predictors)
    (dropped,) = proposal.changes.query("change == 'drop markers'").itertuples()
    assert (dropped.type, dropped.markers) == ("epi", "VWF")
    assert dropped.why.endswith("as high in vessel.")


def test_a_negative_marker_that_the_type_expresses_is_dropped(adata):
    markers = listing()
    markers["types"]["epi"]["negative"] = ["MUC1", "PTPRC", "COL1A1", "VWF"]
    assert ck.refine(ck.run(adata, markers)).hierarchy.types["epi"].negative == ("PTPRC", "COL1A1", "VWF")


@pytest.mark.parametrize("method", ["refined", "published"])
def test_a_sound_list_loses_nothing_and_gains_no_type(adata, method):
    assert set(ck.refine(ck.run(adata, "tissue", method=method)).changes["change"]) <= {"add predictors"}


def test_cells_outside_the_step_suggest_nothing(adata):
    adata.obs["chosen"] = (adata.obs["label"] != "fibroblast").astype(float)
    assert ck.refine(ck.run(adata, listing(fib=None), start="chosen")).hierarchy.types.keys() <= TYPES.keys()


def test_the_command_writes_what_the_function_proposes(adata, cli, tmp_path):
    expected = ck.refine(ck.run(adata, listing(b=None), key_added="first"))
    ck.write(adata, result := tmp_path / "typed.h5ad")
    done = cli("refine", result, "--key", "first", "-o", out := tmp_path / "better.json")
    assert done.out.startswith(str(expected)), done.err
    assert ck.diff(out, expected.hierarchy) == []
    out.write_text(json.dumps("mine"))
    assert "exists" in cli("refine", result, "--key", "first", "-o", out).err
    assert json.loads(out.read_text()) == "mine"


def test_what_is_no_typing_is_refused(adata, tmp_path):
    with pytest.raises(ck.DataError, match="no typing results"):
        ck.refine(adata)
    ck.write(ck.run(adata, listing()).adata, table := tmp_path / "calls.csv")
    with pytest.raises(ck.DataError, match=r"only \.h5ad and \.zarr"):
        ck.refine(table)
