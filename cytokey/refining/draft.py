"""A hierarchy while it is edited, with the reason for each edit."""

from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import Any, NamedTuple

from cytokey.markers.panel import Panel
from cytokey.spec.base import Document
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import MARKER_ROLES, CellType
from cytokey.spec.serial import to_data


class Change(NamedTuple):
    type: str
    change: str
    markers: str
    why: str


class Draft:
    def __init__(self, original: Hierarchy, panel: Panel) -> None:
        self.original, self.panel = original, panel
        self.types = original.types
        self.changes: list[Change] = []
        self._added: dict[str, list[str]] = {}

    def add_type(self, level: str, name: str, cell_type: CellType, shown: Iterable[str], why: str) -> str:
        """Returns its id: `name`, with a number if that is taken."""
        taken = set(map(str.casefold, self.types))
        type_id = next(one for one in chain([name], (f"{name}_{n}" for n in count(2))) if one.casefold() not in taken)
        self.types[type_id] = cell_type
        self._added.setdefault(level, []).append(type_id)
        self.changes.append(Change(type_id, "add type", ", ".join(shown), why))
        return type_id

    def unlisted(self, type_id: str, markers: Iterable[str]) -> tuple[str, ...]:
        """Those that the type has in no role, and under no name."""
        one = self.types[type_id]
        listed = self.panel.find(one.positive + one.negative)
        return tuple(marker for marker in markers if self.panel.match(marker).feature not in listed)

    def add_predictors(self, type_id: str, markers: Iterable[str], why: str) -> None:
        if new := self.unlisted(type_id, markers):
            self._update(type_id, {"predictors": self.types[type_id].predictors + new})
            self.changes.append(Change(type_id, "add predictors", ", ".join(new), why))

    def drop_markers(self, type_id: str, markers: list[str], why: str) -> None:
        one = self.types[type_id]
        self._update(type_id, {role: tuple(m for m in getattr(one, role) if m not in markers) for role in MARKER_ROLES})
        self.changes.append(Change(type_id, "drop markers", ", ".join(markers), why))

    def document(self) -> dict[str, Any]:
        """The edits as a hierarchy that extends the original. It keeps the credits, but is no longer that version."""
        edited = {type_id: one for type_id, one in self.original.types.items() if one != self.types[type_id]}
        header = {name: value for name, value in to_data(self.original).items() if name in Document.model_fields}
        header.pop("version", None)
        return header | {
            "name": f"{self.original.name.removesuffix('-refined')}-refined",
            "description": f"{self.original.title}, with edits that cytokey proposed from one data set.",
            "extend": to_data(self.original),
            "add_types": {level: {one: to_data(self.types[one]) for one in ids} for level, ids in self._added.items()},
            "change_types": {one: {role: getattr(self.types[one], role) for role in MARKER_ROLES} for one in edited},
        }

    def _update(self, type_id: str, fields: Mapping[str, Any]) -> None:
        self.types[type_id] = self.types[type_id].model_copy(update=fields)
