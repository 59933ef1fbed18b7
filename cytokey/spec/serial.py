"""Between JSON text and documents of the kind that it states, within the limits."""

import json
from collections import Counter
from difflib import get_close_matches
from functools import reduce
from operator import countOf, getitem
from typing import Any, NoReturn

from pydantic import BaseModel, ValidationError

from cytokey.errors import suggestion
from cytokey.spec import limits
from cytokey.spec.base import FORMAT, Document
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType, GeneSets, Markers, Priors
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.problems import DocumentError, Fault, JsonPath, Problem, UnknownKey, explain, place
from cytokey.spec.states import States

_TOO_DEEP = f"Objects and lists are nested too deeply. Keep to the limit of {limits.MAX_NESTING}."
_TOO_MANY = f"This is too large. Keep to the limits of {limits.MAX_VALUES:,} values and {limits.MAX_KEYS:,} keys."

KINDS: dict[str, type[Document]] = {
    "markers": Markers,
    "hierarchy": Hierarchy,
    "states": States,
    "priors": Priors,
    "gene_sets": GeneSets,
    "pipeline": Pipeline,
}
REQUIRED_IN_FILES = ("kind", "format", "name")

_KIND_BY_CONTENT = {
    "types": "markers",
    "levels": "hierarchy",
    "extend": "hierarchy",
    "shares": "priors",
    "sets": "gene_sets",
    "steps": "pipeline",
    "states": "states",
}
_MENDING_ROUNDS = 3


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
    return indented(to_data(model)) + "\n"


def is_ours(data: Any) -> bool:
    """Whether `data` is meant as a cytokey document, however faulty, and not as another tool's."""
    if not isinstance(data, dict):
        return False
    # Another tool's file may name a gene set anything, but it then holds a list there.
    return any(key in data and not isinstance(data[key], list) for key in ("kind", "format", *_KIND_BY_CONTENT))


def parse(data: dict[str, Any]) -> tuple[Document | None, list[Fault]]:
    """The document and its faults.

    If there are faults, the document is what is left without them, or None. It serves only to find further problems.
    """
    stated = data.get("kind")
    guess = next((kind for key, kind in _KIND_BY_CONTENT.items() if key in data), None)
    kind = stated if isinstance(stated, str) and stated in KINDS else guess
    examples = {"kind": f'"{kind}"' if kind else f"one of {', '.join(KINDS)}", "format": FORMAT, "name": '"my-name"'}
    faults: list[Fault] = [
        ((key,), f'This key is missing. Add "{key}": {examples[key]}.') for key in REQUIRED_IN_FILES if key not in data
    ]
    if type(version := data.get("format")) is int and version != FORMAT:
        # The rest of such a file follows rules that are not known here.
        return None, [(("format",), f"Unknown format {version}. This release reads format {FORMAT}: upgrade cytokey.")]
    if "kind" in data and (kind is None or stated != kind):
        faults.append((("kind",), f"Unknown kind. {suggestion(str(stated)[:100], KINDS)}"))
    if kind is None:
        return None, faults

    data = {**data, "kind": kind}
    for attempt in range(_MENDING_ROUNDS):
        try:
            return KINDS[kind].model_validate(data), faults
        except ValidationError as error:
            if attempt == 0:
                faults += explain(error, data)
            if error.error_count() > limits.MAX_PROBLEMS:
                break
            data = _mended(data, error)
    return None, faults


def indented(value: Any, margin: str = "") -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        entries = (f"{inner}{indented(key, '')}: {indented(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(entries) + f"\n{margin}}}"
    if isinstance(value, list) and dict in map(type, value):
        return "[\n" + ",\n".join(inner + indented(item, inner) for item in value) + f"\n{margin}]"
    return json.dumps(value, ensure_ascii=False)


def _mended(data: dict[str, Any], error: ValidationError) -> dict[str, Any]:
    """A copy with misspelt keys corrected and other faulty values left out."""
    mended = _containers_copied(data)
    repairs = []
    for detail in error.errors(include_url=False):
        path = place(detail, data)
        while path and not isinstance(reduce(getitem, path[:-1], mended), dict):
            path = path[:-1]
        if path:
            repairs.append((reduce(getitem, path[:-1], mended), path[-1], detail["input"]))
    for holder, key, found in repairs:
        value = holder.pop(key, None)
        if isinstance(found, UnknownKey):
            for meant in get_close_matches(str(key)[:100].lower(), found.choices, n=1):
                holder.setdefault(meant, value)
        elif key == "index":
            # The type stays, since a level below may name it.
            holder[key] = ["?"]
    return mended


def _containers_copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _containers_copied(item) for key, item in value.items()}
    return [_containers_copied(item) for item in value] if isinstance(value, list | tuple) else value
