"""What differs between two resolved documents, in sentences. The order of genes, types and sets does not count."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from cytokey.errors import CytokeyError
from cytokey.spec.base import Document, Strict, abridged, count
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType, GeneSets, Markers, Priors
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.problems import printable
from cytokey.spec.states import State, States

T = TypeVar("T")

_ROLES = {"index": "index markers", "predictors": "predictors", "negative": "negative markers"}
_HEADER = [name for name in Document.model_fields if name not in ("schema_url", "kind", "format", "description")]


def diff_documents(old: Document, new: Document) -> list[str]:
    """One sentence for each change from `old` to `new`; none if they say the same."""
    if old.kind != new.kind and not all(isinstance(document, Hierarchy | Markers) for document in (old, new)):
        raise CytokeyError(
            f"{old.title} is of kind {old.kind!r} and {new.title} of kind {new.kind!r}. Compare two of one kind."
        )
    return [printable(sentence) for sentence in _documents(old, new)]


def _documents(old: Any, new: Any) -> Iterator[str]:
    yield from _fields(old, new, _HEADER)
    if old.description != new.description:
        yield "Changed the description."
    if isinstance(old, GeneSets):
        yield from _gene_sets(old.sets, new.sets)
    elif isinstance(old, Priors):
        yield from _shares(old.shares, new.shares)
    elif isinstance(old, States):
        yield from _states(old.states, new.states, {})
    elif isinstance(old, Pipeline):
        yield from _pipelines(old, new)
    else:
        yield from _hierarchies(Hierarchy.of(old), Hierarchy.of(new))


def _fields(old: Strict, new: Strict, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        before, after = getattr(old, name), getattr(new, name)
        if isinstance(before, Document) and isinstance(after, Document):
            yield from _prefixed(name, _documents(before, after))
        elif before != after:
            yield f"Changed {name} from {_in_words(before)} to {_in_words(after)}."


def _in_words(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(repr, value)) or "none"
    return "none" if value is None else repr(value)


def _prefixed(place: str, sentences: Iterable[str]) -> Iterator[str]:
    return (f"{place}: {sentence}" for sentence in sentences)


def _only_in(first: Iterable[T], second: Iterable[T]) -> list[T]:
    others = set(second)
    return [item for item in first if item not in others]


def _pair_up(old: Mapping[str, T], new: Mapping[str, T], content: Callable[[T], Hashable]) -> dict[str, str]:
    """The new name of each old entry that lives on: under its own name, or alone with its content under another."""
    pairs = {name: name for name in old if name in new}
    candidates: dict[Hashable, tuple[list[str], list[str]]] = {}
    for side, entries in enumerate((old, new)):
        for name in _only_in(entries, pairs):
            candidates.setdefault(content(entries[name]), ([], []))[side].append(name)
    return pairs | {gone[0]: come[0] for gone, come in candidates.values() if len(gone) == len(come) == 1}


def _hierarchies(old: Hierarchy, new: Hierarchy) -> Iterator[str]:
    old_types, new_types = old.types, new.types
    old_parent, new_parent = ({t: parent for _, parent, types in h.walk() for t in types} for h in (old, new))
    now = _pair_up(old_types, new_types, lambda cell_type: frozenset(_roles(cell_type).items()))

    for type_id in _only_in(old_types, now):
        yield f"Removed type {type_id!r} from {_place(old_parent[type_id])}."
    for type_id in _only_in(new_types, now.values()):
        added = new_types[type_id]
        how = f"with index markers {added.definition}" if added.index else added.definition
        yield f"Added type {type_id!r} to {_place(new_parent[type_id])}, {how}."
    for was, type_id in now.items():
        if was != type_id:
            yield f"Renamed type {was!r} to {type_id!r}."
        parent = old_parent[was]
        if (parent and now.get(parent, parent)) != new_parent[type_id]:
            yield f"Moved type {type_id!r} from {_place(parent)} to {_place(new_parent[type_id])}."
        yield from _prefixed(type_id, _cell_types(old_types[was], new_types[type_id], now))

    level_under = {parent: name for name, parent, _ in new.walk()}
    for name, parent, _ in old.walk():
        if (new_name := level_under.get(parent and now.get(parent, parent), name)) != name:
            yield f"Renamed level {name!r} to {new_name!r}."
    yield from _states(old.states_by_id, new.states_by_id, now)


def _states(old: Mapping[str, State], new: Mapping[str, State], types_now: Mapping[str, str]) -> Iterator[str]:
    now = _pair_up(old, new, lambda state: frozenset(_roles(state).items()))
    for state_id in _only_in(old, now):
        yield f"Removed state {state_id!r}."
    for state_id in _only_in(new, now.values()):
        yield f"Added state {state_id!r}, with index markers {abridged(new[state_id].index)}."
    for was, state_id in now.items():
        if was != state_id:
            yield f"Renamed state {was!r} to {state_id!r}."
        before, after = old[was], new[state_id]
        types = [types_now.get(type_id, type_id) for type_id in before.within]
        within = _members(types, after.within, "No longer within", "Now within")
        yield from _prefixed(state_id, [*_fields(before, after, ["label"]), *_markers(before, after), *within])


def _place(parent: str | None) -> str:
    return "the root" if parent is None else f"the subtypes of {parent!r}"


def _roles(owner: CellType | State) -> dict[str, str]:
    """The role of each marker. An index marker is a predictor anyway, so listing it twice changes nothing."""
    return {gene: role for role in reversed(_ROLES) for gene in getattr(owner, role)}


def _cell_types(old: CellType, new: CellType, now: Mapping[str, str]) -> Iterator[str]:
    yield from _fields(old, new, ("label", "ontology", "remainder", "siblings_negative"))
    yield from _markers(old, new)
    if old.spare_predictors != new.spare_predictors:
        before, after = len(old.spare_predictors), len(new.spare_predictors)
        yield f"Changed the spare predictors, from {before} to {count(after, 'gene')}."
    rivals = [now.get(rival, rival) for rival in old.yields_to]
    yield from _members(rivals, new.yields_to, "No longer yields to", "Now yields to")


def _markers(old: CellType | State, new: CellType | State) -> Iterator[str]:
    before, after = _roles(old), _roles(new)
    moves: dict[tuple[str | None, str | None], list[str]] = {}
    for gene in before | after:
        if before.get(gene) != after.get(gene):
            moves.setdefault((before.get(gene), after.get(gene)), []).append(gene)
    for (source, target), genes in moves.items():
        verb = "Moved" if source and target else "Removed" if source else "Added"
        ends = [f"{word} the {_ROLES[role]}" for word, role in (("from", source), ("to", target)) if role]
        yield f"{verb} {', '.join(genes)} {' '.join(ends)}."


def _members(old: Collection[str], new: Collection[str], lost: str, gained: str) -> Iterator[str]:
    for verb, names in ((lost, _only_in(old, new)), (gained, _only_in(new, old))):
        if names:
            yield f"{verb} {', '.join(names)}."


def _gene_sets(old: Mapping[str, tuple[str, ...]], new: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    now = _pair_up(old, new, frozenset)
    for name in _only_in(old, now):
        yield f"Removed set {name!r}."
    for name in _only_in(new, now.values()):
        yield f"Added set {name!r}, with {count(len(new[name]), 'gene')}."
    for was, name in now.items():
        if was != name:
            yield f"Renamed set {was!r} to {name!r}."
        yield from _prefixed(name, _members(old[was], new[name], "Removed", "Added"))


def _shares(old: Mapping[str, float], new: Mapping[str, float]) -> Iterator[str]:
    for type_id in {**old, **new}:
        if (before := old.get(type_id)) != (after := new.get(type_id)):
            yield f"Changed the share of {type_id!r} from {_in_words(before)} to {_in_words(after)}."


def _pipelines(old: Pipeline, new: Pipeline) -> Iterator[str]:
    yield from _fields(old, new, _only_in(Pipeline.model_fields, [*Document.model_fields, "steps"]))
    kept = [name for name, step in old.steps.items() if name in new.steps and new.steps[name].do == step.do]
    for verb, steps in (("Removed", old.steps), ("Added", new.steps)):
        for name in _only_in(steps, kept):
            yield f"{verb} {steps[name].do} step {name!r}."
    for name in kept:
        before, after = old.steps[name], new.steps[name]
        shared = [field for field in type(before).model_fields if field in type(after).model_fields]
        yield from _prefixed(name, _fields(before, after, shared))
