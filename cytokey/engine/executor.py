"""Walks a compiled DAG to fit it, and scores a study with the operations that come of it. It knows no node by name."""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.counts import COUNTS, fit_counts
from cytokey.engine.model import Model
from cytokey.engine.op import NEARBY, Op, in_order
from cytokey.engine.ops import sum_nearby
from cytokey.engine.space import N_TOUCHING, Shared
from cytokey.engine.sparse import stack_rows
from cytokey.engine.study import Context, Study
from cytokey.errors import CytokeyError
from cytokey.markers.panel import Panel
from cytokey.spec.compile import Plan
from cytokey.spec.serial import to_json


def fit(
    graph: nx.DiGraph,
    study: Study,
    panel: Panel,
    *,
    seed: int,
    done: Mapping[str, Any] | None = None,
    on_node: Callable[[str], None] = lambda node_id: None,
) -> dict[str, Any]:
    """Fit every node after those that it depends on. Those that are `done` are reused, and returned with the rest."""
    fitted = dict(done or {})
    for node_id in nx.topological_sort(graph):
        on_node(node_id)
        if node_id in fitted:
            continue
        node = graph.nodes[node_id]["node"]
        inputs = {
            port: fitted[sources] if isinstance(sources, str) else tuple(fitted[source] for source in sources)
            for port, sources in graph.nodes[node_id]["inputs"].items()
        }
        try:
            fitted[node_id] = node.fit(Context(study, panel, generator(seed, node_id)), **node.settings, **inputs)
        except CytokeyError:
            raise
        except Exception as error:
            error.add_note(f"This happened while fitting the node {node_id!r}.")
            raise
    return fitted


def fit_model(plan: Plan, study: Study, panel: Panel, on_node: Callable[[str], None]) -> Model:
    """Fit a plan, and keep only what scores cells."""
    nodes = fit(plan.graph, study, panel, seed=plan.pipeline.seed, on_node=on_node)
    counts = nodes.get(COUNTS) or fit_counts(Context(study, panel, generator(plan.pipeline.seed, COUNTS)))
    outputs = {step: nodes[node_id] for step, node_id in plan.outputs.items()}
    facts = panel.is_protein, counts.sums[-1] / counts.n_cells, study.batches, study.columns.depth
    return Model(to_json(plan.pipeline), tuple(panel.names), *facts, outputs)


def score(
    wanted: list[Op], study: Study, is_left_out: np.ndarray, prepare: Callable[[Cells], None] | None = None
) -> dict[Op, np.ndarray]:
    """These operations for all cells, in one pass over the counts. `prepare` sees each block first.

    The results have a row for each entry of `is_left_out`. Those that the study lacks score as a cell without counts.
    """
    for op in in_order(wanted, settle=False):
        if op.operation == NEARBY and op.arguments["name"] not in study.shared:
            _share(op, study, prepare)
    places = np.flatnonzero(~is_left_out) if is_left_out.any() else None
    score_block = _scorer(wanted, prepare)
    gathered: dict[Op, np.ndarray] = {}

    def gather(rows: slice | np.ndarray, block: list[np.ndarray]) -> None:
        for op, values in zip(wanted, block, strict=True):
            if op not in gathered:
                gathered[op] = np.empty(
                    (len(is_left_out), *values.shape[1:]), values.dtype, "F" if np.isfortran(values) else "C"
                )
            gathered[op][rows] = values

    start = 0
    for n_cells, block in study.map(score_block):
        rows = slice(start, start := start + n_cells)
        gather(rows if places is None else places[rows], block)
    if places is not None:
        gather(is_left_out, score_block(study.empty_cell())[1])
    return gathered


def nearby(study: Study, name: str, values: Op, n_neighbours: int = N_TOUCHING) -> Op:
    """The sum of `values` over each cell's physical neighbours, or zeros where it has none. `name` is unique in a run.

    It takes a pass over the counts. The values of all cells are then kept, so they should be few, or sparse.
    """
    _share(op := sum_nearby(values, name, n_neighbours), study, None)
    return op


def generator(seed: int, node_id: str) -> np.random.Generator:
    """A node's own random numbers, so that no result depends on the order of the walk, or on other nodes."""
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(node_id.encode()).digest()[:8])])


def _share(op: Op, study: Study, prepare: Callable[[Cells], None] | None) -> None:
    if study.space is not None:
        blocks = [values for _, (values,) in study.map(_scorer([op.arguments["values"]], prepare))]
        values = stack_rows(blocks) if sp.issparse(blocks[0]) else np.concatenate(blocks)
        study.shared[op.arguments["name"]] = Shared(study.space.links(op.arguments["n_neighbours"]), values)


def _scorer(
    wanted: list[Op], prepare: Callable[[Cells], None] | None
) -> Callable[[Cells], tuple[int, list[np.ndarray]]]:
    return partial(_score_block, in_order(wanted, settle=False, with_shared=False), wanted, prepare)


def _score_block(
    ordered: list[Op], wanted: list[Op], prepare: Callable[[Cells], None] | None, cells: Cells
) -> tuple[int, list[np.ndarray]]:
    """`ordered` has inputs first. Going by it keeps the calls shallow, and so is pickling, however deep a tree is."""
    if prepare is not None:
        prepare(cells)
    for op in ordered:
        if op.n_users > 1:
            op(cells)
    return len(cells), [op(cells) for op in wanted]
