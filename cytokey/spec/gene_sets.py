"""Gene sets: pathways, or the markers of types for annotating clusters."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Discriminator, Field

from cytokey.spec import limits
from cytokey.spec.base import (
    FROM_LIST,
    INLINE,
    NAMED,
    UNIQUE,
    Document,
    Gene,
    Line,
    abridged,
    count,
    named_or_inline,
    reference_to,
)

_MOST_SHOWN = 100

SetGenes = Annotated[
    tuple[Gene, ...], Field(min_length=1, max_length=limits.MAX_SET_GENES, fail_fast=True), UNIQUE, FROM_LIST
]


class GeneSets(Document):
    """Named sets of genes."""

    kind: Literal["gene_sets"] = "gene_sets"

    sets: Annotated[dict[Line, SetGenes], Field(min_length=1, max_length=limits.MAX_SETS)]
    """The genes of each set. A name is any text."""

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
