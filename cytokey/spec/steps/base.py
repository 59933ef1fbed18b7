"""What every kind of pipeline step has in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

from cytokey.spec.base import Model

if TYPE_CHECKING:
    from cytokey.spec.nodes import Builder

Method = Literal["refined", "published"]
StepProblem = tuple[tuple[str | int, ...], str]


class Step(Model):
    """One analysis in a pipeline. A subclass declares `do` and its options, and says which nodes it needs."""

    do: str
    method: Method = "refined"
    """With "published", the original method runs, without cytokey's additions."""

    @property
    def markers(self) -> tuple[str, ...]:
        """The genes and proteins by which it tells types apart."""
        return ()

    def problems(self, steps: Mapping[str, Step]) -> Iterator[StepProblem]:
        """Yield a JSON path and a message for each fault that shows only once references are resolved."""
        yield from ()

    def idle_options(self) -> dict[str, str]:
        """The fields that have no effect as this step is set, each with what it needs to have one."""
        return {}

    @abstractmethod
    def compile(self, name: str, builder: Builder) -> str:
        """Add this step's nodes, and return the id of the one that yields its results."""
