"""Cuts a count matrix into blocks, wherever it is kept: in memory, on disk or in a Dask array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from cytokey.engine.cluster import active_client, cluster_map, dask_blocks, is_dask
from cytokey.engine.study import Rows, block_slices, memory_blocks
from cytokey.engine.threads import parallel_map
from cytokey.errors import DataError
from cytokey.io.stored_matrices import StreamedMatrix, backing_of
from cytokey.io.streaming import OnDisk


def matrices_of(adata: AnnData) -> dict[str | None, Any]:
    """The layers by name, and `X` under None."""
    found = {
        name.partition("/")[2] or None: matrix
        for name, matrix in OnDisk.of(adata).matrices.items()
        if name.startswith(("X", "layers/"))
    }
    if (not adata.isbacked or "X" in adata.file) and (matrix := adata.X) is not None:
        found[None] = matrix
    found |= {name: layer for name, layer in adata.layers.items() if name is not None}  # anndata 0.14 lists X.
    return {name: backing_of(matrix) or matrix for name, matrix in found.items()}


def raw_matrix(adata: AnnData) -> Any | None:
    return OnDisk.of(adata).matrices.get("raw/X") if adata.raw is None else backing_of(adata.raw.X) or adata.raw.X


def blocks_of(matrix: Any, name: str) -> list[Rows]:
    """Blocks of bounded size. Those of a file are cut as they would be in memory, and so give the same results."""
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"{name} holds {matrix.dtype} values. Convert them to numbers.")
    if is_dask(matrix):
        return dask_blocks(matrix)
    if not isinstance(matrix, StreamedMatrix):
        return memory_blocks(matrix)
    sizes = np.cumsum(np.append(0, matrix.row_sizes())) * (4 if matrix.layout == "dense" else 8)
    return [matrix[rows] for rows in block_slices(sizes)]


def mapper_for(matrix: Any) -> Callable[..., Iterator[Any]]:
    """The active Dask client, for a matrix that its workers can read for themselves. Else this process's threads."""
    client = active_client()
    if client is None or is_in_memory(matrix):
        return parallel_map
    if by_gene := [file.store.path for file in getattr(matrix, "files", ()) if file.layout == "csc"]:
        raise DataError(
            f"{by_gene[0]} stores its counts by gene (CSC), so Dask workers cannot read blocks of cells from it. "
            "Save it after `adata.X = adata.X.tocsr()`, or run without a cluster."
        )
    return partial(cluster_map, client)


def is_in_memory(matrix: Any) -> bool:
    return not (isinstance(matrix, StreamedMatrix) or is_dask(matrix))
