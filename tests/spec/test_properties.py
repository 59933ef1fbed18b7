import json
from contextlib import suppress

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cytokey as ck
from cytokey.spec import DocumentError
from cytokey.spec.serial import to_json
from tests.spec.examples import document

words = st.text(st.characters(categories=("L", "N", "P", "S"), exclude_characters="/\\._"), min_size=1, max_size=6)
genes = st.lists(words | words.map("protein:{}".format), min_size=1, max_size=3)
common = st.fixed_dictionaries(
    {"name": words}, optional={"version": st.just("1.2"), "authors": st.lists(words, max_size=2)}
)
cell_types = st.fixed_dictionaries(
    {"index": genes}, optional={"label": words, "predictors": genes, "siblings_negative": st.booleans()}
)
gene_sets = st.builds(
    lambda sets: document("gene_sets", sets=sets), st.dictionaries(words, genes, min_size=1, max_size=3)
)


@st.composite
def hierarchies(draw):
    ids = draw(st.lists(words, min_size=1, max_size=8, unique_by=str.casefold))
    under = {None: [ids[0]]}
    for position in range(1, len(ids)):
        under.setdefault(draw(st.sampled_from([None, *ids[:position]])), []).append(ids[position])
    levels = {}
    for parent, members in draw(st.permutations(list(under.items()))):
        rivals = {one: members[:position][: draw(st.integers(0, 1))] for position, one in enumerate(members)}
        types = {one: draw(cell_types) | {"yields_to": rivals[one]} for one in members}
        levels[members[0]] = {"markers": document("markers", types=types), "parent": parent}
    written = document("hierarchy", levels=levels) | draw(common)
    dropped = draw(st.lists(st.sampled_from(ids), max_size=2).map(lambda some: sorted(set(some) - {ids[0]})))
    return document("hierarchy", extend=written, drop_types=dropped) if dropped else written, ids[0]


@st.composite
def pipelines(draw):
    tree, root_type = draw(hierarchies())
    steps = {
        "types": {"do": "typing", "hierarchy": tree, "method": draw(st.sampled_from(["refined", "published"]))},
        "modes": {"do": "modes", "gene_sets": draw(gene_sets), "within": [root_type]},
        "clusters": {"do": "annotate", "gene_sets": draw(gene_sets)},
    }
    if draw(st.booleans()):
        steps["types"]["priors"] = document("priors", shares={root_type: draw(st.floats(0.01, 1))})
    return document("pipeline", steps=steps, seed=draw(st.integers(0, 2**31)))


marker_lists = st.builds(lambda one: document("markers", types={"a": one}), cell_types)
documents = marker_lists | gene_sets | hierarchies().map(lambda pair: pair[0]) | pipelines()
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["kind", "types", "from", "do", "index", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def slots(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from slots(child)


@given(documents)
def test_a_valid_document_survives_save_and_load_and_compiles(tmp_path, data):
    loaded = ck.load(data)
    for name in ("saved.json", "saved.json.gz"):
        ck.save(loaded, tmp_path / name, force=True)
        assert to_json(ck.load(tmp_path / name)) == to_json(loaded)
        assert ck.load(tmp_path / name) == loaded
    plan = ck.compile(loaded)
    assert nx.is_directed_acyclic_graph(plan.graph)
    assert ck.load(to_json(plan.pipeline)) == plan.pipeline


@given(documents, st.data())
def test_an_unknown_key_anywhere_gets_our_own_error(data, draws):
    holders = [data, *(holder[key] for holder, key in slots(data) if isinstance(holder[key], dict))]
    draws.draw(st.sampled_from(holders))["no/such/key"] = None
    with pytest.raises(DocumentError, match="no/such/key"):
        ck.load(data)


@settings(max_examples=100)
@given(documents, st.data())
def test_a_damaged_document_is_refused_or_else_sound(data, draws):
    for holder, key in draws.draw(st.lists(st.sampled_from(list(slots(data))), min_size=1, max_size=3)):
        holder[key] = draws.draw(junk)
    loaded = None
    with suppress(ck.CytokeyError):
        loaded = ck.load(json.dumps(data))
    assert loaded is None or ck.load(to_json(loaded)) == loaded
