import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytokey as ck

T, B = {"index": ["CD3E", "CD3D"], "predictors": ["CD2"]}, {"index": ["CD19"]}


def document(kind, **fields):
    return {"kind": kind, "format": 1, "name": "mine", **fields}


def markers(**types):
    return document("markers", types=types)


def tree(top, low, parent, level="low"):
    levels = {"top": {"markers": {"types": top}}, level: {"markers": {"types": low}, "parent": parent}}
    return document("hierarchy", levels=levels)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (markers(b=B, t=T | {"index": ["CD3D", "CD3E"]}), []),
        (markers(t=T), ["Removed type 'b' from the root."]),
        (markers(t=T, b=B, nk={"index": ["GNLY"]}), ["Added type 'nk' to the root, with index markers GNLY."]),
        (markers(t=T, bcell=B), ["Renamed type 'b' to 'bcell'."]),
        (markers(t=T | {"label": "T cell"}, b=B), ["t: Changed label from none to 'T cell'."]),
        (markers(t=T | {"yields_to": ["b"]}, b=B), ["t: Now yields to b."]),
        (markers(t=T, b=B) | {"version": "2"}, ["Changed version from none to '2'."]),
        (
            markers(t={"index": ["CD3E", "CD2"], "negative": ["CD19"]}, b=B),
            [
                "t: Moved CD2 from the predictors to the index markers.",
                "t: Removed CD3D from the index markers.",
                "t: Added CD19 to the negative markers.",
            ],
        ),
    ],
)
def test_changes_to_a_marker_list(new, expected):
    assert ck.diff(markers(t=T, b=B), new) == expected


def test_changes_to_a_tree():
    low = {"x": {"index": ["CD27"]}}
    old = tree({"t": T, "b": B}, low, "t")
    assert ck.diff(old, tree({"t": T, "b": B}, low, "b")) == [
        "Moved type 'x' from the subtypes of 't' to the subtypes of 'b'."
    ]
    assert ck.diff(old, tree({"tcell": T, "b": B}, low, "tcell", "kinds")) == [
        "Renamed type 't' to 'tcell'.",
        "Renamed level 'low' to 'kinds'.",
    ]


def test_changes_to_gene_sets_and_priors():
    old = document("gene_sets", sets={"a": ["MX1", "MX2"], "b": ["FOS"], "c": ["MYC"]})
    new = document("gene_sets", sets={"a": ["MX1", "OAS1"], "early": ["FOS"], "d": ["JUN"]})
    assert ck.diff(old, new) == [
        "Removed set 'c'.",
        "Added set 'd', with 1 gene.",
        "a: Removed MX2.",
        "a: Added OAS1.",
        "Renamed set 'b' to 'early'.",
    ]
    assert ck.diff(document("priors", shares={"t": 0.5}), document("priors", shares={"t": 0.5, "b": 0.0})) == [
        "Changed the share of 'b' from none to 0.0."
    ]


def test_changes_within_a_pipeline():
    typing = {"do": "typing", "hierarchy": markers(t=T, b=B)}
    old = document("pipeline", steps={"types": typing, "again": typing})
    new = document("pipeline", seed=1, steps={"types": typing | {"hierarchy": markers(t=T), "threshold": 0.8}})
    assert ck.diff(old, new) == [
        "Changed seed from 0 to 1.",
        "Removed typing step 'again'.",
        "types: hierarchy: Removed type 'b' from the root.",
        "types: Changed threshold from 0.5 to 0.8.",
    ]


gene_lists = st.lists(st.sampled_from(["CD2", "CD4", "CD5"]), min_size=1, unique=True)
type_lists = st.dictionaries(st.sampled_from("abc"), gene_lists, min_size=1)


@given(type_lists, type_lists)
def test_nothing_is_reported_only_if_nothing_changed(old, new):
    documents = [markers(**{name: {"index": genes} for name, genes in types.items()}) for types in (old, new)]
    same = {name: set(genes) for name, genes in old.items()} == {name: set(genes) for name, genes in new.items()}
    assert (ck.diff(*documents) == []) == same


def test_unlike_kinds_are_refused():
    with pytest.raises(ck.CytokeyError, match="Compare two of one kind"):
        ck.diff("blood", document("priors", shares={"tcell": 0.5}))


def test_the_command(cli):
    assert cli("diff", "blood", "blood@2").out == "No differences.\n"
    assert "Added type 'at2' to the subtypes of 'epithelial'" in cli("diff", "tissue", "lung").out
