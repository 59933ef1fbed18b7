"""The hand-written loops, against numpy and scipy."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cytokey.engine.nearest import Regions
from cytokey.engine.sparse import as_counts, dot, scale_columns, scale_rows, stack_rows, transposed_dot

SEEDS = st.integers(0, 2**32 - 1)


@given(SEEDS, st.integers(0, 30), st.integers(0, 30), st.sampled_from([(), (0,), (1,), (16,), (20,), (37,), (64,)]))
def test_the_product_is_scipys(seed, n_rows, n_inner, columns):
    rng = np.random.default_rng(seed)
    matrix, dense = sp.csr_array(rng.poisson(0.4, (n_rows, n_inner))), rng.normal(size=(n_inner, *columns))
    np.testing.assert_allclose(dot(matrix, dense), matrix @ dense, atol=1e-5)


@given(SEEDS, st.integers(0, 30), st.integers(0, 30), st.sampled_from([0, 1, 16, 37]))
def test_the_transposed_product_and_scaling_are_scipys(seed, n_rows, n_inner, n_columns):
    rng = np.random.default_rng(seed)
    plain, dense = rng.poisson(0.4, (n_rows, n_inner)).astype(np.float32), rng.normal(size=(n_rows, n_columns))
    np.testing.assert_allclose(transposed_dot(as_counts(plain), dense), plain.T @ dense, atol=1e-5)
    by_row, by_column = rng.normal(size=n_rows), rng.normal(size=n_inner)
    scaled = scale_columns(scale_rows(as_counts(plain), by_row), by_column)
    np.testing.assert_allclose(scaled.toarray(), plain * by_row[:, None] * by_column, atol=1e-5)


@given(SEEDS, st.lists(st.integers(0, 9), min_size=1, max_size=4))
def test_stacked_rows_are_numpys(seed, sizes):
    rng = np.random.default_rng(seed)
    parts = [rng.poisson(0.5, (size, 7)) * rng.choice([1, 0.5]) for size in sizes]
    stacked = stack_rows([sp.csr_array(part.astype(np.float32 if (part % 1).any() else np.int32)) for part in parts])
    np.testing.assert_array_equal(stacked.toarray(), np.vstack(parts))


def test_a_product_of_shapes_that_do_not_fit_is_refused():
    with pytest.raises(ValueError, match="cannot be multiplied"):
        dot(sp.csr_array(np.ones((2, 3))), np.ones((2, 2)))


@given(SEEDS, st.integers(1, 300), st.integers(1, 40), st.integers(1, 101), st.booleans())
def test_the_nearest_points_are_those_of_a_full_sort(seed, n_points, n_axes, n_nearest, has_ties):
    rng = np.random.default_rng(seed)
    points, queries = (rng.normal(size=(n, n_axes)).round(0 if has_ties else 4) for n in (n_points, 9))
    region, searched = rng.integers(6, size=n_points), np.array([rng.permutation(7)[:3] for _ in queries], np.int32)
    found, distances = Regions.of(points, region, 7).nearest(queries, n_nearest, searched)
    for squares, regions, ours, our_squares in zip(
        cdist(queries, points) ** 2, searched, found, distances, strict=True
    ):
        expected, ours = np.sort(squares[np.isin(region, regions)])[:n_nearest], ours[ours >= 0]
        assert len(set(ours)) == len(expected)
        np.testing.assert_allclose([squares[ours], our_squares[: len(ours)]], [expected, expected], 1e-4, 1e-5)
