"""A file to import, seen as text, as JSON or YAML, or as sheets of cells, and the lists of markers typed into it."""

import warnings
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cytokey.errors import CytokeyError
from cytokey.importers.separators import split_cells
from cytokey.importers.typed_lists import split_genes
from cytokey.spec import limits
from cytokey.spec.problems import DocumentError, Problem, explain, printable
from cytokey.spec.serial import decode, inspect
from cytokey.text import MAX_TEXT_BYTES, NumberedRow, numbered_rows, read_text

M = TypeVar("M", bound=BaseModel)

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MAX_LINES = 1_000_000
_MAX_YAML_LENGTH = 2**20


@dataclass
class MarkerFile:
    """What an importer is given. Each view of the file is made on first use."""

    path: Path
    kind: str | None = None
    species: str | None = None
    organs: tuple[str, ...] = ()
    type_columns: tuple[str, ...] = ()
    gene_columns: tuple[str, ...] = ()
    top: int | None = None

    @classmethod
    def of_data(cls, data: Any, name: str, kind: str | None) -> "MarkerFile":
        """Content that is parsed already, and was never on disk."""
        file = cls(Path(name), kind)
        file.text, file.sheets, file.data = "", {}, file._within_limits(data)
        return file

    @property
    def stem(self) -> str:
        """The file's name without its suffix, or its suffix and `.gz`."""
        return Path(self.path.absolute().name.removesuffix(".gz")).stem

    @property
    def suffix(self) -> str:
        """The suffix in lower case, before any `.gz`."""
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def text(self) -> str:
        """The text, with plain line ends. A workbook has none."""
        if self.sheets is not None:
            return ""
        return read_text(self.path, max_bytes=limits.MAX_BYTES).replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def sheets(self) -> dict[str, list[list[str]]] | None:
        """The cells of each sheet, if this is a workbook."""
        if self.suffix in (".xls", ".ods", ".numbers"):
            raise self.error(f"cytokey does not read {self.suffix} files. Save it as .xlsx or .csv.")
        if self.suffix not in (".xlsx", ".xlsm"):
            return None
        return _read_workbook(self.path)

    @cached_property
    def grids(self) -> dict[str, list[NumberedRow]]:
        """The rows of each sheet that are not blank. Text counts as one sheet, without a name."""
        if self.sheets is not None:
            return {name: numbered_rows(cells) for name, cells in self.sheets.items()}
        return {} if self.data is not None else {"": split_cells(self.table_text, self.path)}

    @property
    def table_text(self) -> str:
        if self.text.count("\n") > _MAX_LINES:
            raise self.error(f"It has more than the limit of {_MAX_LINES:,} lines. Keep only the rows that you need.")
        return self.text

    @cached_property
    def data(self) -> Any:
        """The parsed content, if this is JSON or YAML."""
        if self.suffix in (".yml", ".yaml"):
            return self._within_limits(_parse_yaml(self.text, self.path))
        if self.suffix == ".json" or self.text.lstrip().startswith("{"):
            return self._within_limits(decode(self.text.encode(), str(self.path)))
        return None

    def _within_limits(self, data: Any) -> Any:
        if repeated_keys := inspect(data, str(self.path))[1]:
            raise DocumentError(repeated_keys)
        return data

    def error(self, message: str, line: int | None = None) -> CytokeyError:
        """An error to raise, which names the file and perhaps a line or row of it."""
        place = f", {'row' if self.sheets else 'line'} {line}" if line else ""
        return CytokeyError(printable(f"{self.path}{place}: {message}"))

    def parse(self, model: type[M], data: Any) -> M:
        """`data` as a model, or an error that lists all its faults."""
        try:
            return model.model_validate(data)
        except ValidationError as error:
            raise DocumentError(Problem(str(self.path), *fault) for fault in explain(error, data)) from None

    def markers(self, value: Any, owner: Any) -> list[str]:
        """The markers that `data` holds under the key `owner`: a list, or one line of them."""
        return self.names(split_genes(value) if isinstance(value, str) else value, owner)

    def names(self, value: Any, owner: Any) -> list[str]:
        """The names that `data` holds under the key `owner`: a list, or a single one."""
        names = [value] if isinstance(value, str) else value
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in (owner, *names)):
            raise self.error(f'{owner!r} is not a name with a list of names. Write it as "name": ["one", "two"].')
        return [name.strip() for name in names if name.strip()]


def _read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet. A formula gives the value that it had when the file was saved."""
    from zipfile import ZipFile

    from openpyxl import load_workbook

    if not path.is_file():
        raise CytokeyError(f"{path} does not exist, or is not a file. Check the path.")
    try:
        with path.open("rb") as stream, warnings.catch_warnings():
            if sum(member.file_size for member in ZipFile(stream).infolist()) > MAX_TEXT_BYTES:
                raise CytokeyError(f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES // 2**20} MB. Trim it.")
            # openpyxl warns of the styles and extensions that it would lose on saving.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            return _sheets(load_workbook(stream, read_only=True, data_only=True, keep_links=False), path)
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
            sheets[sheet.title].append([_cell_text(cell) for cell in row])
    return sheets


def _cell_text(cell: object) -> str:
    if isinstance(cell, date):
        # Excel turns SEPT2 into a date. Gene matching knows it in the form that Excel shows.
        return f"{cell.day}-{_MONTHS[cell.month - 1]}"
    return "" if cell is None else str(cell)


def _parse_yaml(text: str, path: Path) -> Any:
    """YAML as plain text, lists and mappings."""
    import yaml

    class PlainLoader(yaml.BaseLoader):
        """Builds no objects and guesses no types, so that a marker named NO stays text. Refuses a repeated key."""

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            mapping = super().construct_mapping(node, deep)
            seen = set()
            for key, _ in node.value:
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
            return mapping

    if len(text) > _MAX_YAML_LENGTH:
        raise CytokeyError(f"{path} is too long. Keep YAML to the limit of {_MAX_YAML_LENGTH:,} characters.")
    try:
        return yaml.load(text, PlainLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        message = f"{path}, line {line}: not valid YAML: {error.problem}. Check the names, indents and brackets there."
    except (yaml.YAMLError, ValueError, OverflowError):
        message = f"{path}: not valid YAML: it holds a character or an escape that YAML does not allow. Remove it."
    except RecursionError:
        message = f"{path}: its lists and mappings are nested too deeply. Flatten them."
    raise CytokeyError(printable(message))
