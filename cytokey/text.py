"""Text files, plain or gzipped, and the layout of the tables in them. Nothing heavy is imported."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from isal import igzip, isal_zlib

from cytokey.errors import CytokeyError
from cytokey.files import StrPath

MAX_TEXT_BYTES = 256 * 2**20
"""The most text that is read in one piece, after unpacking. Count matrices are streamed, and have no such limit."""

PROBED_LINES = 40
"""A table's header must lie within this many lines, not counting blank ones."""

# In order of preference: commas also stand inside cells and decimals, and spaces inside names.
_SEPARATORS = "\t;,| "
NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_SPACED_QUOTE = re.compile(r'" +([\t;,|]|$)')
_ANY_HEADER = "a row of column names"

NumberedRow = tuple[int, list[str]]
"""A row's line number, from 1, and its cells."""

HeaderTest = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Layout:
    """How a delimited table is laid out."""

    separator: str
    header: list[str]
    """The names of the columns. A column of row names may have the name ""."""
    header_line: int
    """The number of the header's line, from 1."""


@dataclass(frozen=True)
class TextTable:
    """A small table, without titles and blank rows. Cells are stripped, and no row is shorter than the header."""

    header: list[str]
    rows: list[NumberedRow]


@contextmanager
def open_bytes(path: StrPath) -> Iterator[io.BufferedIOBase]:
    """Open a file, unpacking it if it is gzipped. Faults met while the block reads it become our errors."""
    try:
        with Path(path).open("rb") as file:
            # The content decides: browsers unpack downloads and keep their names.
            yield igzip.IGzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise CytokeyError(f"{path} does not exist. Check the path.") from None
    except (EOFError, isal_zlib.error, igzip.BadGzipFile) as error:  # type: ignore[misc]
        raise CytokeyError(f"{path} is cut short or damaged ({error}). Copy or download it again.") from None
    except UnicodeDecodeError:
        raise CytokeyError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel: "CSV UTF-8").') from None
    except OSError as error:
        raise CytokeyError(f"{path} cannot be read: {error.strerror or error}.") from None


@contextmanager
def open_text(path: StrPath) -> Iterator[TextIO]:
    """Open a UTF-8 file, which may be gzipped, to read it line by line."""
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:  # type: ignore[type-var]
        yield text


