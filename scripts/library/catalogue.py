"""The built-in types, and how they are related over all the hierarchies."""

from collections import Counter
from functools import cache
from pathlib import Path

from cytokey.choosing.library import built_in_hierarchies
from cytokey.registry.library import built_ins, header
from cytokey.registry.resolve import built_in_documents
from cytokey.spec import Hierarchy, Markers
from cytokey.spec.lists import CellType

USUALLY = 0.4
"""Of the levels that hold a type. A sibling in fewer, as myoid cells are of mural cells, may share its genes."""


def files(kind: str) -> dict[str, Path]:
    return {name: file for name, file in built_ins().items() if header(file)["kind"] == kind}


@cache
def hierarchies() -> dict[str, Hierarchy]:
    return {one.name: one for one in built_in_hierarchies()}


@cache
def types() -> dict[str, CellType]:
    """As their lists define them, without any hierarchy's edits."""
    lists = (document for document in built_in_documents() if isinstance(document, Markers))
    return {type_id: one for document in lists for type_id, one in document.types.items()}


@cache
def lineage(type_id: str) -> frozenset[str]:
    """The type, and all that stand above it in any hierarchy."""
    parents = (parent for parent, level in _levels() if parent and type_id in level)
    return frozenset([type_id]).union(*map(lineage, parents))


def are_related(one: str, other: str) -> bool:
    return one in lineage(other) or other in lineage(one)


@cache
def rivals(type_id: str) -> list[str]:
    """Its usual siblings."""
    levels = [level for _, level in _levels() if type_id in level]
    times = Counter(other for level in levels for other in level if not are_related(type_id, other))
    return sorted(other for other, n in times.items() if n >= USUALLY * len(levels))


@cache
def _levels() -> list[tuple[str | None, frozenset[str]]]:
    return [(parent, frozenset(level)) for one in hierarchies().values() for _, parent, level in one.walk()]
