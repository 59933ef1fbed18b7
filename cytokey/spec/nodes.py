"""Nodes, the units of work in a compiled pipeline, and the builder that joins them into a DAG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from cytokey.errors import CytokeyError

if TYPE_CHECKING:
    from cytokey.spec.steps.base import Step


@dataclass(frozen=True)
class Node:
    """The settings of one unit of work, with every default filled in. `kind` tells the engine what runs it."""

    kind: ClassVar[str]

    @property
    def obs_columns(self) -> tuple[str, ...]:
        """The columns of `obs` that this node reads. No others reach the engine."""
        return ()


@dataclass(frozen=True)
class CountsNode(Node):
    """Checks the counts, and sums them by gene and batch."""

    kind = "counts"


@dataclass(frozen=True)
class LandmarksNode(Node):
    """Draws the cells that models are fitted on: all of a small data set, else a sample rich in rare cells."""

    kind = "landmarks"
    size: int = 20_000


@dataclass(frozen=True)
class GraphNode(Node):
    """Links each cell to its nearest landmarks in an embedding of the counts."""

    kind = "graph"
    n_neighbours: int = 15


class Builder:
    """Collects the nodes of a pipeline. Adding a node again is free, so shared work is one node."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        import networkx as nx  # Slow to import, and validation does without it.

        self.steps = steps
        self.graph = nx.DiGraph()

    def add(self, node_id: str, node: Node, **inputs: str | Sequence[str]) -> str:
        """Add a node whose named inputs are the nodes, or lists of nodes, with the given ids."""
        # A vertex is empty while only its users have been added.
        if (earlier := self.graph.nodes.get(node_id)) and earlier != {"node": node, "inputs": inputs}:
            raise CytokeyError(f"Two different nodes have the id {node_id!r}. Rename the step, level or type in it.")
        self.graph.add_node(node_id, node=node, inputs=inputs)
        for port, sources in inputs.items():
            for source in [sources] if isinstance(sources, str) else sources:
                self.graph.add_edge(source, node_id, port=port)
        return node_id

    def counts(self) -> str:
        return self.add("counts", CountsNode())

    def landmarks(self) -> str:
        return self.add("landmarks", LandmarksNode(), counts=self.counts())

    def neighbours(self) -> str:
        return self.add("graph", GraphNode(), landmarks=self.landmarks())
