"""Hierarchies: levels of sibling types, each under a type of another level."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec import limits
from cytokey.spec.base import INLINE, NAMED, Document, Id, Line, Strict, count, named_or_inline, reference_to
from cytokey.spec.lists import CellType, CellTypes, MarkerGenes, Markers, OntologyId, TypeIds
from cytokey.spec.problems import Fault
from cytokey.spec.states import State, StateSources, state_problems

_SELECTION, _SEVERAL, _HIERARCHY = Tag("<selection>"), Tag("<several>"), Tag("<hierarchy>")

_NamedMarkers = Annotated[Line, reference_to("markers"), NAMED]
MarkersRef = Annotated[_NamedMarkers | Annotated[Markers, INLINE], Discriminator(named_or_inline)]


class Selection(Strict):
    """Chosen types of a marker list."""

    source: MarkersRef = Field(alias="from")
    """The marker list."""

    take: Annotated[tuple[Id, ...], Field(min_length=1, max_length=limits.MAX_TYPES, fail_fast=True)]
    """The ids of the types to take."""


def _source_shape(value: Any) -> str:
    if isinstance(value, Selection) or (isinstance(value, dict) and ("from" in value or "take" in value)):
        return _SELECTION.tag
    return named_or_inline(value)


def _sources_shape(value: Any) -> str:
    return _SEVERAL.tag if isinstance(value, list | tuple) else _source_shape(value)


_Source = _NamedMarkers | Annotated[Markers, INLINE] | Annotated[Selection, _SELECTION]
_Sources = Annotated[
    tuple[Annotated[_Source, Discriminator(_source_shape)], ...], Field(min_length=1, max_length=limits.MAX_SOURCES)
]


class Level(Strict):
    """Sibling types, and the type that they divide."""

    markers: Annotated[_Source | Annotated[_Sources, _SEVERAL], Discriminator(_sources_shape)]
    """A marker list (inline, or a name, path or URL), a selection from one, or a list of those."""

    parent: Id | None = None
    """The id of the type that this level divides. The root level has none."""

    @property
    def types(self) -> dict[str, CellType]:
        """The types of a resolved level."""
        if not isinstance(self.markers, Markers):
            raise CytokeyError("This level still refers to other documents. Resolve its hierarchy with ck.load.")
        return self.markers.types


class MoreMarkers(Strict):
    """Markers to add to those that a type has."""

    index: MarkerGenes = ()
    predictors: MarkerGenes = ()
    negative: MarkerGenes = ()


class Change(Strict):
    """An edit of one type. A field of a type that is given here replaces the old value."""

    label: Line | None = None
    ontology: OntologyId | None = None
    index: MarkerGenes | None = None
    predictors: MarkerGenes | None = None
    spare_predictors: MarkerGenes | None = None
    negative: MarkerGenes | None = None
    remainder: bool | None = None
    yields_to: TypeIds | None = None
    siblings_negative: bool | None = None

    remove: MarkerGenes = ()
    """Markers to take away, whatever their role."""

    add: MoreMarkers | None = None
    """Markers to add, by role."""


class Hierarchy(Document):
    """A tree of cell types, and the states that cut across them.

    Once resolved it has no `extend` and no edits, each level is one inline list, and the states stand by id.
    """

    kind: Literal["hierarchy"] = "hierarchy"

    extend: "HierarchyRef | None" = None
    """The hierarchy or marker list to start from."""

    drop_levels: TypeIds = ()
    """Levels to remove, with all below them."""

    drop_types: TypeIds = ()
    """Types to remove, with all below them."""

    levels: Annotated[dict[Id, Level], Field(max_length=limits.MAX_TYPES)] = Field(default_factory=dict)
    """The levels, by name. With `extend`: the levels to add."""

    add_types: Annotated[dict[Id, CellTypes], Field(max_length=limits.MAX_TYPES)] = Field(default_factory=dict)
    """Types to add, by the name of their level."""

    change_types: Annotated[dict[Id, Change], Field(max_length=limits.MAX_TYPES)] = Field(default_factory=dict)
    """Edits, by type id."""

    drop_states: TypeIds = ()
    """States to remove."""

    states: StateSources = Field(default_factory=dict)
    """States by id, a document of states (inline, or a name, path or URL), or a list of those.

    With `extend`: the states to add. One with the id of an earlier one replaces it.
    """

    @classmethod
    def of(cls, document: "Hierarchy | Markers | str") -> "Hierarchy":
        """A hierarchy as it is, or a marker list as a hierarchy of one level, named `root`."""
        if isinstance(document, Hierarchy):
            return document
        if not isinstance(document, Markers):
            raise CytokeyError(f"Expected a hierarchy or markers, not {document!r}. Resolve a reference with ck.load.")
        common = {name: getattr(document, name) for name in Document.model_fields.keys() - {"kind", "schema_url"}}
        return cls(**common, levels={"root": Level(markers=document)})

    def walk(self) -> Iterator[tuple[str, str | None, dict[str, CellType]]]:
        """Each level of a resolved hierarchy, parents first: its name, its parent type and its types."""
        return ((name, self.levels[name].parent, self.levels[name].types) for name in self.depths())

    def depths(self) -> dict[str, int]:
        """The depth of each level that the root leads to, from 1, parents first."""
        below: dict[str | None, list[str]] = {}
        for name, level in self.levels.items():
            below.setdefault(level.parent, []).append(name)
        queue = [(name, 1) for name in below.pop(None, ())]
        for name, depth in queue:
            queue += [(child, depth + 1) for type_id in self.levels[name].types for child in below.pop(type_id, ())]
        return dict(queue)

    @property
    def types(self) -> dict[str, CellType]:
        """All types of a resolved hierarchy by id, parents first."""
        return {type_id: cell_type for _, _, types in self.walk() for type_id, cell_type in types.items()}

    @property
    def states_by_id(self) -> dict[str, State]:
        """The states of a resolved hierarchy."""
        if not isinstance(self.states, dict):
            raise CytokeyError("These states still refer to other documents. Resolve their hierarchy with ck.load.")
        return self.states

    @property
    def is_resolved(self) -> bool:
        """Whether all types stand in the levels themselves, and all states by their ids."""
        edits = (self.extend, self.drop_levels, self.drop_types, self.add_types, self.change_types, self.drop_states)
        are_inline = all(isinstance(level.markers, Markers) for level in self.levels.values())
        return not any(edits) and are_inline and isinstance(self.states, dict)

    def summary(self) -> str:
        levels = count(len(self.levels), "level")
        if not self.is_resolved:
            return f"{levels}, not yet resolved"
        states = f", and {count(len(self.states_by_id), 'state')}" if self.states else ""
        return f"{count(len(self.types), 'type')} in {levels}{states}"

    def outline(self) -> Iterator[str]:
        if not self.is_resolved:
            yield from self.levels
            return
        below = {parent: (name, types) for name, parent, types in self.walk()}

        def branch(parent: str | None, indent: str) -> Iterator[str]:
            name, types = below.pop(parent)
            yield f"{indent}[{name}]"
            for position, (type_id, cell_type) in enumerate(types.items(), 1):
                fork, stem = ("└─ ", "   ") if position == len(types) else ("├─ ", "│  ")
                yield f"{indent}{fork}{cell_type.describe(type_id)}"
                if type_id in below:
                    yield from branch(type_id, indent + stem)

        if None in below:
            yield from branch(None, "")
        if self.states:
            yield "states:"
            yield from (f"   {state.describe(state_id)}" for state_id, state in self.states_by_id.items())

    def problems(self) -> Iterator[Fault]:
        if not self.levels:
            yield ("levels",), "The hierarchy has no levels. Add one, or `extend` another hierarchy."
            return
        if (n_types := sum(len(level.types) for level in self.levels.values())) > limits.MAX_TYPES:
            yield ("levels",), f"There are {n_types:,} types. Keep to the limit of {limits.MAX_TYPES:,}."
            return
        home: dict[str, str] = {}
        for name, level in self.levels.items():
            for type_id in level.types:
                if (first := home.setdefault(type_id.casefold(), name)) != name:
                    yield (
                        ("levels", name, "markers"),
                        f"Duplicate id: {type_id!r} is in level {first!r} too. Rename one.",
                    )
        yield from self._parent_problems()
        yield from state_problems(self.states_by_id)
        for name, depth in self.depths().items():
            if depth == limits.MAX_TREE_DEPTH + 1:
                yield ("levels", name), f"This level lies too deep. Keep to the limit of {limits.MAX_TREE_DEPTH}."

    def _parent_problems(self) -> Iterator[Fault]:
        home = {type_id: name for name, level in reversed(self.levels.items()) for type_id in level.types}
        divided_by: dict[str | None, str] = {}
        for name, level in self.levels.items():
            path, parent = ("levels", name, "parent"), level.parent
            if parent is not None and parent not in home:
                remedy = (
                    "That is a level: name one of its types." if parent in self.levels else suggestion(parent, home)
                )
                yield path, f"Unknown parent {parent!r}. {remedy}"
            elif (first := divided_by.setdefault(parent, name)) != name:
                if parent is None:
                    yield path, f"Level {first!r} is already the root. Name the type that this level divides."
                else:
                    yield path, f"Level {first!r} already divides {parent!r}. Put their types into one level."
        above = {name: home.get(level.parent or "") for name, level in self.levels.items()}
        for start in self.levels:
            trail: list[str] = []
            current: str | None = start
            while current in above:
                trail.append(current)
                current = above.pop(current)
            if current in trail:
                cycle = " under ".join(map(repr, [*trail[trail.index(current) :], current]))
                yield ("levels", current, "parent"), f"The levels form a cycle: {cycle}. Change one parent."


def lineage(type_id: str, parents: Mapping[str, str]) -> list[str]:
    """The types from the top of the tree down to this one. The root, "", has none."""
    return [*lineage(parents.get(type_id, ""), parents), type_id] if type_id else []


def _hierarchy_shape(value: Any) -> str:
    if isinstance(value, dict):
        kind = value.get("kind", "markers" if "types" in value else "hierarchy")
        return INLINE.tag if kind == "markers" else _HIERARCHY.tag
    return _HIERARCHY.tag if isinstance(value, Hierarchy) else named_or_inline(value)


HierarchyRef = Annotated[
    Annotated[Line, reference_to("hierarchy", "markers"), NAMED]
    | Annotated[Markers, INLINE]
    | Annotated[Hierarchy, _HIERARCHY],
    Discriminator(_hierarchy_shape),
]
