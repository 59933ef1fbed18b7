"""Other tools' marker files, to and from documents."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from cytokey import importers
from cytokey.api.documents import load
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path
from cytokey.importers.outline import Convertible, as_kind
from cytokey.registry.resolve import Source, warn_of
from cytokey.spec.serial import to_data


def convert(
    source: Source,
    *,
    name: str | None = None,
    format: str | None = None,
    kind: str | None = None,
    species: str | None = None,
    organs: Iterable[str] | None = None,
) -> Convertible:
    """Make a document of another tool's file, with an `ImportNote` warning for each thing lost or chosen.

    Parameters
    ----------
    source
        A file, or anything else that `load` takes. `format`, `species` and `organs` need a local file.
    name
        The document's name. By default, the file's.
    format
        One of `cytokey.importers.FORMATS`. By default, the file's name and content decide.
    kind
        `"markers"`, `"hierarchy"` or `"gene_sets"`. By default, what suits the format.
    species, organs
        The rows to take, where the file covers several species, or several organs or tissues (`"all"` takes all).

    Examples
    --------
    >>> convert({"T cell": ["CD3D", "CD3E"], "B cell": ["MS4A1"]}, kind="gene_sets", name="mine")
    <gene_sets mine: 2 sets>
    """
    if format or species or organs:
        if not isinstance(source, str | PathLike):
            raise CytokeyError("format, species and organs apply to a file. Give its path, or leave them out.")
        imported = importers.import_file(source, format=format, kind=kind, species=species, organs=organs)
        document, notes = imported.document, list(imported.notes)
    else:
        loaded = _loaded(source, kind)
        document, notes = as_kind(loaded, kind or loaded.kind)
    warn_of(notes, stacklevel=3)
    return type(document)(**to_data(document) | {"name": name}) if name else document


def export(source: Source, path: StrPath, *, format: str | None = None, force: bool = False) -> None:
    """Write a document for another tool, with an `ImportNote` warning for each thing that its format cannot hold.

    Parameters
    ----------
    source
        Markers, a hierarchy or gene sets, in any form that `load` takes.
    path
        The file to write. An existing one is replaced only with `force`.
    format
        `"gmt"`, `"csv"` or `"hieratype"`. By default the suffix decides: `.gmt`, `.csv` or `.json`.
    """
    text, notes = importers.writer(format or Path(path).suffix[1:])(_loaded(source, None))
    with atomic_path(path, force=force) as draft:
        draft.write_bytes(text.encode())
    warn_of(notes, stacklevel=3)


def _loaded(source: Source, kind: str | None) -> Convertible:
    document = load(source, kind=kind)
    if not isinstance(document, Convertible):
        raise CytokeyError(f"{document.title} is of the kind {document.kind}. Give markers, a hierarchy or gene sets.")
    return document
