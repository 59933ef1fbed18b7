"""The counts of a few genes in a sample of cells, for the plots that show genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells, Columns
from cytokey.engine.counts import NotCountsError, checked_sums
from cytokey.engine.sparse import as_counts
from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import Panel
from cytokey.results import StepResult

SAMPLE_CELLS = 20_000


def expression(step: StepResult, genes: Sequence[str], rows: np.ndarray, layer: str | None) -> np.ndarray:
    """Rows by genes: RNA counts scaled to the median total, and proteins as they are."""
    adata, record = step.adata, step.record
    proteins = adata.obsm.get(record["proteins"] or "protein")
    proteins = proteins.select_dtypes(["number", "bool"]) if isinstance(proteins, pd.DataFrame) else pd.DataFrame()
    layer = layer or record["layer"] or None
    counts = _counts(step, rows, layer, has_proteins=not proteins.empty)
    panel = Panel.from_var(adata.var, proteins=list(map(str, proteins)), gene_column=record["gene_column"] or None)
    if proteins.shape[1]:
        counts = as_counts(sp.hstack([counts, as_counts(proteins.iloc[rows].to_numpy())]))
    cells = Cells(counts, Columns(panel.feature_of_column, panel.is_protein), np.zeros(len(rows), np.int16), None)
    try:
        checked_sums(bool(record["assume_counts"]), cells)
    except NotCountsError as error:
        raise DataError(
            f"This plot needs raw counts, and {f'the layer {layer!r}' if layer else 'X'} has none: {error}. "
            "Name the layer that holds them with `layer`."
        ) from None
    features = panel.find(genes)
    if (features < 0).any():
        missing = genes[int(features.argmin())]
        if missing in set(step.tables["matches"]["feature"]) - step.missing_genes:
            raise DataError(
                f"Step {step.name!r} had the gene {missing!r} when it ran, and the data has lost it since. "
                "Plot the data from before genes were filtered."
            )
        raise DataError(f"The data has no gene {missing!r}. {suggestion(missing, panel.names)}")
    distinct, column_of = np.unique(features, return_inverse=True)
    totals = np.maximum(cells.totals, 1)
    scales = np.where(panel.is_protein[features], 1, (np.median(totals) / totals)[:, None])
    return cells.select(distinct).toarray()[:, column_of] * scales


def _counts(step: StepResult, rows: np.ndarray, layer: str | None, *, has_proteins: bool) -> sp.csr_array:
    adata = step.adata
    if layer is not None and layer not in adata.layers:
        raise DataError(f"The data has no layer {layer!r}. {suggestion(layer, filter(None, adata.layers))}")
    matrix = adata.X if layer is None else adata.layers[layer]
    if not adata.n_vars and has_proteins:
        return sp.csr_array((len(rows), 0), dtype=np.float32)
    if matrix is None or not matrix.shape[1]:
        raise DataError(
            "This plot needs the counts, and the data holds only results, as after a streamed run. "
            "Save it with ck.write, and open that with anndata.read_h5ad(path, backed='r')."
        )
    taken = matrix[rows]
    return as_counts(taken.compute() if hasattr(taken, "compute") else taken)
