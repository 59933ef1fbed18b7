"""A registry's `index.json`, and the user's list of registries."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, TypeVar

from pydantic import Field, StringConstraints, ValidationError

from cytokey.registry.names import Wanted, version_key
from cytokey.spec.base import Document, Format, Line, Model, Text, Version
from cytokey.spec.explain import explain
from cytokey.spec.patterns import NAME, SHA256
from cytokey.spec.problems import DocumentError, Problem
from cytokey.spec.serial import decode, inspect

INDEX_FILE = "index.json"

Name = Annotated[str, StringConstraints(pattern=NAME)]
M = TypeVar("M", bound=Model)


class Entry(Model):
    """One published version. Its file's place follows from its name, so an index cannot point elsewhere."""

    name: Name
    version: Version
    kind: Name
    sha256: Annotated[str, StringConstraints(pattern=SHA256)]
    species: Line | None = None
    description: Text | None = None

    @classmethod
    def of(cls, document: Document, sha256: str) -> "Entry":
        return cls(**{key: getattr(document, key) for key in cls.model_fields.keys() - {"sha256"}}, sha256=sha256)

    @property
    def title(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath("documents", self.name, f"{self.version}.json")

    @property
    def key(self) -> tuple[str, tuple[int, ...]]:
        return self.name, version_key(self.version)


class Index(Model):
    kind: Literal["registry"]
    format: Format
    documents: Annotated[tuple[Entry, ...], Field(fail_fast=True)] = ()

    def newest(self, wanted: Wanted) -> Entry | None:
        fitting = (entry for entry in self.documents if entry.name == wanted.name and wanted.accepts(entry.version))
        return max(fitting, key=lambda entry: entry.key, default=None)

    def versions(self, name: str) -> list[str]:
        return [entry.version for entry in self.documents if entry.name == name]


class Registries(Model):
    """Where the user's registries are, by name."""

    kind: Literal["registries"]
    format: Format
    locations: dict[Name, Line] = Field(default_factory=dict)


def parse_stored(model: type[M], content: bytes, file: str) -> M:
    """Read an index or a list of registries, as strictly as a document."""
    data = decode(content, file)
    _, problems = inspect(data, file)
    try:
        stored = model.model_validate(data)
    except ValidationError as error:
        problems += [Problem(file, *fault) for fault in explain(error, data)]
    if problems:
        raise DocumentError(problems)
    return stored
