"""Averages over the graph in which a neighbour counts as far as it belongs to the level."""

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import dot


def packed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Landmarks' values in the form that `averaged` takes, and a model stores."""
    return (np.column_stack([values, np.ones(len(weights))]) * weights[:, None]).astype(np.float32)


def averaged(links: sp.csr_array, landmarks: np.ndarray, own: np.ndarray, own_weight: np.ndarray | float) -> np.ndarray:
    """The weighted mean of the neighbours' values and a cell's own, whose weight must not be zero."""
    sums = dot(links, landmarks)
    own_weight = np.reshape(own_weight, (-1, 1)).astype(np.float32)
    return (sums[:, :-1] + own_weight * own) / (sums[:, -1:] + own_weight)


def softmax(logs: np.ndarray) -> np.ndarray:
    """By row. The floor keeps float32 clear of subnormal numbers, which are slow."""
    odds = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -40))
    return odds / odds.sum(axis=1, keepdims=True)
