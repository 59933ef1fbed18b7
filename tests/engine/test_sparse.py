import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cytokey.engine import sparse
from cytokey.engine.wide_product import is_wide, wide_product

matrices = arrays(
    np.int32, st.tuples(st.integers(1, 12), st.integers(1, 140)), elements=st.integers(0, 5), fill=st.just(0)
)


@given(matrices, st.integers(0, 99), st.sampled_from([np.int32, np.float32, np.uint8, np.float64]))
def test_selecting_columns_sums_duplicates_and_sorts(dense, seed, dtype):
    slots = np.random.default_rng(seed).integers(-1, 70, dense.shape[1]).astype(np.int32)
    selected = sparse.select_columns(sparse.as_counts(sp.csc_array(dense.astype(dtype))), slots, 70)
    expected = sp.csr_array(dense @ (slots[:, None] == np.arange(70)))
    assert selected.indices.tolist() == expected.indices.tolist()
    assert selected.indptr.tolist() == expected.indptr.tolist()
    assert selected.data.tolist() == expected.data.tolist()


def test_selecting_merges_repeated_entries_and_drops_stored_zeros():
    messy = sparse.csr(
        np.array([1, 0, 2, 4], np.int32), np.array([2, 1, 2, 0], np.int32), np.array([0, 4], np.int32), 3
    )
    selected = sparse.select_columns(messy, np.arange(3, dtype=np.int32), 3)
    assert (selected.indices.tolist(), selected.data.tolist()) == ([0, 2], [4, 3])


@pytest.mark.parametrize("zero", range(3))
def test_selecting_drops_a_stored_zero_among_ordered_entries(zero):
    ordered = sparse.csr(np.int32(np.arange(3) != zero), np.arange(3, dtype=np.int32), np.array([0, 3], np.int32), 3)
    selected = sparse.select_columns(ordered, np.arange(3, dtype=np.int32), 3)
    assert selected.indices.tolist() == [column for column in range(3) if column != zero]


@given(matrices, st.integers(0, 99))
def test_products_and_moments_agree_with_dense_arithmetic(dense, seed):
    rng, matrix = np.random.default_rng(seed), sparse.as_counts(dense)
    left = rng.random((5, len(dense))) * (rng.random((5, len(dense))) < 0.5)
    columns, weights = rng.permutation(dense.shape[1])[:7], rng.random(len(dense))
    product = sparse.dense_product(sparse.as_counts(left), matrix, columns)
    np.testing.assert_allclose(product, (left @ dense)[:, columns], rtol=1e-5)

    kept = rng.random(dense.shape[1]) < 0.7
    np.testing.assert_array_equal(sparse.row_sums(matrix, kept), dense @ kept)

    means, variances = sparse.weighted_moments(matrix, weights)
    np.testing.assert_allclose(means, np.average(dense, axis=0, weights=weights))
    np.testing.assert_allclose(variances, np.average((dense - means) ** 2, axis=0, weights=weights), atol=1e-9)


@pytest.mark.parametrize("rows", [slice(0, 3), slice(40, 42)])
def test_a_range_of_rows_is_a_view(rows):
    matrix = sparse.as_counts(np.arange(500).reshape(100, 5))
    view = sparse.row_range(matrix, rows)
    assert np.shares_memory(view.data, matrix.data)
    np.testing.assert_array_equal(view.toarray(), matrix[rows].toarray())


@pytest.mark.parametrize("n_cells", [0, 1, 16, 37])
def test_a_product_with_many_columns_matches_scipys(n_cells):
    rng = np.random.default_rng(n_cells)
    values = sparse.as_counts(rng.poisson(0.5, (n_cells, 9)))
    weights = sparse.as_counts(rng.normal(size=(9, 70)) * (rng.random((9, 70)) < 0.8))
    assert is_wide(weights)
    np.testing.assert_allclose(wide_product(values, weights), (values @ weights).toarray(), atol=1e-5)
