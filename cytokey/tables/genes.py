"""How genes differ between groups of cells."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.data import Dataset
from cytokey.engine.cells import Cells
from cytokey.errors import DataError
from cytokey.results import DEFAULT_KEY, is_cell, joined_key, records_by_key
from cytokey.steps.typing.correction import Correction, corrected_layer
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL
from cytokey.tables.grouping import Groups, default_column, documented, long_table

PER_COUNTS = 10_000


@documented
def fold_changes(
    adata: AnnData,
    groups: str | None = None,
    *,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    gene_column: str | None = None,
    correct_spill: bool = True,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """A row for each group and gene, the most enriched first, from the counts that the run under `key` used.

    The groups are by default that run's calls.

    `mean` is the gene's mean counts per 10,000 in the group's cells, and `detected` the share of them that have it.
    `mean_rest` and `detected_rest` are those of all other cells. Before their ratio is taken, both means gain what a
    single count would add to the smaller side, so that `log2_fold_change` is finite and a stray count does not lead.

    If the run estimated spill-over, only the counts that are expected to be the cells' own are used, unless
    `correct_spill` is False.

    Returns
    -------
    For each `group` and `gene`: `log2_fold_change`, `mean`, `mean_rest`, `detected`, `detected_rest`.
    """
    if groups is None:  # Joined data keeps the column of calls, and loses the record of its run.
        groups = key if key in adata.obs else default_column(adata, key)
    names = None if genes is None else [genes] if isinstance(genes, str) else list(genes)
    record: Mapping[str, Any] = next(iter(records_by_key(adata).get(key, {}).values()), {})
    data = Dataset.as_recorded(
        adata, record, names or (), layer=layer, assume_counts=assume_counts, gene_column=gene_column
    )
    by, panel = Groups.of(adata, groups, is_cell(adata, key)), data.panel
    if panel.is_protein.all():
        raise DataError(
            "Fold changes are of counts of genes, and this data has antibodies alone, on a scale that is not known. "
            f"Compare their levels instead, as with adata.obsm['protein'].groupby(adata.obs[{groups!r}]).median()."
        )
    features = data.genes if names is None else pd.unique(data.features(names))
    sums, detected = np.zeros((2, len(by.names), len(features)))
    typing = _typing_with_spill(adata, key, groups) if correct_spill else None
    is_due = typing is not None and data.source.matrix.layer != corrected_layer(typing)
    correction, all_counts = Correction.of(typing, panel.names) if typing and is_due else None, 0.0
    for rows, cells in data.blocks():
        members, counts, totals = by.members(rows), cells.select(features), cells.totals
        seen = counts.sign()
        if correction:
            fractions = correction.fractions(rows, counts, features)
            seen.data *= 1 - (1 - fractions) ** np.abs(counts.data)
            counts.data *= fractions
            totals = Cells(correction.counts(rows, cells), cells.columns, cells.batch, cells.obs).totals
        sums += (members @ sp.diags_array(PER_COUNTS / np.maximum(totals, 1e-9)) @ counts).toarray()
        detected += (members @ seen).toarray()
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


def _typing_with_spill(adata: AnnData, key: str, groups: str) -> TypingResult | None:
    """Of several, the one that wrote the column of groups, or else the first."""
    typings = [typing for typing in TypingResult.all(adata, key).values() if typing.has_spill]
    if not typings and joined_key(key, SPILL) in adata.obs:
        warnings.warn(
            "The counts are not corrected for spill-over, since the run's tables are gone from `uns`, as after joining "
            "data sets. Type the joined data, or pass correct_spill=False.",
            stacklevel=3,
        )
    return min(typings, key=lambda typing: groups not in list(typing.record["obs"]), default=None)
