from . import pl, registry, spec, tables
from .api.apply import apply
from .api.compare import compare
from .api.demo import simulate
from .api.diff import diff
from .api.documents import compile, convert, export, lint, load, save
from .api.learn import learn
from .api.neighbours import to_squidpy
from .api.niches import niches
from .api.recording import Result
from .api.refine import refine
from .api.run import annotate, check, run
from .api.score import score
from .api.spill import correct_spill
from .api.stream import stream
from .api.suggest import suggest
from .api.typing import metagenes, mixture, set_threshold, unknown_markers
from .engine.model import Model
from .errors import CytokeyError, DataError
from .io import read, write
from .report import write_report
from .spec.problems import DocumentError

__version__: str
__all__ = [
    "CytokeyError", "DataError", "DocumentError", "Model", "Result", "annotate", "apply", "check", "compare", "compile",
    "convert", "correct_spill", "diff", "export", "learn", "lint", "load", "metagenes", "mixture", "niches", "pl",
    "read", "refine", "registry", "run", "save", "score", "set_threshold", "simulate", "spec", "stream", "suggest",
    "tables", "to_squidpy", "unknown_markers", "write", "write_report",
]  # fmt: skip
