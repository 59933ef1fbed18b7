"""The documents that are flat lists: of sibling cell types, of their expected shares, and of gene sets."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, JsonValue, StringConstraints, ValidationError, model_validator

from cytokey.errors import suggestion
from cytokey.spec import limits
from cytokey.spec.base import (
    FROM_LIST,
    INLINE,
    NAMED,
    UNIQUE,
    Document,
    Gene,
    Id,
    Line,
    Strict,
    TypeId,
    abridged,
    count,
    named_or_inline,
    reference_to,
)
from cytokey.spec.limits import ONTOLOGY
from cytokey.spec.problems import Fault

PROTEIN_PREFIX = "protein:"
MARKER_ROLES = ("index", "predictors", "spare_predictors", "negative")
"""The fields of a type that list markers."""

MarkerGenes = Annotated[tuple[Gene, ...], Field(max_length=limits.MAX_MARKERS, fail_fast=True), UNIQUE]
TypeIds = Annotated[tuple[Id, ...], Field(max_length=limits.MAX_TYPES, fail_fast=True), UNIQUE]
OntologyId = Annotated[str, StringConstraints(pattern=ONTOLOGY)]

Share = Annotated[float, Field(ge=0, le=1)]

_MOST_SHOWN = 100
_DEFINITIONS: list[JsonValue] = [
    {"required": ["index"], "properties": {"index": {"minItems": 1}}},
    {"required": ["negative"], "properties": {"negative": {"minItems": 1}, "predictors": {"maxItems": 0}}},
    {"required": ["remainder"], "properties": {"remainder": {"const": True}}},
]

SetGenes = Annotated[
    tuple[Gene, ...], Field(min_length=1, max_length=limits.MAX_SET_GENES, fail_fast=True), UNIQUE, FROM_LIST
]


class CellType(Strict):
    """One cell type. A marker is a gene symbol, or `protein:` and the name of a protein."""

    model_config = ConfigDict(json_schema_extra={"anyOf": _DEFINITIONS})

    label: Line | None = None
    """The name shown to readers: any text."""

    ontology: OntologyId | None = None
    """A Cell Ontology id, such as "CL:0000625"."""

    index: MarkerGenes = ()
    """The few markers that define the type. Without any, it needs `negative` markers, or to be the `remainder`."""

    predictors: MarkerGenes = ()
    """Markers that go with the index markers, and stand in for them where counts are sparse."""

    spare_predictors: MarkerGenes = ()
    """Weaker predictors, best first. A few are used if the panel has no index marker, and few predictors."""

    negative: MarkerGenes = ()
    """Markers that speak against the type."""

    remainder: bool = False
    """Whether the type is all of its parent that no sibling takes."""

    yields_to: TypeIds = ()
    """Siblings that win where a cell shows the markers of both."""

    siblings_negative: bool = True
    """Whether the predictors of siblings, unless listed here too, speak against the type."""

    @model_validator(mode="after")
    def _has_a_definition(self) -> Self:
        if not self.is_defined:
            raise ValidationError.from_exception_data("CellType", [{"type": "missing", "loc": ("index",), "input": {}}])
        return self

    @property
    def positive(self) -> tuple[str, ...]:
        """Index markers and predictors."""
        return self.index + self.predictors

    @property
    def is_defined(self) -> bool:
        """Whether it has index markers, negative markers alone, or is the remainder."""
        return bool(self.index or self.remainder or (self.negative and not self.predictors))

    def describe(self, type_id: str) -> str:
        """One line: the id, the label and the first index markers."""
        names = ", ".join(filter(None, [self.label if self.label != type_id else None, self.ontology]))
        return f"{type_id}{f' ({names})' if names else ''}: {self.definition}"

    @property
    def definition(self) -> str:
        """Its first index markers or, without any, what it lacks."""
        lacking = [f"without {abridged(self.negative)}"] if self.negative else []
        return abridged(self.index) if self.index else ", ".join(["the remainder"] * self.remainder + lacking)


CellTypes = Annotated[dict[TypeId, CellType], Field(min_length=1, max_length=limits.MAX_TYPES)]


class Markers(Document):
    """Cell types that exclude one another."""

    kind: Literal["markers"] = "markers"

    types: CellTypes
    """The types, by id."""

    def summary(self) -> str:
        return count(len(self.types), "type")

    def outline(self) -> Iterator[str]:
        return (cell_type.describe(type_id) for type_id, cell_type in self.types.items())

    def problems(self) -> Iterator[Fault]:
        first_spelling: dict[str, str] = {}
        for type_id, cell_type in self.types.items():
            if (first := first_spelling.setdefault(type_id.casefold(), type_id)) != type_id:
                yield ("types", type_id), f"This id differs from {first!r} in letter case only. Rename one."
            for path, message in sibling_problems(type_id, cell_type, self.types):
                yield ("types", type_id, *path), message


def sibling_problems(type_id: str, cell_type: CellType, siblings: Mapping[str, CellType]) -> Iterator[Fault]:
    """What is wrong with one type among those of its level."""
    if cell_type.remainder:
        if cell_type.index or cell_type.predictors:
            yield ("remainder",), "A remainder has no positive markers. Remove them, or remove `remainder`."
        if (first := next(name for name, other in siblings.items() if other.remainder)) != type_id:
            yield ("remainder",), f"{first!r} is already the remainder of this level. Keep one."
    for position, other in enumerate(cell_type.yields_to):
        if other == type_id:
            yield ("yields_to", position), "A type cannot yield to itself. Remove this."
        elif other not in siblings:
            choices = (sibling for sibling in siblings if sibling != type_id)
            yield ("yields_to", position), f"{other!r} is not a sibling of this type. {suggestion(other, choices)}"
            return
    positive = {gene.casefold() for gene in cell_type.positive}
    for position, gene in enumerate(cell_type.negative):
        if gene.casefold() in positive:
            yield ("negative", position), f"{gene!r} is also a positive marker of this type. Remove one of the two."


def without_absent_rivals(types: Mapping[str, CellType]) -> dict[str, CellType]:
    """The types, with `yields_to` cut down to those that are here."""
    return {
        type_id: cell_type.model_copy(update={"yields_to": tuple(o for o in cell_type.yields_to if o in types)})
        for type_id, cell_type in types.items()
    }


class Priors(Document):
    """The expected shares of types. Those not listed are estimated from the data."""

    kind: Literal["priors"] = "priors"

    shares: Annotated[dict[TypeId, Share], Field(min_length=1, max_length=limits.MAX_TYPES)]
    """By type id: its share among its siblings, from 0 (known to be absent) to 1."""

    def summary(self) -> str:
        return count(len(self.shares), "share")

    def outline(self) -> Iterator[str]:
        return (f"{type_id}: {share:g}" for type_id, share in self.shares.items())


PriorsRef = Annotated[
    Annotated[Line, reference_to("priors"), NAMED] | Annotated[Priors, INLINE], Discriminator(named_or_inline)
]


class GeneSets(Document):
    """Named sets of genes."""

    kind: Literal["gene_sets"] = "gene_sets"

    sets: Annotated[dict[Line, SetGenes], Field(min_length=1, max_length=limits.MAX_SETS)]
    """The genes of each set. A name is any text."""

    @property
    def genes(self) -> tuple[str, ...]:
        """Those of all sets, each once."""
        return tuple(dict.fromkeys(chain.from_iterable(self.sets.values())))

    def summary(self) -> str:
        return count(len(self.sets), "set")

    def outline(self) -> Iterator[str]:
        for name, genes in islice(self.sets.items(), _MOST_SHOWN):
            yield f"{name}: {abridged(genes)}"
        if len(self.sets) > _MOST_SHOWN:
            yield f"... and {len(self.sets) - _MOST_SHOWN:,} more"


GeneSetsRef = Annotated[
    Annotated[Line, reference_to("gene_sets"), NAMED] | Annotated[GeneSets, INLINE], Discriminator(named_or_inline)
]
