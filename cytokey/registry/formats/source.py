"""A file to import, seen as text or as data, with the user's choices."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cytokey.errors import CytokeyError
from cytokey.spec.explain import explain
from cytokey.spec.problems import DocumentError, Problem, printable

M = TypeVar("M", bound=BaseModel)


@dataclass
class Source:
    """What a reader is given. Each view of the file is made on first use."""

    path: Path
    kind: str | None = None
    species: str | None = None
    organs: tuple[str, ...] = ()

    @cached_property
    def text(self) -> str:
        from cytokey.text import read_text

        return read_text(self.path)

    @cached_property
    def data(self) -> Any:
        return json.loads(self.text) if self.path.suffix == ".json" else None

    def error(self, message: str, line: int | None = None) -> CytokeyError:
        """An error to raise, which names the file and perhaps a line or row of it."""
        return CytokeyError(printable(f"{self.path}{f', line {line}' if line else ''}: {message}"))

    def parse(self, model: type[M], data: Any) -> M:
        """`data` as a model, or an error that lists all its faults."""
        try:
            return model.model_validate(data)
        except ValidationError as error:
            raise DocumentError(Problem(str(self.path), *fault) for fault in explain(error, data)) from None
