"""Pathway modes, and annotation by gene sets. Each module that is imported here holds a kind of node."""

from cytokey.engine.modes import activity, annotation, communities, modes, sample

__all__ = ["activity", "annotation", "communities", "modes", "sample"]
