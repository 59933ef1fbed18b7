"""Hierarchical typing. Each module that is imported here holds a kind of node."""

from cytokey.engine.typing import (  # noqa: F401
    calls,
    discovery,
    evidence,
    markers,
    metagenes,
    mixed,
    mixture,
    presence,
    refinement,
    signatures,
    weights,
)
