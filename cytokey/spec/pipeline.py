"""Pipelines: named steps, run together on one data set."""

from collections.abc import Iterator
from textwrap import indent
from typing import Annotated, Literal

from pydantic import Field

from cytokey.spec import limits
from cytokey.spec.base import Document, Id, Line, count
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.markers import Markers
from cytokey.spec.problems import Fault
from cytokey.spec.steps import AnyStep


class Pipeline(Document):
    """Steps to run on one data set."""

    kind: Literal["pipeline"] = "pipeline"

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes every random draw of the run."""

    batch: Line | None = None
    """The `obs` column that says which batch each cell is from."""

    steps: Annotated[dict[Id, AnyStep], Field(min_length=1, max_length=limits.MAX_STEPS)]
    """The steps, by name."""

    def summary(self) -> str:
        return count(len(self.steps), "step")

    def outline(self) -> Iterator[str]:
        yield f"seed: {self.seed}" + (f", batch: {self.batch}" if self.batch else "")
        for name, step in self.steps.items():
            yield f"{name}: {step.do}"
            for key, value in step:
                if key != "do" and value not in (None, ()):
                    yield f"  {key}: {list(value) if isinstance(value, tuple) else value!r}"
                if isinstance(value, Hierarchy | Markers):
                    yield indent("\n".join(value.outline()), "    ")

    def problems(self) -> Iterator[Fault]:
        for name, step in self.steps.items():
            for path, message in step.problems(self.steps):
                yield ("steps", name, *path), message
