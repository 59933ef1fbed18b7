"""Other tools' marker files, to and from documents. A format is its functions and its line in `FORMATS`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from cytokey.errors import CytokeyError, suggestion
from cytokey.files import StrPath
from cytokey.importers import databases, gates, mappings
from cytokey.importers.entry import Entry
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Convertible, Outline, to_document
from cytokey.importers.signs import settle_signs
from cytokey.importers.tables import has_shape, read_table
from cytokey.importers.tables.layouts import Shape
from cytokey.importers.tables.writing import write_sheet
from cytokey.spec.serial import is_ours

Columns = str | int | Iterable[str | int]
"""One column or several, each by its title or by its number from 1."""


@dataclass(frozen=True)
class Imported:
    """A document with everything inline, and how it differs from its file."""

    document: Convertible
    format: str
    notes: tuple[str, ...]
    """What could not be carried over, and how index markers were picked."""


class Importer(NamedTuple):
    """How a format is recognised, read and perhaps written."""

    recognises: Callable[[MarkerFile], bool]
    read: Callable[[MarkerFile], Outline]
    write: Callable[[Convertible], tuple[str, list[str]]] | None = None
    """Gives the text, and notes on what the format cannot hold."""
    suffix: str = ""


FORMATS = {
    "gmt": Importer(databases.is_gmt, databases.read_gmt, databases.write_gmt, ".gmt"),
    "hieratype": Importer(mappings.is_hieratype, mappings.read_hieratype, mappings.write_hieratype, ".json"),
    "pegasus": Importer(mappings.is_pegasus, mappings.read_pegasus),
    "astir": Importer(mappings.is_astir, mappings.read_astir),
    "lists": Importer(mappings.is_lists, mappings.read_lists),
    "garnett": Importer(gates.is_garnett, gates.read_garnett),
    "scgate": Importer(gates.SCGATE.fit, gates.read_scgate),
    "sctype": Importer(databases.SCTYPE.fit, databases.read_sctype),
    "panglaodb": Importer(databases.PANGLAODB.fit, databases.read_panglaodb),
    "cellmarker": Importer(databases.CELLMARKER.fit, databases.read_cellmarker),
    "decoupler": Importer(databases.DECOUPLER.fit, databases.read_decoupler),
    "sheet": Importer(partial(has_shape, Shape.ROWS), partial(read_table, Shape.ROWS), write_sheet, ".csv"),
    "cellassign": Importer(partial(has_shape, Shape.MATRIX), partial(read_table, Shape.MATRIX)),
    "wide": Importer(partial(has_shape, Shape.COLUMNS), partial(read_table, Shape.COLUMNS)),
}
"""In the order in which they are asked about a file: the loosest last."""

_TABLES = ("sheet", "cellassign", "wide")

_NOT_A_DOCUMENT = (
    'This is neither a cytokey document, which has "kind", "format" and "name", nor a file of HieraType, Pegasus or '
    'Astir, nor a mapping such as {"T cell": ["CD3D", "CD3E"]}. Write it as one of these.'
)
_NOT_RECOGNISED = (
    "Its format was not recognised, and no column holds human or mouse genes. Give a table a header with the columns "
    "'type' and 'gene', or name them with --type-column and --gene-column. "
    f"For another tool's file, `cytokey convert --format` shows what is amiss: {', '.join(FORMATS)}."
)


def import_file(
    path: StrPath,
    *,
    name: str | None = None,
    format: str | None = None,
    kind: str | None = None,
    species: str | None = None,
    organs: Iterable[str] | None = None,
    type_column: Columns | None = None,
    gene_column: Columns | None = None,
    top: int | None = None,
) -> Imported:
    """Read another tool's file. The options are those of `cytokey.convert`."""
    path = Path(path).expanduser()
    file = MarkerFile(path, kind, species, _texts(organs), _texts(type_column), _texts(gene_column), top)
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise CytokeyError(f"top is {top!r}. Give the number of genes to keep for each type, 1 or more.")
    if file.path.is_dir():
        format = format or "scgate"
    return _import(file, name or file.stem, format)


def import_mapping(data: dict[str, Any], *, name: str, kind: str | None = None) -> Imported:
    """Read parsed JSON that is not a document of ours."""
    return _import(MarkerFile.of_data(data, name, kind), name, None)


def writer(format: str) -> Callable[[Convertible], tuple[str, list[str]]]:
    """The function that writes a format, given its name or its files' suffix."""
    for name, importer in FORMATS.items():
        if importer.write and format.lower() in (name, importer.suffix[1:]):
            return importer.write
    choices = ", ".join(f"{name} ({importer.suffix})" for name, importer in FORMATS.items() if importer.write)
    raise CytokeyError(f"cytokey cannot write {format!r}. Besides its own documents (.json), it writes {choices}.")


def _import(file: MarkerFile, name: str, format: str | None) -> Imported:
    format = format.lower() if format else _recognised(file)
    if format not in FORMATS:
        raise file.error(f"There is no format {format!r}. {suggestion(format, FORMATS, most=len(FORMATS))}")
    if (file.type_columns or file.gene_columns) and format not in _TABLES:
        raise file.error(f"Columns cannot be chosen in the format {format!r}. Leave those options out.")
    outline = FORMATS[format].read(file)
    for entry in outline.entries:
        entry.name = re.sub(r"\s*[\t\r\n]\s*", " ", entry.name)
    if file.kind != "gene_sets" and (file.kind or not outline.are_sets):
        settle_signs(outline)
    if file.top:
        for entry in outline.entries:
            _keep_top(entry, file.top)
    if file.organs and not outline.has_organs:
        raise file.error("It has no organs or tissues to choose from. Leave that option out.")
    return Imported(to_document(outline, file, name), format, tuple(outline.notes))


def _texts(values: Columns | None) -> tuple[str, ...]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return () if values is None else tuple(map(str, values if several else [values]))  # type: ignore[arg-type]


def _keep_top(entry: Entry, top: int) -> None:
    """The heaviest of its markers, or the first."""
    entry.positive = sorted(dict.fromkeys(entry.positive), key=lambda gene: -entry.weights.get(gene, 1))[:top]


def _recognised(file: MarkerFile) -> str:
    # A table whose columns the user names need not be what its titles suggest.
    is_table = (file.type_columns or file.gene_columns) and not databases.is_gmt(file)
    asked = (*_TABLES, *FORMATS) if is_table else FORMATS
    if format := next((name for name in asked if FORMATS[name].recognises(file)), None):
        return format
    if is_ours(file.data):
        if file.suffix in (".yml", ".yaml"):
            raise file.error("This looks like a cytokey document, which must be JSON. Write it as a .json file.")
        raise file.error("This is a cytokey document, so it has no rows to choose from. Leave those options out.")
    raise file.error(_NOT_RECOGNISED if file.data is None else _NOT_A_DOCUMENT)
