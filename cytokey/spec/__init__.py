"""The documents that users write, and their compiler. Nothing here reads a file or computes with counts."""

from cytokey.spec.base import Document
from cytokey.spec.hierarchy import Change, Hierarchy, Level, Selection
from cytokey.spec.lists import CellType, GeneSets, Markers, Priors
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.problems import DocumentError, Problem
from cytokey.spec.states import State, States
from cytokey.spec.step import Builder, Start, Step

__all__ = [
    "Builder", "CellType", "Change", "Document", "DocumentError", "GeneSets", "Hierarchy", "Level", "Markers",
    "Pipeline", "Priors", "Problem", "Selection", "Start", "State", "States", "Step",
]  # fmt: skip
