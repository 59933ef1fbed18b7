"""What all documents share: strictness, the common fields, ids and references."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    Tag,
    ValidationError,
    model_validator,
)

from cytokey.spec import limits
from cytokey.spec.arguments import plain
from cytokey.spec.limits import ID, LINE, RESERVED, TEXT, VERSION
from cytokey.spec.problems import DocumentError, Fault, Problem, UnknownKey, explain

FORMAT: Final = 1
UNKNOWN = "unknown"

T = TypeVar("T")


def _list_as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _without_repeats(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _not_reserved(type_id: str) -> str:
    if re.match(RESERVED, type_id):
        raise ValueError(f"The id {type_id!r} is reserved. Choose another.")
    return type_id


def _known_format(value: Any) -> int:
    if isinstance(value, bool) or value != FORMAT:
        raise ValueError(f"This release reads format {FORMAT} only. Write the number {FORMAT}, or upgrade cytokey.")
    return FORMAT


Format = Annotated[Literal[1], BeforeValidator(_known_format)]

Id = Annotated[str, StringConstraints(pattern=ID, max_length=limits.MAX_ID_LENGTH)]
"""A name that is safe as a key in HDF5 and zarr."""

TypeId = Annotated[Id, AfterValidator(_not_reserved), Field(json_schema_extra={"not": {"pattern": RESERVED}})]
Line = Annotated[str, StringConstraints(pattern=LINE, max_length=limits.MAX_LINE_LENGTH)]
Text = Annotated[str, StringConstraints(pattern=TEXT, max_length=limits.MAX_TEXT_LENGTH)]
Version = Annotated[str, StringConstraints(pattern=VERSION)]
Gene = Annotated[Line, StringConstraints(strip_whitespace=True)]
Lines = Annotated[tuple[Line, ...], Field(fail_fast=True)]

FROM_LIST = BeforeValidator(_list_as_tuple)
UNIQUE = AfterValidator(_without_repeats)


class Strict(BaseModel):
    """Frozen and strict. Takes lists and arrays, holds tuples, and raises `DocumentError` when built wrongly."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    if not TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None:
            fields = plain(fields)
            try:
                super().__init__(**fields)
            except ValidationError as error:
                faults = explain(error, fields)
                raise DocumentError(Problem(type(self).__name__, *fault) for fault in faults) from None

        # Without this mark, pydantic would call it for nested models too, and stop at the first that fails.
        __init__.__pydantic_base_init__ = True

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = _keys(cls)
        return {key: _list_as_tuple(value) if key in known else UnknownKey(known) for key, value in data.items()}


@cache
def _keys(model: type[Strict]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in model.model_fields.items())


class Document(Strict):
    """The fields of every kind of document. A file must state `kind`, `format` and `name`."""

    schema_url: Line | None = Field(default=None, alias="$schema")
    """A JSON Schema for your editor. cytokey never opens it."""

    kind: str

    format: Format = FORMAT
    """The version of the document format."""

    name: Line = "untitled"
    """What the document is called, in results and in a registry."""

    version: Version | None = None
    """Up to three numbers, such as "1.2". Publishing needs one."""

    description: Text | None = None

    species: Annotated[Line, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    """Whose gene symbols these are, such as "human" or "mouse"."""

    license: Line | None = None
    authors: Lines = ()

    references: Lines = ()
    """Citations, DOIs or URLs. cytokey never opens them."""

    @property
    def title(self) -> str:
        """The name, with the version if there is one."""
        return f"{self.name}@{self.version}" if self.version else self.name

    def summary(self) -> str:
        """What the document holds, in a few words."""
        raise NotImplementedError

    def outline(self) -> Iterator[str]:
        """The content, as lines of text."""
        raise NotImplementedError

    def problems(self) -> Iterator[Fault]:
        """What no single field can show to be wrong. References must be resolved."""
        return iter(())

    def __repr__(self) -> str:
        return f"<{self.kind} {self.title}: {self.summary()}>"

    def __str__(self) -> str:
        facts = {
            "species": self.species,
            "license": self.license,
            "authors": "; ".join(self.authors),
            "references": "; ".join(self.references),
        }
        head = [f"{self.kind} {self.title}: {self.summary()}", self.description]
        head += [f"{key}: {value}" for key, value in facts.items() if value]
        return "\n".join([*filter(None, head), "", *self.outline()])

    def _repr_html_(self) -> str:
        from html import escape

        return f'<pre style="max-height: 30em; overflow: auto; white-space: pre-wrap">{escape(str(self))}</pre>'


class Reference(str):
    """A name, path or URL that stands for a document of one of `kinds`. Resolving replaces each that it meets."""

    kinds: tuple[str, ...]


def reference_to(*kinds: str) -> AfterValidator:
    """Mark a string as a `Reference`."""

    def mark(text: str) -> Reference:
        reference = Reference(text)
        reference.kinds = kinds
        return reference

    return AfterValidator(mark)


NAMED, INLINE = Tag("<named>"), Tag("<inline>")


def named_or_inline(value: Any) -> str:
    """Choose a branch by shape, so that a mistake is reported once and not for each branch."""
    return NAMED.tag if isinstance(value, str) else INLINE.tag


def count(number: int, noun: str) -> str:
    """`1 type`, `2 types`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged(names: tuple[str, ...], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
