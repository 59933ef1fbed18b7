"""Importing this makes every kind of node known to the executor: a node registers itself as its class is defined."""

from cytokey.engine import counts, graph, landmarks, modes, typing

__all__ = ["counts", "graph", "landmarks", "modes", "typing"]
