"""JSON text to plain data and documents to JSON text, within the limits."""

import json
from collections import Counter
from operator import countOf
from typing import Any, NoReturn

from pydantic import BaseModel

from cytokey.spec import limits
from cytokey.spec.markers import CellType
from cytokey.spec.problems import DocumentError, JsonPath, Problem

_TOO_DEEP = f"Objects and lists are nested too deeply. Keep to the limit of {limits.MAX_NESTING}."
_TOO_MANY = f"This is too large. Keep to the limits of {limits.MAX_VALUES:,} values and {limits.MAX_KEYS:,} keys."


class _WithRepeats(dict):
    """A JSON object that gave some keys twice."""

    repeated: list[str]


def _as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    if len(plain) == len(pairs):
        return plain
    marked = _WithRepeats(plain)
    marked.repeated = [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]
    return marked


def _refuse(file: str, message: str) -> NoReturn:
    raise DocumentError([Problem(file, (), message)]) from None


def decode(content: bytes, file: str) -> Any:
    """Parse JSON. Pass the result to `inspect`, which reports its repeated keys."""
    # Parsed values take many times the room of their text, so they are counted first.
    if sum(map(content.count, (b",", b"[", b"{"))) > limits.MAX_VALUES + limits.MAX_KEYS:
        _refuse(file, _TOO_MANY)
    try:
        return json.loads(content, object_pairs_hook=_as_dict)
    except json.JSONDecodeError as error:
        _refuse(
            file,
            f"Not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Look there for a missing or extra comma, quote or bracket; JSON has no comments.",
        )
    except UnicodeDecodeError as error:
        _refuse(file, f"Byte {error.start} is not valid {error.encoding.upper()}. Save the file as UTF-8.")
    except ValueError:
        _refuse(file, "A number has too many digits. Shorten it.")
    except RecursionError:
        _refuse(file, _TOO_DEEP)


def inspect(data: Any, file: str) -> tuple[int, list[Problem]]:
    """The number of values in `data`, and its repeated keys. Refuses data beyond the limits."""
    n_values = n_keys = 0
    repeats: list[Problem] = []

    def visit(node: dict | list | tuple, path: JsonPath) -> None:
        nonlocal n_values, n_keys
        n_values += len(node)
        n_keys += len(node) if isinstance(node, dict) else len(node) - countOf(map(type, node), str)
        if len(path) >= limits.MAX_NESTING:
            _refuse(file, _TOO_DEEP)
        if n_values > limits.MAX_VALUES or n_keys > limits.MAX_KEYS:
            _refuse(file, _TOO_MANY)
        if isinstance(node, _WithRepeats):
            repeats.extend(Problem(file, (*path, key), "Duplicate key. Remove or rename one.") for key in node.repeated)
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if type(child) is not str and isinstance(child, dict | list | tuple):
                visit(child, (*path, key))

    if isinstance(data, dict | list | tuple):
        visit(data, ())
    return n_values, repeats


def to_data(value: Any) -> Any:
    """A model as plain dicts and lists, without the fields that are empty by default.

    A step keeps its other defaults, so that a stored pipeline means the same if a later release changes one.
    """
    if isinstance(value, BaseModel):
        data = {}
        for name, field in type(value).model_fields.items():
            content = getattr(value, name)
            implied = content in (None, (), {}) or isinstance(value, CellType)
            if not (implied and content == field.get_default(call_default_factory=True)):
                data[field.alias or name] = to_data(content)
        return data
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [item if type(item) is str else to_data(item) for item in value]
    return str(value) if isinstance(value, str) else value


def to_json(model: BaseModel) -> str:
    """Indented JSON with each gene list on one line, so that it reads and diffs well."""
    return _indented(to_data(model), "") + "\n"


def _indented(value: Any, margin: str) -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{_indented(key, '')}: {_indented(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(entries) + f"\n{margin}}}"
    if isinstance(value, list) and dict in map(type, value):
        return "[\n" + ",\n".join(inner + _indented(item, inner) for item in value) + f"\n{margin}]"
    return json.dumps(value, ensure_ascii=False)
