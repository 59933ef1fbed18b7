"""The innermost loops of the kernels, in LLVM's own terms, since numba cannot be made to keep sums in vector registers.

LLVM turns these vectors into whichever instructions the processor has. All arrays are contiguous, with 32-bit values.
"""

from functools import reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

WIDTH = 16
"""The values in a vector."""

AXES_AT_ONCE = 4
"""Each has a sum of its own, so that none waits for another."""

LANES = 32
"""The integers that are compared at once."""

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), LANES)


def zeros(n_rows: int, n_columns: int) -> np.ndarray:
    """A matrix whose rows are padded to whole vectors, none of which lies across two cache lines."""
    n_columns += -n_columns % WIDTH
    room = np.zeros(n_rows * n_columns + WIDTH, np.float32)
    first = -room.ctypes.data // room.itemsize % WIDTH
    return room[first : first + n_rows * n_columns].reshape(n_rows, n_columns)


def _summing(n_columns: int) -> Any:
    """`out[row, columns] = data[e] @ weights[indices[e], columns]`, for a range of entries and so many columns."""
    vector = ir.VectorType(ir.FloatType(), n_columns)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, indices, entries, weights, out, row, first = _unpacked(context, builder, signature, arguments)
        start, stop = cgutils.unpack_tuple(builder, entries)
        sums = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, stop, start=start) as loop:
            value, index = (builder.load(_at(builder, array, loop.index)) for array in (data, indices))
            terms = _load(builder, _at(builder, weights, first, builder.zext(index, row.type)), vector)
            _add_product(builder, sums, _repeated(builder, value, n_columns), terms)
        _store(builder, builder.load(sums), _at(builder, out, first, row))

    @intrinsic
    def sum_rows(_: Any, data: Any, indices: Any, entries: Any, weights: Any, out: Any, row: Any, first: Any) -> Any:
        span = numba.types.UniTuple(numba.intp, 2)
        return numba.void(data, indices, span, weights, out, numba.intp, numba.intp), generate

    return sum_rows


sum_one_vector, sum_two_vectors = _summing(WIDTH), _summing(2 * WIDTH)


@intrinsic
def add_multiple(_: Any, factor: Any, values: Any, row: Any, sums: Any, target: Any, first: Any) -> Any:
    """`sums[target, columns] += factor * values[row, columns]`, for `WIDTH` columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        factor, values, row, sums, target, first = _unpacked(context, builder, signature, arguments)
        terms, place = _load(builder, _at(builder, values, first, row), _FLOATS), _at(builder, sums, first, target)
        product = builder.fmul(_repeated(builder, factor, WIDTH), terms)
        _store(builder, builder.fadd(_load(builder, place, _FLOATS), product), place)

    return numba.void(numba.float32, values, numba.intp, sums, numba.intp, numba.intp), generate


@intrinsic
def square_distances(_: Any, queries: Any, row: Any, tiles: Any, tile: Any, out: Any, first: Any) -> Any:
    """From `queries[row]` to the `WIDTH` points of a tile, which has a row for each axis, into `out[first:]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        queries, row, tiles, tile, out, first = _unpacked(context, builder, signature, arguments)
        n_axes, number = builder.extract_value(queries.shape, 1), row.type
        all_sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(AXES_AT_ONCE)]
        with cgutils.for_range_slice(builder, number(0), n_axes, number(AXES_AT_ONCE)) as (first_axis, _count):
            for offset, sums in enumerate(all_sums):
                axis = builder.add(first_axis, number(offset))
                place = builder.mul(builder.add(builder.mul(tile, n_axes), axis), number(WIDTH))
                own = _repeated(builder, builder.load(_at(builder, queries, axis, row)), WIDTH)
                gaps = builder.fsub(own, _load(builder, _at(builder, tiles, place), _FLOATS))
                _add_product(builder, sums, gaps, gaps)
        _store(builder, reduce(builder.fadd, map(builder.load, all_sums)), _at(builder, out, first))

    return numba.void(queries, numba.intp, tiles, numba.intp, out, numba.intp), generate


@intrinsic
def at_most(_: Any, values: Any, first: Any, bound: Any) -> Any:
    """A bit for `LANES` integers from `values[first]` on, set if it is no more than `bound`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, first, bound = _unpacked(context, builder, signature, arguments)
        some = _load(builder, _at(builder, values, first), _INTEGERS)
        passes = builder.icmp_signed("<=", some, _repeated(builder, bound, LANES))
        return builder.zext(builder.bitcast(passes, ir.IntType(LANES)), ir.IntType(64))

    return numba.uint64(values, numba.intp, numba.int32), generate


@intrinsic
def count_below(_: Any, values: Any, n_values: Any, first: Any, out: Any) -> Any:
    """For `LANES` integers from `values[first]` on: how many of `values[:n_values]` are lower, into `out[first:]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, n_values, first, out = _unpacked(context, builder, signature, arguments)
        some, counts = (
            _load(builder, _at(builder, values, first), _INTEGERS),
            cgutils.alloca_once_value(builder, _INTEGERS(None)),
        )
        with cgutils.for_range(builder, n_values) as loop:
            other = _repeated(builder, builder.load(_at(builder, values, loop.index)), LANES)
            is_lower = builder.zext(builder.icmp_signed("<", other, some), _INTEGERS)
            builder.store(builder.add(builder.load(counts), is_lower), counts)
        _store(builder, builder.load(counts), _at(builder, out, first))

    return numba.void(values, numba.intp, numba.intp, out), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return numba.uint64(numba.uint64), generate


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, numba.types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _at(builder: Any, array: Any, position: Any, row: Any = None) -> Any:
    if row is not None:
        position = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), position)
    return builder.gep(array.data, [position])


def _load(builder: Any, pointer: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4)


def _store(builder: Any, vector: Any, pointer: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)


def _repeated(builder: Any, value: Any, times: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, times)(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, times)(None))


def _add_product(builder: Any, sums: Any, left: Any, right: Any) -> None:
    builder.store(builder.fadd(builder.load(sums), builder.fmul(left, right)), sums)
