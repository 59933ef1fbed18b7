"""The operations that score cells.

Saved models name them by version: one that has been released never changes, and a new one takes the next number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.numerics import (
    as_labels,
    averaged,
    class_posteriors,
    detection_chances,
    normalised_exp,
    row_maxima,
    voted,
)
from cytokey.engine.op import UFUNCS, operation
from cytokey.engine.sparse import csr, dense_product, dot, log_excess, scale_columns, with_data
from cytokey.engine.threads import map_slices
from cytokey.engine.tree import Tree
from cytokey.engine.unmixing import unmixed
from cytokey.engine.wide_product import is_wide, wide_product
from cytokey.errors import DataError

_REDUCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sum": lambda rows: rows.sum(axis=1),
    "squares": lambda rows: np.einsum("ij,ij->i", rows, rows),
    "max": row_maxima,
    "argmax": lambda rows: rows.argmax(axis=1),
}


# What is known of the cells


@operation
def select(cells: Cells, features: np.ndarray, depth: float) -> sp.csr_array:
    """RNA counts scaled to a total of `depth`, and proteins as they are, but not below zero."""
    return cells.scaled(features, depth)


@operation
def intensities(cells: Cells, features: np.ndarray) -> np.ndarray:
    """Proteins as they were written, even below zero."""
    return cells.select(features).toarray()


@operation
def detect(cells: Cells, features: np.ndarray, depths: np.ndarray) -> sp.csr_array:
    """The chance that each gene would still be detected if the cell's counts were thinned to that gene's depth."""
    return detection_chances(cells.select(features), cells.totals, depths)


@operation
def pool(cells: Cells, optional: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted sums of the counts of features that a model can do without: data that lacks them is not refused."""
    return dot(cells.select(optional), weights)


