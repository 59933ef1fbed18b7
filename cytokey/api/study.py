"""Hands an AnnData to the engine: its counts in blocks, its genes, and only the `obs` columns that a run names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.engine.cells import Columns
from cytokey.engine.counts import NotCountsError
from cytokey.engine.sparse import as_counts, row_sums, scale_rows
from cytokey.engine.study import Rows, RowsWithProteins, Study, memory_blocks
from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import Panel

PROTEIN_KEY = "protein"
MAX_BATCHES = 2000


@dataclass(frozen=True)
class DataOptions:
    """Where in an AnnData a run finds its input. `run` describes each field."""

    layer: str | None = None
    assume_counts: bool = False
    graph: str | None = None
    proteins: str | None = None
    gene_column: str | None = None

    @property
    def matrix_name(self) -> str:
        return "X" if self.layer is None else f"layers[{self.layer!r}]"


def study_of(
    adata: AnnData, options: DataOptions, *, batch: str | None = None, obs_columns: Sequence[str] = ()
) -> tuple[Study, Panel]:
    """The cells and the genes of `adata`, as the engine takes them."""
    if not isinstance(adata, AnnData):
        raise DataError(f"Expected an AnnData, not {type(adata).__name__}. To open a file, use ck.read.")
    if adata.n_obs == 0:
        raise DataError("The data has no cells. Check the filter or the file that it came from.")
    proteins = _protein_table(adata, options.proteins)
    panel = Panel.from_var(adata.var, proteins=list(map(str, proteins.columns)), gene_column=options.gene_column)
    parts = _blocks(adata, options)
    if proteins.shape[1]:
        values, starts = proteins.to_numpy(np.float32), accumulate((part.n_cells for part in parts), initial=0)
        parts = [
            RowsWithProteins(part, values[at : at + part.n_cells]) for part, at in zip(parts, starts, strict=False)
        ]
    study = Study(
        parts,
        Columns(panel.feature_of_column, panel.is_protein),
        pd.DataFrame({name: _entry(adata.obs, "obs", name).array for name in obs_columns}, index=range(adata.n_obs)),
        *_batches(adata, batch),
        own_graph=None if options.graph is None else _own_graph(adata, options.graph),
        assume_counts=options.assume_counts,
    )
    return study, panel


@contextmanager
def explaining_non_counts(adata: AnnData, options: DataOptions) -> Iterator[None]:
    """Add the place and the remedy to the engine's refusal of a matrix."""
    try:
        yield
    except NotCountsError as error:
        usable = [name for name, matrix in adata.layers.items() if name != options.layer and _starts_as_counts(matrix)]
        if usable:
            remedy = f"The layer {usable[0]!r} does: pass layer={usable[0]!r} (--layer on the command line)."
        elif options.layer is not None and _starts_as_counts(adata.X):
            remedy = "X does: leave out `layer`."
        elif adata.raw is not None and _starts_as_counts(adata.raw.X):
            remedy = "`.raw` does: run on adata.raw.to_adata()."
        else:
            remedy = "No layer does either. Start again from the raw counts."
        if error.fractional:
            remedy += " If these are counts after ambient correction, pass assume_counts=True (--assume-counts)."
        raise DataError(f"{options.matrix_name} does not hold raw counts: {error}. {remedy}") from None


def _starts_as_counts(matrix: Any) -> bool:
    if matrix is None:
        return False
    values = as_counts(matrix[:1000]).data
    return len(values) > 0 and bool(np.all((values >= 0) & (values == np.rint(values))))


def _entry(container: Any, place: str, key: str) -> Any:
    if key not in container:
        raise DataError(f"{place} has no {key!r}. {suggestion(key, container)}")
    return container[key]


def _blocks(adata: AnnData, options: DataOptions) -> list[Rows]:
    matrix = adata.X if options.layer is None else _entry(adata.layers, "layers", options.layer)
    if matrix is None:
        raise DataError(f"X is empty. Name the layer that holds the counts. {suggestion('counts', adata.layers)}")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"{options.matrix_name} holds {matrix.dtype} values. Convert them to numbers.")
    return memory_blocks(matrix)


def _protein_table(adata: AnnData, key: str | None) -> pd.DataFrame:
    table = adata.obsm.get(PROTEIN_KEY) if key is None else _entry(adata.obsm, "obsm", key)
    if isinstance(table, pd.DataFrame):
        return table.select_dtypes(["number", "bool"])
    if key is not None:
        raise DataError(f"obsm[{key!r}] has no protein names. Make it a DataFrame with one named column for each.")
    return pd.DataFrame()


def _batches(adata: AnnData, column: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    if column is None:
        return np.zeros(adata.n_obs, np.int16), ("",)
    codes, names = pd.factorize(_entry(adata.obs, "obs", column), use_na_sentinel=False)
    if len(names) > MAX_BATCHES:
        raise DataError(
            f"obs[{column!r}] has {len(names):,} distinct values, and the limit is {MAX_BATCHES:,} batches. "
            "Name a column of samples or slides."
        )
    return codes.astype(np.int16), tuple(map(str, names))


def _own_graph(adata: AnnData, key: str) -> sp.csr_array:
    """The user's graph, without links from a cell to itself, and with rows that sum to 1."""
    links = as_counts(_entry(adata.obsp, "obsp", key).astype(np.float32, copy=False))
    if links.nnz and not 0 <= links.data.min() <= links.data.max() < np.inf:
        raise DataError(f"obsp[{key!r}] has negative or missing weights. Name a graph of connectivities.")
    if (diagonal := links.diagonal()).any():
        links = as_counts(links - sp.diags_array(diagonal))
    return scale_rows(links, 1 / np.maximum(row_sums(links, np.ones(adata.n_obs)), 1e-30))
