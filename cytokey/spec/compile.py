"""Turns a resolved document into the DAG that the engine runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cytokey.errors import CytokeyError
from cytokey.spec.base import Document
from cytokey.spec.gene_sets import GeneSets
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.markers import Markers
from cytokey.spec.nodes import Builder
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.steps import AnyStep, ModesStep, TypingStep

if TYPE_CHECKING:
    import networkx as nx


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
    """Markers, a hierarchy and gene sets each stand for a pipeline of one step, named after what it does."""
    step: AnyStep
    if isinstance(document, Pipeline):
        return document
    if isinstance(document, Markers | Hierarchy):
        step = TypingStep(do="typing", hierarchy=document)
    elif isinstance(document, GeneSets):
        step = ModesStep(do="modes", gene_sets=document)
    else:
        raise CytokeyError(f"{document.name!r} cannot run by itself. Name it in a typing step of a pipeline.")
    return Pipeline(name=document.name, steps={step.do: step})
