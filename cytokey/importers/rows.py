"""The rows of a marker table by their named columns, and the choice of a species and organs among them."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from string import digits
from unicodedata import normalize

from cytokey.errors import CytokeyError, suggestion
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline
from cytokey.markers.symbols import species_name
from cytokey.spec.base import abridged
from cytokey.text import HeaderTest, TextTable, find_layout, parse_table, table_of

_MAX_LINES = 1_000_000
_MISSING = ("NA", "#N/A", "NaN", "nan")
_FORMULA = re.compile(r"'*[-=+@]")
_PROBED_ROWS = 1_000
_ALL = "all"
_MOST_LISTED = 40


@dataclass(slots=True)
class NamedRow:
    """The cells of one row by column. A missing cell, or a missing column, reads as empty text."""

    file: MarkerFile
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
        return self.file.error(message, self.line)


@dataclass(frozen=True)
class ExpectedColumns:
    """The columns of a format. A header matches whatever its letter case, spaces, dots and dashes."""

    required: tuple[str, ...]
    one_of: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    numbered: tuple[str, ...] = ()
    """Columns of lists, which may be spread over several, as "Marker 1" and "Marker 2"."""

    def fit(self, file: MarkerFile) -> bool:
        """Whether the file has a table with these columns."""
        return bool(_find_tables(file, self._is_header))

    def rows(self, file: MarkerFile, *, account: Outline | None = None, quoted: bool = True) -> list[NamedRow]:
        """The rows below the header. `account` is told of the columns and sheets that are not read."""
        if not (found := _find_tables(file, self._is_header)):
            needed = ", ".join(map(repr, self.required + self.one_of[:1]))
            raise file.error(f"No header with the columns {needed} was found. Check their names.")
        table = _read_table(file, found[0], self._is_header, quoted=quoted)
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(table.header):
            if column := self._column(title):
                if column in positions and _key(title) in self._by_key:
                    first = table.header[positions[column][0]]
                    raise file.error(f"The columns {first!r} and {title!r} mean the same. Rename or remove one.")
                positions.setdefault(column, []).append(position)
        if account:
            unknown = [title for title in table.header if title and not self._column(title)]
            self._refuse_misspelt(unknown, [column for column in self.optional if column not in positions], file)
            account.note("Columns left out", unknown)
            account.note(f"Only the sheet {found[0]!r} is read, and not", found[1:])
        return list(_named_rows(table, positions, file))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        columns = self.required + self.one_of + self.optional
        return {key: name for name in columns for key in map(_key, (name, *self.aliases.get(name, ()))) if key}

    def _column(self, title: str) -> str | None:
        spread = self._by_key.get(_key(title).rstrip(digits))
        return spread if spread in self.numbered else self._by_key.get(_key(title))

    @staticmethod
    def _refuse_misspelt(titles: list[str], absent: list[str], file: MarkerFile) -> None:
        """Leaving out a column of roles or parents would change what the rest means."""
        for title in titles:
            for meant in get_close_matches(title.casefold()[:100], absent, n=1, cutoff=0.8):
                raise file.error(f"The column {title!r} is not known. Did you mean {meant!r}? Rename or remove it.")

    def _is_header(self, cells: list[str]) -> bool:
        present = set(map(self._column, cells))
        return present.issuperset(self.required) and not (self.one_of and present.isdisjoint(self.one_of))


def first_table(file: MarkerFile) -> TextTable | None:
    """The first table of the file, whatever its columns."""
    return next((_read_table(file, sheet, None) for sheet in _find_tables(file, None)), None)


def as_text_cell(text: str) -> str:
    """`text` for a CSV file, with an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def choose_species(file: MarkerFile, present: Iterable[str]) -> str | None:
    """The user's species, which must be among those `present`, or else the only one there is."""
    known = sorted({species_name(name) for name in present if name})
    if file.species is None:
        if len(known) > 1:
            raise file.error(
                f"It covers several species: {', '.join(known[:_MOST_LISTED])}. {_how('--species', known)}"
            )
        return next(iter(known), None)
    chosen = species_name(file.species)
    if known and chosen not in known:
        raise file.error(f"It has no rows for the species {file.species!r}. {suggestion(chosen, known)}")
    return chosen


