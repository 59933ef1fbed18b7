from datetime import datetime

import pytest

from cytokey import CytokeyError
from cytokey.spec import limits
from tests.formats.samples import has_note, markers_of, parents_of

CLEAN = """\
type,parent,gene,role
T cell,,CD3D,index
T cell,,CD2,predictor
T cell,,CD19,negative
CD8 T,T cell,CD8A,index
CD8 T,T cell,CD8B,index
"""


def test_a_clean_sheet(read):
    imported = read("my.csv", CLEAN)
    assert parents_of(imported.document) == {"T cell": None, "CD8 T": "T cell"}
    assert markers_of(imported.document.types["T cell"]) == ("CD3D", "CD2", "CD19")
    assert imported.notes == ()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Markers of the lab, 2nd try\n,,,\n" + CLEAN.replace("CD8 T", ",,,\nCD8 T"),
        CLEAN.replace("type,parent,gene,role", "Cell Type,Parent,Gene_Symbol,ROLE").replace("index", "Index marker"),
        CLEAN.replace("T cell,,CD2", "t CELL,NA,CD2").replace("T cell,,CD3D", "T cell,root,CD3D"),
        CLEAN.replace("T cell,,CD2", ",,CD2").replace("CD8 T,T cell,CD8B", ",,CD8B"),
        CLEAN.replace("CD8 T,T cell,CD8A", "CD8 T,,CD8A"),
        CLEAN + CLEAN,
        'type,parent,index,predictors,negative\nT cell,,CD3D,CD2,CD19\nCD8 T,T cell,"CD8A, CD8B"\n',
        "type,parent,index,markers\nT cell,,CD3D,CD2+ CD19-\nCD8 T,T cell,CD8A CD8B\n",
        [["Title"], [], *([None, *line.split(",")] for line in CLEAN.splitlines())],
        {"About": [["Read me"]], "Markers": [line.split(",") for line in CLEAN.splitlines()]},
    ],
    ids=range(13),
)
def test_as_people_write_it(read, content):
    assert read("my.csv" if isinstance(content, str) else "my.xlsx", content).document == read("my.csv", CLEAN).document


def test_what_is_not_read_is_named(read):
    rows = [["type", "gene", "Paper"], ["T", "CD2", "x"]]
    imported = read("my.xlsx", {"Blood": rows, "Liver": rows})
    assert has_note(imported, "Columns left out: Paper")
    assert has_note(imported, "Only the sheet 'Blood'", "Liver")


def test_names_with_spaces_and_dates(read):
    rows = [["type", "gene"], ["T", "MHC I\nprotein:HLA DR"], ["T", datetime(2020, 9, 2)]]
    assert read("my.xlsx", rows).document.types["T"].index == ("MHC I", "protein:HLA DR", "2-Sep")


def test_gene_sets(read):
    document = read("my.tsv", "pathway\tgene\nA/B\tG1\nA/B\tG2\nC\tG3, G4\n").document
    assert document.sets == {"A/B": ("G1", "G2"), "C": ("G3", "G4")}


def test_species_and_tissue(read):
    text = "species,tissue,type,gene\nHuman,Liver,T,CD2\nMouse,Liver,T,Thy1\n,,T,CD5\nHuman,Lung,AT2,SFTPC\n"
    document = read("my.csv", text, species="human", organs=["liver"]).document
    assert (document.species, list(document.types), document.types["T"].index) == ("human", ["T"], ("CD2", "CD5"))
    assert has_note(read("my.csv", text, species="human"), "all are taken together: liver, lung")
    with pytest.raises(CytokeyError, match="several species"):
        read("my.csv", text)


def test_one_name_under_two_parents(read):
    text = "type,parent,gene\nT4,,CD4\nT8,,CD8A\nnaive,T4,CCR7\nnaive,,SELL\nnaive,T8,LEF1\n"
    types = read("my.csv", text).document.types
    assert (types["T4_naive"].index, types["T8_naive"].index) == (("CCR7", "SELL"), ("LEF1",))
    assert list(read("my.csv", text, kind="gene_sets").document.sets) == ["T4", "T8", "T4: naive", "T8: naive"]
    with pytest.raises(CytokeyError, match="line 7: The parent 'naive' stands under several parents"):
        read("my.csv", text + "early,naive,SOX4")


def test_any_name_becomes_a_safe_id_and_stays_the_label(read):
    names = ["L2/3 IT", "L2-3 IT", "unknown", "_hidden", "/", "γδ (TRDV2+)", "x" * 150, "x" * 151]
    imported = read("my.csv", "type,gene\n" + "".join(f"{name},G{n}\n" for n, name in enumerate(names)))
    types = imported.document.types
    assert [fields.label for fields in types.values()] == names
    assert list(types)[:6] == ["L2-3 IT_2", "L2-3 IT", "root_unknown", "hidden", "-", "γδ (TRDV2+)"]
    assert has_note(imported, "Renamed", "unknown -> root_unknown")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Treg,T cel,FOXP3,index", "line 7: The parent 'T cel' is not a type. Did you mean 'T cell'"),
        (CLEAN + "T cell,,CD5,indx", "line 7: There is no role 'indx'. Did you mean 'index'"),
        (CLEAN + "T cell,,cd2,negative", "CD2 is both a positive and a negative marker of 'T cell'"),
        (CLEAN + "T cell,CD8 T,CD5,index", "cycle"),
        ("type,gene,role\nB,CD19,index\n,CD2,negative\n,CD5,", "line 4: It is unclear"),
        (CLEAN + 'B cell,,"CD19,index\nB cell,,MS4A1,index\n', "unclosed quotation mark"),
        ("type,gene\nT,CD2,CD5", "line 2: There is no column for CD5"),
        ("type,gene\n,CD2", "line 2: The cell under 'type' is empty"),
        ("type,gene,marker\nT,CD2,CD5", "'gene' and 'marker' mean the same"),
        ("type,gene\n", "No markers were found"),
        ("type,gene,label\nT,CD2,one\nT,CD5,two", "line 3: 'T' has the label 'one' above"),
        ("type,gene,yields_to\nT,CD2,B", "line 2: 'T' yields to 'B', which is not its sibling"),
        ("type,gene,ontology\nT,CD2,T cell", "not an ontology id"),
        ("type,gene\n" + "".join(f"T{n},G\n" for n in range(limits.MAX_TYPES + 1)), "limit of 2,000"),
        ("type,parent,gene\nT0,,G\n" + "".join(f"T{n + 1},T{n},G\n" for n in range(16)), "'T16' lies too deep"),
        ("type,gene\n" + "T,G\n" * 1_000_000, "limit of 1,000,000 lines"),
        ("level,type,gene\n1,T,CD2\n2,T4,CD4", "line 3: 'T4' is in the level '2'.*name its parent"),
    ],
    ids=range(17),
)
def test_errors(read, text, message):
    with pytest.raises(CytokeyError, match=message):
        read("my.csv", text)


def test_a_tree_is_not_a_marker_list(read):
    with pytest.raises(CytokeyError, match="Use it as a hierarchy"):
        read("my.csv", CLEAN, kind="markers")
