"""Which cells a fit uses: those that a step looks at, and bounded samples that can stand for them."""

import numpy as np

from cytokey.engine import ops
from cytokey.engine.numerics import as_labels
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.errors import DataError, suggestion
from cytokey.spec.step import Builder, Start


def add_population(builder: Builder, node_id: str, start: Start | None) -> str:
    """Add the node that gives each cell's weight: 1, or what a column of `obs` says. An empty cell has none."""
    return builder.add(node_id, fit_population, {"start": start}, (start.column,) if start else ())


def fit_population(context: Context, start: Start | None) -> Op:
    weights = ops.narrow(ops.fact("has counts"), "float32")
    if start is None:
        return weights
    if wanted := list(map(str, start.values)):
        labels = set(as_labels(context.study.obs[start.column].drop_duplicates()))
        if (absent := next((value for value in wanted if value not in labels), None)) is not None:
            raise DataError(f"No cell has {absent!r} in obs[{start.column!r}]. {suggestion(absent, sorted(labels))}")
    return weights * ops.metadata(start.column, wanted)


def inclusion_probabilities(priority: np.ndarray, size: float) -> np.ndarray:
    """Probabilities in proportion to `priority`, capped at 1, that sum to `size` if there are enough cells."""
    if np.count_nonzero(priority) <= size:
        return (priority > 0).astype(np.float64)
    certain = np.zeros(len(priority), bool)
    while True:
        rest = priority.sum(where=~certain, dtype=np.float64)
        probabilities = priority * ((size - certain.sum()) / max(rest, 1e-300))
        newly_certain = ~certain & (probabilities > 1)
        if not newly_certain.any():
            return np.where(certain, 1, probabilities)
        certain |= newly_certain


def draw(priority: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw about `size` cells, favouring those of high priority and never those of none.

    Returns their ascending positions, and how many cells each stands for. Up to `size`, all are taken.
    """
    probabilities = inclusion_probabilities(priority, size)
    rows = np.flatnonzero(rng.random(len(priority)) < probabilities)
    return rows, 1 / probabilities[rows]


def balanced(groups: np.ndarray) -> np.ndarray:
    """The priority that gives each group an equal part of a sample. `groups` is cells by groups."""
    return groups @ (1 / np.maximum(groups.sum(axis=0), 1))
