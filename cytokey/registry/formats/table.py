"""Tables with named columns, from delimited text or from a sheet of a workbook."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

from cytokey.errors import CytokeyError
from cytokey.registry.formats.draft import Draft
from cytokey.registry.formats.source import Source
from cytokey.spec.base import abridged
from cytokey.text import HeaderTest, Table, find_layout, parse_table, table_of

MAX_LINES = 1_000_000

_MISSING = ("NA", "#N/A", "NaN", "nan")
_FORMULA = re.compile(r"'*[-=+@]")
_PROBED_ROWS = 1_000


@dataclass(slots=True)
class Row:
    """The cells of one row by column. A missing cell, or a missing column, reads as empty text."""

    source: Source
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def filled(self, column: str) -> str:
        """A cell that must not be empty."""
        if not self[column]:
            raise self.error(f"The cell under {column!r} is empty. Fill it in, or remove the row.")
        return self[column]

    def number(self, column: str, default: float) -> float:
        """A finite number, with a decimal point or comma."""
        with suppress(ValueError):
            if math.isfinite(number := float(self[column].replace(",", ".") or default)):
                return number
        raise self.error(f"{self[column]!r} under {column!r} is not a number. Write one, as in 0.5.")

    def error(self, message: str) -> CytokeyError:
        return self.source.error(message, self.line)


@dataclass(frozen=True)
class Columns:
    """The columns of a format. A header matches whatever its letter case, spaces, dots and dashes."""

    required: tuple[str, ...]
    one_of: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def fit(self, source: Source) -> bool:
        """Whether the file has a table with these columns."""
        return bool(find_tables(source, self._is_header))

    def rows(self, source: Source, *, account: Draft | None = None, quoted: bool = True) -> list[Row]:
        """The rows below the header. `account` is told of the columns and sheets that are not read."""
        if not (found := find_tables(source, self._is_header)):
            needed = ", ".join(map(repr, self.required + self.one_of[:1]))
            raise source.error(f"No header with the columns {needed} was found. Check their names.")
        table = read_table(source, found[0], self._is_header, quoted=quoted)
        positions: dict[str, int] = {}
        for position, title in enumerate(table.header):
            if (column := self._by_key.get(_key(title))) and positions.setdefault(column, position) != position:
                first = table.header[positions[column]]
                raise source.error(f"The columns {first!r} and {title!r} mean the same. Rename or remove one.")
        if account:
            account.note("Columns left out", [title for title in table.header if title and not self._knows(title)])
            account.note(f"Only the sheet {found[0]!r} is read, and not", found[1:])
        return list(_rows(table, positions, source))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        columns = self.required + self.one_of + self.optional
        return {key: name for name in columns for key in map(_key, (name, *self.aliases.get(name, ()))) if key}

    def _knows(self, title: str) -> bool:
        return _key(title) in self._by_key

    def _is_header(self, cells: list[str]) -> bool:
        present = {self._by_key.get(_key(cell)) for cell in cells}
        return present.issuperset(self.required) and not (self.one_of and present.isdisjoint(self.one_of))


def find_tables(source: Source, is_header: HeaderTest | None) -> list[str]:
    """The names of the sheets that have such a header. Text counts as one sheet, without a name."""
    sheets, text = source.sheets, source.text
    found = []
    for name in [""] if sheets is None else sheets:
        with suppress(CytokeyError):
            if sheets is None:
                find_layout(io.StringIO(text), source.path, is_header=is_header)
            else:
                table_of(sheets[name][:_PROBED_ROWS], source.path, is_header=is_header)
            found.append(name)
    return found


def read_table(source: Source, sheet: str, is_header: HeaderTest | None, *, quoted: bool = True) -> Table:
    """One of the tables that `find_tables` names. Every row has as many cells as the header."""
    if source.sheets:
        table = table_of(source.sheets[sheet], source.path, is_header=is_header)
    elif source.text.count("\n") > MAX_LINES:
        raise source.error(f"It has more than the limit of {MAX_LINES:,} lines. Keep only the rows that you need.")
    else:
        table = parse_table(source.text, source.path, is_header=is_header, quoted=quoted)
    for line, cells in table.rows:
        if extra := tuple(filter(None, cells[len(table.header) :])):
            raise source.error(
                f"There is no column for {abridged(extra)}. Name it in the header, or keep a list within one cell, "
                "in double quotes.",
                line,
            )
    # Files that were joined repeat their header.
    return Table(table.header, [row for row in table.rows if row[1] != table.header])


def as_text_cell(text: str) -> str:
    """`text` for a CSV file, with an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _rows(table: Table, positions: dict[str, int], source: Source) -> Iterator[Row]:
    for line, cells in table.rows:
        row = {column: _cleaned(cells[position]) for column, position in positions.items()}
        if any(row.values()):
            yield Row(source, line, row)


def _cleaned(cell: str) -> str:
    if cell in _MISSING:
        return ""
    is_escaped = cell.startswith("'") and _FORMULA.match(cell)
    return normalize("NFC", " ".join(cell[1 if is_escaped else 0 :].replace("\n", ", ").split()))


def _key(title: str) -> str:
    return re.sub(r"[\s._-]", "", title.casefold())
