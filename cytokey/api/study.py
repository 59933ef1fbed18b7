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

from cytokey.api.blocks import blocks_of, is_in_memory, mapper_for, matrices_of, raw_matrix
from cytokey.engine.cells import Columns
from cytokey.engine.counts import NotCountsError
from cytokey.engine.sparse import as_counts, row_sums, scale_rows
from cytokey.engine.study import RowsWithProteins, Study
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

    @property
    def facts(self) -> dict[str, Any]:
        """What a step's record says of its input."""
        return {"matrix": self.matrix_name} | {key: "" if value is None else value for key, value in vars(self).items()}


def study_of(
    adata: AnnData, options: DataOptions, *, batch: str | None = None, obs_columns: Sequence[str] = ()
) -> tuple[Study, Panel]:
    """The cells and the genes of `adata`, as the engine takes them."""
    if not isinstance(adata, AnnData):
        raise DataError(f"Expected an AnnData, not {type(adata).__name__}. To open a file, use ck.read.")
    if adata.n_obs == 0:
        raise DataError("The data has no cells. Check the filter or the file that it came from.")
    if adata.isbacked and adata.is_view:
        raise DataError("A subset of a backed AnnData cannot take results. Run on all of it, or on its .to_memory().")
    proteins = _protein_table(adata, options.proteins)
    panel = Panel.from_var(adata.var, proteins=list(map(str, proteins.columns)), gene_column=options.gene_column)
    matrix = _counts(adata, options)
    parts = blocks_of(matrix, options.matrix_name)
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
        mapper=mapper_for(matrix),
    )
    return study, panel


@contextmanager
def explaining_non_counts(adata: AnnData, options: DataOptions) -> Iterator[None]:
    """Add the place and the remedy to the engine's refusal of a matrix."""
    try:
        yield
    except NotCountsError as error:
        others = {name: matrix for name, matrix in matrices_of(adata).items() if name != options.layer}
        if usable := next((name for name in others if name and _starts_as_counts(others[name])), None):
            remedy = f"The layer {usable!r} does: pass layer={usable!r} (--layer on the command line)."
        elif _starts_as_counts(others.get(None)):
            remedy = "X does: leave out `layer`."
        elif _starts_as_counts(raw_matrix(adata)):
            remedy = "`.raw` does: run on adata.raw.to_adata()."
        else:
            remedy = "No layer does either. Start again from the raw counts."
        if error.fractional:
            remedy += " If these are counts after ambient correction, pass assume_counts=True (--assume-counts)."
        raise DataError(f"{options.matrix_name} does not hold raw counts: {error}. {remedy}") from None


def _starts_as_counts(matrix: Any) -> bool:
    if matrix is None:
        return False
    values = as_counts(matrix[:1000] if is_in_memory(matrix) else blocks_of(matrix, "A layer")[0].read()).data
    return len(values) > 0 and bool(np.all((values >= 0) & (values == np.rint(values))))


def _entry(container: Any, place: str, key: str) -> Any:
    if not isinstance(key, str):
        raise DataError(f"Expected a key of {place}, not {type(key).__name__}. Store it in {place}, and pass its name.")
    if key not in container:
        raise DataError(f"{place} has no {key!r}. {suggestion(key, container)}")
    return container[key]


def _counts(adata: AnnData, options: DataOptions) -> Any:
    matrices = matrices_of(adata)
    layers = {name: matrix for name, matrix in matrices.items() if name is not None}
    matrix = matrices.get(None) if options.layer is None else _entry(layers, "layers", options.layer)
    if matrix is None:
        raise DataError(f"X is empty. Name the layer that holds the counts. {suggestion('counts', layers)}")
    if options.graph is not None and not is_in_memory(matrix):
        raise DataError(
            f"graph={options.graph!r} links cells across blocks, so it needs the counts in memory, and these are "
            "streamed. Leave it out to use cytokey's own graph, or load the data (--no-stream on the command line)."
        )
    return matrix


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
