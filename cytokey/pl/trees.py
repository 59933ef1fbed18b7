"""The hierarchy of types, and the DAG of a pipeline."""

from collections.abc import Iterable
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.results import DEFAULT_KEY, OUTSIDE, StepResult
from cytokey.results.colours import GREY, OUTSIDE_COLOUR
from cytokey.spec.base import UNKNOWN
from cytokey.spec.compile import Plan, compile_document
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import Status

INDENT, _LONGEST_BAR, _COUNT_WIDTH = 0.18, 1.5, 1.1
_STEP_FILLS = ("#dbe9f6", "#fde5cc", "#dff0d8", "#ecdff3", "#fbdfe2")


@canvas.styled
def hierarchy(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None, ax: Axes | None = None) -> Axes:
    """The tree of types, with the number of cells that are called each, or a type below it."""
    typing = TypingResult.find(adata, key, step)
    typing.require_own_calls()
    types = typing.types[["parent", "name", "depth", "colour", "status", "n_cells"]].copy()
    for name, n_cells in typing.calls.value_counts()[[UNKNOWN, OUTSIDE]].items():
        if n_cells:
            types.loc[name] = ["", name, 1, OUTSIDE_COLOUR if name == OUTSIDE else GREY, Status.FITTED, n_cells]
    lefts = (types["depth"] - 1) * INDENT
    bars_start = max(left + canvas.width_of([name]) for left, name in zip(lefts, types["name"], strict=True)) + 0.3
    # The x axis is in inches, so in the user's axes the bars take the room that the text leaves.
    room = _LONGEST_BAR if ax is None else max(ax.bbox.width / ax.figure.dpi - bars_start - _COUNT_WIDTH, 0.3)
    width = bars_start + room + _COUNT_WIDTH
    ax = canvas.single(ax, width + 0.2, 1.1 * canvas.ROW * len(types) + 0.2)
    lengths = room * types["n_cells"] / max(types["n_cells"].max(), 1)
    ax.barh(range(len(types)), lengths, 0.68, bars_start, color=types["colour"])
    ax.scatter(lefts, range(len(types)), 26, types["colour"], linewidths=0, zorder=3)
    for row, (left, length, found) in enumerate(zip(lefts, lengths, types.itertuples(), strict=True)):
        is_fitted = found.status == Status.FITTED
        ax.text(left + 0.09, row, canvas.literal(found.name), va="center", color=canvas.INK if is_fitted else "#909090")
        size = f"{found.n_cells:,} ({found.n_cells / adata.n_obs:.1%})" if is_fitted else found.status
        ax.text(bars_start + length + 0.04, row, size, va="center", fontsize=7, color=canvas.MUTED)
    draw_branches(ax, types)
    ax.set(xlim=(-0.08, width), ylim=(len(types) - 0.4, -0.6))
    ax.set_axis_off()
    return ax


def draw_branches(ax: Axes, types: pd.DataFrame) -> None:
    """The lines of a tree with a row for each type, which is indented by its `depth` below its `parent`."""
    last_row: dict[str, int] = {}
    for row, found in enumerate(types.itertuples()):
        if found.parent:
            left, above = (found.depth - 1) * INDENT, last_row[found.parent]
            ax.plot([left - INDENT, left - INDENT, left], [above, row, row], color="#b0b0b0", linewidth=0.7)
        last_row[found.Index] = last_row[found.parent] = row


@canvas.styled
def pipeline(source: Plan | AnnData, *, key: str = DEFAULT_KEY, ax: Axes | None = None) -> Axes:
    """The DAG of `ck.compile(spec)`, or of an AnnData's results, less the edges that a longer path implies."""
    graph = nx.transitive_reduction(_graph_of(source, key))
    layer = dict.fromkeys(graph, 0)
    layer |= {node: depth for depth, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    layer |= {node: min(map(layer.__getitem__, graph[node])) - 1 for node in graph if _is_loose(graph, node)}
    routes = [
        [start, *((start, depth) for depth in range(layer[start] + 1, layer[end])), end]
        for start, end in sorted(graph.edges)
    ]
    layer |= {bend: bend[1] for route in routes for bend in route[1:-1]}
    place = _layered_places(layer, dict.fromkeys(edge for route in routes for edge in pairwise(route)))

    labels = {node: "\n".join(map(canvas.literal, _lines(node))) for node in graph}
    span, depth = np.ptp(np.array(list(place.values())), axis=0) + 1
    column = canvas.width_of(line for node in graph for line in _lines(node)) + 0.25
    ax = canvas.single(ax, span * column + 0.2, 0.52 * depth + 0.2)
    owners = sorted({node.split("/")[0] for node in graph if "/" in node})
    fills = {owner: _STEP_FILLS[number % len(_STEP_FILLS)] for number, owner in enumerate(owners)}
    for route in routes:
        # An edge runs straight down through a layer, and slants only between layers, where there are no boxes.
        points = np.array([np.add(place[node], (0, side)) for node in route for side in (-0.3, 0.28)])[1:-1]
        ax.add_patch(
            FancyArrowPatch(path=Path(points), arrowstyle="-|>", mutation_scale=6, color=canvas.MUTED, linewidth=0.6)
        )
    for node, label in labels.items():
        box = {"boxstyle": "round,pad=0.3", "facecolor": fills.get(node.split("/")[0], "#eeeeee"), "linewidth": 0}
        ax.text(*place[node], label, ha="center", va="center", fontsize=7, bbox=box)
    left = min(across for across, _ in place.values()) - 0.5
    ax.set(xlim=(left, left + span), ylim=(depth - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _graph_of(source: Plan | AnnData, key: str) -> nx.DiGraph:
    if isinstance(source, Plan):
        return source.graph
    if not isinstance(source, AnnData):
        raise DataError(f"Expected what ck.compile returns, or an AnnData with results, not {type(source).__name__}.")
    stored = StepResult.require(source, key).values()
    return nx.compose_all(compile_document(Pipeline(**step.pipeline)).graph for step in stored)


def _is_loose(graph: nx.DiGraph, node: str) -> bool:
    """Whether a node has no inputs, and so may sit right above its first user."""
    return not graph.in_degree(node) and bool(graph.out_degree(node))


def _lines(node_id: str) -> list[str]:
    """A node's owner, which is its level or else its step, and then its job."""
    return node_id.split("/")[-2:] if "/" in node_id else ["shared", node_id]


def _layered_places(layer: dict, edges: Iterable[tuple]) -> dict[object, tuple[float, float]]:
    import igraph

    number = {node: position for position, node in enumerate(layer)}
    links = igraph.Graph(len(layer), [(number[start], number[end]) for start, end in edges], directed=True)
    layout = links.layout_sugiyama(layers=list(layer.values()))
    # igraph finds an order with few crossings, but may put two boxes in one place.
    places, free_from = {}, dict.fromkeys(layer.values(), -np.inf)
    for node in sorted(layer, key=lambda node: layout[number[node]][0]):
        across = max(layout[number[node]][0], free_from[layer[node]])
        places[node], free_from[layer[node]] = (across, layer[node]), across + 1
    return places
