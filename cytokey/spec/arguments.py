"""What users pass in Python: numpy's values in place of plain ones, and keywords that may be misspelt."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from inspect import getdoc, signature
from typing import Any, ParamSpec, TypeVar

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec import limits

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def plain(value: Any, depth: int = 0) -> Any:
    """`value` with each scalar and array in it, keys included, as the Python value that it stands for."""
    if type(value) is str or depth > limits.MAX_NESTING:
        return value
    if isinstance(value, dict):
        return {plain(key, depth + 1): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    # Known by this method, since importing numpy would slow every command that only reads a document.
    if not hasattr(type(value), "tolist"):
        return value
    converted = value.tolist()
    # By its digits, a float32 of 0.9 stays 0.9 and does not become 0.89999998.
    return float(str(value)) if isinstance(converted, float) else plain(converted, depth + 1)


def checks_options(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function refuse an unknown keyword with a suggestion, and get numpy's keyword values as Python's."""
    known = keywords_of(function)

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Returned:
        require_known(options, known, function.__name__)
        return function(*arguments, **{name: plain(value) for name, value in options.items()})

    return checked


def describe_parameters(function: Callable[..., Any], shared: Mapping[str, str], returns: str = "") -> None:
    """Give a docstring the section on those of a family's parameters that its function has."""
    text, heading, rest = (getdoc(function) or "").partition("\n\nReturns\n-------\n")
    entries = "".join(f"\n{name}\n    {shared[name]}" for name in keywords_of(function) if name in shared)
    function.__doc__ = f"{text}\n\nParameters\n----------{entries}\n\nReturns\n-------\n{rest if heading else returns}"


def keywords_of(function: Callable[..., Any]) -> list[str]:
    return [name for name, one in signature(function).parameters.items() if one.kind is not one.VAR_KEYWORD]


def require_known(options: Iterable[str], known: Collection[str], function: str) -> None:
    for option in options:
        if option not in known:
            raise CytokeyError(f"`{function}` has no option {option!r}. {suggestion(option, known, most=len(known))}")
