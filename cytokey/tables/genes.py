"""How each gene is expressed in each group of cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import Panel
from cytokey.results.records import DEFAULT_KEY, is_cell, records_by_key
from cytokey.tables.grouping import Groups, long_table

PER_COUNTS = 10_000


def fold_changes(
    adata: AnnData,
    groups: str = "cytokey",
    *,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    gene_column: str | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """A row for each group and gene, the most enriched first, from the counts that the run under `key` used.

    `mean` is the gene's mean counts per 10,000 in the group's cells, and `detected` the share of them that have it.
    `mean_rest` and `detected_rest` are those of all other cells. Before their ratio is taken, both means gain what a
    single count would add to the smaller side, so that `log2_fold_change` is finite and a stray count does not lead.
    """
    from cytokey.data.dataset import Dataset  # The other tables do without numba.

    names = None if genes is None else [genes] if isinstance(genes, str) else list(genes)
    record: Mapping[str, Any] = next(iter(records_by_key(adata).get(key, {}).values()), {})
    data = Dataset.as_recorded(
        adata, record, names or (), layer=layer, assume_counts=assume_counts, gene_column=gene_column
    )
    by, panel = Groups.of(adata, groups, is_cell(adata, key)), data.panel
    features = (
        np.setdiff1d(np.flatnonzero(~panel.is_protein), data.source.not_genes)
        if names is None
        else _features(panel, names)
    )
    sums, detected = np.zeros((2, len(by.names), len(features)))
    all_counts = 0.0
    for rows, cells in data.blocks():
        members, counts, totals = by.members(rows), cells.select(features), cells.totals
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


def _features(panel: Panel, names: list[str]) -> np.ndarray:
    found = panel.find(names)
    if (found < 0).any():
        missing = names[int(found.argmin())]
        raise DataError(f"The data has no gene {missing!r}. {suggestion(missing, panel.names)}")
    return pd.unique(found)
