"""The niches step: regions of a slide with a like make-up of cell types."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field

from cytokey.errors import DataError
from cytokey.spec.base import Id, Line
from cytokey.spec.problems import Fault
from cytokey.spec.step import Builder, Start, Step
from cytokey.steps.niches.names import NICHE, niches_meant
from cytokey.steps.typing.step import choice_problems, typing_meant, typing_steps


class NichesStep(Step):
    """Group the cells by the types of their physical neighbours."""

    needs_space: ClassVar[bool] = True

    do: Literal["niches"]

    of: Id | None = None
    """The typing step whose calls are used, if there are several."""

    groups: Line | None = None
    """A column of `obs` to use instead. Without a typing step, by default the calls that the data has."""

    n_niches: int | None = Field(default=None, ge=2, le=50)
    """How many niches to find. By default, the fewest that say nearly as much about a cell's type as 15 would."""

    n_neighbours: int = Field(default=20, ge=5, le=200)
    """How many of a cell's nearest cells make its surroundings. More give larger and smoother niches."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.niches.result import NichesResult

        return NichesResult

    def after(self, adata: Any, steps: Mapping[str, Step]) -> Step:
        if self.groups or typing_steps(steps):
            return self
        typed = [name for name in adata.obs if f"{name}_best" in adata.obs and f"{name}_probability" in adata.obs]
        if not typed:
            raise DataError("Niches need cell types. Run a hierarchy first, or name a column of labels in `groups`.")
        if (chosen := self.of or ", ".join(typed)) not in typed:
            raise DataError(f"Name the cell types to use in `groups`: {' or '.join(map(repr, typed))}.")
        return self.model_copy(update={"of": None, "groups": chosen})

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        return choice_problems(steps, self.of, self.groups)

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.steps.niches import nodes

        if (typing := typing_meant(builder.steps, self.of)) and not self.groups:
            labels = builder.add(f"{name}/labels", nodes.fit_called, typed=f"{typing}/calls")
        else:
            columns = (self.groups,) if self.groups else ()
            labels = builder.add(f"{name}/labels", nodes.fit_stored, {"column": self.groups}, columns)
        settings = {"name": name, "n_niches": self.n_niches, "n_neighbours": self.n_neighbours}
        return builder.add(f"{name}/{NICHE}", nodes.fit_niches, settings, labels=labels)

    def membership(self, name: str, builder: Builder, niches: Sequence[str], node_id: str) -> str:
        """Add the node for whether a cell lies in any of these niches. `name` is this step's."""
        from cytokey.steps.niches.nodes import fit_in_niches

        settings = {
            "wanted": tuple(niches),
            "parents": _joined(step.parents for step in typing_steps(builder.steps).values()),
        }
        return builder.add(node_id, fit_in_niches, settings, niches=f"{name}/{NICHE}")


def niche_steps(steps: Mapping[str, Step]) -> dict[str, NichesStep]:
    return {name: step for name, step in steps.items() if isinstance(step, NichesStep)}


def stored_niches(adata: Any, wanted: Sequence[str]) -> Start:
    """The cells of these niches, as an earlier run found them."""
    columns = [str(column) for column in adata.obs if str(column).endswith(f"_{NICHE}")]
    if len(columns) != 1:
        remedy = f"Choose among {', '.join(map(repr, columns))} with `start`." if columns else "Run ck.niches first."
        raise DataError(f"`within` names a niche, and the data has {len(columns) or 'no'} columns of niches. {remedy}")
    tables = (entry["types"] for entry in adata.uns.values() if isinstance(entry, Mapping) and "types" in entry)
    parents = _joined(table["parent"].to_dict() for table in tables if "parent" in getattr(table, "columns", ()))
    names = map(str, adata.obs[columns[0]].unique())
    return Start(column=columns[0], values=tuple(niches_meant(wanted, names, parents)))


def _joined(trees: Iterable[dict[str, str]]) -> dict[str, str]:
    return {type_id: parent for parents in trees for type_id, parent in parents.items()}


METHODS = (NichesStep,)
