"""Large delimited files: count matrices, read block by block into sparse form, and tables of metadata."""

import re
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv as arrow_csv

from cytokey.errors import DataError
from cytokey.text import PROBED_LINES, Layout, open_bytes, open_text, split_rows

BLOCK_VALUES = 2**19
"""How many values are dense at a time."""

_BLANK = ' \t\r\n,;|"'
_DECIMAL_COMMA = re.compile(r"\d,\d")
_GROUPED = re.compile(r"(?<![\w.,])[1-9]\d{0,2}[.,]\d{3}(?!\w)")
_CUT_SHORT = "The file is cut short or damaged there. Export or copy it again."

_Lines = list[tuple[int, str]]


@dataclass(frozen=True)
class Matrix:
    """A table's numbers, with the names of their columns, and its columns of text by their position."""

    values: sp.csr_matrix
    names: list[str]
    texts: dict[int, list[str]]


def read_matrix(path: Path, layout: Layout, text_columns: Collection[int]) -> Matrix:
    """Read the rows below the header. All columns but `text_columns` must hold numbers."""
    numeric = [column for column in range(len(layout.header)) if column not in text_columns]
    if not numeric:
        raise DataError(f"{path} has no columns of counts. Its header, in line {layout.header_line}, names only ids.")
    parser = _BlockParser(path, layout, text_columns)
    lines = _data_lines(path, layout)
    n_rows = 1 + BLOCK_VALUES // len(layout.header)
    blocks = [parser.parse(block) for block in iter(lambda: list(islice(lines, n_rows)), [])]
    if not blocks:
        raise _no_rows(path)
    if any(block.dtype.kind == "f" for block in blocks):
        blocks = [block.astype(np.float32, copy=False) for block in blocks]
    values = sp.vstack(blocks, format="csr")
    return Matrix(values, [layout.header[column] for column in numeric], parser.texts)


def first_rows(path: Path, layout: Layout) -> list[list[str]]:
    """The cells of the first rows below the header."""
    lines = list(islice(_data_lines(path, layout), PROBED_LINES))
    if not lines:
        raise _no_rows(path)
    return [_cells(path, layout, number, line) for number, line in lines]


def read_metadata(path: Path, layout: Layout, text_columns: Collection[str]) -> pd.DataFrame:
    """Read a table of mixed columns. `text_columns` stay text, so that long ids keep all their digits."""
    sample = [cell for row in first_rows(path, layout) for cell in row]
    decimal_comma = layout.separator != "," and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in sample)
    number, first = next(_data_lines(path, layout, trim=False))
    # Spreadsheets pad rows with empty cells. A cell added to the line keeps them in the count.
    padded = _cells(path, layout, number, first.rstrip("\n") + layout.separator + "end")
    positions = [str(column) for column in range(max(len(padded) - 1, len(layout.header)))]
    names = dict(zip(positions, layout.header, strict=False))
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


class _BlockParser:
    """Turns lines into sparse rows, and collects the cells of their text columns."""

    def __init__(self, path: Path, layout: Layout, text_columns: Collection[int]) -> None:
        self.path, self.layout = path, layout
        self.texts: dict[int, list[str]] = {column: [] for column in text_columns}
        self.is_numeric = ~np.isin(np.arange(len(layout.header)), list(text_columns))
        self.new_column = (np.cumsum(self.is_numeric) - 1).astype(np.int32)
        self.has_decimals = False

    def parse(self, block: _Lines) -> sp.csr_matrix:
        lines = [line for _, line in block]
        if not self.has_decimals and (rows := self._parse_as(np.int32, lines)) is not None:
            return rows
        self.has_decimals = True
        if (rows := self._parse_as(np.float64, lines)) is None:
            raise self._fault(block)
        if self.layout.separator != ",":
            self._refuse_grouped_digits(block)
        rows.data = as_counts(rows.data)
        return rows

    def _parse_as(self, dtype: type, lines: list[str]) -> sp.csr_matrix | None:
        separator = self.layout.separator
        texts: dict[int, list[str]] = {column: [] for column in self.texts}
        converters = {column: partial(_collect, cells) for column, cells in texts.items()}
        if dtype is np.float64 and separator != "," and any(map(_DECIMAL_COMMA.search, lines)):
            converters = dict.fromkeys(range(len(self.is_numeric)), _number) | converters  # type: ignore[assignment]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", DeprecationWarning)  # Or numpy before 2.3 reads 1.5 as the integer 1.
                delimiter = None if separator == " " else separator
                dense: np.ndarray = np.loadtxt(
                    lines, dtype, comments=None, delimiter=delimiter, converters=converters, ndmin=2, quotechar='"'
                )
        except (ValueError, DeprecationWarning):
            return None
        if dense.shape != (len(lines), len(self.is_numeric)):
            return None
        places = np.flatnonzero(dense != 0)
        data = dense.ravel()[places]
        if not (np.abs(data) <= np.finfo(np.float32).max).all():
            return None
        for column, cells in texts.items():
            self.texts[column] += cells
        starts = np.arange(len(lines) + 1) * dense.shape[1]
        indptr = np.searchsorted(places, starts)
        indices = self.new_column[places - np.repeat(starts[:-1], np.diff(indptr))]
        return sp.csr_matrix((data, indices, indptr), shape=(len(lines), int(self.is_numeric.sum())))

    def _numeric_cells(self, block: _Lines) -> Iterator[tuple[str, str]]:
        """Each cell that should be a number, with its place. This is slow, and serves to explain faults."""
        header = self.layout.header
        for number, line in block:
            cells = _cells(self.path, self.layout, number, line)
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
                is_number = abs(float(cell) if self.layout.separator == "," else _number(cell)) < 1e38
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


def as_counts(values: np.ndarray) -> np.ndarray:
    """The values as int32 if they are all whole numbers, and otherwise as float32."""
    with np.errstate(invalid="ignore", over="ignore"):
        whole = values.astype(np.int32, copy=False)
        return whole if whole is values or np.array_equal(whole, values) else values.astype(np.float32, copy=False)


def _data_lines(path: Path, layout: Layout, *, trim: bool = True) -> Iterator[tuple[int, str]]:
    padding = f"{layout.separator} \n"
    with open_text(path) as text:
        for number, line in islice(enumerate(text, 1), layout.header_line, None):
            if line.strip(_BLANK):
                yield number, line.rstrip(padding) if trim else line


def _cells(path: Path, layout: Layout, number: int, line: str) -> list[str]:
    return next(split_rows(line, layout.separator, path, first_line=number), (number, []))[1]


def _collect(cells: list[str], cell: str) -> int:
    cells.append(cell.strip())
    return 0


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _no_rows(path: Path) -> DataError:
    return DataError(f"{path} has a header but no rows. Export or copy it again.")
