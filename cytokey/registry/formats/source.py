"""A file to import, seen as text, as data or as sheets of cells, with the user's choices."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cytokey.errors import CytokeyError
from cytokey.registry.formats.symbols import split_genes
from cytokey.spec import limits
from cytokey.spec.explain import explain
from cytokey.spec.problems import DocumentError, Problem, printable
from cytokey.spec.serial import decode, inspect
from cytokey.text import read_text

M = TypeVar("M", bound=BaseModel)


@dataclass
class Source:
    """What a reader is given. Each view of the file is made on first use."""

    path: Path
    kind: str | None = None
    species: str | None = None
    organs: tuple[str, ...] = ()

    @classmethod
    def of_data(cls, data: Any, name: str, kind: str | None) -> "Source":
        """A source that is parsed already, and has no file."""
        source = cls(Path(name), kind)
        source.text, source.sheets, source.data = "", {}, source._within_limits(data)
        return source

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
        from cytokey.registry.formats.workbook import read_workbook

        return read_workbook(self.path)

    @cached_property
    def data(self) -> Any:
        """The parsed content, if this is JSON or YAML."""
        if self.suffix in (".yml", ".yaml"):
            from cytokey.registry.formats.yaml_text import parse_yaml

            return self._within_limits(parse_yaml(self.text, self.path))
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
