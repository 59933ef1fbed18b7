"""Cuts a count matrix into blocks, wherever it is kept: in memory, on disk or in a Dask array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from anndata import AnnData

from cytokey.engine.cluster import active_client, cluster_map, dask_blocks, is_dask
from cytokey.engine.study import Rows, block_slices, bytes_before_rows, memory_blocks
from cytokey.engine.threads import parallel_map
from cytokey.errors import DataError
from cytokey.io.streaming import StoredMatrix, StoredRows, StreamedData, backing_of


def matrices_of(adata: AnnData) -> dict[str | None, Any]:
    """The layers by name, and `X` under None. A matrix of streamed data is a list, with a part for each file."""
    found: dict[str | None, Any] = {}
    if isinstance(adata, StreamedData):
        names = {name: name.removeprefix("layers/") for name in adata.stored if name.startswith("layers/")}
        found = {layer: adata.matrices(name) for name, layer in names.items()}
        if "X" in adata.stored:
            found[None] = adata.matrices("X")
    if (not adata.isbacked or "X" in adata.file) and (matrix := adata.X) is not None:
        found[None] = matrix
    return found | {name: layer for name, layer in adata.layers.items() if name is not None}  # anndata 0.14 lists X.


def raw_matrix(adata: AnnData) -> Any | None:
    if adata.raw is not None:
        return adata.raw.X
    return adata.stored.get("raw/X") if isinstance(adata, StreamedData) else None


def blocks_of(matrix: Any, name: str) -> list[Rows]:
    """Blocks of bounded size. Those of a file are cut as they would be in memory, and so give the same results."""
    parts = matrix if isinstance(matrix, list) else [backing_of(matrix) or matrix]
    for part in parts:
        if part.dtype.kind not in "biuf":
            raise DataError(f"{name} holds {part.dtype} values. Convert them to numbers.")
    return [block for part in parts for block in _blocks(part)]


def mapper_for(matrix: Any) -> Callable[..., Iterator[Any]]:
    """The active Dask client, for a matrix that its workers can read for themselves. Else this process's threads."""
    client = active_client()
    if client is None or not (is_dask(matrix) or isinstance(matrix, list)):
        return parallel_map
    if isinstance(matrix, list) and (by_gene := [part.path for part in matrix if part.layout == "csc"]):
        raise DataError(
            f"{by_gene[0]} stores its counts by gene (CSC), so Dask workers cannot read blocks of cells from it. "
            "Save it after `adata.X = adata.X.tocsr()`, or run without a cluster."
        )
    return partial(cluster_map, client)


def is_in_memory(matrix: Any) -> bool:
    return not (isinstance(matrix, list) or is_dask(matrix) or backing_of(matrix))


def _blocks(matrix: Any) -> list[Rows]:
    if is_dask(matrix):
        return dask_blocks(matrix)
    if not isinstance(matrix, StoredMatrix):
        return memory_blocks(matrix)
    if matrix.layout == "csc":
        return memory_blocks(matrix.read(slice(None)))
    return [StoredRows(matrix, rows) for rows in block_slices(bytes_before_rows(matrix.shape, matrix.row_pointers()))]
