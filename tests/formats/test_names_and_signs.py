"""Names are text, a blank is no name, and a sign never flips."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.spec import CellType, GeneSets, Hierarchy, Level, Markers
from tests.formats.samples import SCGATE_HEADER, has_note, signed_markers

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.registry.ImportNote")


@pytest.mark.parametrize(
    ("written", "name"),
    [("NA", "NA"), ("#1", "#1"), ('"B\ncell"', "B cell"), ('"B\tcell"', "B cell"), ('"T, naive"', "T, naive")],
)
def test_a_name_is_text(read, written, name):
    document = read("my.csv", f"type,gene\nT,CD3D\n{written},MS4A1\n").document
    assert signed_markers(document) == {"T": {"CD3D"}, name: {"MS4A1"}}


def test_a_note_points_at_the_line_that_asked_for_the_file(write):
    with pytest.warns(ck.registry.ImportNote) as notes:
        ck.compile(write("my.csv", "T,CD3D\nB,MS4A1\n"), threshold=0.6)
    assert {note.filename for note in notes} == {__file__}
    assert len({str(note.message) for note in notes}) == len(notes)


def test_a_tab_in_a_key(read):
    assert signed_markers(read("my.json", '{"B\\tcell": ["MS4A1"]}').document) == {"B cell": {"MS4A1"}}


AWKWARD = [
    "NA",
    "nan",
    "#N/A",
    "#1",
    "# a",
    "a",
    "A",
    "b",
    "a, b",
    "a;b",
    "a|b",
    "'a",
    '"a"',
    "a  b",
    "=a",
    "none",
    "a-",
]
NAMES = st.lists(st.sampled_from(AWKWARD), min_size=3, max_size=6, unique=True)


@pytest.mark.parametrize("suffix", ["csv", "gmt"])
@given(names=NAMES)
def test_exported_gene_sets_load_back_the_same(tmp_path, suffix, names):
    document = GeneSets(name="sets", sets={name: ["CD3D", *names[:n]] for n, name in enumerate(names)})
    ck.export(document, tmp_path / f"sets.{suffix}", force=True)
    assert ck.load(tmp_path / f"sets.{suffix}") == document


@given(names=NAMES.map(lambda names: [name for name in names if name not in ("A", "#N/A")] + ["x", "y"]))
def test_an_exported_hierarchy_loads_back_the_same(tmp_path, names):
    parent, *children = names
    below = {name: CellType(label=parent, index=[name], yields_to=children[:n]) for n, name in enumerate(children)}
    levels = {
        "top": Level(markers=Markers(types={parent: CellType(label=parent, index=["CD3D"], negative=children)})),
        parent: Level(markers=Markers(types=below), parent=parent),
    }
    document = Hierarchy(name="tree", levels=levels)
    ck.export(document, tmp_path / "tree.csv", force=True)
    assert list(ck.load(tmp_path / "tree.csv").walk()) == list(document.walk())


@pytest.mark.parametrize(
    "content",
    [
        "gene,cell type\nCD3E,T cell\nCDK1,\nNKG7,T cell;NK cell\n",
        "CD3E,T cell\nCDK1,\nNKG7,T cell;NK cell\n",
        'Gene,Annotation\nCDK1,\nCD3E,T cell\nNKG7,"T cell, NK cell"\n',
        "type,gene\nT cell,CD3E\n,CDK1\nT cell,NKG7\nNK cell,NKG7\n",
        "type,gene\nT cell,CD3E\n,CDK1\nT cell | NK cell,NKG7\n",
    ],
)
def test_the_annotation_of_a_panel(read, content):
    imported = read("panel.csv", content)
    found = signed_markers(imported.document)
    assert (found["T cell"], found["NK cell"]) == ({"CD3E", "NKG7"}, {"NKG7"})
    assert has_note(imported, "lack of a type: CDK1")


def hieratype(**fields):
    return json.dumps({"T": {"index_marker": "CD3D", "predictors": ["CD3D", "CD19"], **fields}})


SIGNED = {
    "weight.csv": "type,gene,weight\nT,CD3D,1\nT,CD19,-1\nT,ACTB,0\n",
    "set.csv": "set,gene,weight\nT,CD3D,1\nT,CD19,-1\n",
    "sign.csv": "type,gene,sign\nT,CD3D,+1\nT,CD19,\N{MINUS SIGN}1\n",
    "words.csv": "group,feature,regulation\nT,CD3D,Up\nT,CD19,Down-regulated\n",
    "headless.csv": "T,CD3D,+\nT,CD19,-\n",
    "flag.csv": "type,gene,is_negative\nT,CD3D,FALSE\nT,CD19,TRUE\n",
    "other_flag.csv": "type,gene,positive marker?\nT,CD3D,yes\nT,CD19,no\n",
    "columns.csv": "Subset,Should express,Should not express\nT,CD3D,CD19\n",
    "beside.csv": "type,markers,neg_markers\nT,CD3D,CD19\n",
    "minus.csv": "type,markers (+),markers (-)\nT,CD3D,CD19\n",
    "pairs.csv": "T_up,T_down\nCD3D,CD19\n",
    "gates.csv": "Population,CD3D,CD19,CD4\nT,+,-,+/-\n",
    "matrix.csv": "gene,T,other\nCD3D,1,0\nCD19,-1,0\n",
    "signs.gmt": "T\tna\tCD3D+\tCD19-\n",
    "weights.gmt": "T\tna\tCD3D,1.0\tCD19,-1.0\n",
    "garnett.txt": "> T\nexpressed: CD3D, CD19-\n",
    "astir.yml": "cell_types:\n  T: [CD3D+, CD19-]\n",
    "list.json": hieratype(signs=[1, -1]),
    "named.json": hieratype(signs={"CD19": "-"}),
}


@pytest.mark.parametrize("name", SIGNED)
def test_a_marker_that_speaks_against_a_type_stays_so(read, name):
    assert signed_markers(read(name, SIGNED[name], kind="markers").document) == {"T": {"CD3D", "CD19-"}}


@pytest.mark.parametrize(
    "cell",
    [
        "CD3Dhi CD19lo",
        "CD3D positive, CD19 negative",
        "CD3D(+) CD19(-)",
        "+CD3D, -CD19",
        "CD3D, not CD19",
        "CD3D+CD19neg",
        "CD3D\N{SUPERSCRIPT PLUS SIGN}CD19\N{SUPERSCRIPT MINUS}",
    ],
)
def test_signs_as_people_type_them(read, cell):
    assert signed_markers(read("my.csv", f'type,gene\nT,"{cell}"\n').document) == {"T": {"CD3D", "CD19-"}}


def test_a_gene_listed_for_and_against_counts_against(read):
    imported = read("markers.txt", "> T\nexpressed: CD2, CD5, CD25\nnot expressed: Cd2, CD19, IL2RA")
    assert signed_markers(imported.document) == {"T": {"CD5", "Cd2-", "CD19-", "IL2RA-"}}
    assert has_note(imported, "kept as negative", "CD2 of T, CD25 of T")


def test_a_gene_that_a_rival_in_scgate_shares_counts_neither_way(read):
    model = SCGATE_HEADER + "level1\tpositive\tB\tCD79A;MS4A1\nlevel1\tnegative\tPlasma\tCD79A;MZB1\n"
    assert signed_markers(read("B_scGate_Model.tsv", model).document) == {"B": {"MS4A1", "MZB1-"}}


def test_hieratype_needs_a_sign_for_each_predictor(read):
    with pytest.raises(ck.CytokeyError, match="3 signs for 2 predictors"):
        read("my.json", hieratype(signs=[1, -1, 1]))
