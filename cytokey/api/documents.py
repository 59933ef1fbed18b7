"""Loading, saving, compiling, reviewing and converting documents."""

import gzip
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from cytokey import importers
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, names_document
from cytokey.importers.outline import Convertible, as_kind
from cytokey.registry.resolve import Source, resolve, warn_of
from cytokey.review.lint import Finding, lint_document
from cytokey.spec.arguments import checks_options
from cytokey.spec.base import Document, abridged
from cytokey.spec.compile import Plan, as_pipeline, compile_document, with_options
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.pipeline import Pipeline, overriding_method
from cytokey.spec.serial import to_data, to_json


@checks_options
def load(source: Source, *, kind: str | None = None) -> Document:
    """Read and validate a document, fill in its references, and apply `extend`.

    Parameters
    ----------
    source
        A built-in or fetched name (`"blood"`, `"blood@1"`), a path, a URL, JSON text, a dict or a document.
        Another tool's file is imported, with a warning for what was not carried over.
    kind
        What to make of another tool's file: `"markers"`, `"hierarchy"` or `"gene_sets"`. By default, what suits
        its format. A cytokey document keeps its own kind.

    Returns
    -------
    A `Hierarchy`, `Markers`, `States`, `Priors`, `GeneSets` or `Pipeline` of `cytokey.spec`.

    Raises
    ------
    DocumentError
        With every problem that was found, each with its file, JSON path and remedy.

    Examples
    --------
    >>> load({"kind": "gene_sets", "format": 1, "name": "mine", "sets": {"interferon": ["ISG15", "MX1"]}})
    <gene_sets mine: 1 set>
    """
    return resolve(source, kind=kind)


@checks_options
def save(document: Document, path: StrPath, *, force: bool = False) -> None:
    """Write a document as JSON.

    Parameters
    ----------
    document
        What `load`, `convert` or `learn` returned.
    path
        It ends in `.json`, or in `.json.gz` for a compressed file.
    force
        Replace a file that is there.
    """
    if not isinstance(document, Document):
        raise CytokeyError(f"Expected a document, not {type(document).__name__}. Pass it through ck.load first.")
    if not names_document(path):
        raise CytokeyError(f"{path}: a document is saved as .json or .json.gz. For other formats, use ck.export.")
    content = to_json(document).encode()
    with atomic_path(path, force=force) as draft:
        draft.write_bytes(gzip.compress(content, mtime=0) if str(path).lower().endswith(".gz") else content)


def compile(spec: Source, **options: Any) -> Plan:
    """Turn a document into the DAG that a run of it walks.

    Parameters
    ----------
    spec
        Anything that `load` takes.
    **options
        Fields of the pipeline or its steps, as in `run`.

    Returns
    -------
    A plan, whose `graph` is a `networkx.DiGraph`, and whose `pipeline` is the resolved pipeline.
    """
    return plan_of(pipeline_of(spec, options, "compile"), options)


def plan_of(pipeline: Pipeline, options: dict[str, Any]) -> Plan:
    """Compile what `pipeline_of` gave. An option may name a document or a type, so with any it is resolved again."""
    return compile_document(load(pipeline) if any(value is not None for value in options.values()) else pipeline)


def pipeline_of(spec: Source, options: dict[str, Any], function: str, keywords: Iterable[str] = ()) -> Pipeline:
    """The pipeline that `spec` stands for, with the options of a call. What they refer to is not yet resolved."""
    earlier = overriding_method.set(str(options.get("method")))
    try:
        return with_options(as_pipeline(load(spec)), options, function, keywords)
    finally:
        overriding_method.reset(earlier)


def lint(source: Source) -> list[Finding]:
    """Warnings about a valid document, in any form that `load` takes: those that `cytokey validate` prints.

    Returns
    -------
    The findings. Each has a `place`, a `rule` and a `message`.

    Examples
    --------
    >>> lint("blood")
    []
    """
    return lint_document(load(source))


def convert(
    source: Source,
    *,
    name: str | None = None,
    format: str | None = None,
    kind: str | None = None,
    species: str | None = None,
    organs: Iterable[str] | None = None,
    type_column: importers.Columns | None = None,
    gene_column: importers.Columns | None = None,
    top: int | None = None,
) -> Convertible:
    """Make a document of another tool's file, with an `ImportNote` warning for each thing lost or chosen.

    Parameters
    ----------
    source
        A file, or anything else that `load` takes. All options but `name` and `kind` need a local file.
    name
        The document's name. By default, the file's.
    format
        One of `cytokey.importers.FORMATS`. By default, the file's name and content decide.
    kind
        `"markers"`, `"hierarchy"` or `"gene_sets"`. By default, what suits the format.
    species, organs
        The rows to take, where the file covers several species, or several organs or tissues (`"all"` takes all).
    type_column, gene_column
        The columns of a table that hold the types and their markers, by title or by number from 1. By default, their
        titles and content decide. Several type columns, from the widest down, make a hierarchy.
    top
        How many genes to keep for each type, the best first. By default, 20 of differential genes, or else all.

    Returns
    -------
    A `Markers`, `Hierarchy` or `GeneSets`.

    Examples
    --------
    >>> convert({"T cell": ["CD3D", "CD3E"], "B cell": ["MS4A1"]}, kind="gene_sets", name="mine")
    <gene_sets mine: 2 sets>
    """
    options: dict[str, Any] = {"format": format, "species": species, "organs": organs or None, "top": top}
    options |= {"type_column": type_column, "gene_column": gene_column}
    if given := [option for option, value in options.items() if value not in (None, "", [])]:
        if not isinstance(source, str | PathLike):
            raise CytokeyError(f"Only a file takes {', '.join(given)}. Give its path, or leave that out.")
        imported = importers.import_file(source, kind=kind, **options)
        document, notes = imported.document, list(imported.notes)
    else:
        loaded = _loaded(source, kind)
        document, notes = as_kind(loaded, kind or loaded.kind)
        notes += _lost_states(loaded) if document is not loaded else []
    warn_of(notes)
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
    write, document = importers.writer(format or Path(path).suffix[1:]), _loaded(source, None)
    text, notes = write(document)
    with atomic_path(path, force=force) as draft:
        draft.write_bytes(text.encode())
    warn_of([*notes, *_lost_states(document)])


def _lost_states(document: Convertible) -> list[str]:
    states = tuple(document.states_by_id) if isinstance(document, Hierarchy) else ()
    return [f"Only a cytokey hierarchy holds states; left out: {abridged(states)}."] if states else []


def _loaded(source: Source, kind: str | None) -> Convertible:
    document = load(source, kind=kind)
    if not isinstance(document, Convertible):
        raise CytokeyError(f"{document.title} is of the kind {document.kind}. Give markers, a hierarchy or gene sets.")
    return document
