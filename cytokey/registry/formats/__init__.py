"""Other tools' marker files, as documents.

A format is one module with `recognises(source) -> bool` and `read(source) -> Draft`, and one line in `FORMATS`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from cytokey.errors import suggestion
from cytokey.files import StrPath
from cytokey.registry.formats import assemble
from cytokey.registry.formats.draft import Draft
from cytokey.registry.formats.source import Source
from cytokey.spec import GeneSets, Hierarchy, Markers

FORMATS = (
    "hieratype",
    "gmt",
)
"""The modules of this package that read a format, in the order in which they are asked."""

KINDS = ("markers", "hierarchy", "gene_sets")


@dataclass(frozen=True)
class Imported:
    """A document with everything inline, and how it differs from its file."""

    document: Markers | Hierarchy | GeneSets
    format: str
    notes: tuple[str, ...]
    """What could not be carried over, and how index markers were picked."""


def import_file(
    path: StrPath,
    *,
    name: str | None = None,
    format: str | None = None,
    kind: str | None = None,
    species: str | None = None,
    organs: Iterable[str] | None = None,
) -> Imported:
    """Read another tool's file. The options are those of `cytokey.convert`."""
    organs = (organs,) if isinstance(organs, str) else tuple(organs or ())
    source = Source(Path(path), kind, species, organs)
    return _import(source, name or source.path.stem, format)


def import_mapping(data: dict[str, Any], *, name: str, kind: str | None = None) -> Imported:
    """Read parsed JSON that is not a document of ours."""
    source = Source(Path(name), kind)
    source.data = data
    return _import(source, name, None)


def _import(source: Source, name: str, format: str | None) -> Imported:
    if source.kind not in (None, *KINDS):
        raise source.error(f"It cannot be read as {source.kind!r}. {suggestion(str(source.kind), KINDS)}")
    format = format or next((known for known in FORMATS if _module(known).recognises(source)), None)
    if format is None:
        raise source.error("This is not a format that cytokey knows.")
    if format not in FORMATS:
        raise source.error(f"There is no format {format!r}. {suggestion(format, FORMATS)}")
    draft = _module(format).read(source)
    return Imported(_document(draft, source, name), format, tuple(draft.notes))


def _module(format: str) -> ModuleType:
    return import_module(f"{__name__}.{format}")


def _document(draft: Draft, source: Source, name: str) -> Markers | Hierarchy | GeneSets:
    common = {"name": name, "species": draft.species or source.species}
    if source.kind == "gene_sets" or (source.kind is None and draft.are_sets):
        return source.parse(GeneSets, common | assemble.gene_sets_fields(draft, source))
    fields = assemble.hierarchy_fields(draft, source)
    root, *below = fields["levels"].values()
    if below and source.kind == "markers":
        raise source.error("It has subtypes, which a marker list cannot hold. Use it as a hierarchy.")
    if source.kind == "markers" or not (below or draft.has_levels or source.kind):
        return source.parse(Markers, root["markers"] | common)
    return source.parse(Hierarchy, common | fields)
