"""The cells of an Excel workbook, as text."""

import warnings
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from cytokey.errors import CytokeyError
from cytokey.spec import limits
from cytokey.text import MAX_TEXT_BYTES

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet. A formula gives the value that it had when the file was saved."""
    if not path.is_file():
        raise CytokeyError(f"{path} does not exist, or is not a file. Check the path.")
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            if sum(member.file_size for member in ZipFile(file).infolist()) > MAX_TEXT_BYTES:
                raise CytokeyError(f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES // 2**20} MB. Trim it.")
            # openpyxl warns of the styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            return _sheets(load_workbook(file, read_only=True, data_only=True, keep_links=False), path)
    except CytokeyError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, the XML parser or openpyxl, with any error.
        raise CytokeyError(
            f"{path} cannot be read as a workbook ({error!r}). Save it again as .xlsx or .csv."
        ) from None


def _sheets(workbook: Any, path: Path) -> dict[str, list[list[str]]]:
    sheets: dict[str, list[list[str]]] = {}
    n_cells = 0
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        # Some programs state a wrong size, which would cut the table or pad every row.
        sheet.reset_dimensions()
        sheets[sheet.title] = []
        for row in sheet.iter_rows(values_only=True):
            n_cells += len(row) or 1
            if n_cells > limits.MAX_VALUES:
                raise CytokeyError(f"{path} has more than the limit of {limits.MAX_VALUES:,} cells. Trim it.")
            sheets[sheet.title].append([_as_text(cell) for cell in row])
    return sheets


def _as_text(cell: object) -> str:
    if isinstance(cell, date):
        # Excel turns SEPT2 into a date. Gene matching knows it in the form that Excel shows.
        return f"{cell.day}-{_MONTHS[cell.month - 1]}"
    return "" if cell is None else str(cell)
