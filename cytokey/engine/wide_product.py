"""The product of cells' values with sparse weights that have thousands of columns, as the modes of many sets do."""

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import as_counts, multiply
from cytokey.engine.threads import kernel
from cytokey.engine.vectors import WIDTH, zeros

WIDE_FROM = 32
"""With so many weights to a gene, it is quicker to take each once for several cells, zeros and all."""


def is_wide(weights: sp.csr_array) -> bool:
    return weights.nnz >= WIDE_FROM * weights.shape[0] > 0


def wide_product(values: sp.csr_array, weights: sp.csr_array) -> np.ndarray:
    """`values @ weights` as float32. It is laid out by column, which is how tables are kept and written."""
    by_column = as_counts(weights.T.astype(np.float32))
    out = np.empty((by_column.shape[0], values.shape[0]), np.float32)
    arrays = values.data, values.indices, values.indptr, by_column.data, by_column.indices, by_column.indptr
    _by_tiles(*arrays, zeros(values.shape[1], WIDTH), zeros(len(out), WIDTH), out)
    return out.T


@kernel
def _by_tiles(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    weights: np.ndarray,
    genes: np.ndarray,
    ends: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    for first in range(0, out.shape[1], WIDTH):
        n_cells = min(WIDTH, out.shape[1] - first)
        tile[:] = 0
        for cell in range(n_cells):
            for entry in range(np.uint64(indptr[first + cell]), np.uint64(indptr[first + cell + 1])):
                tile[np.uint32(indices[entry]), cell] += data[entry]
        multiply(weights, genes, ends, tile, sums)
        for column in range(len(out)):
            for cell in range(np.uint64(n_cells)):
                out[column, np.uint64(first) + cell] = sums[column, cell]
