"""The arithmetic behind the larger operations. Fitting does it on its samples too, so it is written on plain arrays."""

from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.sparse import dot, scale_columns, with_data


def detection_chances(counts: sp.csr_array, totals: np.ndarray, depths: np.ndarray) -> sp.csr_array:
    """`1 - (1 - depth / total) ** count`, with a depth for each column."""
    kept = np.repeat((1 / np.maximum(totals, 1e-9)).astype(np.float32), np.diff(counts.indptr))
    scale_columns(with_data(counts, kept), depths)
    values = 1 - kept
    np.log(np.maximum(values, 1e-7, out=values), out=values)
    values *= counts.data
    np.subtract(1, np.exp(values, out=values), out=values)
    # A shallower cell cannot be thinned. Scaling its detections up keeps the mean nearly the same.
    values *= np.maximum(kept, 1, out=kept)
    return with_data(counts, values)


def packed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Landmarks' values in the form that `averaged` takes, and a model stores."""
    return (np.column_stack([values, np.ones(len(weights))]) * weights[:, None]).astype(np.float32)


def averaged(links: sp.csr_array, landmarks: np.ndarray, own: np.ndarray, own_weight: np.ndarray | float) -> np.ndarray:
    """The weighted mean of the neighbours' values and a cell's own, whose weight must not be zero."""
    sums = dot(links, landmarks)
    own_weight = np.reshape(own_weight, (-1, 1)).astype(np.float32)
    return (sums[:, :-1] + own_weight * own) / (sums[:, -1:] + own_weight)


def row_maxima(values: np.ndarray) -> np.ndarray:
    """numpy takes several times as long along short rows as down long columns."""
    return np.ascontiguousarray(values.T).max(axis=0) if values.shape[1] < 32 else values.max(axis=1)


def normalised_exp(logs: np.ndarray) -> np.ndarray:
    """The softmax of each row. The floor keeps float32 clear of subnormal numbers, which are slow."""
    odds = np.exp(np.maximum(logs - row_maxima(logs)[:, None], -40))
    return odds / odds.sum(axis=1, keepdims=True)


def voted(
    points: np.ndarray,
    among: np.ndarray,
    search: NeighbourSearch | None,
    n_voters: int,
    membership: np.ndarray,
    layout: np.ndarray | None,
) -> dict[str, np.ndarray]:
    """The `cluster` that most of a point's nearest are in and, with a layout, its `umap` among those.

    A point that is not `among` those chosen gets -1, and the origin. Without a search there is one cluster.
    """
    cluster, umap = np.where(among, 0, -1).astype(np.int32), np.zeros((len(points), 2), np.float32)
    if search is not None and among.any():
        found, _ = search.nearest(points[among], n_voters)
        found = np.where(found < 0, found[:, :1], found)
        votes = membership[found]
        agreeing = votes[:, :, None] == votes[:, None, :]
        winner = np.arange(len(votes)), agreeing.sum(axis=2).argmax(axis=1)
        cluster[among] = votes[winner]
        if layout is not None:
            pull = agreeing[winner] * 0.5 ** np.arange(n_voters)
            umap[among] = np.einsum("ij,ijk->ik", pull / pull.sum(axis=1, keepdims=True), layout[found])
    return {"cluster": cluster, "umap": umap}


@cache
def term_pairs(n_dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The two entries of [1, point] that each quadratic term multiplies."""
    return np.triu_indices(n_dimensions + 1)


def quadratic_terms(points: np.ndarray) -> np.ndarray:
    """The distinct products of two entries of [1, point]. Terms are rows, and points are columns."""
    n_points, n_dimensions = points.shape
    terms = np.empty((len(term_pairs(n_dimensions)[0]), n_points), points.dtype)
    terms[0], terms[1 : n_dimensions + 1], filled = 1, points.T, n_dimensions + 1
    for first in range(1, n_dimensions + 1):
        others = terms[first : n_dimensions + 1]
        np.multiply(terms[first], others, out=terms[filled : filled + len(others)])
        filled += len(others)
    return terms


def class_posteriors(points: np.ndarray, coefficients: np.ndarray, class_of: np.ndarray, n_classes: int) -> np.ndarray:
    """Points by classes: Bayes' rule over components, each of which belongs to a class and carries its prior."""
    members = (class_of[:, None] == np.arange(n_classes)).astype(np.float32)
    posteriors = np.empty((len(points), n_classes), np.float32)
    step = max(2**17 // coefficients.shape[1], 256)  # Small enough to stay in the cache.
    for start in range(0, len(points), step):
        logs = coefficients @ quadratic_terms(points[start : start + step].astype(np.float64))
        logs -= logs.max(axis=0)
        # The floor keeps float32 clear of subnormal numbers, which are slow.
        densities = np.exp(np.maximum(logs.astype(np.float32), -60))
        densities /= densities.sum(axis=0)
        posteriors[start : start + step] = densities.T @ members
    return posteriors


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each column. A constant column gets a deviation of infinity."""
    shares = (weights / max(weights.sum(), 1e-30)).astype(values.dtype)
    means = shares @ values
    centred = values - means
    deviations = np.sqrt(shares @ np.square(centred, out=centred))
    return means, np.where(deviations > 1e-5 * np.abs(means), deviations, np.inf)


def as_labels(column: pd.Series) -> pd.Series:
    """As text. Cluster numbers become floats where some are missing, and 6.0 should still match "6"."""
    return column.astype(str).str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else column.astype(str)
