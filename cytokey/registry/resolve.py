"""Loading a document: reading it, filling in its references, and gathering every problem on the way."""

import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, takewhile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cytokey.errors import CytokeyError
from cytokey.files import StrPath
from cytokey.registry.downloads import RegistryError, gunzip
from cytokey.registry.library import built_ins, releases
from cytokey.registry.locate import Place, Trust, locate, own_file
from cytokey.spec import limits
from cytokey.spec.arguments import plain
from cytokey.spec.base import Document, Reference, Strict
from cytokey.spec.compose import compose
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.problems import DocumentError, Fault, JsonPath, Problem, printable
from cytokey.spec.serial import decode, inspect, is_ours, parse, to_data

if TYPE_CHECKING:
    from cytokey.importers import Imported

Source = StrPath | Mapping[str, Any] | Document
"""A name, path, URL, JSON text, dict or document."""


_FITS_EARLIER = (
    "{title} is read with the built-ins of release {release}, since it does not fit today's ({why}) Edit it to get "
    "today's, or name a version, as in tissue@1."
)


class ImportNote(UserWarning):
    """Part of a file was left out or had to be chosen."""


class _Unusable(Exception):
    """A part could not be loaded. Its problems are recorded, and what holds it cannot be checked."""


@dataclass(frozen=True)
class _Context:
    """The file being filled in."""

    place: Place
    chain: tuple[Place, ...] = ()
    depth: int = 0
    mended: tuple[JsonPath, ...] = ()


def resolve(source: Source, *, kind: str | None = None, place: Place | None = None) -> Document:
    """The document with nothing left to look up. `place` says where it was written, and so how far it is trusted."""
    resolver = _Resolver()
    try:
        return resolver.load(source, kind, place)
    except DocumentError as error:
        # A file that adds melanocytes to `tissue` must still open, now that `tissue` has them.
        for release in releases()[1:] if resolver.names_built_ins else ():
            with suppress(CytokeyError):
                document = _Resolver(release).load(source, kind, place)
                warn_of(
                    [_FITS_EARLIER.format(title=document.title, release=release.name, why=error.problems[0].message)]
                )
                return document
        raise


def resolve_built_in(name: str) -> Document:
    """Today's built-in of this name, even where a file or a fetched document has the name too."""
    return resolve(name, place=Place("document", Trust.BUILT_IN))


@cache
def built_in_documents() -> tuple[Document, ...]:
    """All but the large collections of gene sets."""
    return tuple(resolve_built_in(name) for name, file in built_ins().items() if file.suffix == ".json")


