from . import pl, registry, spec, tables
from .api.annotate import annotate
from .api.apply import apply
from .api.check import check
from .api.compile import compile
from .api.convert import convert, export
from .api.demo import simulate
from .api.documents import load, save
from .api.learn import learn
from .api.level import metagenes, mixture
from .api.review import diff, lint
from .api.revisit import set_threshold, unknown_markers
from .api.run import run
from .errors import CytokeyError, DataError
from .io import read, write
from .report import write_report
from .spec.problems import DocumentError

__version__: str
__all__ = [
    "CytokeyError", "DataError", "DocumentError", "annotate", "apply", "check", "compile", "convert", "diff", "export",
    "learn", "lint", "load", "metagenes", "mixture", "pl", "read", "registry", "run", "save", "set_threshold",
    "simulate", "spec", "tables", "unknown_markers", "write", "write_report",
]  # fmt: skip
