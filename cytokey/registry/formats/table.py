"""Tables with named columns, from delimited text or from a sheet of a workbook."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from string import digits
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
    numbered: tuple[str, ...] = ()
    """Columns of lists, which may be spread over several, as "Marker 1" and "Marker 2"."""

    def fit(self, source: Source) -> bool:
        """Whether the file has a table with these columns."""
        return bool(find_tables(source, self._is_header))

    def rows(self, source: Source, *, account: Draft | None = None, quoted: bool = True) -> list[Row]:
        """The rows below the header. `account` is told of the columns and sheets that are not read."""
        if not (found := find_tables(source, self._is_header)):
            needed = ", ".join(map(repr, self.required + self.one_of[:1]))
            raise source.error(f"No header with the columns {needed} was found. Check their names.")
        table = read_table(source, found[0], self._is_header, quoted=quoted)
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(table.header):
            if column := self._column(title):
                if column in positions and _key(title) in self._by_key:
                    first = table.header[positions[column][0]]
                    raise source.error(f"The columns {first!r} and {title!r} mean the same. Rename or remove one.")
                positions.setdefault(column, []).append(position)
        if account:
            unknown = [title for title in table.header if title and not self._column(title)]
            self._refuse_misspelt(unknown, [column for column in self.optional if column not in positions], source)
            account.note("Columns left out", unknown)
            account.note(f"Only the sheet {found[0]!r} is read, and not", found[1:])
        return list(_rows(table, positions, source))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        columns = self.required + self.one_of + self.optional
        return {key: name for name in columns for key in map(_key, (name, *self.aliases.get(name, ()))) if key}

    def _column(self, title: str) -> str | None:
        spread = self._by_key.get(_key(title).rstrip(digits))
        return spread if spread in self.numbered else self._by_key.get(_key(title))

    @staticmethod
    def _refuse_misspelt(titles: list[str], absent: list[str], source: Source) -> None:
        """Leaving out a column of roles or parents would change what the rest means."""
        for title in titles:
            for meant in get_close_matches(title.casefold()[:100], absent, n=1, cutoff=0.8):
                raise source.error(f"The column {title!r} is not known. Did you mean {meant!r}? Rename or remove it.")

    def _is_header(self, cells: list[str]) -> bool:
        present = set(map(self._column, cells))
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


def first_table(source: Source) -> Table | None:
    """The first table of the file, whatever its columns."""
    return next((read_table(source, sheet, None) for sheet in find_tables(source, None)), None)


def read_table(source: Source, sheet: str, is_header: HeaderTest | None, *, quoted: bool = True) -> Table:
    """One of the tables that `find_tables` names. Every row has as many cells as the header."""
    if source.sheets:
        table = table_of(source.sheets[sheet], source.path, is_header=is_header)
    elif source.text.count("\n") > MAX_LINES:
        raise source.error(f"It has more than the limit of {MAX_LINES:,} lines. Keep only the rows that you need.")
    else:
        table = parse_table(source.text, source.path, is_header=is_header, quoted=quoted)
    # Only the columns before the first name, such as R's row numbers, need none.
    first_named = next(position for position, title in enumerate(table.header) if title)
    gaps = [position for position, title in enumerate(table.header) if position > first_named and not title]
    for line, cells in table.rows:
        if extra := tuple(filter(None, [*map(cells.__getitem__, gaps), *cells[len(table.header) :]])):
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


def _rows(table: Table, positions: dict[str, list[int]], source: Source) -> Iterator[Row]:
    for line, cells in table.rows:
        row = {column: ", ".join(filter(None, (_cleaned(cells[i]) for i in at))) for column, at in positions.items()}
        if any(row.values()):
            yield Row(source, line, row)


def _cleaned(cell: str) -> str:
    if cell in _MISSING:
        return ""
    is_escaped = cell.startswith("'") and _FORMULA.match(cell)
    return normalize("NFC", " ".join(cell[1 if is_escaped else 0 :].replace("\n", ", ").split()))


def _key(title: str) -> str:
    return re.sub(r"[\s._-]", "", title.casefold())
