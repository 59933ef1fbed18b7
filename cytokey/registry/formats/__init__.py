"""Other tools' marker files, to and from documents.

A format is one module and its line in `FORMATS`. The module has `recognises(source) -> bool` and
`read(source) -> Draft`; if it can be written, also `SUFFIX` and `write(document) -> (text, notes)`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from cytokey.errors import CytokeyError, suggestion
from cytokey.files import StrPath
from cytokey.registry.formats.assemble import Convertible, to_document
from cytokey.registry.formats.source import Source
from cytokey.spec.parse import is_ours

FORMATS = (
    "gmt",
    "hieratype",
    "pegasus",
    "astir",
    "lists",
    "garnett",
    "scgate",
    "sctype",
    "panglaodb",
    "cellmarker",
    "decoupler",
    "sheet",
    "cellassign",
    "wide",
)
"""In the order in which they are asked about a file: the loosest last."""

_NOT_A_DOCUMENT = (
    'This is neither a cytokey document, which has "kind", "format" and "name", nor a file of HieraType, Pegasus or '
    'Astir, nor a mapping such as {"T cell": ["CD3D", "CD3E"]}. Write it as one of these.'
)
_NOT_RECOGNISED = (
    "Its format was not recognised. A table of markers needs a header with the columns 'type' and 'gene', or 'set' and "
    f"'gene'. For another tool's file, `cytokey convert --format` shows what is amiss: {', '.join(FORMATS)}."
)


@dataclass(frozen=True)
class Imported:
    """A document with everything inline, and how it differs from its file."""

    document: Convertible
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
    source = Source(Path(path), kind, species, (organs,) if isinstance(organs, str) else tuple(organs or ()))
    if source.path.is_dir():
        format = format or "scgate"
    return _import(source, name or source.stem, format)


def import_mapping(data: dict[str, Any], *, name: str, kind: str | None = None) -> Imported:
    """Read parsed JSON that is not a document of ours."""
    return _import(Source.of_data(data, name, kind), name, None)


def writer(format: str) -> ModuleType:
    """The module that writes a format, given its name or its files' suffix."""
    writers = {name: module for name in FORMATS if hasattr(module := _module(name), "write")}
    for name, module in writers.items():
        if format.lower() in (name, module.SUFFIX[1:]):
            return module
    choices = ", ".join(f"{name} ({module.SUFFIX})" for name, module in writers.items())
    raise CytokeyError(f"cytokey cannot write {format!r}. Besides its own documents (.json), it writes {choices}.")


def _import(source: Source, name: str, format: str | None) -> Imported:
    format = format.lower() if format else _recognised(source)
    if format not in FORMATS:
        raise source.error(f"There is no format {format!r}. {suggestion(format, FORMATS, most=len(FORMATS))}")
    draft = _module(format).read(source)
    if source.organs and not draft.has_organs:
        raise source.error("It has no organs or tissues to choose from. Leave that option out.")
    return Imported(to_document(draft, source, name), format, tuple(draft.notes))


def _recognised(source: Source) -> str:
    if format := next((name for name in FORMATS if _module(name).recognises(source)), None):
        return format
    if is_ours(source.data):
        if source.suffix in (".yml", ".yaml"):
            raise source.error("This looks like a cytokey document, which must be JSON. Write it as a .json file.")
        raise source.error("This is a cytokey document, so it has no rows to choose from. Leave those options out.")
    raise source.error(_NOT_RECOGNISED if source.data is None else _NOT_A_DOCUMENT)


def _module(format: str) -> ModuleType:
    return import_module(f"{__name__}.{format}")
