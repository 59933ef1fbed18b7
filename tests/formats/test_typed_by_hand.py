"""Marker lists as people type them, or take them from R and pandas."""

import numpy as np
import pandas as pd
import pytest

from cytokey import CytokeyError
from cytokey.importers import import_mapping
from cytokey.importers.typed_lists import split_genes
from tests.formats.samples import has_note, markers_of

EXPECTED = {"T cell": ("CD3D CD3E", "", ""), "B cell": ("MS4A1", "", "")}


def markers(imported):
    return {name: markers_of(cell_type) for name, cell_type in imported.document.types.items()}


@pytest.mark.parametrize(
    ("text", "genes"),
    [
        ("cd3d cd3e", "cd3d|cd3e"),
        ("CD3D and CD3E.", "CD3D|CD3E"),
        ("CD3D/CD3E", "CD3D|CD3E"),
        ("['CD3D', 'CD3E']", "CD3D|CD3E"),
        ('c("CD3D", "CD3E")', "CD3D|CD3E"),
        ("CD3+CD4+CD8-", "CD3+|CD4+|CD8-"),
        ("CD3-CD56+/HLA-DR-", "CD3-|CD56+|HLA-DR-"),
        ("CD19+ CD3\N{MINUS SIGN} CD14\N{EN DASH}", "CD19+|CD3-|CD14-"),
        ("FCGR3A/B, MHC I, MHC II, protein:HLA DR, NKX2-1", "FCGR3A/B|MHC I|MHC II|protein:HLA DR|NKX2-1"),
    ],
)
def test_lists_within_a_cell(text, genes):
    assert split_genes(text) == genes.split("|")


@pytest.mark.parametrize(
    "content",
    [
        "Cell type,Marker 1,Marker 2\nT cell,CD3D,CD3E\nB cell,MS4A1,\n",
        "T cell,B cell\nCD3D,MS4A1\nCD3E,\n",
        '"","T cell","B cell"\n"1","CD3D","MS4A1"\n"2","CD3E",NA\n',
        '"type"\t"gene"\n"1"\t"T cell"\t"CD3D"\n"2"\t"T cell"\t"CD3E"\n"3"\t"B cell"\t"MS4A1"\n',
    ],
    ids=["numbered columns", "a column per type", "write.csv", "write.table"],
)
def test_other_layouts(read, content):
    assert markers(read("my.csv", content)) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "type,gene,expression\nT,CD3D,up\nT,CD19,down\n",
        "type,gene,avg_log2FC\nT,CD3D,2.5\nT,CD19,-1.2\n",
    ],
)
def test_a_gene_that_is_lower_in_a_type_speaks_against_it(read, content):
    assert markers(read("my.csv", content)) == {"T": ("CD3D", "", "CD19")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("type,markers,,notes\nT,CD3D,CD3E,x\n", "line 2: There is no column for CD3E"),
        ("type,gene,roles\nT,CD3D,index\nT,CD19,against\n", "'roles' is not known. Did you mean 'role'"),
        ("type,gene,parnet\nT,CD3D,\nCD8,CD8A,T\n", "'parnet' is not known. Did you mean 'parent'"),
        ("type,gene,negative\nT,CD3D,no\nT,CD19,yes\n", "line 2: 'no' under 'negative' is not a marker"),
        ("index,type,gene\n0,T,CD3D\n1,B,CD19\n", "line 2: '0' under 'index' is not a marker"),
    ],
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(CytokeyError, match=message):
        read("my.csv", content)


@pytest.mark.parametrize(
    "genes",
    [{"CD3E", "CD3D"}, np.array(["CD3D", "CD3E"]), pd.Series(["CD3D", None, np.nan, "CD3E"]), ["CD3D+, CD3E+"]],
    ids=["set", "array", "padded", "one text"],
)
def test_a_dict_of_any_collections(genes):
    assert markers(import_mapping({"T cell": genes, "B cell": {"MS4A1"}}, name="my")) == EXPECTED


def test_a_dict_with_cluster_numbers_and_signs():
    assert markers(import_mapping({0: ["CD3D", "CD19-"]}, name="my")) == {"0": ("CD3D", "", "CD19")}


def test_gmt_without_descriptions_keeps_its_first_genes(read):
    imported = read("my.gmt", "ifn\tISG15\tMX1\nhypoxia\tVEGFA\tCA9\n")
    assert imported.document.sets == {"ifn": ("ISG15", "MX1"), "hypoxia": ("VEGFA", "CA9")}
    assert has_note(imported, "where descriptions", "ISG15")
    assert read("tf.gmt", "STAT1 targets\tSTAT1\tMX1\n").document.sets == {"STAT1 targets": ("MX1",)}


def test_gmt_with_enrichrs_weights(read):
    assert read("my.gmt", "ifn\t\tISG15,1.0\tMX1,0.5\n").document.sets == {"ifn": ("ISG15", "MX1")}
