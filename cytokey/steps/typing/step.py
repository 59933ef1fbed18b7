"""What the methods of typing have in common: their options, and the nodes around each level."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from cytokey.errors import DataError, suggestion
from cytokey.spec.base import Document
from cytokey.spec.hierarchy import Hierarchy, HierarchyRef, lineage
from cytokey.spec.lists import CellType, Markers, Priors, PriorsRef
from cytokey.spec.problems import Fault
from cytokey.spec.states import State
from cytokey.spec.step import Builder, Reliance, Start, Step

STATES = "states"
"""The suffix of their probabilities in `obsm`, and the key of their table in `uns`."""

SPILL, SPILL_TYPE, SPILL_PROFILES = "spill", "spill_type", "spill_profiles"
"""With coordinates: the suffixes of two columns of `obs`, and the name of a table."""

NO_SOURCE = "none"


class Status(StrEnum):
    FITTED = "fitted"
    ABSENT = "absent"
    UNTOLD = "cannot be told"
    NOT_ON_PANEL = "not on the panel"
    TOO_FEW_CELLS = "too few cells"
    NOT_IN_MODEL = "not in the model"


def not_measured(state_id: str) -> DataError:
    return DataError(f"The state {state_id!r} is not on the panel: the data has too few of its genes. Name another.")


class Siblings(NamedTuple):
    """The types of one level."""

    level: str
    parent: str
    types: dict[str, CellType]

    shares: dict[str, float]
    """The expected shares of those types that have one."""

    inherited: Mapping[str, tuple[str, ...]] = {}
    """By type: the markers that only repeat those of a type above, and do not count."""


class TypingStep(Step):
    """Give each cell a type, with a probability at every level."""

    always_stored = frozenset({"method", "threshold", "lag_index", "lag_predictors", "n_components"})

    in_words: ClassVar[tuple[str, str]]
    """For a paper: the name of the method, and what it does at each level."""

    last_stage: ClassVar[str]
    """The name of the node that gives a level's probabilities."""

    reviewed_stage: ClassVar[str | None] = None
    """That of the node which gives them after `add_review`, if that may change them."""

    max_marker_loss: ClassVar[float]
    """The share of a type's markers that data may lack, for a model to apply to it."""

    has_adaptive_graph: ClassVar[bool] = False

    do: Literal["typing"]
    method: str

    hierarchy: HierarchyRef
    """A hierarchy or a marker list: inline, or a name, path or URL."""

    priors: PriorsRef | None = None
    """The expected shares of types."""

    start: Start | None = None
    """Type only some cells, or weight them all. The others are called unknown."""

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The joint probability that a confident call needs."""

    genes: Literal["all", "listed"] = "all"
    """With "listed", neither the graph nor the classifier looks at genes beyond the hierarchy's markers."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.typing.result import TypingResult

        return TypingResult

    @classmethod
    def standing_for(cls, document: Document) -> Step | None:
        return cls(do="typing", hierarchy=document) if isinstance(document, Markers | Hierarchy) else None  # type: ignore[call-arg]

    @classmethod
    def as_field(cls, option: str, value: Any) -> Any:
        if option == "priors" and hasattr(value, "items") and not isinstance(value.get("shares"), dict):
            value = {"shares": dict(value.items())}
        return super().as_field(option, value)

    @property
    def levels(self) -> tuple[Siblings, ...]:
        """Parents first."""
        return tuple(
            Siblings(level, parent or "", types, {name: self.shares[name] for name in types if name in self.shares})
            for level, parent, types in self.tree.walk()
        )

    @property
    def tree(self) -> Hierarchy:
        return Hierarchy.of(self.hierarchy)

    @property
    def parents(self) -> dict[str, str]:
        """Each type's parent, or "" at the root. Parents come first."""
        return {type_id: parent or "" for _, parent, types in self.tree.walk() for type_id in types}

    @property
    def states(self) -> dict[str, State]:
        return self.tree.states_by_id

    @property
    def uses_graph(self) -> bool:
        return True

    @property
    def shares(self) -> dict[str, float]:
        return self.priors.shares if isinstance(self.priors, Priors) else {}

    @property
    def markers(self) -> tuple[str, ...]:
        types = self.tree.types.values()
        return tuple(dict.fromkeys(gene for t in types for gene in (*t.positive, *t.negative)))

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        known = self.tree.types
        for type_id in self.shares:
            if type_id not in known:
                yield ("priors", "shares", type_id), f"The hierarchy has no such type. {suggestion(type_id, known)}"
        for level, parent, types in self.tree.walk():
            if parent is None and all(self.shares.get(type_id) == 0 for type_id in types):
                yield ("priors", "shares"), "Every type at the root has a share of 0. Leave at least one to be found."
            if (total := sum(self.shares.get(type_id, 0) for type_id in types)) > 1.01:
                yield ("priors", "shares"), f"The shares in level {level!r} sum to {total:g}. Bring them to 1 or less."

    def check(self, name: str, panel: Any) -> Any:
        from cytokey.steps.typing.check import check_types

        return check_types(name, self.tree, panel)

    def relied_on(self, name: str, output: Any) -> Iterator[Reliance]:
        """A type can hang on one gene that is nothing among the hierarchy's, so each type is judged apart."""
        from cytokey.markers.panel import features_by_marker

        found = features_by_marker(output.tables["matches"])
        for type_id, cell_type in self.tree.types.items():
            if output.uns["types"]["status"][type_id] == Status.FITTED:
                for what, markers in (
                    ("index markers", cell_type.index),
                    (
                        "markers",
                        cell_type.positive + cell_type.spare_predictors or cell_type.negative,
                    ),
                ):
                    features = list(dict.fromkeys(one for marker in markers for one in found.get(marker, ())))
                    yield Reliance(f"the {what} of {type_id!r} in step {name!r}", features, self.max_marker_loss)

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.engine.counts import add_counts
        from cytokey.engine.graph import add_landmarks
        from cytokey.engine.sampling import add_population
        from cytokey.steps.typing import explanation, nodes
        from cytokey.steps.typing.states.nodes import fit_states

        with_spares = {type_id: one for type_id, one in self.tree.types.items() if one.spare_predictors}
        named = {"hierarchy": self.tree.name, "names": self.markers, "with_spares": with_spares}
        markers = builder.add(f"{name}/markers", nodes.fit_markers, named, counts=add_counts(builder))
        population, levels = add_population(builder, f"{name}/population", self.start), []
        stem = "seems" if self.reviewed_stage else "is"
        for siblings in self.levels:
            parent = population
            if siblings.parent:
                parent = self._membership(f"{name}/{stem}", name, builder, [siblings.parent], self.last_stage)
            levels.append(self.add_level(name, builder, siblings, markers, parent))
        levels, remarks = self.add_review(name, builder, markers, levels)
        inputs: dict[str, Any] = {"levels": levels, "markers": markers}
        landmarks = add_landmarks(builder)
        tables = builder.add(f"{name}/explanation", explanation.fit_explanation, landmarks=landmarks, **inputs)
        remarks = [tables, *remarks]
        if self.states:
            around = {"graph": self.add_graph(name, builder, markers)} if self.uses_graph else {}
            around |= {"spill": spill} if (spill := self.spill_node(name)) else {}
            sources = inputs | around | {"landmarks": landmarks}
            remarks.append(builder.add(f"{name}/{STATES}", fit_states, {"states": self.states}, **sources))
        return builder.add(f"{name}/calls", nodes.fit_calls, {"threshold": self.threshold}, **inputs, remarks=remarks)

    @abstractmethod
    def add_level(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        """Add a level's nodes. The last, whose id is returned, gives a `FittedLevel`."""

    def add_review(self, name: str, builder: Builder, markers: str, levels: list[str]) -> tuple[list[str], list[str]]:
        """Add what needs all levels. Returns the levels as they then stand, and nodes with further `Output`."""
        return levels, []

    def spill_node(self, name: str) -> str | None:
        """The id of the node that estimates spill-over, if the method has one."""
        return None

    def add_graph(self, name: str, builder: Builder, markers: str) -> str:
        from cytokey.engine import graph

        if self.genes == "all":
            return graph.add_graph(builder, adaptive=self.has_adaptive_graph)
        inputs = {"landmarks": graph.add_landmarks(builder), "markers": markers}
        return builder.add(f"{name}/graph", graph.fit_graph, {"adaptive": self.has_adaptive_graph}, **inputs)

    def state_membership(self, name: str, builder: Builder, state_ids: Sequence[str]) -> str:
        """Add the node for the probability that a cell has any of these states. `name` is this step's."""
        from cytokey.steps.typing.states.nodes import fit_state_membership

        chosen = tuple(sorted(set(state_ids)))
        node_id = f"{name}/has({_listed(chosen)})"
        return builder.add(node_id, fit_state_membership, {"chosen": chosen}, states=f"{name}/{STATES}")

    def membership(self, name: str, builder: Builder, type_ids: Sequence[str]) -> str:
        """Add the node for the probability that a cell is of any of these types. `name` is this step's."""
        return self._membership(f"{name}/is", name, builder, type_ids, self.reviewed_stage or self.last_stage)

    def _membership(self, stem: str, name: str, builder: Builder, type_ids: Sequence[str], stage: str) -> str:
        from cytokey.steps.typing.nodes import fit_membership

        parents = self.parents
        chosen = tuple(sorted({one for one in type_ids if set(type_ids).isdisjoint(lineage(parents[one], parents))}))
        levels = [f"{name}/{one.level}/{stage}" for one in self.levels if one.types.keys() & set(chosen)]
        return builder.add(f"{stem}({_listed(chosen)})", fit_membership, {"types": chosen}, levels=levels)


def typing_steps(steps: Mapping[str, Step]) -> dict[str, TypingStep]:
    return {name: step for name, step in steps.items() if isinstance(step, TypingStep)}


def typing_meant(steps: Mapping[str, Step], of: str | None) -> str | None:
    """The name of the typing step that another step's `of` means, or None if the pipeline has no typing."""
    first = next(iter(typing_steps(steps)), None)
    return first and (of or first)


def choice_problems(steps: Mapping[str, Step], of: str | None, groups: str | None = None) -> Iterator[Fault]:
    """What is wrong with a step's choice of types: those `of` a typing step, or the column `groups`."""
    typings = typing_steps(steps)
    if groups and of:
        yield ("of",), "The types come from `of` or from `groups`. Leave one out."
    elif typings and of and of not in typings:
        yield ("of",), f"There is no such typing step. {suggestion(of, typings)}"
    elif len(typings) > 1 and not (of or groups):
        yield (), f"There are several typing steps. Name one in `of`: {', '.join(map(repr, typings))}."


def _listed(ids: Sequence[str]) -> str:
    # No id holds a slash or a backslash, so the type a|b is never taken for the types a and b.
    return "|".join(one.replace("|", r"\|") for one in ids)
