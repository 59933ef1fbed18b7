"""Marker-based cell typing and pathway modes for single-cell and spatial counts."""

from importlib import import_module
from typing import Any

from cytokey.errors import CytokeyError, DataError

__version__ = "0.1.0"

# Names load on first use, so that `cytokey --help` and `validate` never wait for numpy.
_HOMES = {
    "DocumentError": "spec.problems",
    "annotate": "api.annotate",
    "apply": "api.apply",
    "check": "api.check",
    "compile": "api.compile",
    "convert": "api.convert",
    "diff": "api.review",
    "export": "api.convert",
    "learn": "api.learn",
    "lint": "api.review",
    "load": "api.documents",
    "metagenes": "api.level",
    "mixture": "api.level",
    "read": "io",
    "run": "api.run",
    "save": "api.documents",
    "set_threshold": "api.revisit",
    "simulate": "api.demo",
    "unknown_markers": "api.revisit",
    "write": "io",
    "write_report": "report",
}
_MODULES = ("pl", "registry", "spec", "tables")

__all__ = ["CytokeyError", "DataError"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"cytokey.{name}")
    if name in _HOMES:
        return getattr(import_module(f"cytokey.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'cytokey' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, *__all__])
