"""Pipelines of named steps, and the kinds of step: the folders of `cytokey.steps`, and other packages' entry points.

A document's `do` is only ever looked up among those names, so it cannot have anything else imported.
"""

import pkgutil
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from textwrap import indent
from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError
from pydantic_core import InitErrorDetails

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec import limits
from cytokey.spec.base import Document, Id, Line, count
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import Markers
from cytokey.spec.problems import Fault
from cytokey.spec.step import Step

ENTRY_POINTS = "cytokey.steps"

overriding_method: ContextVar[str | None] = ContextVar("overriding_method", default=None)
"""The method that a run asks for. A document may hold options for it, beside those of its own."""


@dataclass(frozen=True)
class StepKind:
    """The classes of one kind of step, by method. The first is the default."""

    do: str
    methods: dict[str | None, type[Step]]

    @property
    def default(self) -> type[Step]:
        return next(iter(self.methods.values()))

    @property
    def options(self) -> list[str]:
        """Those of any of its methods."""
        return list(dict.fromkeys(name for method in self.methods.values() for name in method.model_fields))

    def method_with(self, option: str) -> str | None:
        return next(name for name, method in self.methods.items() if option in method.model_fields)

    def validate(self, data: dict[str, Any]) -> Step:
        method = data.get("method", next(iter(self.methods))) if len(self.methods) > 1 else next(iter(self.methods))
        if not isinstance(method, str | None) or method not in self.methods:
            remedy = suggestion(str(method), map(str, self.methods))
            raise _fault(data, "method", f"{str(method)[:100]!r} is not known. {remedy}")
        chosen = self.methods[method]
        if (wanted := overriding_method.get() or method) != method and wanted in self.methods:
            replaced, method, chosen = chosen.model_fields, wanted, self.methods[wanted]
            data = {name: value for name, value in data.items() if name in chosen.model_fields or name not in replaced}
            data["method"] = method
        foreign = [name for name in self.options if name not in chosen.model_fields]
        if chosen.always_stored and data.keys() >= chosen.always_stored:
            data = {name: value for name, value in data.items() if name not in foreign}
        if stray := next((name for name in foreign if name in data), None):
            remedy = f'Add "method": "{self.method_with(stray)}", or leave it out.'
            raise _fault(data, stray, f"The method {method!r} has no such option. {remedy}")
        return chosen.model_validate(data)


@cache
def built_in_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(import_module(ENTRY_POINTS).__path__) if module.ispkg]


def installed_names() -> list[str]:
    return list(dict.fromkeys([*built_in_names(), *_entry_points()]))


@cache
def kind_named(do: str) -> StepKind | None:
    """None if no such kind is installed. Other packages are looked at only for a name that is not ours."""
    if do in built_in_names():
        found = import_module(f"{ENTRY_POINTS}.{do}").METHODS
    elif entry := _entry_points().get(do):
        try:
            found = entry.load()
        except Exception as error:  # Another package's code may raise anything.
            raise CytokeyError(f"The step {do!r} does not load: {error!r}. Reinstall {entry.module}.") from error
    else:
        return None
    classes = found if isinstance(found, tuple) else (found,)
    if not all(isinstance(each, type) and issubclass(each, Step) for each in classes):
        raise CytokeyError(f"The entry point of the step {do!r} must name a subclass of Step, or a tuple of them.")
    return StepKind(do, {getattr(each.model_fields.get("method"), "default", None): each for each in classes})


def kinds(names: list[str]) -> list[StepKind]:
    return [kind for name in names if (kind := kind_named(name))]


def as_step(data: Any) -> Step:
    """Validate a step by the class that its `do` and `method` name."""
    if isinstance(data, Step):
        return data
    if not isinstance(data, dict):
        raise ValidationError.from_exception_data("Step", [InitErrorDetails(type="dict_type", input=data)])
    if "do" not in data:
        raise ValidationError.from_exception_data("Step", [InitErrorDetails(type="missing", loc=("do",), input=data)])
    if not (isinstance(do := data["do"], str) and (kind := kind_named(do))):
        remedy = f"{suggestion(str(do), installed_names())} If another package adds it, install that."
        raise _fault(data, "do", f"{str(do)[:100]!r} is not known. {remedy}")
    return kind.validate(data)


AnyStep = Annotated[Step, PlainValidator(as_step), PlainSerializer(lambda step: step, return_type=Any)]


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


@cache
def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def _fault(data: dict[str, Any], key: str, message: str) -> ValidationError:
    details = InitErrorDetails(type="value_error", loc=(key,), input=data[key], ctx={"error": ValueError(message)})
    return ValidationError.from_exception_data("Step", [details])
