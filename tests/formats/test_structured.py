"""The formats that are JSON, YAML or a language of their own."""

import json

import pytest

from cytokey import CytokeyError
from cytokey.importers import import_file, import_mapping
from tests.formats.samples import has_note, markers_of, parents_of


def hieratype(levels, **rest):
    lists = {level: {name: {"index_marker": name.upper()} for name in names} for level, names in levels.items()}
    return import_mapping({"markerslists": lists, **rest}, name="toy")


def test_hieratype_as_jsonlite_writes_it():
    tcell = {
        "index_marker": "CD3_protein",
        "predictors": ["CD3D", "CD2"],
        "use_offclass_markers_as_negative_predictors": [False],
        "colour": "red",
    }
    pipeline = {"markerslists": {"l1": {"tcell": tcell}}, "priors": [], "priors_category": {"l1": {}}}
    imported = import_mapping(pipeline, name="toy")
    assert markers_of(imported.document.levels["l1"].types["tcell"]) == ("protein:CD3", "CD3D CD2", "")
    assert not imported.document.types["tcell"].siblings_negative
    assert imported.notes == ("Keys left out: colour.",)


def test_hieratype_yields_only_between_siblings():
    types = hieratype(
        {"l1": ["plasma", "immune", "mural"], "l2": ["mast", "tcell", "fibroblast"]},
        priors={"l2": ["l1"]},
        priors_category={"l2": "immune"},
    ).document.types
    assert {name: fields.yields_to for name, fields in types.items() if fields.yields_to} == {
        "plasma": ("immune",),
        "mast": ("tcell",),
    }


def test_a_repeated_id_takes_the_name_of_its_level():
    document = hieratype(
        {"top": ["t4", "t8"], "cd4": ["naive", "t4"], "cd8": ["naive"], "deep": ["early"]},
        priors={"cd4": "top", "cd8": "top", "deep": "cd8"},
        priors_category={"cd4": "t4", "cd8": "t8", "deep": "naive"},
    ).document
    below = {"cd4_naive": "t4", "cd4_t4": "t4", "cd8_naive": "t8", "early": "cd8_naive"}
    assert parents_of(document) == {"t4": None, "t8": None, **below}
    assert document.types["cd8_naive"].label == "naive"


@pytest.mark.parametrize(
    ("priors", "categories", "message"),
    [
        ({}, {}, "both divide all cells"),
        ({"l2": "l1"}, {}, "half a parent"),
        ({"l2": "l3"}, {"l2": "tcell"}, "'l3' is not a level"),
        ({"l2": "l1"}, {"l2": "tcel"}, "no type 'tcel'. Did you mean 'tcell'"),
        ({"l4": "l1"}, {}, "'l4', which is not a level"),
        ({"l2": "l1", "l1": "l2"}, {"l2": "tcell", "l1": "cd4"}, "cycle"),
        ({"l2": 3}, {}, r"\$\.priors\.l2: Found 3"),
    ],
)
def test_hieratype_with_faulty_parents(priors, categories, message):
    with pytest.raises(CytokeyError, match=message):
        hieratype({"l1": ["tcell"], "l2": ["cd4"]}, priors=priors, priors_category=categories)


@pytest.mark.parametrize("name", ["blood", "brain", "pancreas", "tissue"])
def test_the_fixed_lists_lose_nothing(shared, name):
    path = shared / "bench" / "lists" / f"{name}.json"
    imported = import_file(path)
    assert imported.notes == ()
    for level, types in json.loads(path.read_text())["markerslists"].items():
        found = imported.document.levels[level].types
        assert {name: (list(fields.index), list(fields.predictors)) for name, fields in found.items()} == {
            name: (fields["index_marker"], fields["predictors"]) for name, fields in types.items()
        }


GARNETT = """\
# A comment
>Killer cell
expressed: NKG7,  # goes on
   KLRD1,
subtype of: Lymphoid
expressed above: GNLY 2, PRF1 1
expressed below: CD4 1
expressed between: CD2 1 5
tissue: blood, spleen

> Lymphoid
expressed: PTPRC, CD52
Expressed: LCK
not expressed: EPCAM
references: doi:10.0/example,
https://example.org/a
"""


def test_garnett(read):
    imported = read("markers.txt", GARNETT)
    document = imported.document
    assert parents_of(document) == {"Lymphoid": None, "Killer cell": "Lymphoid"}
    assert markers_of(document.types["Lymphoid"]) == ("PTPRC CD52 LCK", "", "EPCAM")
    assert markers_of(document.types["Killer cell"]) == ("NKG7 KLRD1 GNLY PRF1", "", "CD4")
    assert document.references == ("doi:10.0/example", "https://example.org/a")
    assert has_note(imported, "Thresholds are lost", "GNLY of Killer cell")
    assert has_note(imported, "left out", "'expressed between'", "'tissue'")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("> T\nexpressed: CD2\n> T\nexpressed: CD5", "line 3: '> T' does not name a new type"),
        ("> T\nexpresed: CD2", "line 1: 'T' has no markers"),
        ("> T\nexpressed: CD2\nCD5", "line 3: .*end the line before with a comma"),
        ("> Tcell\nexpressed: CD2\n> T4\nexpressed: CD4\nsubtype of: Tcel", "line 5: .*Did you mean 'Tcell'"),
        ("> T\nexpressed: CD2\nsubtype of: A, B", "line 3: .*exactly one"),
        ("> T\nexpressed: CD2\nsubtype of: T", "cycle"),
    ],
)
def test_garnett_errors(read, text, message):
    with pytest.raises(CytokeyError, match=message):
        read("markers.txt", text)


