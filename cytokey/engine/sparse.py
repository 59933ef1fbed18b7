"""The few sparse operations that scipy does slowly, or only by copying."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cytokey.engine import vectors
from cytokey.engine.threads import kernel, map_parts, map_slices, parallel_map
from cytokey.engine.vectors import WIDTH, add_multiple, lowest_bit, sum_one_vector, sum_two_vectors
from cytokey.errors import DataError

DAMAGED = "The sparse count matrix is damaged: it has entries beyond its last column. Export it again."


def csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n_columns: int) -> sp.csr_array:
    """Wrap three arrays as they are. scipy's constructor would scan them, and copy views of larger arrays."""
    matrix = sp.csr_array((len(indptr) - 1, n_columns), dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


def as_counts(matrix: Any) -> sp.csr_array:
    """Any matrix as CSR with int32 indices and int32 or float32 values, the only forms that kernels compile for."""
    matrix = matrix.tocsr() if sp.issparse(matrix) else _from_dense(np.asarray(matrix))
    data = np.ascontiguousarray(matrix.data, dtype=np.int32 if matrix.dtype == np.int32 else np.float32)
    indices, indptr = (np.ascontiguousarray(array, dtype=np.int32) for array in (matrix.indices, matrix.indptr))
    return csr(data, indices, indptr, matrix.shape[1])


def require_sound(matrix: sp.csr_array) -> sp.csr_array:
    """Refuse column numbers that would lead a compiled loop out of its arrays."""
    if matrix.indices.view(np.uint32).max(initial=0) >= max(matrix.shape[1], 1):
        raise DataError(DAMAGED)
    return matrix


def _from_dense(matrix: np.ndarray) -> sp.csr_array:
    """Several times quicker than scipy's way through coordinates."""
    n_rows, n_columns = matrix.shape
    values = matrix.ravel()
    entries: np.ndarray = np.flatnonzero(values != 0).astype(np.int32 if values.size < 2**31 else np.int64)
    ends = np.searchsorted(entries, np.arange(n_rows + 1, dtype=entries.dtype) * n_columns)
    return csr(values[entries].astype(np.float32, copy=False), entries % n_columns, ends, n_columns)


def row_range(matrix: sp.csr_array, rows: slice) -> sp.csr_array:
    """Consecutive rows, as a view."""
    indptr = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return csr(matrix.data[entries], matrix.indices[entries], indptr - indptr[0], matrix.shape[1])


def stack_rows(parts: list[sp.csr_array]) -> sp.csr_array:
    """One below the other, copied on the run's threads."""
    if len(parts) == 1:
        return parts[0]
    parts = list(map(as_counts, parts))
    starts = np.cumsum([0, *(part.nnz for part in parts)])
    dtype = np.int32 if all(part.dtype == np.int32 for part in parts) else np.float32
    data, indices = np.empty(starts[-1], dtype), np.empty(starts[-1], np.int32)

    def copy(number: int) -> np.ndarray:
        part, entries = parts[number], slice(starts[number], starts[number + 1])
        data[entries], indices[entries] = part.data[: part.nnz], part.indices[: part.nnz]
        return part.indptr[1:] + entries.start

    indptr = np.concatenate([[0], *parallel_map(copy, range(len(parts)))])
    return csr(data, indices, indptr.astype(np.int32), parts[0].shape[1])


def select_columns(matrix: sp.csr_array, slot_of_column: np.ndarray, n_slots: int) -> sp.csr_array:
    """Move each column to its slot, summing those that share one and dropping those at -1.

    The result is float32 with sorted indices, so that no later sum depends on how the input was stored.
    """

    def select(rows: slice) -> sp.csr_array:
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        room = int(indptr[-1] - indptr[0]) + 1
        values, slots, ends = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(indptr), np.int32)
        sums, filled = np.zeros(n_slots, np.float32), np.zeros(n_slots // 64 + 1, np.uint64)
        _select(matrix.data, matrix.indices, indptr, slot_of_column, sums, filled, values, slots, ends)
        for buffer in (values, slots):
            buffer.resize(ends[-1], refcheck=False)  # Shrinks in place, where a slice would hold on to it all.
        return csr(values, slots, ends, n_slots)

    return stack_rows(map_parts(select, matrix.shape[0]))


def row_sums(matrix: sp.csr_array, column_weights: np.ndarray) -> np.ndarray:
    """`matrix @ column_weights` in float64, without the converted copy of the matrix that scipy would make."""
    sums, weights = np.empty(matrix.shape[0]), np.ascontiguousarray(column_weights, dtype=np.float64)
    plain = bool(np.all(weights == 1))

    def add(rows: slice) -> None:
        _row_sums(matrix.data, matrix.indices, matrix.indptr[rows.start : rows.stop + 1], weights, plain, sums[rows])

    map_parts(add, matrix.shape[0])
    return sums


def weighted_moments(matrix: sp.csr_array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and variance. The sums are float64, so small values such as logs lose nothing."""
    shares = weights / max(weights.sum(dtype=np.float64), 1e-30)

    def add(rows: slice) -> np.ndarray:
        block = row_range(matrix, rows)
        values = block.data.astype(np.float64)
        return np.stack([with_data(block, power).T @ shares[rows] for power in (values, values * values)])

    means, squares = np.sum(map_slices(add, matrix.shape[0], 4096), axis=0)
    return means, np.maximum(squares - means**2, 0)


def scale_rows(matrix: sp.csr_array, factors: np.ndarray) -> sp.csr_array:
    """As a new matrix of float32."""
    factors, scaled = np.ascontiguousarray(factors, np.float32), np.empty(len(matrix.data), np.float32)

    def scale(rows: slice) -> None:
        _scale_rows(matrix.data, matrix.indptr[rows.start : rows.stop + 1], factors[rows], scaled)

    map_parts(scale, matrix.shape[0])
    return with_data(matrix, scaled)


def scale_columns(matrix: sp.csr_array, factors: np.ndarray) -> sp.csr_array:
    """In place, in a matrix of float32."""
    _scale_columns(matrix.data, matrix.indices, np.ascontiguousarray(factors, np.float32))
    return matrix


def with_data(matrix: sp.csr_array, data: np.ndarray) -> sp.csr_array:
    """The same pattern of entries, holding other values."""
    return csr(data, matrix.indices, matrix.indptr, matrix.shape[1])


def dot(matrix: sp.csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense` as float32, on the run's threads."""
    if matrix.shape[1] != len(dense):
        raise ValueError(f"A matrix of shape {matrix.shape} cannot be multiplied by one of {dense.shape}.")
    matrix, n_columns = as_counts(matrix), dense.shape[1] if dense.ndim == 2 else 1
    weights = vectors.zeros(len(dense), n_columns)
    weights[:, :n_columns] = dense.reshape(len(dense), n_columns)
    data, out = matrix.data.astype(np.float32, copy=False), np.empty((matrix.shape[0], weights.shape[1]), np.float32)

    def of(rows: slice) -> None:
        multiply(data, matrix.indices, matrix.indptr[rows.start : rows.stop + 1], weights, out[rows])

    map_slices(of, len(out), 4096)
    return np.ascontiguousarray(out[:, :n_columns]).reshape(len(out), *dense.shape[1:])


def transposed_dot(matrix: sp.csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix.T @ dense`, for two matrices of float32."""
    if matrix.shape[0] != len(dense):
        raise ValueError(f"A matrix of shape {matrix.shape[::-1]} cannot be multiplied by one of {dense.shape}.")
    values, sums = vectors.zeros(*dense.shape), vectors.zeros(matrix.shape[1], dense.shape[1])
    values[:, : dense.shape[1]] = dense
    _add_to_columns(matrix.data, matrix.indices, matrix.indptr, values, sums)
    return sums[:, : dense.shape[1]]


def dense_product(left: sp.csr_array, right: sp.csr_array, columns: np.ndarray) -> np.ndarray:
    """`left @ right[:, columns]` as a dense matrix. The columns must be distinct."""
    # Other columns land in one spare slot, which costs less than a branch for each entry.
    slot_of_column = np.full(right.shape[1], len(columns), np.uint32)
    slot_of_column[columns] = np.arange(len(columns))
    out = np.zeros((left.shape[0], len(columns) + 1), np.float32)
    _dense_product(left.data, left.indices, left.indptr, right.data, right.indices, right.indptr, slot_of_column, out)
    return out[:, :-1]


def dense_rows(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows][:, columns]` as a dense matrix."""
    steps = np.arange(len(rows) + 1, dtype=np.int32)
    picker = csr(np.ones(len(rows), np.float32), rows.astype(np.int32), steps, matrix.shape[0])
    return np.ascontiguousarray(dense_product(picker, matrix, columns))


def log_excess(matrix: sp.csr_array, table: np.ndarray, index: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """For each row, the sum over its entries of what `log((entry + slack) / (table[index] + slack))` has beyond 1."""
    sums, table = np.empty(matrix.shape[0], np.float32), np.ascontiguousarray(table, np.float32)
    _log_excess(
        matrix.data, matrix.indices, matrix.indptr, table, index.astype(np.intp), slack.astype(np.float32), sums
    )
    return sums


# Kernels index with unsigned integers, which spares numba a test for negative indices at every step.


@kernel
def _select(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    slot_of_column: np.ndarray,
    sums: np.ndarray,
    filled: np.ndarray,
    values: np.ndarray,
    slots: np.ndarray,
    ends: np.ndarray,
) -> None:
    for row in range(len(indptr) - 1):
        start = hits = np.uint64(ends[row])
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            # Always write, and keep by advancing: a branch here would be mispredicted all the time.
            slot = slot_of_column[np.uint32(indices[entry])]
            slots[hits], values[hits] = slot, data[entry]
            hits += np.uint64(slot >= 0)
        n_amiss = 0
        for hit in range(start + np.uint64(1), hits):
            n_amiss += (slots[hit] <= slots[hit - np.uint64(1)]) | (values[hit] == 0)
        if n_amiss == 0 and (hits == start or values[start] != 0):  # In order already.
            ends[row + 1] = hits
            continue
        for hit in range(start, hits):
            target = np.uint64(slots[hit])
            sums[target] += values[hit]
            filled[target >> np.uint64(6)] |= np.uint64(1) << (target & np.uint64(63))
        end = start
        for word in range(len(filled)):
            bits, filled[word] = filled[word], 0
            while bits:
                target = np.uint64(word * 64) + lowest_bit(bits)
                slots[end], values[end] = target, sums[target]
                end += np.uint64(sums[target] != 0)
                sums[target] = 0
                bits &= bits - np.uint64(1)
        ends[row + 1] = end


@kernel
def multiply(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Three times as fast as scipy's product. The two dense matrices have a multiple of `WIDTH` columns."""
    for row in range(len(out)):
        entries = np.intp(indptr[row]), np.intp(indptr[row + 1])
        for first in range(0, out.shape[1] - WIDTH, 2 * WIDTH):
            sum_two_vectors(data, indices, entries, weights, out, row, first)
        if out.shape[1] % (2 * WIDTH):
            sum_one_vector(data, indices, entries, weights, out, row, out.shape[1] - WIDTH)


@kernel
def _add_to_columns(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(values)):
        for first in range(0, values.shape[1], WIDTH):
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                add_multiple(data[entry], values, row, sums, indices[entry], first)


@kernel
def _scale_rows(data: np.ndarray, indptr: np.ndarray, factors: np.ndarray, scaled: np.ndarray) -> None:
    for row in range(len(factors)):
        factor = factors[row]
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            scaled[entry] = factor * np.float32(data[entry])


@kernel
def _scale_columns(data: np.ndarray, indices: np.ndarray, factors: np.ndarray) -> None:
    for entry in range(len(data)):
        data[entry] *= factors[np.uint32(indices[entry])]


@kernel
def _row_sums(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, weights: np.ndarray, plain: bool, sums: np.ndarray
) -> None:
    for row in range(len(sums)):
        total = 0.0
        if plain:
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += data[entry]
        else:
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += data[entry] * weights[np.uint32(indices[entry])]
        sums[row] = total


@kernel
def _dense_product(
    left_data: np.ndarray,
    left_indices: np.ndarray,
    left_indptr: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    slot_of_column: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        target = out[row]
        for link in range(np.uint64(left_indptr[row]), np.uint64(left_indptr[row + 1])):
            weight, other = left_data[link], left_indices[link]
            for entry in range(np.uint64(indptr[other]), np.uint64(indptr[other + 1])):
                target[slot_of_column[np.uint32(indices[entry])]] += weight * data[entry]


@kernel
def _log_excess(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    table: np.ndarray,
    index: np.ndarray,
    slack: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(sums)):
        expected, product, total = table[index[row]], np.float64(1), np.float64(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            ratio = (data[entry] + slack[row]) / (np.float32(np.e) * (expected[np.uint32(indices[entry])] + slack[row]))
            product *= max(ratio, np.float32(1))
            if product > 1e200:  # One log for many entries.
                total, product = total + np.log(product), np.float64(1)
        sums[row] = total + np.log(product)
