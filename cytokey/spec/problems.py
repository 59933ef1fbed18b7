"""What is wrong with a document: every problem at once, each with its file, JSON path and remedy."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cytokey.errors import CytokeyError, suggestion
from cytokey.spec import limits
from cytokey.spec.limits import MAX_PROBLEMS, REMEDIES

JsonPath = tuple[str | int, ...]
Fault = tuple[JsonPath, str]
"""A place within some model, and what is wrong there."""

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
_NO_INDEX = (
    "The type has no index markers. List under 'index' at least one gene that picks it out. "
    "Or give it 'negative' markers alone, or make it the 'remainder'."
)


@dataclass(frozen=True)
class Problem:
    """One fault in one file. `message` gives the cause and the remedy."""

    file: str
    path: JsonPath
    message: str

    def __str__(self) -> str:
        return printable(f"{self.file}: {format_path(self.path)}: {self.message}")


class DocumentError(CytokeyError):
    """A document cannot be used. `problems` holds all that were found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__(self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return str(self.problems[0])
        shown = self.problems[:MAX_PROBLEMS]
        heading = f"{len(shown)} problems" if len(shown) < MAX_PROBLEMS else f"the first {MAX_PROBLEMS} problems"
        return "\n  ".join([heading, *map(str, shown)])


def format_path(path: JsonPath) -> str:
    """A place in JSONPath notation, such as `$.types["T cell"].index[0]`."""
    return "$" + "".join(
        f".{key}" if isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key) else f"[{_quoted(key)}]"
        for key in path
    )


def _quoted(key: str | int) -> str:
    return json.dumps(key[:120] if isinstance(key, str) else key, ensure_ascii=False, default=repr)


def printable(text: str) -> str:
    """Spell out control characters, so that a stranger's text cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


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
    if detail["type"] == "missing" and tuple(path[-1:]) != detail["loc"][-1:]:  # An empty list counts as missing.
        path.append(detail["loc"][-1])
    return tuple(path)


def _message(detail: ErrorDetails, path: JsonPath) -> str:
    kind, value, context = detail["type"], detail["input"], detail.get("ctx", {})
    if isinstance(value, UnknownKey):
        return f"Unknown key. {suggestion(str(detail['loc'][-1])[:100], value.choices, most=20)}"
    if kind in _EXPECTED:
        return f"Found {_shown(value)}. Write {_EXPECTED[kind]}."
    match kind:
        case "missing" if path[-1:] == ("index",):
            return _NO_INDEX
        case "missing":
            return "This key is missing. Add it."
        case "too_short":
            return f"This has too few entries. Give at least {context['min_length']}."
        case "too_long":
            return f"This has too many entries. Keep to the limit of {context['max_length']:,}."
        case "string_too_long":
            return f"This text is too long. Keep to the limit of {context['max_length']:,} characters."
        case "string_pattern_mismatch" if context["pattern"] in REMEDIES:
            return f"{_shown(value)} {REMEDIES[context['pattern']]}"
        case "value_error":
            return str(context["error"])
    return f"Found {_shown(value)}. {detail['msg'].replace('Input should', 'It should')}."


def _shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, dict):
        return "an object"
    return "a list" if isinstance(value, list | tuple) else reprlib.repr(value)
