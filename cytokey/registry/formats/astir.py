"""Astir's marker files: YAML with cell types, cell states and a hierarchy of groups."""

import re
from typing import Any

from cytokey.errors import suggestion
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source

_SECTIONS = {"types": r"cell[\W_]*type", "states": r"cell[\W_]*state", "hierarchy": r".*hierarch"}


def recognises(source: Source) -> bool:
    return isinstance(source.data, dict) and isinstance(_section(source, "types"), dict)


def read(source: Source) -> Draft:
    if not recognises(source):
        raise source.error("It has no cell types. List the markers of each type under 'cell_types'.")
    types = {entry.name: entry for entry in _entries(source, "types")}
    states = _entries(source, "states")
    draft = Draft(list(types.values()))
    if source.kind == "gene_sets":
        draft.entries += states
        return draft
    draft.entries += _groups(_section(source, "hierarchy") or {}, None, types, source)
    draft.note("Cell states are not types; read the file as gene sets to get", [state.name for state in states])
    return draft


def _section(source: Source, section: str) -> Any:
    return next((value for key, value in source.data.items() if re.match(_SECTIONS[section], str(key), re.I)), None)


def _entries(source: Source, section: str) -> list[Entry]:
    lists = _section(source, section) or {}
    if not isinstance(lists, dict):
        raise source.error(f"The cell {section} are not a mapping. Write each as 'name: [marker, marker]'.")
    return [Entry(name, positive=source.markers(markers, name)) for name, markers in lists.items()]


def _groups(content: Any, parent: Entry | None, types: dict[str, Entry], source: Source) -> list[Entry]:
    """The groups below `parent`. The types that they list are moved under them."""
    if isinstance(content, dict):
        groups = [Entry(name, parent) for name in content]
        return groups + [below for group in groups for below in _groups(content[group.name], group, types, source)]
    for name in source.names(content, parent.name if parent else "hierarchy"):
        if name not in types:
            raise source.error(f"The hierarchy lists {name!r}, which is not a cell type. {suggestion(name, types)}")
        if types[name].parent not in (None, parent):
            raise source.error(f"The hierarchy lists {name!r} in two groups. Keep it in one.")
        types[name].parent = parent
    return []
