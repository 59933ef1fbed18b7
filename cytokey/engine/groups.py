"""Sums over groups of cells. Each cell has the number of its group, or -1 if it is in none."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import DTypeLike

_CELLS_AT_ONCE = 16_384


def members_of(group: np.ndarray, n_groups: int, dtype: DTypeLike = np.float64) -> sp.csr_array:
    """Groups by cells, with a 1 for each member. Its products are at least as precise as `dtype`."""
    cells = np.flatnonzero(group >= 0).astype(np.int32)
    return sp.csr_array((np.ones(len(cells), dtype), (group[cells].astype(np.int32), cells)), (n_groups, len(group)))


def sizes_of(group: np.ndarray, n_groups: int) -> np.ndarray:
    return np.bincount(group + 1, minlength=n_groups + 1)[1:]


def sums_of(
    group: np.ndarray, n_groups: int, values: np.ndarray | pd.DataFrame, dtype: DTypeLike = np.float64
) -> np.ndarray:
    """Groups by the columns of `values`."""
    sums = np.zeros((n_groups, *values.shape[1:]))
    for rows, piece in pieces_of(values):
        sums += members_of(group[rows], n_groups, dtype) @ piece
    return sums


def pieces_of(values: np.ndarray | pd.DataFrame) -> Iterator[tuple[slice, np.ndarray]]:
    """Some rows at a time, so that a table of all cells is never copied whole."""
    for start in range(0, len(values), _CELLS_AT_ONCE):
        yield (rows := slice(start, start + _CELLS_AT_ONCE)), np.asarray(values[rows])
