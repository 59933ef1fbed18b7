"""Turns a resolved document into the DAG that the engine runs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec.arguments import plain, require_known
from cytokey.spec.base import Document
from cytokey.spec.pipeline import Pipeline, built_in_names, kinds
from cytokey.spec.step import Builder, Step

if TYPE_CHECKING:
    import networkx as nx

_STRUCTURE = ("schema_url", "kind", "format", "steps", "do")


@dataclass(frozen=True)
class Plan:
    """A compiled pipeline. Each vertex of `graph` holds its `node` and its `inputs`; each edge, its `port`."""

    pipeline: Pipeline
    graph: nx.DiGraph
    outputs: dict[str, str]
    """For each step, the id of the node that yields its results."""

    @property
    def obs_columns(self) -> list[str]:
        return sorted({column for _, node in self.graph.nodes(data="node") for column in node.obs_columns})


def compile_document(document: Document) -> Plan:
    """Compile a document whose references are resolved."""
    pipeline = as_pipeline(document)
    builder = Builder(pipeline.steps)
    outputs = {name: step.compile(name, builder) for name, step in pipeline.steps.items()}
    return Plan(pipeline, builder.graph, outputs)


def as_pipeline(document: Document) -> Pipeline:
    """A document that runs by itself stands for a pipeline of one step, named after what that does."""
    if isinstance(document, Pipeline):
        return document
    for kind in kinds(built_in_names()):
        if step := kind.default.standing_for(document):
            return Pipeline(name=document.name, steps={step.do: step})
    holder = "the `states` of a hierarchy" if document.kind == "states" else "a step of a pipeline"
    raise CytokeyError(f"{document.name!r} cannot run by itself. Name it in {holder}.")


def option_names(dos: list[str]) -> list[str]:
    """What can be set of a pipeline, of our own kinds of step, and of these."""
    known = [*(name for kind in kinds([*dos, *built_in_names()]) for name in kind.options), *Pipeline.model_fields]
    return [name for name in dict.fromkeys(known) if name not in _STRUCTURE]


def with_options(pipeline: Pipeline, options: dict[str, Any], function: str, keywords: Iterable[str] = ()) -> Pipeline:
    """Override a field of the pipeline, or else of every step that has it. Options that are None change nothing.

    One that is misspelt, or would have no effect, is refused. `function` and its other `keywords` serve that message.
    """
    used = {kind.do: kind for kind in kinds([step.do for step in pipeline.steps.values()])}
    every_kind = [*used.values(), *kinds(built_in_names())]
    require_known(options, dict.fromkeys([*keywords, *option_names(list(used))]), function)
    options = {name: value for name, value in options.items() if value is not None}
    own = {name: plain(options.pop(name)) for name in Pipeline.model_fields if name in options}
    names = [name for kind in used.values() for name in kind.methods if name]
    if (method := plain(options.pop("method", None))) is not None and method not in names:
        raise CytokeyError(f"There is no method {method!r}. {suggestion(str(method), dict.fromkeys(names))}")

    def overridden(step: Step) -> Step:
        chosen = used[step.do].methods.get(method or "", type(step))
        fields = {name: value for name, value in step if name in chosen.model_fields and name != "method"}
        return chosen(
            **fields | {name: chosen.as_field(name, options[name]) for name in options.keys() & chosen.model_fields}
        )

    steps = {name: overridden(step) for name, step in pipeline.steps.items()}
    for option in options:
        needs = [step.idle_options().get(option) for step in steps.values() if option in type(step).model_fields]
        if None not in needs:
            owners = [kind for kind in every_kind if option in kind.options]
            need = f"a step that does {' or '.join(sorted((repr(kind.do) for kind in owners), reverse=True))}"
            need = f"method={owners[0].method_with(option)!r}" if owners[0].do in used else need
            need = str(needs[0]) if needs else need
            raise CytokeyError(
                f"The option {option!r} has no effect on {pipeline.name!r}: it needs {need}. Leave it out."
            )
    fields: dict[str, Any] = {name: value for name, value in pipeline if name != "schema_url"} | own | {"steps": steps}
    return Pipeline(**fields)


def to_mermaid(graph: nx.DiGraph) -> str:
    """One box for each node, and one arrow, named after its port, for each edge."""
    box = {node: f"n{number}" for number, node in enumerate(graph)}
    lines = [f'{box[node]}["{_escaped(node)}"]' for node in graph]
    lines += [f'{box[start]} -->|"{_escaped(port)}"| {box[end]}' for start, end, port in graph.edges(data="port")]
    return "\n  ".join(["flowchart TD", *lines])


def _escaped(text: object) -> str:
    """Mermaid's entity codes for all that could be read as syntax, Markdown or HTML."""
    return re.sub(r"[^\w /.-]", lambda found: f"#{ord(found[0])};", str(text))