@operation
def pool_measured(cells: Cells, optional: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sums of the weights of those features that the data measures, as the same row for every cell."""
    is_measured = np.isin(optional, cells.columns.feature_of_column)
    return np.broadcast_to(weights[is_measured].sum(axis=0), (len(cells), weights.shape[1]))


@operation
def weigh(cells: Cells, optional: np.ndarray, weights: np.ndarray) -> sp.csr_array:
    """The counts of features that a model can do without, each times its weight."""
    return scale_columns(cells.select(optional), weights)


@operation
def fact(cells: Cells, name: str) -> np.ndarray:
    """Each cell's RNA `total`, its `batch` number, or whether it `has counts` of any kind."""
    return cells.totals if name == "total" else cells.batch if name == "batch" else ~cells.is_empty


@operation
def metadata(cells: Cells, column: str, labels: list[str]) -> np.ndarray:
    """Whether a column of `obs` has one of these labels or, without any, the probability that it holds."""
    values = cells.obs[column]
    if labels:
        return as_labels(values).isin(labels).to_numpy(np.float32)
    if not pd.api.types.is_numeric_dtype(values) or not values.astype(float).between(0, 1 + 1e-5).all():
        raise DataError(
            f"obs[{column!r}] must hold a probability from 0 to 1 for every cell. "
            "If it holds labels, name the ones to type in the step's `start.values`."
        )
    return values.to_numpy(np.float32)


@operation
def label_number(cells: Cells, column: str, labels: list[str]) -> np.ndarray:
    """The position among these labels of a cell's own in a column of `obs`, or -1."""
    codes, values = pd.factorize(cells.obs[column])
    return np.append(pd.Index(labels).get_indexer(as_labels(pd.Series(values))), -1)[codes]


@operation
def constant(cells: Cells, value: np.ndarray) -> np.ndarray:
    """The same value, or row, for every cell."""
    return np.broadcast_to(value, (len(cells), *np.shape(value)))


# Arithmetic and arrangement


@operation
def arithmetic(cells: Cells, function: str, terms: tuple[Any, ...]) -> Any:
    """A function of numpy, value by value. A cell's one value serves its whole row, and a constant row every cell."""
    if function in ("log1p", "sqrt") and sp.issparse(terms[0]):  # These leave zeros as they are.
        data = terms[0].data  # numpy has vector instructions for log, and on most processors none for log1p.
        return with_data(terms[0], np.sqrt(data) if function == "sqrt" else np.log(data := data + 1, out=data))
    return UFUNCS[function](*(term.toarray() if sp.issparse(term) else term for term in terms))


@operation
def linear(cells: Cells, values: Any, weights: Any, offset: np.ndarray | None = None) -> np.ndarray:
    """`values @ weights + offset`. Either matrix may be sparse."""
    if sp.issparse(weights) and is_wide(weights):
        product = wide_product(values, weights)
    elif sp.issparse(weights):
        product = dense_product(values, weights, np.arange(weights.shape[1]))
    else:
        product = dot(values, weights) if sp.issparse(values) else values @ weights
    return product if offset is None else np.add(product, offset, out=product)


@operation
def rescale(cells: Cells, values: np.ndarray, low: np.ndarray, high: np.ndarray, among: Any = True) -> np.ndarray:
    """How far values have come from `low` to `high`, from 0 to 1. A cell that is not `among` those chosen has 0."""
    shares = values - low
    shares /= high - low
    shares[~np.broadcast_to(among, len(shares))] = 0
    return np.clip(shares, 0, 1, out=shares)


@operation
def interpolate(cells: Cells, values: np.ndarray, inputs: list[float], outputs: list[float]) -> np.ndarray:
    """A function of straight pieces."""
    return np.interp(values, inputs, outputs).astype(np.float32)


@operation
def summarise(cells: Cells, values: np.ndarray, how: str) -> np.ndarray:
    """Each row's `sum`, sum of `squares`, `max` or `argmax`."""
    return _REDUCTIONS[how](values)


@operation
def excess(cells: Cells, values: sp.csr_array, table: np.ndarray, index: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """How far values exceed each cell's row of a table: the sum of `log((value + slack) / (row + slack))` beyond 1."""
    return log_excess(values, table, index, slack)


@operation
def lookup(cells: Cells, table: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Each cell's row of a table. -1 is the last."""
    return table.take(index.astype(np.intp, copy=False), axis=0)


@operation
def pick(cells: Cells, values: Any, which: Any) -> np.ndarray:
    """A part of a result by its name, one column by its number, or each cell's own column."""
    if isinstance(which, str):
        return values[which]
    return values[np.arange(len(values)), which] if np.ndim(which) else values[:, which].copy()


@operation
def arrange(cells: Cells, parts: tuple[np.ndarray, ...], columns: np.ndarray | None = None) -> np.ndarray:
    """The parts side by side or, of those, the given columns. Column -1 is all zeros."""
    joined = np.column_stack(parts) if len(parts) > 1 or parts[0].ndim == 1 else parts[0]
    if columns is None:
        return joined
    chosen = np.zeros((len(joined), len(columns)), joined.dtype)
    chosen[:, columns >= 0] = joined[:, columns[columns >= 0]]
    return chosen


@operation
def narrow(cells: Cells, values: np.ndarray, dtype: str) -> np.ndarray:
    """The values in another type of number."""
    return values.astype(np.dtype(dtype), casting="same_kind")


# Neighbours


@operation
def link(
    cells: Cells, points: np.ndarray, search: NeighbourSearch, n_neighbours: int, targets: np.ndarray, n_landmarks: int
) -> sp.csr_array:
    """Cells by landmarks: equal weights on the nearest, which sum to 1. An empty cell has none."""
    found, _ = search.nearest(points, n_neighbours)
    return _links(found, np.ones(found.shape), ~cells.is_empty, targets, n_landmarks)


@operation
def link_by_closeness(
    cells: Cells,
    points: np.ndarray,
    search: NeighbourSearch,
    n_neighbours: int,
    targets: np.ndarray,
    n_landmarks: int,
    reach: float,
) -> sp.csr_array:
    """Like `link`, but a weight falls by a factor of e with each `reach` of squared distance beyond the nearest."""
    found, distances = search.nearest(points, n_neighbours)
    beyond = np.where(found >= 0, distances - distances[:, :1], 0)
    return _links(found, np.exp(-beyond / np.float32(reach)), ~cells.is_empty, targets, n_landmarks)


@operation
def neighbour_average(
    cells: Cells, links: sp.csr_array, landmarks: np.ndarray, own: Any, own_weight: Any
) -> np.ndarray:
    """The weighted mean of the linked landmarks' values, as `packed`, and a cell's own."""
    return averaged(links, landmarks, own, own_weight)


@operation
def vote(
    cells: Cells,
    points: np.ndarray,
    among: np.ndarray,
    search: NeighbourSearch | None,
    n_voters: int,
    membership: np.ndarray,
    layout: np.ndarray | None,
) -> dict[str, np.ndarray]:
    """The `cluster` of most of a cell's nearest points, and its `umap` among those."""
    return voted(points, among, search, n_voters, membership, layout)


@operation
def sum_nearby(cells: Cells, values: Any, name: str, n_neighbours: int) -> np.ndarray:
    """The sum of the values of a cell's physical neighbours. `executor.nearby` adds it, and has it worked out.

    What is left to do here is for cells that lie nowhere.
    """
    return np.zeros(values.shape, np.float32)


@operation
def one_hot(cells: Cells, index: np.ndarray, n_columns: int, values: Any = 1) -> sp.csr_array:
    """Each cell's value in the column that its index names, as a sparse matrix. An index of -1 gives an empty row."""
    has_one = index >= 0
    data = np.broadcast_to(values, len(index))[has_one].astype(np.float32)
    ends = np.concatenate([[0], np.cumsum(has_one)]).astype(np.int32)
    return csr(data, index[has_one].astype(np.int32), ends, n_columns)


@operation
def unmix(
    cells: Cells,
    counts: sp.csr_array,
    own: np.ndarray,
    supply: np.ndarray,
    profiles: np.ndarray,
    sizes: np.ndarray,
    odds: np.ndarray,
) -> dict[str, np.ndarray]:
    """How each cell's counts divide between its own kind and those of its neighbours: see `unmixed`."""
    return unmixed(counts, own, supply, profiles, sizes, odds)


# Probabilities and calls


@operation
def softmax(cells: Cells, logs: np.ndarray) -> np.ndarray:
    """Each row as probabilities."""
    return normalised_exp(logs)


@operation
def gaussians(
    cells: Cells,
    points: np.ndarray,
    among: np.ndarray,
    coefficients: np.ndarray,
    class_of: np.ndarray,
    priors: np.ndarray,
) -> np.ndarray:
    """Cells by classes: Bayes' rule over a mixture. A cell that is not `among` those chosen keeps the priors."""
    posteriors, active = np.tile(priors, (len(points), 1)), np.flatnonzero(among)

    def classify(part: slice) -> None:
        posteriors[active[part]] = class_posteriors(points[active[part]], coefficients, class_of, len(priors))

    map_slices(classify, len(active))
    return posteriors


@operation
def descend(cells: Cells, joint: np.ndarray, parents: dict[str, str], threshold: float) -> dict[str, np.ndarray]:
    """The `best` and the `confident` call down a tree of types, and the latter's `probability`."""
    return Tree(parents).calls(joint, threshold)


def _links(
    found: np.ndarray, weights: np.ndarray, among: np.ndarray, targets: np.ndarray, n_landmarks: int
) -> sp.csr_array:
    linked = (found >= 0) & among[:, None]
    shares = weights / np.maximum(weights.sum(axis=1, where=linked, keepdims=True), 1e-30)
    ends = np.concatenate([[0], np.cumsum(linked.sum(axis=1))]).astype(np.int32)
    return csr(shares[linked].astype(np.float32), targets[found[linked]].astype(np.int32), ends, n_landmarks)
