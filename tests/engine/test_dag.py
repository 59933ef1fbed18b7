from itertools import combinations

import networkx as nx
import pytest

import cytokey as ck
from cytokey.engine.graph import add_landmarks, fit_landmarks
from cytokey.spec import Builder
from cytokey.steps.typing.refined import evidence
from tests.spec.examples import pipeline

LINEAGES = {
    "epithelial": {"index": ["EPCAM", "KRT8"], "predictors": ["KRT18", "KRT19"]},
    "t": {"index": ["CD3D", "CD3E"], "predictors": ["CD2", "TRAC"]},
}


def hierarchy(**t_kinds):
    levels = {"lineage": {"markers": {"types": LINEAGES}}, "kind": {"markers": {"types": t_kinds}, "parent": "t"}}
    return {"kind": "hierarchy", "format": 1, "name": "small", "levels": levels}


def test_steps_share_nodes_and_a_parent_feeds_what_lies_within_it():
    steps = {
        "programs": {"do": "modes", "gene_sets": "hallmark", "within": ["tcell"], "of": "new"},
        "new": {"do": "typing", "hierarchy": "tissue"},
        "old": {"do": "typing", "hierarchy": "tissue", "method": "published"},
    }
    plan = ck.compile({"kind": "pipeline", "format": 1, "name": "three", "steps": steps})
    kinds = [node.kind for _, node in plan.graph.nodes(data="node")]
    assert nx.is_directed_acyclic_graph(plan.graph)
    assert [kinds.count(kind) for kind in ("counts", "landmarks", "graph", "calls")] == [1, 1, 2, 2]
    assert nx.has_path(plan.graph, "new/is(tcell)", plan.outputs["programs"])
    assert not nx.has_path(plan.graph, "old/markers", plan.outputs["programs"])


@pytest.mark.parametrize("method", ["refined", "published"])
def test_editing_a_level_changes_next_to_nothing_above_it(method):
    adata, roots = ck.simulate(800), []
    for kinds in ({"cd4": {"index": ["CD4"]}, "cd8": {"index": ["CD8A"]}}, {"nk": {"index": ["GNLY", "NKG7"]}}):
        ck.run(adata, hierarchy(**kinds), method=method)
        roots.append(adata.obsm["cytokey_probabilities"][list(LINEAGES)])
    # By default a parent is also known by its children.
    assert (roots[0] - roots[1]).abs().to_numpy().mean() <= (0 if method == "published" else 0.01)


def test_options_override_the_pipeline_and_are_validated():
    plan = ck.compile("tissue", method="published", threshold=0.8, seed=3)
    assert (plan.pipeline.seed, plan.pipeline.steps["typing"].threshold) == (3, 0.8)
    with pytest.raises(ck.CytokeyError, match="threshold"):
        ck.compile("tissue", threshold=2)
    with pytest.raises(ck.CytokeyError, match="cannot run by itself"):
        ck.compile({"kind": "priors", "format": 1, "name": "p", "shares": {"a": 0.5}})


def test_an_unforeseen_error_names_its_node(monkeypatch):
    monkeypatch.setattr(evidence, "fit_evidence", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="typing/lineage/evidence"):
        ck.run(ck.simulate(100), hierarchy(cd8={"index": ["CD8A"]}))


def within(types, **chosen):
    steps = {name: {"do": "modes", "gene_sets": "hallmark", "within": ids} for name, ids in chosen.items()}
    return pipeline(types={"do": "typing", "hierarchy": {"types": types}}, **steps)


def test_each_choice_of_types_has_its_own_node():
    ids = ["a", "b", "a|b", "a|", "|b", "|", "a)", "is(a)"]
    choices = [list(chosen) for size in (1, 2) for chosen in combinations(sorted(ids), size)]
    spec = within({one: {"index": ["CD3D"]} for one in ids}, **{f"s{n}": one for n, one in enumerate(choices)})
    nodes = ck.compile(spec).graph.nodes
    weights = [nodes[f"s{number}/sample"]["inputs"]["weights"][0] for number in range(len(choices))]
    assert [list(nodes[node_id]["node"].settings["types"]) for node_id in weights] == choices
    # Ids seed the generators, so a change to those of ordinary names would change results.
    assert {"types/is(a)", "types/is(a|b)", "types/is(is(a))", "types/root/verdict"} <= set(nodes)


def test_steps_and_levels_may_be_named_like_nodes():
    def typed(step, top, below, t):
        levels = {
            top: {"markers": {"types": {"epithelial": LINEAGES["epithelial"], t: LINEAGES["t"]}}},
            below: {"markers": {"types": {"cd8": {"index": ["CD8A"]}}}, "parent": t},
        }
        return ck.compile(pipeline(**{step: {"do": "typing", "hierarchy": {"levels": levels}}})).graph

    ordinary = typed("typing", "lineage", "kind", "t")
    for names in [("counts", "markers", "calls", "t"), ("graph", "is(t|u)", "population", "t|u")]:
        assert nx.is_isomorphic(ordinary, typed(*names), lambda one, other: one["node"].kind == other["node"].kind)


def test_the_builder_refuses_another_node_under_one_id():
    builder = Builder({})
    assert add_landmarks(builder) == add_landmarks(builder)
    for settings, inputs in [({"size": 5}, {"counts": "counts"}), ({}, {})]:
        with pytest.raises(ck.CytokeyError, match="Two different nodes have the id 'landmarks'"):
            builder.add("landmarks", fit_landmarks, settings, **inputs)
