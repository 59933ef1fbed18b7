"""The tables of other tools and of marker databases."""

import pytest

from cytokey import CytokeyError
from cytokey.importers import import_file
from tests.formats.samples import (
    CELLMARKER_HEADER,
    PANGLAO_HEADER,
    SCGATE_HEADER,
    SCTYPE_HEADER,
    has_note,
    markers_of,
    panglao_row,
)

SCGATE = SCGATE_HEADER + (
    "level10\tPositive\tKiller\tNKG7+;GNLY, HLA-DRA CD3D-\r\n"
    "level2\tpositive\tBlood\t\n"
    "level2\tnegative\tLining\tKRT8;KRT18;VIM-\n"
)


def test_scgate(read, write):
    write("master_table.tsv", "name\tsignature\nBlood\tPTPRC;CD52;COL1A1-\n")
    imported = read("NK_scGate_Model.tsv", SCGATE)
    assert list(imported.document.types) == ["NK"]
    assert markers_of(imported.document.types["NK"]) == ("NKG7 GNLY HLA-DRA", "PTPRC CD52", "CD3D COL1A1 KRT8 KRT18")
    assert has_note(imported, "order of its filters")


@pytest.mark.parametrize(
    ("master", "model", "message"),
    [
        (None, SCGATE, "line 3: 'Blood' has no signature"),
        ("Blod\tPTPRC", SCGATE, "line 3: 'Blood' is not in .*Did you mean 'Blod'"),
        ("Blood\tPTPRC\nBlood\tCD52", SCGATE, "master_table.tsv, line 3: 'Blood' is listed a second time"),
        (None, SCGATE.replace("Positive", "maybe"), "line 2: use_as is 'maybe'"),
    ],
)
def test_scgate_errors(read, write, master, model, message):
    if master:
        write("master_table.tsv", f"name\tsignature\n{master}\n")
    with pytest.raises(CytokeyError, match=message):
        read("NK_scGate_Model.tsv", model)


def test_a_folder_without_models(tmp_path):
    with pytest.raises(CytokeyError, match="folder without scGate models"):
        import_file(tmp_path)


SCTYPE = [
    SCTYPE_HEADER[:4],
    ["Immune system", "Killer cells", "NKG7, GN LY,NA,NKG7,KLRC1///KLRC2,", "CD3D"],
    ["Liver", "Hepatocytes", "ALB", None],
    ["Liver", "Killer cells", "XCL1", "NA"],
]


def test_sctype_by_tissue(read):
    types = read("db.xlsx", SCTYPE, organs=["immune SYSTEM"]).document.types
    assert {name: markers_of(fields) for name, fields in types.items()} == {
        "Killer cells": ("NKG7 GNLY KLRC1 KLRC2", "", "CD3D")
    }
    assert read("db.xlsx", SCTYPE, organs="all").document.types["Killer cells"].index[-1] == "XCL1"
    with pytest.raises(CytokeyError, match=r"2 organs or tissues: Immune system, Liver\. .*--organ"):
        read("db.xlsx", SCTYPE)
    with pytest.raises(CytokeyError, match="Did you mean 'Liver'"):
        read("db.xlsx", SCTYPE, organs=["Lever"])


def test_cellmarker(read):
    killer = ["Human", "Blood", "Normal cell", "Killer cell", "CL_0000623"]
    rows = [
        CELLMARKER_HEADER,
        *[[*killer, "CD16", "FCGR3A", 1]] * 9,
        *([*killer, "CD56", "NCAM1", paper] for paper in range(1, 7)),
        [*killer, "Lin", None, 1],
        ["Mouse", "Spleen", "Normal cell", "B cell", None, "Cd19", "Cd19", 4],
    ]
    imported = read("db.xlsx", rows, species="Homo sapiens")
    assert (imported.document.species, list(imported.document.types)) == ("human", ["Killer cell"])
    fields = imported.document.types["Killer cell"]
    assert (fields.ontology, *markers_of(fields)) == ("CL:0000623", "NCAM1", "FCGR3A", "")
    assert has_note(imported, "lack of a gene symbol", "Lin")
    with pytest.raises(CytokeyError, match=r"several species: human, mouse\. .*--species"):
        read("db.xlsx", rows)
    with pytest.raises(CytokeyError, match="no rows for the species 'rat'"):
        read("db.xlsx", rows, species="rat")


PANGLAO = PANGLAO_HEADER + "".join(
    [
        panglao_row("T cells", "JUNB", about='"unclosed', seen="0.7", elsewhere="0.6"),
        panglao_row("T cells", "CD3D"),
        panglao_row("T cells", "IL32", species="Hs", seen="NA"),
        panglao_row("T cells", "TRBC2", species="Mm"),
        panglao_row("T cells", "JUNK", species="None"),
        panglao_row("Gamma delta T cells", "TRDC"),
        panglao_row("Beta cells", "INS", organ="Pancreas"),
        panglao_row("Neurons", "SYT1", organ="Brain"),
    ]
)


