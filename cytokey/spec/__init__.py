"""The documents that users write, and their compiler. Nothing here reads a file or computes with counts."""

from cytokey.spec.base import Document
from cytokey.spec.gene_sets import GeneSets
from cytokey.spec.hierarchy import Change, Hierarchy, Level, Selection
from cytokey.spec.markers import CellType, Markers
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.priors import Priors
from cytokey.spec.problems import DocumentError, Problem

__all__ = [
    "CellType",
    "Change",
    "Document",
    "DocumentError",
    "GeneSets",
    "Hierarchy",
    "Level",
    "Markers",
    "Pipeline",
    "Priors",
    "Problem",
    "Selection",
]
