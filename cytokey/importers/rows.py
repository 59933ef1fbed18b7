"""The rows of a marker table by their named columns, and the choice of a species and organs among them."""

import io
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from string import digits
from unicodedata import normalize

from cytokey.errors import CytokeyError, suggestion
from cytokey.importers.marker_file import MarkerFile
from cytokey.markers.symbols import species_name
from cytokey.spec.base import abridged
from cytokey.text import HeaderTest, TextTable, find_layout, parse_table, table_of

MISSING = ("NA", "#N/A", "NaN", "nan")
_NAMES = ("parent", "yields_to", "cellName", "cell type", "cell_name", "source")
_NUMBER = re.compile(r"[<>]? ?([-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?|inf))%?", re.IGNORECASE)
_PROBED_ROWS = 1_000
_ALL = "all"
_MOST_LISTED = 40


class Verbatim(str):
    """A cell that began with an apostrophe, which marks text in a spreadsheet: one name, just as it stands."""


@dataclass(slots=True)
class NamedRow:
    """The cells of one row by column. A missing cell, or a missing column, reads as empty text."""

    file: MarkerFile
    line: int
    cells: dict[str, str]
    follows_genes: bool = False
    """Whether its type stands to the right of its genes, as in the annotation of a panel."""
    is_ancestor: bool = False
    """Whether it only stands for a wider type that a row names beside its own."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def filled(self, column: str) -> str:
        """A cell that must not be empty."""
        if not self[column]:
            raise self.error(f"The cell under {column!r} is empty. Fill it in, or remove the row.")
        return self[column]

    def number(self, column: str, default: float) -> float:
        """A finite number, with a decimal point or comma."""
        number = as_number(self[column]) if self[column] else default
        if number is not None and math.isfinite(number):
            return number
        raise self.error(f"{self[column]!r} under {column!r} is not a number. Write one, as in 0.5.")

    def error(self, message: str) -> CytokeyError:
        return self.file.error(message, self.line)


@dataclass(frozen=True)
class ExpectedColumns:
    """The columns of a format. A header matches whatever its letter case, spaces, dots and dashes."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    numbered: tuple[str, ...] = ()
    """Columns of lists, which may be spread over several, as "Marker 1" and "Marker 2"."""

    def fit(self, file: MarkerFile) -> bool:
        """Whether the file has a table with these columns."""
        return bool(_find_tables(file, self._is_header))

    def rows(self, file: MarkerFile, *, quoted: bool = True) -> list[NamedRow]:
        """The rows below the header."""
        if not (found := _find_tables(file, self._is_header)):
            needed = ", ".join(map(repr, self.required))
            raise file.error(f"No header with the columns {needed} was found. Check their names.")
        table = _read_table(file, found[0], self._is_header, quoted=quoted)
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(table.header):
            if column := self.column(title):
                if column in positions and _key(title) in self._by_key:
                    first = table.header[positions[column][0]]
                    raise file.error(f"The columns {first!r} and {title!r} mean the same. Rename or remove one.")
                positions.setdefault(column, []).append(position)
        rows = (named_row(file, line, cells, positions) for line, cells in table.rows)
        return [row for row in rows if any(row.cells.values())]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        columns = self.required + self.optional
        return {key: name for name in columns for key in map(_key, (name, *self.aliases.get(name, ()))) if key}

    def column(self, title: str) -> str | None:
        """The column that a title names, if any."""
        spread = self._by_key.get(_key(title).rstrip(digits))
        return spread if spread in self.numbered else self._by_key.get(_key(title))

    def _is_header(self, cells: list[str]) -> bool:
        return set(map(self.column, cells)).issuperset(self.required)


def named_row(file: MarkerFile, line: int, cells: list[str], positions: Mapping[str, list[int]]) -> NamedRow:
    """The cells at these positions. Those of a list that is spread over several are joined."""
    row = {}
    for column, at in positions.items():
        read = as_name if column in _NAMES else cleaned
        row[column] = read(cells[at[0]]) if len(at) == 1 else ", ".join(filter(None, (read(cells[i]) for i in at)))
    return NamedRow(file, line, row)


def refuse_untitled(file: MarkerFile, line: int, cells: Iterable[str]) -> None:
    """These cells of a row stand under no title, and must be empty."""
    if stray := tuple(filter(None, cells)):
        remedy = "Name it in the header, or keep a list within one cell, in double quotes."
        raise file.error(f"There is no column for {abridged(stray)}. {remedy}", line)


def as_name(cell: str) -> str:
    """A name is text, even NA, and stands on one line."""
    return Verbatim(cell[1:]) if cell.startswith("'") else normalize("NFC", " ".join(cell.split())) * (cell != "#N/A")


def cleaned(cell: str) -> str:
    """A cell of genes or numbers. The lines within it are items of a list."""
    return "" if cell in MISSING else as_name(cell.replace("\n", ", "))


def as_number(cell: str) -> float | None:
    """With a decimal point or comma, and also as in <0.001, 45% and Inf."""
    match = _NUMBER.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
    return float(match[1].replace(",", ".")) if match else None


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
    else:
        table = parse_table(file.table_text, file.path, is_header=is_header, quoted=quoted)
    # Only the columns before the first name, such as R's row numbers, need none.
    first_named = next(position for position, title in enumerate(table.header) if title)
    gaps = [position for position, title in enumerate(table.header) if position > first_named and not title]
    for line, cells in table.rows:
        refuse_untitled(file, line, [*map(cells.__getitem__, gaps), *cells[len(table.header) :]])
    # Files that were joined repeat their header.
    return TextTable(table.header, [row for row in table.rows if row[1] != table.header])


def _key(title: str) -> str:
    return re.sub(r"[\s._-]", "", title.casefold())


def _how(option: str, choices: list[str]) -> str:
    return f'Choose with ck.convert, or as in `cytokey convert FILE {option} "{choices[0]}" -o markers.json`.'
