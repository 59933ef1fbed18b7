"""A compiled graph as a Mermaid flowchart."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx


def to_mermaid(graph: nx.DiGraph) -> str:
    """One box for each node, and one arrow, named after its port, for each edge."""
    box = {node: f"n{number}" for number, node in enumerate(graph)}
    lines = [f'{box[node]}["{_escaped(node)}"]' for node in graph]
    lines += [f'{box[start]} -->|"{_escaped(port)}"| {box[end]}' for start, end, port in graph.edges(data="port")]
    return "\n  ".join(["flowchart TD", *lines])


def _escaped(text: object) -> str:
    """Mermaid's entity codes for all that could be read as syntax, Markdown or HTML."""
    return re.sub(r"[^\w /.-]", lambda found: f"#{ord(found[0])};", str(text))
