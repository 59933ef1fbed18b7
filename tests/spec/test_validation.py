import json
import pickle
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

import cytokey as ck
from cytokey.spec import CellType, DocumentError, Markers, schema
from tests.spec.examples import SETS, TREE, document, hierarchy, level, markers, pipeline, types, write

VALID = [
    markers(),
    markers(label="T (γδ) / NKT", ontology="CL:0000798", predictors=["protein:CD3"], yields_to=["b"]),
    markers() | {"$schema": "./s.json", "version": "1.2", "authors": ["A lab"], "description": "Two\nlines"},
    document("markers", types=types("CD8+ T (naïve)")),
    TREE,
    hierarchy(top={"markers": [{"from": markers(), "take": ["a"]}, {"types": types("c")}]}),
    document("hierarchy", extend="tissue@1", drop_types=["immune"]),
    document("hierarchy", extend=markers(), change_types={"a": {"add": {"index": ["X"]}}}),
    document("priors", shares={"a": 0.5, "b": 0}),
    SETS,
    pipeline(t={"do": "typing", "hierarchy": TREE}, m={"do": "modes", "gene_sets": SETS, "within": ["t"]}),
    pipeline(t={"do": "typing", "hierarchy": {"types": types("a", "b")}, "priors": {"shares": {"a": 0.1}}}),
]

MALFORMED = [
    (markers(predictor=["X"]), "$.types.a.predictor: Unknown key. Did you mean 'predictors'?"),
    (markers(index=[]), "$.types.a.index: The type has no index markers"),
    (document("markers", types={"a": {}}), "$.types.a.index: The type has no index markers"),
    (markers(index="CD4"), "$.types.a.index: Found 'CD4'. Write a list"),
    (markers(index=["CD4", 3]), "$.types.a.index[1]: Found 3. Write text"),
    (markers(index=[" "]), "$.types.a.index[0]: ' ' is blank"),
    (markers(label="red\x1b[31m"), "holds a control character"),
    (markers(ontology="CL_0000625"), 'Write it as in "CL:0000625"'),
    (markers(siblings_negative="no"), "Write true or false"),
    (document("markers", types=types("a/b")), """$.types["a/b"]: 'a/b' is not a valid id"""),
    (document("markers", types=types("Unknown")), "'Unknown' is reserved"),
    (document("markers", types={}), "$.types: This has too few entries"),
    (markers() | {"format": 2, "novelty": 1}, "$.format: Unknown format 2"),
    (markers() | {"format": "1"}, "Write the number 1"),
    (markers() | {"format": True}, "Write the number 1"),
    (markers() | {"kind": "marker"}, "$.kind: Unknown kind. Did you mean 'markers'?"),
    (markers() | {"version": 1.2}, "$.version: Found 1.2. Write text"),
    (markers() | {"version": "v1"}, "'v1' is not a version"),
    ({"format": 1, "name": "toy", "types": types("a")}, '$.kind: This key is missing. Add "kind": "markers"'),
    ({"kind": "markers", "name": "toy", "types": types("a")}, '$.format: This key is missing. Add "format": 1'),
    ({"kind": "markers", "format": 1, "types": types("a")}, "$.name: This key is missing"),
    (hierarchy(top={"markers": 3}), "$.levels.top.markers: Found 3"),
    (hierarchy(top={"markers": {"from": "lineages"}}), "$.levels.top.markers.take: This key is missing"),
    (document("priors", shares={"a": 50}), "$.shares.a: Found 50. It should be less than or equal to 1"),
    (document("gene_sets", sets={"s": []}), "$.sets.s: This has too few entries"),
    (pipeline(t={"do": "typng", "hierarchy": TREE}), "$.steps.t.do: 'typng' is not known. Did you mean 'typing'?"),
    (pipeline(t={"hierarchy": TREE}), "$.steps.t.do: This key is missing"),
    (pipeline(t={"do": "typing", "hierarchy": TREE, "treshold": 0.5}), "$.steps.t.treshold: Unknown key. Did you"),
    (pipeline(typing={"do": "typing"}), "$.steps.typing.hierarchy: This key is missing"),
]

INCONSISTENT = [
    (markers(yields_to=["bb"]), "$.types.a.yields_to[0]: 'bb' is not a sibling of this type. Did you mean 'b'?"),
    (markers(yields_to=["a"]), "cannot yield to itself"),
    (markers(negative=["a"]), "$.types.a.negative[0]: 'a' is also a positive marker"),
    (document("markers", types=types("nk", "NK")), "$.types.NK: This id differs from 'nk' in letter case only"),
    (hierarchy(), "$.levels: The hierarchy has no levels"),
    (hierarchy(x=level("tcell"), y=level("b", parent="tcel")), "$.levels.y.parent: Unknown parent 'tcel'. Did you"),
    (hierarchy(x=level("a"), y=level("b", parent="x")), "That is a level: name one of its types"),
    (hierarchy(x=level("a"), y=level("b")), "$.levels.y.parent: Level 'x' is already the root"),
    (hierarchy(x=level("a"), y=level("b", parent="a"), z=level("c", parent="a")), "'y' already divides 'a'"),
    (hierarchy(x=level("a"), y=level("a", parent="a")), "$.levels.y.markers: Duplicate id: 'a' is in level 'x'"),
    (hierarchy(x=level("a", parent="b"), y=level("b", parent="a")), "cycle: 'x' under 'y' under 'x'"),
    (hierarchy(x=level("a"), y=level("b", parent="b")), "cycle: 'y' under 'y'"),
    (
        pipeline(t={"do": "typing", "hierarchy": TREE}, m={"do": "modes", "gene_sets": SETS, "within": ["z"]}),
        "m.within",
    ),
]


