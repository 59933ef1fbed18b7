"""Walks a compiled DAG to fit it, and scores a study with the result. It knows no node by name."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

import cytokey.engine.kinds  # noqa: F401
from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted, Outcome, Output
from cytokey.engine.study import Study
from cytokey.errors import CytokeyError
from cytokey.markers.panel import Panel


def fit(
    graph: nx.DiGraph,
    study: Study,
    panel: Panel,
    *,
    seed: int,
    done: Mapping[str, Fitted[Any]] | None = None,
    on_node: Callable[[str], None] = lambda node_id: None,
) -> dict[str, Fitted[Any]]:
    """Fit every node after those that it depends on. Those that are `done` are reused, and returned with the rest."""
    fitted = dict(done or {})
    samples: dict[Any, Cells] = {}
    for node_id in nx.topological_sort(graph):
        on_node(node_id)
        if node_id in fitted:
            continue
        node = graph.nodes[node_id]["node"]
        inputs = {
            port: fitted[sources] if isinstance(sources, str) else tuple(fitted[source] for source in sources)
            for port, sources in graph.nodes[node_id]["inputs"].items()
        }
        context = Context(study, panel, generator(seed, node_id), samples)
        try:
            fitted[node_id] = Fitted.kinds[node.kind].fit(node, context, **inputs)
        except CytokeyError:
            raise
        except Exception as error:
            error.add_note(f"This happened while fitting the node {node_id!r}.")
            raise
    return fitted


def score(
    outputs: dict[str, Output], study: Study, is_left_out: np.ndarray, prepare: Callable[[Cells], None] | None = None
) -> dict[str, Outcome]:
    """Score all cells for all steps, in one pass over the counts. `prepare` sees each block first.

    The results have a row for each entry of `is_left_out`. Those that the study lacks score as a cell without counts.
    """
    places = np.flatnonzero(~is_left_out) if is_left_out.any() else None
    gathered: dict[str, dict[str, np.ndarray]] = {step: {} for step in outputs}

    def gather(rows: slice | np.ndarray, block: dict[str, dict[str, np.ndarray]]) -> None:
        for step, scores in block.items():
            for name, values in scores.items():
                if name not in gathered[step]:
                    gathered[step][name] = np.empty((len(is_left_out), *values.shape[1:]), values.dtype)
                gathered[step][name][rows] = values

    start = 0
    for n_cells, block in study.map(partial(_score_block, outputs, prepare)):
        rows = slice(start, start := start + n_cells)
        gather(rows if places is None else places[rows], block)
    if places is not None:
        gather(is_left_out, _score_block(outputs, prepare, study.empty_cell())[1])
    return {step: output.outcome(gathered[step]) for step, output in outputs.items()}


def generator(seed: int, node_id: str) -> np.random.Generator:
    """A node's own random numbers, so that no result depends on the order of the walk, or on other nodes."""
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(node_id.encode()).digest()[:8])])


def _score_block(
    outputs: dict[str, Output], prepare: Callable[[Cells], None] | None, cells: Cells
) -> tuple[int, dict[str, dict[str, np.ndarray]]]:
    if prepare is not None:
        prepare(cells)
    return len(cells), {step: output(cells) for step, output in outputs.items()}
