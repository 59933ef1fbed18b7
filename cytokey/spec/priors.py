"""Priors: how common each type is expected to be."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Discriminator, Field

from cytokey.spec import limits
from cytokey.spec.base import INLINE, NAMED, Document, Line, TypeId, count, named_or_inline, reference_to

Share = Annotated[float, Field(ge=0, le=1)]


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
