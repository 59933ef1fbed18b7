"""The tables of a file: where the header is, if there is one, and what kind of values each column has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from cytokey.errors import suggestion
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.rows import MISSING, as_number, refuse_untitled
from cytokey.importers.tables.titles import SHEET, is_own_header, names_genes, words_of
from cytokey.importers.typed_lists import split_genes, split_sign
from cytokey.markers.symbols import COMMON_NAME, is_symbol, meaning_of
from cytokey.text import PROBED_LINES, NumberedRow

ANY_ENSEMBL_ID = re.compile(r"ENS[A-Z]*G\d{11}")
_SYMBOL_SHAPE = re.compile(r"(?!GENE|MARKER)[A-Z]{2,}\d[A-Z\d-]*")
_SAMPLED_ROWS = 200


@dataclass(eq=False)
class Column:
    """`sample` has some of its filled cells, from all over the table."""

    position: int
    title: str
    sample: list[str]

    def __str__(self) -> str:
        return repr(self.title) if self.title else f"column {self.position + 1}"

    @cached_property
    def meaning(self) -> str | None:
        """The column of cytokey's own sheets that its title names."""
        return SHEET.column(self.title)

    @cached_property
    def words(self) -> str:
        return words_of(self.title)

    @property
    def stem(self) -> str | None:
        """What it shares with its neighbours, if it is numbered as in `Marker 2` and `CT/2`."""
        return self.title.rstrip("0123456789") if self.title[-1:].isdigit() else None

    @cached_property
    def holds_numbers(self) -> bool:
        return 2 * sum(as_number(cell) is not None for cell in self.sample) > len(self.sample)

    @property
    def holds_whole_numbers(self) -> bool:
        return bool(self.sample) and all((as_number(cell) or 0) % 1 == 0 for cell in self.sample) and self.holds_numbers

    @cached_property
    def holds_genes(self) -> bool:
        return not self.holds_numbers and are_genes(self.sample)


@dataclass(eq=False)
class Table:
    """Every row has a cell for each column. Without a header, no column has a title."""

    file: MarkerFile
    sheet: str
    columns: list[Column]
    rows: list[NumberedRow]

    @property
    def has_header(self) -> bool:
        return any(column.title for column in self.columns)

    def column(self, wanted: str) -> Column:
        """The column that an option names: by its title, or by its number from 1."""
        for column in self.columns:
            if column.title.casefold() == wanted.strip().casefold():
                return column
        if wanted.isdecimal() and 0 < int(wanted) <= len(self.columns):
            return self.columns[int(wanted) - 1]
        titles = [column.title for column in self.columns if column.title]
        remedy = suggestion(wanted, titles) if titles else f"Give its number, from 1 to {len(self.columns)}."
        raise self.file.error(f"There is no column {wanted!r}. {remedy}")

    def refuse_stray_cells(self) -> None:
        """Only the columns before the first title, such as R's row numbers, need none."""
        first = next((column.position for column in self.columns if column.title), len(self.columns))
        untitled = [column.position for column in self.columns[first:] if not column.title]
        for line, cells in self.rows if untitled else ():
            refuse_untitled(self.file, line, map(cells.__getitem__, untitled))


def tables_in(file: MarkerFile) -> Iterator[Table]:
    """One for each sheet that is not empty."""
    for sheet, rows in file.grids.items():
        if rows:
            at, start = _header_and_start(rows[:_SAMPLED_ROWS])
            header = [] if at is None else rows[at][1]
            # Files that were joined repeat their header.
            body = [row for row in rows[start:] if row[1] != header]
            titles = [" ".join(title.split()) for title in _titles(header, rows[at - 1][1] if at else [], body)]
            width = max(len(titles), *(len(cells) for _, cells in body), 0)
            body = [(line, _padded(cells, width)) for line, cells in body]
            yield Table(file, sheet, _columns(_padded(titles, width), body), body)


def are_genes(cells: list[str]) -> bool:
    """Whether most of what these cells list are genes."""
    names = [name for cell in cells for name in split_genes(cell)[:_SAMPLED_ROWS]]
    return 2 * sum(map(_looks_like_gene, names)) > len(names)


