"""Large delimited files: count matrices, read block by block into sparse form, and tables of metadata."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv as arrow_csv

from cytokey.errors import DataError
from cytokey.io.assemble import narrowed
from cytokey.text import NUMBER, PROBED_LINES, Layout, open_bytes, open_text, split_rows

BLOCK_VALUES = 2**17
"""How many values are dense at a time."""

_BLANK = ' \t\r\n,;|"'
_DECIMAL_COMMA = re.compile(r"\d,\d")
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}[.,]\d{3}(?!\w)")
_QUOTED = re.compile(r'"[^"]*"')
_MISSING = ("", "NA", "NAN", "N/A", "NULL", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!")
_LARGEST = 1e38
_MOST_DIGITS = 9
_CUT_SHORT = "The file is cut short or damaged there. Export or copy it again."

_Lines = list[tuple[int, str]]
_Parsed = tuple[np.ndarray, list[list[str]]]


@dataclass(frozen=True)
class ParsedMatrix:
    """A table's numbers, with the names of their columns, and its columns of text by their position."""

    values: sp.csr_matrix
    names: list[str]
    texts: dict[int, list[str]]


def read_matrix(path: Path, layout: Layout, text_columns: Collection[int]) -> ParsedMatrix:
    """Read the rows below the header. All columns but `text_columns` must hold numbers."""
    text_columns = {column for column in text_columns if column < len(layout.header)}
    numeric = [column for column in range(len(layout.header)) if column not in text_columns]
    if not numeric:
        raise DataError(f"{path} has no columns of counts. Its header, in line {layout.header_line}, names only ids.")
    parser = _BlockParser(path, layout, text_columns)
    lines = _data_lines(path, layout)
    n_rows = 1 + BLOCK_VALUES // len(layout.header)
    stack = _RowStack(len(numeric))
    for block in iter(lambda: list(islice(lines, n_rows)), []):
        stack.add(parser.parse(block))
    return ParsedMatrix(stack.joined(), [layout.header[column] for column in numeric], parser.texts)


def first_rows(path: Path, layout: Layout) -> list[list[str]]:
    """The cells of the first rows below the header."""
    lines = islice(_data_lines(path, layout), PROBED_LINES)
    return [_cells_of_line(path, layout, number, line) for number, line in lines]


def columns_of_text(rows: list[list[str]]) -> set[int]:
    """The columns that hold mostly text. A stray word among counts is a fault, to be reported with its line."""
    columns = set()
    for column, cells in enumerate(zip_longest(*rows, fillvalue="")):
        if not "".join(cells).isdigit():
            is_text = [not NUMBER.fullmatch(cell) for cell in cells if cell.upper() not in _MISSING]
            if 2 * sum(is_text) > len(is_text):
                columns.add(column)
    return columns


