"""Options given as keywords. One that is misspelt, or would have no effect, is refused."""

from collections.abc import Callable, Collection, Iterable
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar, get_args

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.plain import plain
from cytokey.spec.steps import AnyStep, Step

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_STRUCTURE = ("schema_url", "kind", "format", "steps", "do")
_STEP_KINDS: tuple[type[Step], ...] = get_args(get_args(AnyStep)[0])


def checks_options(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function refuse an unknown keyword with a suggestion, and get numpy's keyword values as Python's."""
    known = keywords_of(function)

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Returned:
        require_known(options, known, function.__name__)
        return function(*arguments, **{name: plain(value) for name, value in options.items()})

    return checked


def keywords_of(function: Callable[..., Any]) -> list[str]:
    return [name for name, one in signature(function).parameters.items() if one.kind is not one.VAR_KEYWORD]


def require_known(options: Iterable[str], known: Collection[str], function: str) -> None:
    for option in options:
        if option not in known:
            raise CytokeyError(f"`{function}` has no option {option!r}. {suggestion(option, known, most=len(known))}")


def with_options(pipeline: Pipeline, options: dict[str, Any]) -> Pipeline:
    """Override a field of the pipeline, or else of every step that has it. Options that are None change nothing."""
    known = [*(name for kind in _STEP_KINDS for name in kind.model_fields), *Pipeline.model_fields]
    require_known(options, [name for name in known if name not in _STRUCTURE], "compile")

    def given(model: Pipeline | Step) -> dict[str, Any]:
        return {key: value for key, value in options.items() if value is not None and key in type(model).model_fields}

    steps = {name: type(step)(**dict(step) | given(step)) for name, step in pipeline.steps.items()}
    for option, value in options.items():
        if value is not None and option not in Pipeline.model_fields:
            _require_effect(option, steps.values(), pipeline.name)
    fields: dict[str, Any] = {name: value for name, value in pipeline if name != "schema_url"}
    fields.update(given(pipeline), steps=steps)
    return Pipeline(**fields)


def _require_effect(option: str, steps: Iterable[Step], document: str) -> None:
    needs = [step.idle_options().get(option) for step in steps if option in type(step).model_fields]
    if None in needs:
        return
    owners = (get_args(kind.model_fields["do"].annotation)[0] for kind in _STEP_KINDS if option in kind.model_fields)
    need = needs[0] if needs else f"a step that does {' or '.join(map(repr, owners))}"
    raise CytokeyError(f"The option {option!r} has no effect on {document!r}: it needs {need}. Leave it out.")
