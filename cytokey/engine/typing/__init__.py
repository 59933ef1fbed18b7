"""Hierarchical typing. Each module that is imported here holds a kind of node."""

from cytokey.engine.typing import calls, markers, metagenes, mixture, weights

__all__ = ["calls", "markers", "metagenes", "mixture", "weights"]