def read_text(path: StrPath, *, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The whole of a UTF-8 file, which may be gzipped."""
    with open_bytes(path) as file:
        content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise CytokeyError(f"{path} holds more than the limit of {max_bytes / 2**20:g} MB. Is it the right file?")
        text = content.decode("utf-8-sig")
    if not text or text.isspace():
        raise _empty(path)
    return text


def parse_table(text: str, source: StrPath, *, is_header: HeaderTest | None = None, quoted: bool = True) -> TextTable:
    """Delimited text as a table. Without `quoted`, quotation marks are ordinary characters."""
    lines = io.StringIO(text, newline=None).readlines()
    layout = find_layout(lines, source, is_header=is_header)
    body = "".join(lines[layout.header_line :])
    return _table(
        layout.header, split_rows(body, layout.separator, source, quoted=quoted, first_line=layout.header_line + 1)
    )


def table_of(cells: Iterable[Sequence[object]], source: StrPath, *, is_header: HeaderTest | None = None) -> TextTable:
    """The rows of a spreadsheet as a table."""
    if not (rows := numbered_rows(cells)):
        raise _empty(source)
    if not (found := _find_header(rows[:PROBED_LINES], is_header)):
        raise _no_header(source)
    return _table(found[1], (row for row in rows if row[0] > found[0]))


def numbered_rows(cells: Iterable[Sequence[object]]) -> list[NumberedRow]:
    """The rows of a spreadsheet that are not blank, without their trailing empty cells."""
    texts = (_trimmed("" if cell is None else str(cell) for cell in row) for row in cells)
    return [(line, row) for line, row in enumerate(texts, 1) if row]


def split_rows(
    text: str, separator: str, source: StrPath, *, quoted: bool = True, first_line: int = 1
) -> Iterator[NumberedRow]:
    """The rows of delimited text that are not blank, without their trailing empty cells."""
    # Spaces after a closing quotation mark are harmless, and a strict reader would refuse them.
    lines = (
        _SPACED_QUOTE.sub(r'"\1', line) if quoted and separator != " " else line
        for line in io.StringIO(text, newline=None)
    )
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    line = first_line
    try:
        for cells in map(_trimmed, reader):
            if cells:
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise CytokeyError(f"{source}, line {line}: {error}. Look for a stray or unclosed quotation mark.") from None


def probe_layout(path: StrPath, *, is_header: HeaderTest | None = None, expected: str = _ANY_HEADER) -> Layout:
    """The layout of a delimited file of any size, from its first lines."""
    with open_text(path) as text:
        return find_layout(text, path, is_header=is_header, expected=expected)


def find_layout(
    lines: Iterable[str],
    source: StrPath,
    *,
    is_header: HeaderTest | None = None,
    expected: str = _ANY_HEADER,
    separators: str = _SEPARATORS,
) -> Layout:
    """Find the separator, and the header below any titles and blank rows.

    The header is the first row that passes `is_header` or, without that test, the first that fills the table's width.
    `expected` says what the test looks for, for the error if no row passes.
    """
    # csv.Sniffer gives up on titles, short rows and R's headers, and takes the spaces around 'a word' for separators.
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(_SEPARATORS + '"\r\n'))
    if not (head := list(islice(filled, PROBED_LINES))):
        raise _empty(source)
    candidates: list[tuple[int, Layout]] = []
    for separator in separators:
        if separator == " " and candidates:
            break
        split = [(number, _split_line(line, separator)) for number, line in head if separator in line]
        if not (rows := [row for row in split if row[1]]) or not (found := _find_header(rows, is_header)):
            continue
        header_line, header = found
        below = [cells for number, cells in rows if number > header_line]
        # R's write.table gives the column of row names no cell in the header.
        written = dict(head)[header_line]
        is_one_short = below and all(
            len(cells) == len(header) + 1 and (_holds_numbers(cells) or (written[0] == '"' and cells[0].isdigit()))
            for cells in below
        )
        if is_one_short and not written.rstrip('"\r\n').endswith(separator):
            header = ["", *header]
        if len(header) > 1:
            n_fitting = sum(len(cells) <= len(header) for cells in below)
            candidates.append((n_fitting, Layout(separator, header, header_line)))
    if not candidates:
        raise _no_header(source, expected)
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _find_header(rows: list[NumberedRow], is_header: HeaderTest | None) -> NumberedRow | None:
    n_rows_of_width = Counter(len(cells) for _, cells in rows)
    width = max(n_rows_of_width, key=lambda width: (width > 1, n_rows_of_width[width], width))
    if is_header:
        position = next((position for position, (_, cells) in enumerate(rows) if is_header(cells)), None)
    else:
        full = (len(cells) >= width and 2 * cells[1:].count("") < len(cells) for _, cells in rows)
        position = next((position for position, is_full in enumerate(full) if is_full), None)
        if position and len(rows[position - 1][1]) == width - 1 and _holds_numbers(rows[position][1]):
            position -= 1
    return None if position is None else rows[position]


def _holds_numbers(cells: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, cells[1:]))


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
    except csv.Error:  # A wrong separator makes one huge cell of a long line.
        return []


def _trimmed(cells: Iterable[str]) -> list[str]:
    stripped = [cell.strip() for cell in cells]
    while stripped and not stripped[-1]:
        stripped.pop()
    return stripped


def _table(header: list[str], rows: Iterable[NumberedRow]) -> TextTable:
    return TextTable(header, [(line, cells + [""] * (len(header) - len(cells))) for line, cells in rows])


def _empty(source: StrPath) -> CytokeyError:
    return CytokeyError(f"{source} is empty. Export or copy it again.")


def _no_header(source: StrPath, expected: str = _ANY_HEADER) -> CytokeyError:
    return CytokeyError(
        f"{source}: no header row was found in the first {PROBED_LINES} lines. "
        f"The file needs {expected}, separated by commas, tabs or semicolons."
    )