@lru_cache(maxsize=2**14)
def _looks_like_gene(written: str) -> bool:
    name = split_sign(written)[0]
    if len(name) < 2 or as_number(name) is not None:
        return False
    how = meaning_of(name).how
    is_other_name = how == COMMON_NAME or (how and len(name) > 2 and not name.isalpha())
    return bool(ANY_ENSEMBL_ID.match(name) or is_symbol(name) or is_other_name)


def _header_and_start(rows: list[NumberedRow]) -> tuple[int | None, int]:
    """The positions of the header and of the first row of data."""
    top = [cells for _, cells in rows[:PROBED_LINES]]
    for at, cells in enumerate(top):
        if is_own_header(cells):
            return at, at + 1
    if (start := _first_row_of_genes(rows)) is None:
        filled = [len(cells) - cells.count("") for cells in top]
        at = next(at for at, n_filled in enumerate(filled) if n_filled >= max(min(2, max(filled)), filled[-1] - 1))
        return at, at + 1
    least = min(2, max(len(cells) for _, cells in rows[start:]))
    above = [at for at in range(start) if len(top[at]) >= least]
    titled = [at for at in above if any(map(names_genes, top[at]))]
    headers = titled or [at for at in above if not _is_like(top[at], top[start])]
    return (headers[-1], headers[-1] + 1) if headers else (None, min([*above, start]))


def _is_like(cells: list[str], data: list[str]) -> bool:
    """A first row whose gene is misspelt or unknown is still no header."""
    pairs = list(zip(cells, data, strict=False))
    above_genes = [cell for cell, below in pairs if are_genes([below])]
    is_symbol_shaped = len(above_genes) == 1 and _SYMBOL_SHAPE.fullmatch(above_genes[0]) and cells[0]
    shares_numbers = any(None not in map(as_number, pair) for pair in pairs)
    return bool(is_symbol_shaped) or shares_numbers or any(cell and cell == below for cell, below in pairs)


def _first_row_of_genes(rows: list[NumberedRow]) -> int | None:
    top = [cells for _, cells in rows[:PROBED_LINES]]
    first = next((at for at, cells in enumerate(top) if any(are_genes([cell]) for cell in cells)), None)
    if first is None:
        return None
    width = max(len(cells) for _, cells in rows)
    below = [(line, _padded(cells, width)) for line, cells in rows[first + 1 :] or rows[first:]]
    positions = {column.position for column in _columns([""] * width, below) if column.holds_genes}
    for at, cells in enumerate(top[first:], first):
        inside = [cell for position, cell in enumerate(cells) if cell and position in positions]
        if are_genes(inside):
            # Types may be called CD4 or C1. Above their columns of genes, they are the first row that is so wide.
            is_bare = len(inside) == len(cells) - cells.count("") > 1
            is_first = all(len(other) - other.count("") < len(inside) for other in top[:at])
            return at + 1 if is_bare and is_first and at + 1 < len(top) and not all(map(is_symbol, inside)) else at
    return None


def _titles(header: list[str], above: list[str], body: list[NumberedRow]) -> list[str]:
    probed = [cells for _, cells in body[:PROBED_LINES]]
    # R's write.table gives the column of row names no cell in the header.
    if header and probed and all(len(cells) == len(header) + 1 for cells in probed):
        has_numbers = all(any(as_number(cell) is not None for cell in cells) for cells in probed)
        return ["", *header] if has_numbers else header
    filled = list(filter(None, header))
    if len(set(filled)) * 2 > len(filled) or len(set(above) - {""}) < 2:
        return header
    # The same few titles stand under each type's name, which may be merged over them.
    titles, owner = [], ""
    for title, name in zip(header, _padded(above, len(header)), strict=False):
        owner = name or owner
        titles.append(title and f"{owner} {title}")
    return titles


def _columns(titles: list[str], rows: list[NumberedRow]) -> list[Column]:
    sampled = [cells for _, cells in rows[:: 1 + len(rows) // _SAMPLED_ROWS]]
    return [
        Column(position, title, [cells[position] for cells in sampled if cells[position] not in ("", *MISSING)])
        for position, title in enumerate(titles)
    ]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells if len(cells) >= width else cells + [""] * (width - len(cells))