def read_metadata(path: Path, layout: Layout, text_columns: Collection[str]) -> pd.DataFrame:
    """Read a table of mixed columns. `text_columns` stay text, so that long ids keep all their digits."""
    sample = [cell for row in first_rows(path, layout) for cell in row]
    decimal_comma = layout.separator != "," and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in sample)
    number, first = next(_data_lines(path, layout, trim=False))
    # Spreadsheets pad rows with empty cells. A cell added to the line keeps them in the count.
    padded = _cells_of_line(path, layout, number, first.rstrip("\n") + layout.separator + "end")
    positions = [str(column) for column in range(max(len(padded) - 1, len(layout.header)))]
    names = {str(layout.header.index(name)): name for name in layout.header}  # A repeated name counts once.
    try:
        with open_bytes(path) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(skip_rows=layout.header_line, column_names=positions, use_threads=False),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator,
                    invalid_row_handler=lambda row: "error" if row.text.strip(_BLANK) else "skip",
                ),
                arrow_csv.ConvertOptions(
                    column_types={position: pa.string() for position, name in names.items() if name in text_columns},
                    include_columns=list(names),
                    decimal_point="," if decimal_comma else ".",
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid as error:
        raise DataError(f"{path}: {str(error)[:160]!r}. {_CUT_SHORT}") from None
    if pa.binary() in table.schema.types:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    filled = table.select([field.name for field in table.schema if field.type != pa.null()]).to_pandas()
    is_blank = filled.isna().all(axis=1)
    return filled[~is_blank].rename(columns=names)


def read_parquet(path: Path) -> pd.DataFrame:
    """Read the twin of a table of metadata that vendors write as Parquet."""
    from pyarrow import parquet

    try:
        with open_bytes(path) as file:
            return parquet.ParquetFile(pa.BufferReader(file.read())).read().to_pandas(ignore_metadata=True)
    except pa.ArrowException as error:
        raise DataError(f"{path} is empty, cut short or damaged ({error}). Copy it again.") from None


def parse_digits(lines: list[str], separator: str, width: int) -> np.ndarray | None:
    """Lines of `width` whole numbers each, as a matrix; or None if they hold anything but digits and separators.

    Without the second and later digits of long numbers, the text is a grid of one digit and one separator per value.
    On blocks of counts this is 3 to 4 times as fast as `np.loadtxt`, and 30 times as fast as pandas or pyarrow.
    """
    text = np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)
    digits = text - np.uint8(ord("0"))
    is_digit = digits < 10
    is_first = np.append(True, ~(is_digit[1:] & is_digit[:-1]))
    later = np.flatnonzero(~is_first)
    if len(text) - len(later) != 2 * width * len(lines):
        return None
    # Read as pairs of bytes, each value less its expected "0," or "0\n" must leave a digit.
    zeros = np.frombuffer((separator.join("0" * width) + "\n").encode(), "<u2")
    values = text[is_first].view("<u2").reshape(len(lines), width) - zeros
    if values.max() > 9:
        return None
    flat = values.astype(np.int32).ravel()
    owner = (later - np.arange(len(later))) // 2
    for _ in range(_MOST_DIGITS - 1):
        is_next = np.diff(owner, prepend=-1) != 0
        flat[owner[is_next]] = 10 * flat[owner[is_next]] + digits[later[is_next]]
        owner, later = owner[~is_next], later[~is_next]
        if not len(later):
            return flat.reshape(values.shape)
    return None


class _RowStack:
    """Collects dense blocks of rows, in the narrowest types that hold them, and joins them into one CSR matrix.

    It peaks at 1.1 times the matrix's size, where `sp.vstack` takes twice its size.
    """

    def __init__(self, n_columns: int) -> None:
        self.n_columns = n_columns
        self._data: list[np.ndarray] = []
        self._indices: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []

    def add(self, dense: np.ndarray) -> None:
        places = np.flatnonzero(dense != 0)
        data = narrowed(dense.ravel()[places])
        if data.dtype.kind == "i" and data.min(initial=0) >= 0:
            data = data.astype(np.min_scalar_type(data.max(initial=0)))
        starts = np.arange(len(dense) + 1) * self.n_columns
        lengths = np.diff(np.searchsorted(places, starts))
        places -= np.repeat(starts[:-1], lengths)
        self._data.append(data)
        self._indices.append(places.astype(np.min_scalar_type(self.n_columns)))
        self._lengths.append(lengths)

    def joined(self) -> sp.csr_matrix:
        indptr = np.cumsum(np.concatenate([[0], *self._lengths]))
        indices = np.concatenate(self._indices, dtype=np.int32)
        self._indices.clear()
        dtype = np.float32 if any(data.dtype.kind == "f" for data in self._data) else np.int32
        data = np.concatenate(self._data, dtype=dtype)
        return sp.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, self.n_columns))


