"""Pydantic's errors, told in the terms of the JSON that the user wrote."""

import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cytokey.errors import suggestion
from cytokey.spec import limits
from cytokey.spec.patterns import REMEDIES
from cytokey.spec.problems import Fault, JsonPath

_EXPECTED = {
    "tuple_type": "a list, in [ ]",
    "dict_type": "an object, in { }",
    "model_type": "an object, in { }",
    "model_attributes_type": "an object, in { }",
    "string_type": "text, in double quotes",
    "string_unicode": "text of valid Unicode",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
}
_NO_INDEX = "The type has no index markers. List under 'index' at least one gene that picks it out."


@dataclass(frozen=True)
class UnknownKey:
    """Stands in for the value of an unknown key, and so carries the known keys to the error."""

    choices: tuple[str, ...]


def explain(error: ValidationError, data: Any) -> Iterator[Fault]:
    """Each of the mistakes in `data`, with its place and remedy."""
    if error.error_count() > limits.MAX_KEYS:
        yield (), f"There are {error.error_count():,} mistakes. Check that this is the file that you meant."
        return
    details = error.errors(include_url=False)[: 2 * limits.MAX_PROBLEMS]
    spoiled = {detail["loc"][:end] for detail in details for end in range(len(detail["loc"]))}
    for detail in details:
        # A list whose first item is invalid is reported twice, the second time as empty.
        if not (detail["type"] == "too_short" and detail["loc"] in spoiled):
            path = place(detail, data)
            yield path, _message(detail, path)


def place(detail: ErrorDetails, data: Any) -> JsonPath:
    """The path of an error in `data`, without the names that pydantic gives to the branches of a union."""
    path: list[str | int] = []
    for key in detail["loc"]:
        in_list = isinstance(data, list | tuple) and isinstance(key, int)
        if in_list or (isinstance(data, dict) and key in data):
            path.append(key)
            data = data[key]
    if detail["type"] == "missing":
        path.append(detail["loc"][-1])
    elif detail["type"].startswith("union_tag"):
        path.append(detail["ctx"]["discriminator"].strip("'"))
    return tuple(path)


def _message(detail: ErrorDetails, path: JsonPath) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if isinstance(value, UnknownKey):
        return f"Unknown key. {suggestion(str(detail['loc'][-1])[:100], value.choices, most=20)}"
    if kind in _EXPECTED:
        return f"Found {_shown(value)}. Write {_EXPECTED[kind]}."
    match kind:
        case "missing" | "too_short" if path[-1:] == ("index",):
            return _NO_INDEX
        case "missing" | "union_tag_not_found":
            return "This key is missing. Add it."
        case "too_short":
            return f"This has too few entries. Give at least {context['min_length']}."
        case "too_long":
            return f"This has too many entries. Keep to the limit of {context['max_length']:,}."
        case "string_too_long":
            return f"This text is too long. Keep to the limit of {context['max_length']:,} characters."
        case "string_pattern_mismatch" if context["pattern"] in REMEDIES:
            return f"{_shown(value)} {REMEDIES[context['pattern']]}"
        case "union_tag_invalid":
            choices = [tag.strip("' ") for tag in context["expected_tags"].split(",")]
            return f"{_shown(context['tag'])} is not known. {suggestion(context['tag'][:100], choices)}"
        case "value_error":
            return str(context["error"])
    return f"Found {_shown(value)}. {detail['msg'].replace('Input should', 'It should')}."


def _shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, dict):
        return "an object"
    return "a list" if isinstance(value, list | tuple) else reprlib.repr(value)