def test_pegasus():
    killer = {"name": "Killer", "markers": [{"genes": ["NKG7+"], "weight": 1.0, "comments": "any"}]}
    groups = [{"genes": ["CD52+"], "weight": 0.05}, {"genes": ["HLA-A+", "EPCAM-"], "weight": 0.8, "comment": "broad"}]
    lymphoid = {"name": "Lymphoid", "markers": groups, "subtypes": {"title": "Kinds", "cell_types": [killer]}}
    imported = import_mapping({"title": "Toy", "cell_types": [lymphoid]}, name="toy")
    assert parents_of(imported.document) == {"Lymphoid": None, "Killer": "Lymphoid"}
    assert markers_of(imported.document.types["Lymphoid"]) == ("HLA-A", "CD52", "EPCAM")
    assert has_note(imported, "Weights", "Lymphoid")

    groups[0]["genes"] = ["CD52"]
    with pytest.raises(CytokeyError, match=r"cell_types\[0\]\.markers\[0\]\.genes\[0\]: 'CD52' has no sign"):
        import_mapping({"cell_types": [lymphoid]}, name="toy")


ASTIR = """\
Cell-Types:
  Killer: [CD45, CD56]
  Helper: [CD45, CD4]
  Luminal: [Cytokeratin 8/18, NO]
cell_states:
  dividing: [Ki-67]
my hierarchy:
  Immune:
    Lymphoid: [Killer, Helper]
"""


def test_astir(read):
    imported = read("markers.yaml", ASTIR)
    types = imported.document.types
    assert parents_of(imported.document) == {
        "Luminal": None,
        "Lymphoid": None,
        "Killer": "Lymphoid",
        "Helper": "Lymphoid",
    }
    assert types["Luminal"].index == ("Cytokeratin 8/18", "NO")
    assert markers_of(types["Lymphoid"]) == ("CD45", "CD56 CD4", "")
    assert markers_of(types["Killer"]) == ("CD56", "CD45", "")
    assert has_note(imported, "Defined by", ": Lymphoid.")
    assert has_note(imported, "Replaced by", ": Immune.")
    assert has_note(imported, "Cell states", "dividing")
    assert read("markers.yaml", ASTIR, kind="gene_sets").document.sets["dividing"] == ("Ki-67",)


def test_a_group_is_not_defined_by_a_marker_that_its_sibling_has_too(read):
    document = read("markers.yml", ASTIR.replace("NO]", "cd45]")).document
    assert (document.kind, list(document.types)) == ("markers", ["Luminal", "Killer", "Helper"])


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 2)}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ASTIR.replace("[Killer,", "[Kiler,"), "Did you mean 'Killer'"),
        (ASTIR + "    Other: [Killer]", "'Killer' in two groups"),
        (ASTIR.replace("Helper:", "Killer:"), "line 3: .*'Killer' is given twice"),
        (ASTIR.replace("[CD45, CD4]", "{a: b}"), "'Helper' is not a name with a list"),
        (ASTIR.replace("CD4]", "CD4"), "line 4: not valid YAML"),
        ("[" * 2000, "nested too deeply"),
        (ALIASES, "too large"),
    ],
    ids=range(7),
)
def test_astir_errors(read, text, message):
    with pytest.raises(CytokeyError, match=message):
        read("markers.yml", text)


def test_a_plain_mapping():
    document = import_mapping({"T": ("CD3D", "CD2"), "B": "MS4A1, CD19"}, name="toy").document
    assert [markers_of(fields)[0] for fields in document.types.values()] == ["CD3D CD2", "MS4A1 CD19"]


def test_gmt(read):
    text = 'A set, with spaces\thttp://a "b\tG1\tG2\t\t\r\nB\t\tG3\nEmpty\tna\n"C, quoted"\tna\tG4\n'
    imported = read("sets.GMT", text)
    assert imported.document.sets == {"A set, with spaces": ("G1", "G2"), "B": ("G3",), "C, quoted": ("G4",)}
    assert imported.notes == ("Left out, for lack of genes: Empty.",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A na G1 G2\nB na G3", "No line has genes.*tabs"),
        ("A\tna\tG1\nB na G3", "line 2: This line has no tabs"),
        ("A\tna\tG1\nA\tna\tG2", "line 2: 'A' stands above too"),
        ("\tna\tG1", "line 1: This set has no name"),
    ],
)
def test_gmt_errors(read, text, message):
    with pytest.raises(CytokeyError, match=message):
        read("sets.gmt", text)


def test_msigdb(shared):
    sets = import_file(shared / "data" / "gene_sets" / "h.all.v7.4.symbols.gmt").document.sets
    assert (len(sets), len(sets["HALLMARK_HYPOXIA"])) == (50, 200)