class _BlockParser:
    """Turns lines into rows of numbers, and collects the cells of their text columns."""

    def __init__(self, path: Path, layout: Layout, text_columns: Collection[int]) -> None:
        self.path, self.layout = path, layout
        self.texts: dict[int, list[str]] = {column: [] for column in sorted(text_columns)}
        self.is_numeric = ~np.isin(np.arange(len(layout.header)), list(text_columns))

    def parse(self, block: _Lines) -> np.ndarray:
        lines = [line for _, line in block]
        parsed = self._parse_plain(lines) or self._parse_any(lines)
        if parsed is None:
            raise self._fault(block)
        dense, texts = parsed
        if dense.dtype.kind == "f" and self.layout.separator != ",":
            self._refuse_grouped_digits(block)
        for known, cells in zip(self.texts.values(), texts, strict=True):
            known += map(str.strip, cells)
        return dense

    def _parse_plain(self, lines: list[str]) -> _Parsed | None:
        """The usual case: ids, perhaps in quotes, and then nothing but whole numbers."""
        separator, n_texts = self.layout.separator, len(self.texts)
        if not self.is_numeric[n_texts:].all():
            return None
        parts = [line.split(separator, n_texts) for line in lines]
        if min(map(len, parts)) <= n_texts:
            return None
        *texts, rests = map(list, zip(*parts, strict=True))
        texts = [[cell[1:-1] if _QUOTED.fullmatch(cell) else cell for cell in cells] for cells in texts]
        if any('"' in "".join(cells) for cells in texts):
            return None
        if rests[0].endswith(".0"):  # MERSCOPE writes counts as 9.0.
            rests = [f"{rest}{separator}".replace(f".0{separator}", separator)[:-1] for rest in rests]
        dense = parse_digits(rests, separator, len(self.is_numeric) - n_texts)
        return None if dense is None else (dense, texts)

    def _parse_any(self, lines: list[str]) -> _Parsed | None:
        separator = self.layout.separator
        texts: dict[int, list[str]] = {column: [] for column in self.texts}
        converters: dict[Any, Any] = {column: partial(_collect, cells) for column, cells in texts.items()}
        if separator != "," and any(map(_DECIMAL_COMMA.search, lines)):
            converters = dict.fromkeys(range(len(self.is_numeric)), _number) | converters
        delimiter = None if separator == " " else separator
        try:
            dense = np.loadtxt(lines, comments=None, delimiter=delimiter, converters=converters, ndmin=2, quotechar='"')
        except ValueError:
            return None
        if dense.shape != (len(lines), len(self.is_numeric)) or not np.abs(dense).max() < _LARGEST:
            return None
        return dense.compress(self.is_numeric, axis=1), list(texts.values())

    def _numeric_cells(self, block: _Lines) -> Iterator[tuple[str, str]]:
        """Each cell that should be a number, with its place. This is slow, and serves to explain faults."""
        header = self.layout.header
        for number, line in block:
            cells = _cells_of_line(self.path, self.layout, number, line)
            if len(cells) != len(header):
                raise DataError(
                    f"{self.path}, line {number}: {len(cells):,} values, but the header in line "
                    f"{self.layout.header_line} has {len(header):,}. {_CUT_SHORT}"
                )
            for name, cell, is_numeric in zip(header, cells, self.is_numeric, strict=True):
                if is_numeric:
                    yield f"{self.path}, line {number}, column {name!r}", cell

    def _fault(self, block: _Lines) -> DataError:
        for place, cell in self._numeric_cells(block):
            try:
                is_number = (
                    cell.isascii() and abs(float(cell) if self.layout.separator == "," else _number(cell)) < _LARGEST
                )
            except ValueError:
                is_number = False
            if not is_number:
                what = f"{cell[:40]!r} is not a count" if cell else "the cell is empty"
                return DataError(f"{place}: {what}. Write a plain number, and 0 where nothing was counted.")
        return DataError(
            f"{self.path}, lines {block[0][0]} to {block[-1][0]}: these are not rows of plain numbers. "
            "Look for stray quotation marks."
        )

    def _refuse_grouped_digits(self, block: _Lines) -> None:
        """1.000 among whole numbers is one thousand in half of Europe."""
        if not any(_GROUPED.search(line) for _, line in block):
            return
        first = None
        for place, cell in self._numeric_cells(block):
            if _GROUPED.fullmatch(cell):
                first = first or f"{place}: {cell!r}"
            elif "." in cell or "," in cell:
                return
        if first:
            raise DataError(f"{first} may hold a thousands separator or decimals. Save the counts as plain numbers.")


def _data_lines(path: Path, layout: Layout, *, trim: bool = True) -> Iterator[tuple[int, str]]:
    padding = f"{layout.separator} \n"
    is_empty = True
    with open_text(path) as text:
        for number, line in islice(enumerate(text, 1), layout.header_line, None):
            if line.strip(_BLANK):
                is_empty = False
                yield number, line.rstrip(padding) if trim else line
    if is_empty:
        raise DataError(f"{path} has a header but no rows. Export or copy it again.")


def _cells_of_line(path: Path, layout: Layout, number: int, line: str) -> list[str]:
    return next(split_rows(line, layout.separator, path, first_line=number), (number, []))[1]


def _collect(cells: list[str], cell: str) -> int:
    cells.append(cell)
    return 0


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))