@cache
def validator(kind):
    return Draft202012Validator(schema.json_schema(kind))


def problems(source):
    with pytest.raises(DocumentError) as caught:
        ck.load(source)
    return [str(problem) for problem in caught.value.problems]


@pytest.mark.parametrize("data", VALID)
def test_model_and_schemas_accept(data):
    assert ck.load(data).kind == data["kind"]
    validator("document").validate(data)
    validator(data["kind"]).validate(data)


@pytest.mark.parametrize(("data", "message"), MALFORMED)
def test_model_and_schema_refuse(data, message):
    (only,) = problems(data)
    assert message in only
    assert not validator("document").is_valid(data)


@pytest.mark.parametrize(("data", "message"), INCONSISTENT)
def test_what_a_schema_cannot_see_is_refused(data, message):
    (only,) = problems(data)
    assert message in only
    validator("document").validate(data)


def test_all_problems_of_all_files_are_reported_together(tmp_path):
    write(tmp_path / "sets.json", document("gene_sets", sets={"s": "MX1"}))
    tree = hierarchy(x=level("a", "b"), y=level("b", parent="c"), z={"markers": {"types": {"d": {}}}, "parnet": "a"})
    write(tmp_path / "tree.json", tree)
    steps = pipeline(
        t={"do": "typing", "hierarchy": "./tree.json", "treshold": 0.5}, m={"do": "modes", "gene_sets": "./sets.json"}
    )
    (tmp_path / "run.json").write_text(json.dumps(steps).replace('"name": "toy"', '"name": "a", "name": "b"'))
    assert [": ".join(Path(line).name.split(": ")[:2]) for line in problems(tmp_path / "run.json")] == [
        "run.json: $.name",
        "run.json: $.steps.t.treshold",
        "tree.json: $.levels.z.markers.types.d.index",
        "tree.json: $.levels.z.parnet",
        "tree.json: $.levels.y.markers",
        "tree.json: $.levels.y.parent",
        "sets.json: $.sets.s",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"kind": "priors",\n "format": 1,}', "Not valid JSON at line 2, column"),
        (b"", "Not valid JSON at line 1"),
        (b"[]", "This is not a document"),
        (b'{"name": "caf\xe9"}', "Save the file as UTF-8"),
        (b'{"format": ' + b"9" * 5000 + b"}", "too many digits"),
        (b'{"kind": "priors", "format": 1, "name": "p", "shares": {"a": NaN}}', "Write a finite number"),
        (b'{"kind": "priors", "format": 1, "name": "p", "shares": {"a": 0, "a": 1}}', "$.shares.a: Duplicate key"),
        (b'{"kind": "priors", "format": 1, "name": "\\ud800", "shares": {"a": 0}}', "valid Unicode"),
    ],
)
def test_bad_json(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(DocumentError, match=rf"bad\.json: .*{re.escape(message)}"):
        ck.load(tmp_path / "bad.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_editors(tmp_path, encoding):
    (tmp_path / "SETS.JSON").write_text(json.dumps(SETS, ensure_ascii=False, indent=1), encoding, newline="\r\n")
    assert ck.load(tmp_path / "SETS.JSON") == ck.load(SETS)


def test_spaces_repeats_and_the_case_of_a_species_do_not_matter():
    untidy = markers(index=["A ", "A"]) | {"species": "Human"}
    assert ck.load(untidy) == ck.load(markers() | {"species": "human"})


def test_building_in_python():
    assert Markers(name="toy", types={"a": CellType(index=["A"]), "b": CellType(index=("B",))}) == ck.load(markers())
    with pytest.raises(DocumentError, match=r"CellType: \$\.labl: Unknown key\. Did you mean 'label'") as caught:
        CellType(index=["A"], labl="x")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_messages_hold_no_control_characters():
    assert "\x9b" not in "".join(problems(markers() | {"\x9b31m": 1}))


@pytest.mark.parametrize("kind", schema.SCHEMAS)
def test_the_packaged_schema_is_current(kind):
    file = Path(schema.__file__).with_name("schemas") / f"{kind}.json"
    assert json.loads(file.read_text()) == validator(kind).schema, f"run: cytokey schema {kind} -o {file} --force"


def test_the_schema_is_a_valid_schema():
    Draft202012Validator.check_schema(schema.json_schema())
