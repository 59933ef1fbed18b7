import json

import jsonschema
import pytest

import cytokey as ck
from cytokey.registry.resolve import ImportNote
from cytokey.spec import DocumentError
from cytokey.spec.schema import json_schema
from cytokey.spec.serial import to_data, to_json
from tests.spec.examples import TREE, document, level

BUSY, TIRED = {"index": ["MKI67"]}, {"index": ["PDCD1"], "within": ["cd8", "b"]}
WITH_STATES = TREE | {"states": {"busy": BUSY, "tired": TIRED}}


def extended(base=WITH_STATES, **edits):
    return ck.load(document("hierarchy", extend=base, **edits))


def test_states_are_inherited_replaced_and_dropped():
    assert list(extended().states) == ["busy", "tired"]
    edited = extended(states={"busy": {"index": ["TOP2A"]}, "new": BUSY}, drop_states=["tired"])
    assert to_data(edited)["states"] == {"busy": {"index": ["TOP2A"]}, "new": BUSY}


def test_an_inherited_state_suits_itself_to_the_types():
    assert extended(drop_types=["t"]).states["tired"].within == ("b",)
    assert list(extended(drop_levels=["kind"]).states) == ["busy"]
    assert list(extended(levels={"phase": level("busy", "resting", parent="b")}).states) == ["tired"]


@pytest.mark.parametrize(("base", "within"), [("tcell@1", ("cd4t", "cd8t")), ("brain@1", None)])
def test_the_built_in_states_stand_beside_a_users_own(base, within):
    written = document("hierarchy", extend=base, states=["cell-states@1", {"mine": BUSY}])
    jsonschema.validate(written, json_schema())
    hierarchy = ck.load(written)
    assert {"cycling", "interferon", "hypoxia", "stress", "mine"} <= hierarchy.states.keys()
    assert getattr(hierarchy.states.get("exhausted"), "within", None) == within
    assert ck.load(to_json(hierarchy)) == hierarchy
    assert "mine: MKI67" in str(hierarchy)


def test_a_hierarchy_without_states_is_written_without_them():
    assert "states" not in to_json(ck.load(TREE))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"states": {"s": BUSY | {"within": ["cd9"]}}}, "$.states.s.within[0]: Unknown type 'cd9'"),
        ({"states": [{"s": {"predictors": ["A"]}}]}, "$.states[0].s: The state has no index markers"),
        ({"states": {"s": BUSY | {"negative": ["mki67"]}}}, "both a positive and a negative"),
        ({"states": {"CD4": BUSY}}, "$.states.CD4: Duplicate id: a type has it too"),
        ({"states": {"s": BUSY, "S": BUSY}}, "letter case only"),
        ({"states": {"a/b": BUSY}}, "is not a valid id"),
        ({"states": "blood"}, "is of kind hierarchy, but this needs states"),
        ({"states": {"s": BUSY}, "drop_states": ["ss"]}, "There is no state 'ss'. Did you mean 's'?"),
        ({"states": [{f"{part}{n}": BUSY for n in range(51)} for part in "xy"]}, "There are 102 states"),
    ],
)
def test_faults(fields, message):
    with pytest.raises(DocumentError) as caught:
        ck.load(TREE | fields)
    assert message in str(caught.value)


def test_lint_and_diff_cover_states():
    assert ck.lint("cell-states") == []
    edited = extended(states={"tired": {"index": ["PDCD1", "NOSUCH1"], "within": ["cd8"]}}, drop_states=["busy"])
    assert "state 'tired': Not known as gene symbols: NOSUCH1" in "\n".join(map(str, ck.lint(edited)))
    assert ck.diff(WITH_STATES, edited) == [
        "Removed state 'busy'.",
        "tired: Added NOSUCH1 to the index markers.",
        "tired: No longer within b.",
    ]


def test_an_export_says_that_it_leaves_states_out(tmp_path):
    with pytest.warns(ImportNote, match="holds states; left out: busy, tired"):
        ck.export(json.dumps(WITH_STATES), tmp_path / "types.csv")