def warn_of(notes: Iterable[str]) -> None:
    """Pass an importer's notes on to the user, each once, as warnings about the user's own line of code."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    stacklevel = 1 + sum(1 for _ in takewhile(lambda module: module.startswith("cytokey."), modules))
    for note in dict.fromkeys(notes):
        warnings.warn(printable(note), ImportNote, stacklevel=stacklevel)


@dataclass
class _Resolver:
    """One load. A file counts towards the limits each time that it is named, as it does in the result."""

    release: Path | None = None
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    n_references: int = 0
    n_bytes: int = 0
    n_values: int = 0
    names_built_ins: bool = False

    def load(self, source: Source, kind: str | None, place: Place | None) -> Document:
        try:
            document = self._start(source, kind, place)
        except _Unusable:
            raise DocumentError(self.problems) from None
        except DocumentError as error:
            raise DocumentError([*self.problems, *error.problems]) from None
        if self.problems:
            raise DocumentError(self.problems)
        warn_of(self.notes)
        return document

    def _start(self, source: Source, kind: str | None, place: Place | None) -> Document:
        if isinstance(source, Document):
            return self._from_data(to_data(source), _Context(Place(source.name)), kind)
        if isinstance(source, Mapping):
            data, place = dict(source), place or Place("document")
            inspect(data, place.label)  # Before it is copied, in case it holds itself.
            return self._from_data(plain(data), _Context(place), kind)
        if isinstance(source, str) and source.lstrip().startswith("{"):
            data = decode(source.encode(errors="surrogatepass"), "document")
            return self._from_data(data, _Context(Place("document")), kind)
        if isinstance(source, str) and source.strip():
            return self._from_place(_Context(locate(source, place or Place("document"))), kind)
        if isinstance(source, PathLike):
            return self._from_place(_Context(own_file(Path(source))), kind)
        found = "empty text" if isinstance(source, str) else type(source).__name__
        raise CytokeyError(f"Expected a name, path, URL, dict or document, not {found}.")

    def _from_place(self, context: _Context, kind: str | None) -> Document:
        place = context.place
        name = place.file_name.lower()
        if place.path and place.path.is_dir():
            return self._from_foreign_file(place.path, context, kind)
        stored = place.read()
        content = gunzip(stored, place.label) if name.endswith(".gz") else stored
        self.n_bytes += len(content)
        if _is_json(name.removesuffix(".gz"), content):
            document = self._from_data(decode(content, place.label), context, kind)
        elif place.path:
            document = self._from_foreign_file(place.path, context, kind)
        else:
            # Alone in its folder, since some formats look at the files beside them.
            with tempfile.TemporaryDirectory() as scratch:
                copy = Path(scratch, place.file_name or "download")
                copy.write_bytes(stored)
                document = self._from_foreign_file(copy, context, kind)
        return document

    def _from_foreign_file(self, path: Path, context: _Context, kind: str | None) -> Document:
        from cytokey.importers import import_file

        return self._from_import(import_file(path, kind=kind), context)

    def _from_import(self, imported: "Imported", context: _Context) -> Document:
        self.notes += [f"{context.place.label}: {note}" for note in imported.notes]
        return self._from_data(to_data(imported.document), context, None)

    def _from_data(self, data: Any, context: _Context, kind: str | None) -> Document:
        label = context.place.label
        n_values, repeats = inspect(data, label)
        self.problems += repeats[: limits.MAX_PROBLEMS]
        if not isinstance(data, dict) or not data:
            message = 'This is not a document. Write an object, in { }, with "kind", "format" and "name".'
            raise DocumentError([Problem(label, (), message)])
        if not is_ours(data):
            from cytokey.importers import import_mapping

            name = context.place.file_name.removesuffix(".gz").removesuffix(".json")
            return self._from_import(import_mapping(data, name=name or "document", kind=kind), context)
        self.n_values += n_values
        document, faults = parse(data)
        self._report(faults, context, ())
        if document is None:
            raise _Unusable
        return self._fill(document, (), replace(context, mended=tuple(path for path, _ in faults)))

    def _fill(self, value: Any, path: JsonPath, context: _Context) -> Any:
        """`value` with each reference in it replaced, wherever a model declares one."""
        if isinstance(value, Reference):
            return self._follow(value, path, context)
        if isinstance(value, Document):
            if context.depth >= limits.MAX_REFERENCE_DEPTH:
                message = f"Documents nest too deeply. Keep to the limit of {limits.MAX_REFERENCE_DEPTH} in a chain."
                raise self._unusable([(path, message)], context)
            return self._check(self._fill_fields(value, path, replace(context, depth=context.depth + 1)), path, context)
        if isinstance(value, Strict):
            return self._fill_fields(value, path, context)
        if isinstance(value, dict):
            return dict(zip(value, self._fill_each(value.items(), path, context), strict=True))
        if isinstance(value, tuple) and set(map(type, value)) - {str}:
            return tuple(self._fill_each(enumerate(value), path, context))
        return value

    def _fill_fields(self, model: Strict, path: JsonPath, context: _Context) -> Any:
        fields = type(model).model_fields
        children = ((info.alias or name, getattr(model, name)) for name, info in fields.items())
        return model.model_copy(update=dict(zip(fields, self._fill_each(children, path, context), strict=True)))

    def _fill_each(self, children: Iterable[tuple[Any, Any]], path: JsonPath, context: _Context) -> list[Any]:
        """Try all of them, even after one has failed."""
        filled, failed = [], False
        for key, child in children:
            try:
                filled.append(self._fill(child, (*path, key), context))
            except _Unusable:
                failed = True
            if len(self.problems) >= limits.MAX_PROBLEMS:
                raise _Unusable
        if failed:
            raise _Unusable
        return filled

    def _check(self, document: Document, path: JsonPath, context: _Context) -> Document:
        if not isinstance(document, Hierarchy):
            self._report(islice(document.problems(), limits.MAX_PROBLEMS), context, path)
            return document
        hierarchy, faults = compose(document)
        if faults:
            raise self._unusable([((*path, *inner), message) for inner, message in faults], context)
        return hierarchy

    def _follow(self, reference: Reference, path: JsonPath, context: _Context) -> Document:
        self.n_references += 1
        chain = (*context.chain, context.place)
        try:
            self._require_room()
            place = locate(reference, context.place, self.release)
            self.names_built_ins |= place.trust is Trust.BUILT_IN
            if place in chain:
                cycle = " -> ".join(link.label for link in (*chain[chain.index(place) :], place))
                raise RegistryError(f"The references form a cycle: {cycle}. Remove one.")
            document = self._from_place(_Context(place, chain, context.depth), reference.kinds[0])
            self._require_room()
            return _of_kind(document, reference).model_copy(update={"schema_url": None})
        except DocumentError as error:
            self.problems += error.problems
            raise _Unusable from None
        except CytokeyError as error:
            raise self._unusable([(path, str(error))], context) from None

    def _require_room(self) -> None:
        for used, limit, what in (
            (self.n_references, limits.MAX_REFERENCES, "references"),
            (self.n_bytes, limits.MAX_BYTES, "bytes"),
            (self.n_values, limits.MAX_VALUES, "values"),
        ):
            if used > limit:
                raise RegistryError(
                    f"With all that it refers to, this exceeds the limit of {limit:,} {what}. Split it."
                )

    def _unusable(self, faults: Iterable[Fault], context: _Context) -> _Unusable:
        self._report(faults, context, ())
        return _Unusable()

    def _report(self, faults: Iterable[Fault], context: _Context, within: JsonPath) -> None:
        for inner, message in faults:
            path = (*within, *inner)
            # A value that was left out for being faulty is not also reported as missing.
            if not any(path[: len(mended)] == mended for mended in context.mended):
                self.problems.append(Problem(context.place.label, path, message))


def _is_json(name: str, content: bytes) -> bool:
    """By suffix or, as for a URL that has none, by its first character. YAML may start with a brace too."""
    return name.endswith(".json") or (content.lstrip().startswith(b"{") and not name.endswith((".yml", ".yaml")))


def _of_kind(document: Document, reference: Reference) -> Document:
    if document.kind in reference.kinds:
        return document
    remedy = "Name another document."
    if isinstance(document, Hierarchy) and "markers" in reference.kinds:
        root, *below = document.levels.values()
        if not below and isinstance(root.markers, Document):
            return root.markers
        remedy = "To build on a hierarchy of several levels, `extend` it."
    raise RegistryError(
        f"{reference!r} is of kind {document.kind}, but this needs {' or '.join(reference.kinds)}. {remedy}"
    )
