"""How each gene is expressed in each group of cells."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import Panel
from cytokey.tables.grouping import Groups, long_table

BLOCK_CELLS = 5000
PER_COUNTS = 10_000


def fold_changes(
    adata: AnnData,
    groups: str = "cytokey",
    *,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    gene_column: str | None = None,
) -> pd.DataFrame:
    """A row for each group and gene, the most enriched first, from raw counts.

    `mean` is the gene's mean counts per 10,000 in the group's cells, and `detected` the share of them that have it.
    `mean_rest` and `detected_rest` are those of all other cells. Before their ratio is taken, both means gain what a
    single count would add to the smaller side, so that `log2_fold_change` is finite and a stray count does not lead.
    """
    by, panel = Groups.of(adata, groups), Panel.from_var(adata.var, gene_column=gene_column)
    features = np.flatnonzero(~panel.is_protein) if genes is None else _features(panel, genes)
    sums, detected = np.zeros((2, len(by.names), len(features)))
    all_counts = 0.0
    for rows, counts, totals in _blocks(adata, panel, features, layer, assume_counts):
        members = by.members(rows)
        sums += (members @ sp.diags_array(PER_COUNTS / np.maximum(totals, 1e-9)) @ counts).toarray()
        detected += (members @ counts.sign()).toarray()
        all_counts += (members @ totals).sum()
    sizes = by.sizes[:, None]
    n_rest = np.where(sizes < sizes.sum(), sizes.sum() - sizes, np.nan)
    mean, mean_rest = sums / sizes, np.maximum(sums.sum(axis=0) - sums, 0) / n_rest
    one_count = PER_COUNTS * sizes.sum() / max(all_counts, 1) / np.minimum(sizes, n_rest)
    change = np.log2((mean + one_count) / (mean_rest + one_count))
    table = long_table(
        by.names,
        panel.names[features],
        ("group", "gene"),
        log2_fold_change=change,
        mean=mean,
        mean_rest=mean_rest,
        detected=detected / sizes,
        detected_rest=(detected.sum(axis=0) - detected) / n_rest,
    )
    order = np.argsort(-change, axis=1, kind="stable") + len(features) * np.arange(len(by.names))[:, None]
    return table.iloc[order.ravel()].reset_index(drop=True)


def _features(panel: Panel, genes: Sequence[str]) -> np.ndarray:
    names = [genes] if isinstance(genes, str) else list(genes)
    found = panel.find(names)
    if (found < 0).any():
        missing = names[int(found.argmin())]
        raise DataError(f"The data has no gene {missing!r}. {suggestion(missing, panel.names)}")
    return pd.unique(found)


def _blocks(
    adata: AnnData, panel: Panel, features: np.ndarray, layer: str | None, assume_counts: bool
) -> Iterator[tuple[slice, sp.csr_array, np.ndarray]]:
    """Consecutive cells, with their checked counts of the features and their RNA totals."""
    from cytokey.engine.cells import Cells, Columns  # The other tables do without numba.
    from cytokey.engine.counts import NotCountsError, checked_sums
    from cytokey.engine.sparse import as_counts

    matrix, columns = _matrix(adata, layer), Columns(panel.feature_of_column, panel.is_protein)
    for start in range(0, adata.n_obs, BLOCK_CELLS):
        rows = slice(start, min(start + BLOCK_CELLS, adata.n_obs))
        block = matrix[rows]
        counts = as_counts(block.compute() if hasattr(block, "compute") else block)
        cells = Cells(counts, columns, np.zeros(counts.shape[0], np.int16), pd.DataFrame())
        try:
            checked_sums(assume_counts, cells)
        except NotCountsError as error:
            raise DataError(f"Fold changes need raw counts, but {error}. Name their `layer`.") from None
        yield rows, cells.select(features), cells.totals


def _matrix(adata: AnnData, layer: str | None) -> Any:
    if layer is not None and layer not in adata.layers:
        raise DataError(f"layers has no {layer!r}. {suggestion(layer, filter(None, adata.layers))}")
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise DataError('X is empty. Name the `layer` with the counts, or open the saved result with backed="r".')
    return matrix.tocsr() if sp.issparse(matrix) else matrix
