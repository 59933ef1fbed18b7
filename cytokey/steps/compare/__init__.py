"""The compare step: how the shares of types, and the pathways in each, differ between conditions."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, cast

from pydantic import Field

from cytokey.spec.base import Id, Line
from cytokey.spec.lists import GeneSets, GeneSetsRef
from cytokey.spec.problems import Fault
from cytokey.spec.step import Builder, Step
from cytokey.steps.typing.step import choice_problems, typing_meant


class CompareStep(Step):
    """Test which types and pathways differ between conditions, with the sample as the unit."""

    do: Literal["compare"]

    condition: Line
    """The column of `obs` to compare by. One with three or more different numbers is a scale, such as age or dose."""

    samples: Line | None = None
    """The column that names each cell's sample. Without it, or `pairs`, there are effects and no p-values."""

    pairs: Line | None = None
    """The column that names the donor, or whatever else several samples have in common."""

    covariates: tuple[Line, ...] = ()
    """Columns to allow for, such as sex or age, with one value for each sample."""

    reference: Line | int | float | bool | None = None
    """The condition that the others are compared with. By default, one named like a control, or else the first."""

    gene_sets: GeneSetsRef | None = None
    """The pathways to test in each type: inline, or a name, path or URL."""

    of: Id | None = None
    """The typing step whose types are compared, if there are several."""

    groups: Line | None = None
    """A column of `obs` with labels to compare in the place of a typing's types."""

    min_cells: int = Field(default=10, ge=1)
    """A sample counts towards a type's genes if it has this many cells of the type."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.compare.result import CompareResult

        return CompareResult

    @property
    def collection(self) -> GeneSets | None:
        return cast(GeneSets | None, self.gene_sets)

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        return choice_problems(steps, self.of, self.groups)

    def compile(self, name: str, builder: Builder) -> str:
        typing = None if self.groups else typing_meant(builder.steps, self.of)
        return builder.add(f"{name}/comparison", fit_comparison, after=[f"{typing}/calls"] if typing else [])


def fit_comparison(context: Any, after: tuple[Any, ...]) -> Any:
    """Nothing. A comparison is of one study, so it is made from the stored types, and no model carries it on."""
    from cytokey.engine.model import Output

    return Output()


METHODS = (CompareStep,)
