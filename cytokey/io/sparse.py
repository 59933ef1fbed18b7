"""Building and cutting CSR matrices without a second copy, which would take as much memory as dense counts."""

import numpy as np
import scipy.sparse as sp

_CHUNK = 2**17


class RowStack:
    """Collects dense blocks of rows, in the narrowest types that hold them, and joins them into one CSR matrix."""

    def __init__(self, n_columns: int) -> None:
        self.n_columns = n_columns
        self._data: list[np.ndarray] = []
        self._indices: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []

    def add(self, dense: np.ndarray) -> None:
        places = np.flatnonzero(dense != 0)
        data = as_counts(dense.ravel()[places])
        if data.dtype.kind == "i" and data.min(initial=0) >= 0:
            data = data.astype(np.min_scalar_type(data.max(initial=0)))
        starts = np.arange(len(dense) + 1) * self.n_columns
        lengths = np.diff(np.searchsorted(places, starts))
        places -= np.repeat(starts[:-1], lengths)
        self._data.append(data)
        self._indices.append(places.astype(np.min_scalar_type(self.n_columns)))
        self._lengths.append(lengths)

    def joined(self) -> sp.csr_matrix:
        indptr = np.cumsum(np.concatenate([[0], *self._lengths]))
        indices = np.concatenate(self._indices, dtype=np.int32)
        self._indices.clear()
        dtype = np.float32 if any(data.dtype.kind == "f" for data in self._data) else np.int32
        data = np.concatenate(self._data, dtype=dtype)
        return sp.csr_matrix((data, indices, indptr), shape=(len(indptr) - 1, self.n_columns))


def as_counts(values: np.ndarray) -> np.ndarray:
    """The values as int32 if they are all whole numbers, and otherwise as float32."""
    with np.errstate(invalid="ignore", over="ignore"):
        whole = values.astype(np.int32, copy=False)
        return whole if whole is values or np.array_equal(whole, values) else values.astype(np.float32, copy=False)


def keep_rows(matrix: sp.csr_matrix, kept: np.ndarray) -> sp.csr_matrix:
    """The rows where `kept` is true. This uses up `matrix`."""
    if kept.all():
        return matrix
    for row in np.flatnonzero(~kept):
        matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]] = 0
    matrix.eliminate_zeros()
    indptr = matrix.indptr[np.append(kept, True)]
    return sp.csr_matrix((matrix.data, matrix.indices, indptr), shape=(len(indptr) - 1, matrix.shape[1]))


def keep_columns(matrix: sp.csr_matrix, kept: np.ndarray) -> sp.csr_matrix:
    """The columns where `kept` is true. This uses up `matrix`."""
    if kept.all():
        return matrix
    new_column = np.where(kept, np.cumsum(kept) - 1, -1).astype(matrix.indices.dtype)
    for start in range(0, matrix.nnz, _CHUNK):
        indices = matrix.indices[start : start + _CHUNK]
        indices[:] = new_column.take(indices)
        matrix.data[start : start + _CHUNK][indices < 0] = 0
    matrix.eliminate_zeros()
    data = as_counts(matrix.data)  # Whole numbers again, if only the proteins had decimals.
    return sp.csr_matrix((data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], int(kept.sum())))
