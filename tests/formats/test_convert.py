"""`ck.convert`, `ck.export` and the command, and other tools' files used as they are."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck
from cytokey.importers import FORMATS
from cytokey.registry import ImportNote
from cytokey.spec import CellType, GeneSets, Hierarchy, Level, Markers
from tests.formats.samples import MARKERS, SCTYPE_HEADER, write_sample

pytestmark = pytest.mark.filterwarnings("ignore::cytokey.registry.ImportNote")

LINEAGE = {
    "plasma": CellType(label="=Plasma, mature", ontology="CL:0000786", index=["MZB1"], yields_to=["immune"]),
    "immune": CellType(index=["PTPRC", "protein:CD45"], predictors=["CD52"], negative=["EPCAM"]),
}
KINDS = {
    "tcell": CellType(index=["CD3D"], yields_to=["bcell"]),
    "bcell": CellType(index=["CD19"], siblings_negative=False),
}
TREE = Hierarchy(
    name="tree",
    species="human",
    levels={
        "lineage": Level(markers=Markers(types=LINEAGE)),
        "kind": Level(markers=Markers(types=KINDS), parent="immune"),
    },
)


def levels_of(document, *, without=()):
    return [
        (level, parent, {name: fields.model_dump(exclude=set(without)) for name, fields in types.items()})
        for level, parent, types in document.walk()
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_the_command_writes_a_valid_document(format, write, cli, tmp_path):
    path = write_sample(format, write)
    done = cli("convert", path, "-o", tmp_path / "out.json")
    assert (done.status, done.out.split(":")[0]) == (0, f"Wrote {tmp_path / 'out.json'}")
    assert ck.load(tmp_path / "out.json") == ck.load(path)


def test_the_command_takes_choices_and_says_what_it_picked(write, cli, tmp_path):
    path = write("db.xlsx", [SCTYPE_HEADER, ["Liver", "Hepatocyte", "ALB"], ["Lung", "AT2", "SFTPC"]])
    out = tmp_path / "liver.json"
    refused = cli("convert", path, "-o", out)
    assert (refused.status, "--organ" in refused.err, out.exists()) == (1, True, False)

    with pytest.warns(ImportNote, match="Index markers were picked for: Hepatocyte"):
        document = ck.convert(path, organs=["Liver"], name="liver", species="Human")
    assert (document.name, document.species, list(document.types)) == ("liver", "human", ["Hepatocyte"])
    assert cli("convert", path, "--tissue", "Liver", "--name", "liver", "--species", "human", "-o", out).status == 0
    assert ck.load(out) == document


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_an_existing_file_is_replaced_only_with_force(name, write, cli):
    path, out = write_sample("gmt", write), write(name, "mine")
    assert (cli("convert", path, "-o", out).status, out.read_text()) == (1, "mine")
    assert cli("convert", path, "-o", out, "--force").status == 0
    assert list(ck.load(out).sets) == list(MARKERS)


def test_a_pipeline_reads_a_file_as_the_kind_that_it_needs(write):
    write_sample("gmt", write)
    write_sample("panglaodb", write)
    steps = {"types": {"do": "typing", "hierarchy": "./toy.gmt"}, "modes": {"do": "modes", "gene_sets": "./toy.tsv"}}
    path = write("pipeline.json", json.dumps({"kind": "pipeline", "format": 1, "name": "both", "steps": steps}))
    steps = ck.load(path).steps
    assert list(steps["types"].hierarchy.types) == list(steps["modes"].gene_sets.sets) == list(MARKERS)


def test_a_sheet_keeps_all_of_a_hierarchy_and_runs_no_formula(tmp_path):
    ck.export(TREE, tmp_path / "tree.csv")
    back = ck.load(tmp_path / "tree.csv")
    assert levels_of(back, without=["label"]) == levels_of(TREE, without=["label"])
    assert (back.species, back.types["plasma"].label) == ("human", "=Plasma, mature")
    assert next(csv.DictReader((tmp_path / "tree.csv").read_text().splitlines()))["label"] == "'=Plasma, mature"


def test_export_to_hieratype(tmp_path):
    with pytest.warns(ImportNote) as notes:
        ck.export(TREE, tmp_path / "tree.json", format="hieratype")
    assert [str(note.message).split(": ")[1] for note in notes] == ["immune.", "plasma.", "tcell."]
    written = json.loads((tmp_path / "tree.json").read_text())
    assert written["markerslists"]["lineage"]["immune"] == {
        "index_marker": ["PTPRC", "CD45_protein"],
        "predictors": ["PTPRC", "CD45_protein", "CD52"],
        "use_offclass_markers_as_negative_predictors": True,
    }
    assert (written["priors"], written["priors_category"]) == ({"kind": "lineage"}, {"kind": "immune"})
    lost = ["label", "ontology", "predictors", "negative", "yields_to"]
    assert levels_of(ck.load(tmp_path / "tree.json"), without=lost) == levels_of(TREE, without=lost)


def test_export_to_gmt(tmp_path):
    with pytest.warns(ImportNote) as notes:
        ck.export(TREE, tmp_path / "tree.gmt")
    assert [str(note.message).split(": ")[1] for note in notes] == ["immune.", "tcell, bcell."]
    assert (tmp_path / "tree.gmt").read_text().splitlines()[:2] == [
        "plasma\tna\tMZB1",
        "immune\tna\tPTPRC\tprotein:CD45\tCD52",
    ]


NAMES = st.text("ab =+-@'\",;/é", min_size=1, max_size=6).map(lambda text: " ".join(f"{text}z".split()))
GENES = st.lists(st.from_regex(r"[A-Z]{3}(-[0-9])?", fullmatch=True), min_size=1, max_size=4)


@pytest.mark.parametrize("suffix", ["csv", "gmt"])
@given(sets=st.dictionaries(NAMES, GENES, min_size=1, max_size=4))
def test_gene_sets_survive_export(tmp_path, suffix, sets):
    document = GeneSets(name="sets", sets=sets)
    ck.export(document, tmp_path / f"sets.{suffix}", force=True)
    assert ck.load(tmp_path / f"sets.{suffix}") == document


def test_a_document_of_ours_changes_kind():
    sets = ck.convert(TREE, kind="gene_sets")
    assert (sets.species, list(sets.sets)) == ("human", ["plasma", "immune", "tcell", "bcell"])
    assert ck.convert(sets, kind="markers").types["tcell"].index == ("CD3D",)


def test_what_cannot_be_exported(tmp_path):
    with pytest.raises(ck.CytokeyError, match=r"cannot write 'xlsx'.*gmt \(\.gmt\)"):
        ck.export(TREE, tmp_path / "tree.xlsx")
    with pytest.raises(ck.CytokeyError, match="of the kind priors"):
        ck.export({"kind": "priors", "format": 1, "name": "p", "shares": {"a": 1}}, tmp_path / "p.csv")
    assert not list(tmp_path.iterdir())