def rows_of_organs(file: MarkerFile, rows: list[NamedRow], column: str) -> list[NamedRow]:
    """The rows whose `column` names an organ that the user chose."""
    organs = choose_organs(file, (row[column] for row in rows))
    return [row for row in rows if row[column] in organs]


def choose_organs(file: MarkerFile, present: Iterable[str], *, required: bool = True) -> set[str]:
    """Those of the organs `present` that the user named, in any letter case. Only several call for a choice."""
    spellings = set(present)
    known = {organ.casefold(): organ for organ in sorted(spellings) if organ}
    wanted = {organ.strip().casefold() for organ in file.organs}
    if _ALL in wanted or (not wanted and required and len(known) <= 1):
        return spellings
    if not wanted and required:
        names = list(known.values())
        raise file.error(
            f"It covers {len(names)} organs or tissues: {abridged(tuple(names), _MOST_LISTED)}. "
            f"{_how('--organ', names)} Repeat the option for several, or give '{_ALL}'."
        )
    for organ in file.organs:
        if organ.strip().casefold() not in known:
            remedy = suggestion(organ, known.values(), most=_MOST_LISTED)
            raise file.error(f"It has no rows for the organ or tissue {organ!r}. {remedy}")
    return {organ for organ in spellings if organ.casefold() in wanted}


def _find_tables(file: MarkerFile, is_header: HeaderTest | None) -> list[str]:
    """The names of the sheets that have such a header. Text counts as one sheet, without a name."""
    sheets, text = file.sheets, file.text
    found = []
    for name in [""] if sheets is None else sheets:
        with suppress(CytokeyError):
            if sheets is None:
                find_layout(io.StringIO(text), file.path, is_header=is_header)
            else:
                table_of(sheets[name][:_PROBED_ROWS], file.path, is_header=is_header)
            found.append(name)
    return found


def _read_table(file: MarkerFile, sheet: str, is_header: HeaderTest | None, *, quoted: bool = True) -> TextTable:
    """One of the tables that `_find_tables` names. Every row has as many cells as the header."""
    if file.sheets:
        table = table_of(file.sheets[sheet], file.path, is_header=is_header)
    elif file.text.count("\n") > _MAX_LINES:
        raise file.error(f"It has more than the limit of {_MAX_LINES:,} lines. Keep only the rows that you need.")
    else:
        table = parse_table(file.text, file.path, is_header=is_header, quoted=quoted)
    # Only the columns before the first name, such as R's row numbers, need none.
    first_named = next(position for position, title in enumerate(table.header) if title)
    gaps = [position for position, title in enumerate(table.header) if position > first_named and not title]
    for line, cells in table.rows:
        if extra := tuple(filter(None, [*map(cells.__getitem__, gaps), *cells[len(table.header) :]])):
            raise file.error(
                f"There is no column for {abridged(extra)}. Name it in the header, or keep a list within one cell, "
                "in double quotes.",
                line,
            )
    # Files that were joined repeat their header.
    return TextTable(table.header, [row for row in table.rows if row[1] != table.header])


def _named_rows(table: TextTable, positions: dict[str, list[int]], file: MarkerFile) -> Iterator[NamedRow]:
    for line, cells in table.rows:
        row = {column: ", ".join(filter(None, (_cleaned(cells[i]) for i in at))) for column, at in positions.items()}
        if any(row.values()):
            yield NamedRow(file, line, row)


def _cleaned(cell: str) -> str:
    if cell in _MISSING:
        return ""
    is_escaped = cell.startswith("'") and _FORMULA.match(cell)
    return normalize("NFC", " ".join(cell[1 if is_escaped else 0 :].replace("\n", ", ").split()))


def _key(title: str) -> str:
    return re.sub(r"[\s._-]", "", title.casefold())


def _how(option: str, choices: list[str]) -> str:
    return f'Choose with ck.convert, or as in `cytokey convert FILE {option} "{choices[0]}" -o markers.json`.'