def test_panglaodb_for_typing_takes_only_the_named_organs(read):
    imported = read("db.tsv", PANGLAO, species="human", organs=["blood"])
    assert list(imported.document.types) == ["T cells", "Gamma delta T cells"]
    assert markers_of(imported.document.types["T cells"]) == ("CD3D", "JUNB IL32", "")
    assert has_note(imported, "lack of a species", "JUNK")
    for options, message in [({"species": "human"}, "3 organs"), ({"organs": ["Blood"]}, "several species")]:
        with pytest.raises(CytokeyError, match=message):
            read("db.tsv", PANGLAO, **options)


def test_panglaodb_for_annotation_adds_them_to_the_common_ones(read):
    sets = read("db.tsv", PANGLAO, kind="gene_sets", species="mouse", organs=["Pancreas"]).document.sets
    assert sets == {"T cells": ("JUNB", "CD3D", "TRBC2"), "Beta cells": ("INS",)}
    bare = read("db.tsv", PANGLAO, kind="gene_sets")
    assert (bare.document.species, bare.document.sets) == ("human", {"T cells": ("JUNB", "CD3D", "IL32")})
    assert has_note(bare, "No species was chosen")
    assert has_note(bare, "Organs left out", "Brain, Pancreas")


def test_the_real_panglaodb(shared):
    path = shared / "data" / "gene_sets" / "PanglaoDB_markers_27_Mar_2020.tsv"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    sets = import_file(path, kind="gene_sets", species="human").document.sets
    assert set(sets["NK cells"]) == {row[1] for row in rows if "Hs" in row[0] and row[2] == "NK cells"}
    assert sets.keys().isdisjoint(["Beta cells", "Gamma delta T cells", "Endothelial cells (aorta)"])
    assert "INS" in import_file(path, species="human", organs=["Pancreas"]).document.types["Beta cells"].index
    everything = import_file(path, species="mouse", organs=["all"]).document
    assert {fields.label for fields in everything.types.values()} >= {row[2] for row in rows if "Mm" in row[0]}


NET = "source;target;weight\nPath;G1;1,5\nPATH;G2;-1\nPath;G3;0\nPath;G4;0.1\nOther;G5;1\n"


def test_decoupler(read):
    imported = read("net.csv", NET)
    assert imported.document.sets == {"Path": ("G1", "G2", "G4"), "Other": ("G5",)}
    assert has_note(imported, "Weights and their signs are lost", "in: Path.")
    assert markers_of(read("net.csv", NET, kind="markers").document.types["Path"]) == ("G1", "G4", "G2")
    assert read("net.csv", ",source,target\n0,Path,G1\n").notes == ()


@pytest.mark.parametrize(
    ("row", "message"),
    [("Path;G1;2", "lists 'G1' a second time"), ("Path;G9;inf", "'inf' under 'weight'"), ("Path;;1", "'target'")],
)
def test_decoupler_errors(read, row, message):
    with pytest.raises(CytokeyError, match=f"line 7: .*{message}"):
        read("net.csv", NET + row)


@pytest.mark.parametrize(
    "content",
    [
        "Gene,Killer,B,other\nNKG7,1,0,0\nMS4A1,0,1,0\n",
        ",Killer,B,other\nNKG7,1.0,0.0,0.0\nMS4A1,0.0,1.0,0.0\n",
        '"Killer"\t"B"\t"other"\n"NKG7"\t1\t0\t0\n"MS4A1"\t0\t1\t0\n',
        "My markers\n\n,Gene,Killer,B,other\n0,NKG7,True,False,False\n1,MS4A1,False,True,False\n",
        "other, B, Killer, Gene\n0, 0, 1E+00, NKG7\n0, 1, 0, MS4A1\n",
        "Gene,Killer,B,other\nNKG7,1,,\nMS4A1,,1,\n",
        [[None, "Killer", "B", "other"], ["NKG7", 1, 0, 0], ["MS4A1", 0, 1, 0]],
    ],
)
def test_cellassign(read, content):
    imported = read("matrix.csv" if isinstance(content, str) else "matrix.xlsx", content)
    assert {name: fields.index for name, fields in imported.document.types.items()} == {
        "Killer": ("NKG7",),
        "B": ("MS4A1",),
    }
    assert has_note(imported, "lack of a positive marker", "other")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Gene,T,B\nCD2,2,0\nCD19,0,1\n", "line 2: '2' under 'T' is not 0 or 1"),
        ("Gene,T,T\nCD2,1,0\n", "'T' is blank or repeated"),
        ("Gene,T,B\nCD2,1,0\n,0,1\n", "line 3: This row has no gene"),
    ],
)
def test_cellassign_errors(read, text, message):
    with pytest.raises(CytokeyError, match=message):
        read("matrix.csv", text)
