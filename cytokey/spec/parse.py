"""Plain data to a document of the kind that it states."""

from difflib import get_close_matches
from functools import reduce
from operator import getitem
from typing import Any

from pydantic import ValidationError

from cytokey.errors import suggestion
from cytokey.spec import limits
from cytokey.spec.base import FORMAT, Document
from cytokey.spec.explain import UnknownKey, explain, place
from cytokey.spec.gene_sets import GeneSets
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.markers import Markers
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.priors import Priors
from cytokey.spec.problems import Fault

KINDS: dict[str, type[Document]] = {
    "markers": Markers,
    "hierarchy": Hierarchy,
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
}
_MENDING_ROUNDS = 3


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
