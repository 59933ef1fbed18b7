"""A hierarchy as written, with selections, `extend` and edits, to a plain tree of marker lists."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from cytokey.errors import suggestion
from cytokey.spec import limits
from cytokey.spec.base import Document
from cytokey.spec.hierarchy import Change, Hierarchy, Selection
from cytokey.spec.lists import MARKER_ROLES, CellType, Markers, sibling_problems, without_absent_rivals
from cytokey.spec.problems import Fault, JsonPath
from cytokey.spec.states import State, States


def compose(written: Hierarchy) -> tuple[Hierarchy, list[Fault]]:
    """The resolved hierarchy, and what is wrong with it. Every reference in `written` must be filled in."""
    draft = _Draft(written)
    edits = chain(draft.drop(), draft.add_levels(), draft.add_types(), draft.change_types(), draft.check_edited())
    edits = chain(edits, draft.add_states(), draft.drop_states())
    faults = list(islice(edits, limits.MAX_PROBLEMS))
    resolved = draft.finished()
    if all(level.types for level in resolved.levels.values()):
        faults += islice(resolved.problems(), limits.MAX_PROBLEMS)
    return resolved, faults


class _Draft:
    """The tree while it is edited. Each edit yields what it could not do."""

    def __init__(self, written: Hierarchy) -> None:
        self.written = written
        self.base = None if written.extend is None else Hierarchy.of(written.extend)
        self.levels = dict(self.base.levels) if self.base else {}
        self.types = {name: dict(level.types) for name, level in self.levels.items()}
        self.edited: dict[JsonPath, tuple[str, str]] = {}
        self.states = dict(self.base.states_by_id) if self.base else {}

    def _homes(self) -> dict[str, str]:
        return {type_id: name for name, types in self.types.items() for type_id in types}

    def drop(self) -> Iterator[Fault]:
        homes = self._homes()
        for key, known in (("drop_levels", self.levels), ("drop_types", homes)):
            for position, name in enumerate(getattr(self.written, key)):
                if name not in known:
                    yield (key, position), f"{name!r} is not in the hierarchy to `extend`. {suggestion(name, known)}"
        gone = set(self.written.drop_types)
        for name, parent, types in self.base.walk() if self.base else ():
            if name in self.written.drop_levels or parent in gone:
                gone.update(types)
            self.types[name] = without_absent_rivals({key: types[key] for key in types if key not in gone})
            refilled = name in self.written.add_types and name not in self.written.drop_levels and parent not in gone
            if not self.types[name] and not refilled:
                del self.types[name], self.levels[name]

    def add_levels(self) -> Iterator[Fault]:
        for name, level in self.written.levels.items():
            if name in self.levels:
                yield (
                    ("levels", name),
                    "The extended hierarchy has this level. Use add_types, or list it in drop_levels.",
                )
                continue
            types: dict[str, CellType] = {}
            several = isinstance(level.markers, tuple)
            for position, part in enumerate(level.markers if isinstance(level.markers, tuple) else [level.markers]):
                yield from self._take(part, types, ("levels", name, "markers", *([position] if several else [])))
            self.levels[name], self.types[name] = level, without_absent_rivals(types)

    def _take(self, part: Markers | Selection | str, types: dict[str, CellType], path: JsonPath) -> Iterator[Fault]:
        source = part.source if isinstance(part, Selection) else part
        if not isinstance(source, Markers):
            raise TypeError(f"The reference {source!r} is not filled in.")
        for position, type_id in enumerate(dict.fromkeys(part.take) if isinstance(part, Selection) else source.types):
            if type_id not in source.types:
                remedy = suggestion(type_id, source.types)
                yield (*path, "take", position), f"{source.title} has no type {type_id!r}. {remedy}"
            elif type_id in types:
                yield path, f"Duplicate id: this level already has {type_id!r}. Choose types with `from` and `take`."
            else:
                types[type_id] = source.types[type_id]

    def add_types(self) -> Iterator[Fault]:
        homes = self._homes()
        for name, added in self.written.add_types.items():
            if name not in self.levels:
                yield ("add_types", name), f"Unknown level. {suggestion(name, self.levels)}"
                continue
            for type_id, cell_type in added.items():
                path = ("add_types", name, type_id)
                if type_id in homes:
                    yield path, f"Duplicate id: level {homes[type_id]!r} has it. Use change_types, or another id."
                else:
                    self.types[name][type_id], homes[type_id], self.edited[path] = cell_type, name, (name, type_id)

    def change_types(self) -> Iterator[Fault]:
        homes = self._homes()
        for type_id, change in self.written.change_types.items():
            path = ("change_types", type_id)
            if type_id not in homes:
                yield path, f"Unknown type. {suggestion(type_id, homes)}"
                continue
            types = self.types[homes[type_id]]
            listed = {gene.casefold(): gene for role in MARKER_ROLES for gene in getattr(types[type_id], role)}
            for position, gene in enumerate(change.remove):
                if gene.casefold() not in listed:
                    remedy = suggestion(gene, listed.values())
                    yield (*path, "remove", position), f"{gene!r} is not a marker of this type. {remedy}"
            types[type_id], self.edited[path] = _changed(types[type_id], change), (homes[type_id], type_id)

    def check_edited(self) -> Iterator[Fault]:
        for path, (name, type_id) in self.edited.items():
            cell_type = self.types[name][type_id]
            if not cell_type.is_defined:
                yield path, "This leaves the type without index markers. Keep or add one, or drop the type."
            if any(len(getattr(cell_type, role)) > limits.MAX_MARKERS for role in MARKER_ROLES):
                yield path, f"This gives the type too many markers. Keep to the limit of {limits.MAX_MARKERS:,} a role."
            for _, message in sibling_problems(type_id, cell_type, self.types[name]):
                yield path, message

    def add_states(self) -> Iterator[Fault]:
        """Only the states that are written here must suit the types. Those from elsewhere are cut to suit them."""
        homes, sources = self._homes(), self.written.states
        taken = set(map(str.casefold, homes))
        for position, source in enumerate(sources if isinstance(sources, tuple) else [sources]):
            if isinstance(source, str):
                raise TypeError(f"The reference {source!r} is not filled in.")
            self.states |= source.states if isinstance(source, States) else source
            for state_id, state in () if isinstance(source, States) else source.items():
                path: JsonPath = ("states", *([position] if isinstance(sources, tuple) else []), state_id)
                if state_id.casefold() in taken:
                    yield path, "Duplicate id: a type has it too. Rename one."
                for place, type_id in enumerate(state.within):
                    if type_id not in homes:
                        yield (*path, "within", place), f"Unknown type {type_id!r}. {suggestion(type_id, homes)}"

    def drop_states(self) -> Iterator[Fault]:
        for position, state_id in enumerate(self.written.drop_states):
            if self.states.pop(state_id, None) is None:
                yield ("drop_states", position), f"There is no state {state_id!r}. {suggestion(state_id, self.states)}"

    def finished(self) -> Hierarchy:
        lists = {name: self._marker_list(name) for name in self.levels}
        levels = {name: level.model_copy(update={"markers": lists[name]}) for name, level in self.levels.items()}
        inherited = (self.base and self.base.species) or _agreed(markers.species for markers in lists.values())
        common = {name: getattr(self.written, name) for name in Document.model_fields}
        common["species"] = self.written.species or inherited
        return Hierarchy.model_construct(**common, levels=levels, states=self._possible_states())

    def _possible_states(self) -> dict[str, State]:
        """A state lapses with the last of its types, and gives way to a type of its own id."""
        homes, possible = self._homes(), {}
        taken = set(map(str.casefold, homes))
        for state_id, state in self.states.items():
            within = tuple(type_id for type_id in state.within if type_id in homes)
            if (within or not state.within) and state_id.casefold() not in taken:
                possible[state_id] = state.model_copy(update={"within": within})
        return possible

    def _marker_list(self, name: str) -> Markers:
        """A list that is taken whole and unchanged keeps its name, version and credits."""
        given = self.levels[name].markers
        if isinstance(given, Markers) and list(given.types.items()) == list(self.types[name].items()):
            return given
        parts = given if isinstance(given, tuple) else [given]
        sources = [part.source if isinstance(part, Selection) else part for part in parts]
        lists = [source for source in sources if isinstance(source, Markers)]
        return Markers.model_construct(
            name=name,
            species=_agreed(source.species for source in lists),
            license=_agreed(source.license for source in lists),
            authors=tuple(dict.fromkeys(author for source in lists for author in source.authors)),
            references=tuple(dict.fromkeys(reference for source in lists for reference in source.references)),
            types=self.types[name],
        )


def _changed(cell_type: CellType, change: Change) -> CellType:
    removed = {gene.casefold() for gene in change.remove}
    given = {key: value for key, value in change if key in CellType.model_fields and value is not None}
    # Whoever writes the predictors anew means just those.
    fields = dict(cell_type) | ({"spare_predictors": ()} if "predictors" in given else {}) | given
    for role in MARKER_ROLES:
        kept = [gene for gene in fields[role] if gene.casefold() not in removed]
        fields[role] = tuple(dict.fromkeys([*kept, *getattr(change.add, role, ())]))
    return cell_type.model_copy(update=fields)


def _agreed(values: Iterable[str | None]) -> str | None:
    stated = set(values) - {None}
    return stated.pop() if len(stated) == 1 else None
