"""The tree that is found in a flat list, and the index markers that are picked in it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytokey.importers import import_file, import_mapping
from cytokey.markers.families import descent_of
from cytokey.spec import Hierarchy, Markers


def imported(lists, **options):
    return import_mapping({name: genes.split() for name, genes in lists.items()}, name="flat", **options)


def parents_of(document):
    tree = Hierarchy.of(document)
    return {t.label: parent and tree.types[parent].label for _, parent, types in tree.walk() for t in types.values()}


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("CD8 TEM", "CD8 T cell"),
        ("Naive CD4+ T cells", "CD4 T cell"),
        ("B cells memory", "B cell"),
        ("γδ-T", "T cell"),
        ("CD4- CD8- T cells", "T cell"),
        ("CD14+ Mono", "Monocyte"),
        ("Plasma B cells", "Plasma cell"),
        ("Luminal B", None),
        ("Alpha cells", None),
        ("T/NK", None),
        ("Monocyte precursor", None),
    ],
)
def test_a_name_has_its_family(name, family):
    descent = descent_of(name)
    assert (descent and descent.families[-1].name) == family


def test_an_ontology_id_outranks_the_name():
    assert descent_of("cluster 4", "CL:0000895").families[-1].name == "CD4 T cell"


T_KINDS = {
    "CD4 naive T": "CD3D CD3E CD4 CCR7 SELL",
    "CD4 TEM": "CD3D CD3E CD4 KLRB1",
    "CD8 naive T": "CD3D CD3E CD8A CCR7 SELL",
    "CD8 TEM": "CD3D CD3E CD8A GZMH",
    "B": "MS4A1 CD79A",
}


def test_relatives_get_parents_with_the_genes_that_they_share():
    document = imported(T_KINDS).document
    assert parents_of(document) == {
        "B": None,
        "T cell": None,
        **dict.fromkeys(["CD4 T cell", "CD8 T cell"], "T cell"),
        **dict.fromkeys(["CD4 naive T", "CD4 TEM"], "CD4 T cell"),
        **dict.fromkeys(["CD8 naive T", "CD8 TEM"], "CD8 T cell"),
    }
    types = document.types
    assert (types["T cell"].index, types["T cell"].ontology) == (("CD3D", "CD3E"), "CL:0000084")
    assert types["CD8 T cell"].index == ("CD8A",)
    assert (types["CD8 TEM"].index, types["CD8 TEM"].predictors) == (("GZMH",), ("CD3D", "CD3E", "CD8A"))


def test_a_marker_list_stays_flat_and_keeps_shared_genes():
    document = imported(T_KINDS, kind="markers").document
    assert isinstance(document, Markers)
    assert "CD8A" in document.types["CD8 TEM"].index


def test_subtypes_go_under_their_listed_lineage():
    found = imported({"Tregs": "FOXP3", "T8": "CD3D CD8A", "T cells": "CD3D", "Fibroblast": "DCN"})
    assert parents_of(found.document) == {"T cells": None, "Fibroblast": None, "Tregs": "T cells", "T8": "T cells"}
    assert "Placed under a broader type: Tregs under T cells, T8 under T cells." in found.notes


@pytest.mark.parametrize(
    "lists",
    [
        {"Mono": "CD14 LYZ S100A8", "CD16 Mono": "FCGR3A MS4A7 LYZ"},
        {"Myeloid": "LYZ CD68 CD14", "Neutrophil": "S100A8 CXCR2"},
        {"Macrophage": "MRC1 LYVE1", "Microglia": "P2RY12 TMEM119"},
        {"Neurons": "SNAP25 RBFOX3", "Neuroendocrine": "CHGA"},
    ],
)
def test_a_name_alone_puts_no_type_under_its_rival(lists):
    assert set(parents_of(imported(lists).document).values()) == {None}


def test_types_of_unknown_names_are_related_by_their_genes():
    lists = {"c1": "KRT8 KRT18 ESR1", "c2": "KRT8 KRT18 ERBB2", "c3": "DCN LUM", "c4": "DCN LUM ACTA2", "c5": "PTPRC"}
    parents = parents_of(imported(lists).document)
    assert set(parents["c1"].split()) == {"KRT8+", "KRT18+", "cell"}
    assert [parents[name] for name in ("c2", "c3", "c4", "c5")] == [parents["c1"], None, "c3", None]


def test_no_parent_takes_all_the_markers_of_a_type():
    lists = {"Classical monocyte": "LYZ CD14", "Non-classical monocyte": "LYZ CD14 FCGR3A MS4A7 CDKN1C", "B": "MS4A1"}
    assert isinstance(imported(lists).document, Markers)


def test_a_housekeeping_gene_is_no_index_marker():
    fields = imported({"B": "ACTB GAPDH MS4A1 CD79A", "T": "CD3D"}).document.types["B"]
    assert (fields.index, fields.predictors) == (("MS4A1", "CD79A"), ("ACTB", "GAPDH"))


NAMES = ["T", "CD4 T", "CD8 TEM", "CD8 TCM", "Treg", "Immune", "B", "naive B cell", "Myeloid", "Mac", "x", "y", "z"]
GENES = ["CD3D", "CD4", "CD8A", "MS4A1", "PTPRC", "ACTB", "LYZ"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(NAMES), st.sets(st.sampled_from(GENES), min_size=1), min_size=1))
def test_every_type_keeps_its_genes_and_no_gene_is_made_up(lists):
    types = Hierarchy.of(import_mapping(lists, name="flat").document).types.values()
    genes = {fields.label: {*fields.index, *fields.predictors} for fields in types}
    assert {name: genes[name] for name in lists} == lists
    assert set().union(*genes.values()) == set().union(*lists.values())


def test_published_cd8_subtypes_keep_cd8a(shared):
    document = import_file(shared / "data" / "marker_files" / "pegasus_human_immune.json").document
    assert parents_of(document)["CD8 TCM"] == "CD8 T cell"
    assert document.types["CD8 T cell"].index == ("CD8A", "CD8B")
