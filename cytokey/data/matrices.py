"""The matrices of an AnnData, wherever they are kept: in memory, on disk or in a Dask array."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.engine.dask_cluster import active_client, cluster_map, dask_blocks, is_dask
from cytokey.engine.sparse import as_counts, require_sound
from cytokey.engine.study import Rows, block_slices, memory_blocks
from cytokey.engine.threads import parallel_map
from cytokey.errors import DataError
from cytokey.io.stored_matrices import StreamedMatrix, backing_of
from cytokey.io.streaming import OnDisk

X, RAW = "X", "raw"


@dataclass(frozen=True, eq=False)
class Matrix:
    """Cells by the rows of `var`."""

    name: str
    """"X", "raw", or "layers['counts']"."""

    layer: str
    """What a user passes as `layer` to choose it."""

    values: Any
    var: pd.DataFrame

    @property
    def is_in_memory(self) -> bool:
        return not (isinstance(self.values, StreamedMatrix) or is_dask(self.values))

    def rows(self, rows: np.ndarray) -> sp.csr_array:
        """Some of the cells."""
        self._require_numbers()
        taken = self.values[rows]
        if not self.is_in_memory:
            taken = taken.compute() if is_dask(taken) else taken.read()
        return require_sound(as_counts(taken))

    def blocks(self) -> list[Rows]:
        """Blocks of bounded size. Those of a file are cut as they would be in memory, and so give the same results."""
        self._require_numbers()
        if is_dask(self.values):
            return dask_blocks(self.values)
        if self.is_in_memory:
            return memory_blocks(self.values)
        sizes = np.cumsum(np.append(0, self.values.row_sizes())) * (4 if self.values.layout == "dense" else 8)
        return [self.values[rows] for rows in block_slices(sizes)]

    def mapper(self) -> Callable[..., Iterator[Any]]:
        """The active Dask client, if its workers can read the blocks for themselves. Else this process's threads."""
        client = active_client()
        if client is None or self.is_in_memory:
            return parallel_map
        if by_gene := [file.store.path for file in getattr(self.values, "files", ()) if file.layout == "csc"]:
            raise DataError(
                f"{by_gene[0]} stores its counts by gene (CSC), so Dask workers cannot read blocks of cells from it. "
                "Save it after `adata.X = adata.X.tocsr()`, or run without a cluster."
            )
        return partial(cluster_map, client)

    def require_unchanged(self) -> None:
        if isinstance(self.values, StreamedMatrix):
            self.values.require_unchanged()

    def _require_numbers(self) -> None:
        if self.values.dtype.kind not in "biuf":
            raise DataError(f"{self.name} holds {self.values.dtype} values. Convert them to numbers.")


def matrices_of(adata: AnnData) -> dict[str, Matrix]:
    """`X`, the layers and `raw`, in that order, by name."""
    on_disk = OnDisk.of(adata)
    stored = on_disk.matrices
    layers = {name.removeprefix("layers/"): matrix for name, matrix in stored.items() if name.startswith("layers/")}
    layers |= {name: layer for name, layer in adata.layers.items() if name is not None}  # anndata 0.14 lists X.
    main = stored.get("X", adata.X if not adata.isbacked or "X" in adata.file else None)
    found = [(X, X, main, adata.var), *((f"layers[{name!r}]", name, v, adata.var) for name, v in layers.items())]
    if adata.raw is not None:
        found.append((RAW, RAW, adata.raw.X, _described(adata.raw.var, adata.var)))
    elif "raw/X" in stored:
        found.append((RAW, RAW, stored["raw/X"], _described(on_disk.raw_genes["var"], adata.var)))
    return {
        name: Matrix(name, layer, backing_of(values) or values, var)
        for name, layer, values, var in found
        if values is not None
    }


def _described(raw_var: pd.DataFrame, var: pd.DataFrame) -> pd.DataFrame:
    """The genes of `raw`, with what only `var` says of them, such as their symbols."""
    if raw_var.shape == (len(var), 0) and raw_var.index.astype(str).str.isdigit().all():
        return var
    if not var.index.is_unique:
        return raw_var
    added = var[var.columns.difference(raw_var.columns)].reindex(raw_var.index)
    return raw_var.assign(**{str(name): column.array for name, column in added.items()})
