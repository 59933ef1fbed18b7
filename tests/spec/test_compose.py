import re

import pytest

import cytokey as ck
from cytokey.spec import DocumentError, Hierarchy
from tests.spec.examples import TREE, document, hierarchy, level, markers, types


def extended(base=TREE, **edits):
    return ck.load(document("hierarchy", extend=base, **edits))


def shape(tree):
    return [(name, parent, list(members)) for name, parent, members in tree.walk()]


def test_walk_yields_parents_first_however_the_levels_are_written():
    tree = ck.load(hierarchy(**dict(reversed(TREE["levels"].items()))))
    assert shape(tree) == [
        ("top", None, ["immune", "stromal"]),
        ("kind", "immune", ["t", "b"]),
        ("t", "t", ["cd4", "cd8"]),
    ]


def test_a_marker_list_is_a_hierarchy_of_one_level():
    tree = Hierarchy.of(ck.load(markers() | {"species": "mouse"}))
    assert (shape(tree), tree.species, tree.name) == ([("root", None, ["a", "b"])], "mouse", "toy")


def test_a_level_takes_types_from_several_lists():
    first = markers(yields_to=["b"]) | {"species": "mouse", "references": ["doi:1"]}
    tree = ck.load(hierarchy(top={"markers": [{"from": first, "take": ["a"]}, {"types": types("c")}]}))
    assert shape(tree) == [("top", None, ["a", "c"])]
    assert tree.types["a"].yields_to == ()
    assert (tree.species, tree.levels["top"].markers.references) == ("mouse", ("doi:1",))


def test_yields_to_holds_across_two_selections():
    parts = [{"from": markers(yields_to=["b"]), "take": [one]} for one in "ab"]
    assert ck.load(hierarchy(top={"markers": parts})).types["a"].yields_to == ("b",)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, "immune stromal t b cd4 cd8"),
        ({"drop_types": ["immune"]}, "stromal"),
        ({"drop_types": ["cd4", "cd8"]}, "immune stromal t b"),
        ({"drop_levels": ["kind"]}, "immune stromal"),
        ({"levels": {"s": level("fib", parent="stromal")}}, "immune stromal t b fib cd4 cd8"),
        ({"drop_levels": ["t"], "levels": {"t": level("naive", parent="t")}}, "immune stromal t b naive"),
        ({"add_types": {"kind": types("nk")}}, "immune stromal t b nk cd4 cd8"),
        ({"drop_types": ["cd4", "cd8"], "add_types": {"t": types("gd")}}, "immune stromal t b gd"),
    ],
)
def test_edits(edits, expected):
    tree = extended(**edits)
    assert list(tree.types) == expected.split()
    assert tree.is_resolved
    assert ck.load(tree) == tree


def test_dropping_a_type_ends_yielding_to_it():
    assert extended(markers(yields_to=["b"]), drop_types=["b"]).types["a"].yields_to == ()


def test_species_follows_the_lists_that_remain():
    human, mouse = ({"species": species, "types": types(species)} for species in ("human", "mouse"))
    mixed = hierarchy(x={"markers": human}, y={"markers": mouse, "parent": "human"})
    assert (ck.load(mixed).species, extended(mixed, drop_levels=["y"]).species) == (None, "human")


def test_changing_a_type():
    base = markers(label="old", predictors=["P", "Q"], negative=["N"]) | {"version": "3"}
    change = {"label": "new", "negative": [], "remove": ["q"], "add": {"index": ["protein:A", "A"]}}
    tree = extended(base, change_types={"a": change})
    assert tree.types["a"] == ck.load(markers(label="new", index=["A", "protein:A"], predictors=["P"])).types["a"]
    assert tree.levels["root"].markers.version is None, "an edited list must not pass for the original"
    assert extended(base).levels["root"].markers.version == "3"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"drop_types": ["imune"]}, "$.drop_types[0]: 'imune' is not in the hierarchy to `extend`. Did you mean"),
        ({"drop_levels": ["top"]}, "has no levels"),
        ({"levels": {"t": level("x", parent="b")}}, "$.levels.t: The extended hierarchy has this level"),
        ({"drop_types": ["b"], "levels": {"x": level("x", parent="b")}}, "Unknown parent 'b'"),
        ({"add_types": {"kinds": types("nk")}}, "$.add_types.kinds: Unknown level. Did you mean 'kind'?"),
        ({"add_types": {"top": types("cd4")}}, "$.add_types.top.cd4: Duplicate id"),
        ({"change_types": {"cd44": {}}}, "$.change_types.cd44: Unknown type"),
        ({"change_types": {"t": {"remove": ["T"]}}}, "without index markers"),
        ({"change_types": {"t": {"remove": ["X"]}}}, "$.change_types.t.remove[0]: 'X' is not a marker"),
        ({"change_types": {"t": {"yields_to": ["cd4"]}}}, "'cd4' is not a sibling"),
        ({"levels": {"x": {"parent": "b", "markers": {"from": markers(), "take": ["z"]}}}}, "take[0]: toy has no type"),
        ({"levels": {"x": {"parent": "b", "markers": [{"types": types("z")}] * 2}}}, "markers[1]: Duplicate id"),
    ],
)
def test_faulty_edits(edits, message):
    with pytest.raises(DocumentError, match=re.escape(message)):
        extended(**edits)
