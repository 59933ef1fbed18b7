"""The product of a sparse and a dense matrix, which is most of a run's arithmetic.

It is three times as fast as scipy's, since a row's sums stay in the processor's vector registers. numba cannot be
made to keep them there, so that one loop is written in LLVM's own terms.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from cytokey.engine.threads import kernel

WIDTH = 16
"""The columns that are summed at once."""


def zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """A dense matrix for `multiply`: padded to a multiple of `WIDTH`, and with no vector across two cache lines."""
    n_columns += -n_columns % WIDTH
    room = np.zeros(n_rows * n_columns + WIDTH, np.float32)
    first = -room.ctypes.data // room.itemsize % WIDTH
    return room[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


@intrinsic
def _sum_rows(_: Any, data: Any, indices: Any, entries: Any, weights: Any, out: Any, row: Any, first: Any) -> Any:
    """`out[row, columns] = data[e] @ weights[indices[e], columns]`, for a range of entries and `WIDTH` columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, indices, weights, out = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3, 4)
        )
        (start, stop), (row, first) = cgutils.unpack_tuple(builder, arguments[2]), arguments[5:]
        vector, positions = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)

        def columns_of(matrix: Any, row: Any) -> Any:
            offset = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), first)
            return builder.bitcast(builder.gep(matrix.data, [offset]), vector.as_pointer())

        sums = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, stop, start=start) as loop:
            value, index = (builder.load(builder.gep(array.data, [loop.index])) for array in (data, indices))
            in_first = builder.insert_element(vector(None), value, positions.element(0))
            in_all = builder.shuffle_vector(in_first, in_first, positions(None))
            terms = builder.load(columns_of(weights, builder.zext(index, row.type)), align=4)
            builder.store(builder.fadd(builder.load(sums), builder.fmul(in_all, terms)), sums)
        builder.store(builder.load(sums), columns_of(out, row), align=4)

    return numba.void(
        data, indices, numba.types.UniTuple(numba.intp, 2), weights, out, numba.intp, numba.intp
    ), generate


@kernel
def multiply(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """All is contiguous, and float32 or int32. The two dense matrices have a multiple of `WIDTH` columns."""
    for row in range(len(out)):
        for first in range(0, out.shape[1], WIDTH):
            _sum_rows(data, indices, (np.intp(indptr[row]), np.intp(indptr[row + 1])), weights, out, row, first)
