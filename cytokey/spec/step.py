"""What a kind of step is, and the builder with which it adds its nodes to a pipeline's DAG."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from cytokey.errors import CytokeyError
from cytokey.spec.arguments import plain
from cytokey.spec.base import Document, Line, Strict
from cytokey.spec.problems import Fault

COORDINATES = ("spatial/x", "spatial/y")
"""Among a node's `obs_columns`, these give each cell's position, or NaN."""

IF_THERE = "/if there"
"""After the name of one of its `obs_columns`, this makes the column NaN where the data lacks it."""


class Reliance(NamedTuple):
    """Features that other data must have for a model to apply, all but the share `max_loss`.

    That share is of the `weights`. Without any, it is of their number and of their counts, and no protein may be lost.
    """

    description: str
    features: Sequence[str]
    max_loss: float
    weights: Any = None


class Step(Strict):
    """One analysis in a pipeline.

    A kind of step is a subclass, or one for each of its methods. It declares `do` and its options as fields, and writes
    `compile`. It imports its numerics only there, so that documents validate without them.
    """

    always_stored: ClassVar[frozenset[str]] = frozenset()
    """The fields that format 1 wrote into every saved step. With all, other methods' options are passed over."""

    needs_space: ClassVar[bool] = False
    """Whether data without coordinates is refused."""

    do: str

    @abstractmethod
    def compile(self, name: str, builder: Builder) -> str:
        """Add this step's nodes, and return the id of the one that gives its `Output`."""

    @classmethod
    def result_type(cls) -> Any:
        """The subclass of `StepResult` that reads and describes what it wrote, if it has one."""
        return None

    @classmethod
    def standing_for(cls, document: Document) -> Step | None:
        """The step that runs when a user gives this document alone, if it is of this kind."""
        return None

    @classmethod
    def as_field(cls, option: str, value: Any) -> Any:
        """An option as a document would have it. In Python, one name may stand for a list, and a column for a start."""
        value = sorted(value) if isinstance(value, set | frozenset) else plain(value)
        if option == "start" and isinstance(value, list):
            raise CytokeyError("`start` names a column of obs. Store these values there, and pass its name.")
        if isinstance(value, str) and option == "start":
            return {"column": value}
        return [value] if isinstance(value, str) and cls.model_fields[option].default == () else value

    def after(self, adata: Any, steps: Mapping[str, Step]) -> Step:
        """Itself, as it runs on an AnnData that may hold earlier results, in a pipeline of these steps."""
        return self

    @property
    def markers(self) -> tuple[str, ...]:
        """The genes and proteins by which it tells types apart."""
        return ()

    @property
    def named_genes(self) -> tuple[str, ...]:
        """All genes and proteins that it names."""
        return self.markers

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        """A JSON path and a message for each fault that shows only once references are resolved."""
        return iter(())

    def idle_options(self) -> dict[str, str]:
        """The fields that have no effect as this step is set, each with what it needs to have one."""
        return {}

    def check(self, name: str, panel: Any) -> Any:
        """What a `Panel` can do for it, as a `PanelCheck`; or None."""
        return None

    def relied_on(self, name: str, output: Any) -> Iterator[Reliance]:
        """What its fitted `Output` needs of other data, beyond most of the genes that it reads."""
        return iter(())


class Start(Strict):
    """Which cells a step looks at, from a column of `obs`."""

    column: Line
    """A column of probabilities or, with `values`, of labels."""

    values: tuple[Line | int, ...] = ()
    """The labels of the cells to look at, such as ["6"] for one cluster."""


@dataclass(frozen=True)
class Node:
    """One unit of work. The executor calls `fit(context, **settings, **inputs)`, with what the nodes upstream gave."""

    fit: Callable[..., Any]
    settings: Mapping[str, Any]

    obs_columns: tuple[str, ...] = ()
    """The columns of `obs` that it reads. No others reach the engine."""

    @property
    def kind(self) -> str:
        return self.fit.__name__.removeprefix("fit_")


class Builder:
    """Collects the nodes of a pipeline. Adding a node again is free, so shared work is one node."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        import networkx as nx  # Slow to import, and validation does without it.

        self.steps = steps
        self.graph = nx.DiGraph()

    def add(
        self,
        node_id: str,
        fit: Callable[..., Any],
        settings: Mapping[str, Any] | None = None,
        obs_columns: tuple[str, ...] = (),
        /,
        **inputs: str | Sequence[str],
    ) -> str:
        """Add a node whose named inputs are the nodes, or lists of nodes, with the given ids."""
        node = Node(fit, settings or {}, obs_columns)
        # A vertex is empty while only its users have been added.
        if (earlier := self.graph.nodes.get(node_id)) and earlier != {"node": node, "inputs": inputs}:
            raise CytokeyError(f"Two different nodes have the id {node_id!r}. Rename the step, level or type in it.")
        self.graph.add_node(node_id, node=node, inputs=inputs)
        for port, sources in inputs.items():
            for source in [sources] if isinstance(sources, str) else sources:
                self.graph.add_edge(source, node_id, port=port)
        return node_id
