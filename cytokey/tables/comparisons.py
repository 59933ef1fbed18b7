"""How genes and modes differ between groups of cells, or between conditions."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.special import ndtr

from cytokey.errors import DataError, suggestion
from cytokey.results import DEFAULT_KEY, is_cell, joined_key, records_by_key
from cytokey.steps.compare.linear import adjusted
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL
from cytokey.tables.grouping import Groups, documented, long_table

MAX_CONDITIONS_PAIRED_UP = 20

PER_COUNTS = 10_000

_NO_SAMPLES = "none, since cells are not replicates: name `samples`"


@documented
def wilcoxon(adata: AnnData, groups: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A two-sided rank-sum test of each mode in each group against all other cells, adjusted by Benjamini-Hochberg.

    `auc` is the chance that a cell of the group is more active than another. Cells of one sample are not independent,
    so compare conditions with `compare_conditions` instead.

    Returns
    -------
    A row for each `mode` and `group`: `auc`, `p_value`, `p_adjusted`.
    """
    found = ModesResult.find(adata, key, step)
    by = Groups.of(adata, groups, found.is_scored)
    auc, p_value = _rank_sums(found.activities.to_numpy(), by)
    table = long_table(found.activities.columns, by.names, ("mode", "group"), auc=auc, p_value=p_value)
    return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy()))


@documented
def compare_conditions(
    adata: AnnData,
    condition: str,
    *,
    samples: str | None = None,
    reference: object = None,
    min_cells: int = 10,
    key: str = DEFAULT_KEY,
    step: str | None = None,
) -> pd.DataFrame:
    """A row for each mode and pair of conditions, or for each other condition against `reference`.

    The unit is a sample's mean over `min_cells` or more cells. The test is a paired t-test if most samples of the
    smaller side have cells of both conditions, and else Welch's. Cells are not replicates: without `samples`, or with
    one on a side, there are differences and no p-values. To ask whether a pathway's genes rise, use `ck.compare`.

    Returns
    -------
    For each `mode`, `condition` and `reference`: their means, `difference`, sizes, `test`, `p_value`, `p_adjusted`,
    and the mode's `program`, `direction` and `marks_type`.
    """
    found = ModesResult.find(adata, key, step)
    by, values = Groups.of(adata, condition, found.is_scored), found.activities.to_numpy()
    pairs = _pairs(by.names, condition, reference)
    units = (
        None if samples is None else _sample_means(values, by, Groups.of(adata, samples, found.is_scored), min_cells)
    )
    tables = []
    for base, other in pairs:
        if units is None:
            two = Groups(by.names[[other, base]], np.select([by.codes == other, by.codes == base], [0, 1], -1))
            test, sizes, means, p_value = _NO_SAMPLES, two.sizes, two.means(values), np.array(np.nan)
        else:
            sides = _paired_up(units[other], units[base])
            sizes, means = np.array([len(side) for side in sides]), np.array([side.mean() for side in sides])
            test, p_value = _t_test(*sides)
        columns = {
            "mode": found.activities.columns,
            "condition": by.names[other],
            "reference": by.names[base],
            "mean_activity": means[0],
            "reference_activity": means[1],
            "difference": means[0] - means[1],
            "n": sizes[0],
            "n_reference": sizes[1],
            "test": test,
            "p_value": p_value,
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    return found.by_program(table.assign(p_adjusted=adjusted(table["p_value"].to_numpy())))


@documented
def fold_changes(
    adata: AnnData,
    groups: str = "cytokey",
    *,
    genes: Sequence[str] | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    gene_column: str | None = None,
    correct_spill: bool = True,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """A row for each group and gene, the most enriched first, from the counts that the run under `key` used.

    `mean` is the gene's mean counts per 10,000 in the group's cells, and `detected` the share of them that have it.
    `mean_rest` and `detected_rest` are those of all other cells. Before their ratio is taken, both means gain what a
    single count would add to the smaller side, so that `log2_fold_change` is finite and a stray count does not lead.

    If the run estimated spill-over, only the counts that are expected to be the cells' own are used, unless
    `correct_spill` is False.

    Returns
    -------
    For each `group` and `gene`: `log2_fold_change`, `mean`, `mean_rest`, `detected`, `detected_rest`.
    """
    from cytokey.data import Dataset  # The other tables do without numba.
    from cytokey.engine.cells import Cells
    from cytokey.steps.typing.correction import Correction, corrected_layer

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


def _pairs(names: pd.Index, column: str, reference: object) -> list[tuple[int, int]]:
    labels = list(map(str, names))
    if len(labels) < 2:
        raise DataError(f"These cells all have {labels[0]!r} in obs[{column!r}]. Name a column with two conditions.")
    if reference is None:
        if len(labels) > MAX_CONDITIONS_PAIRED_UP:
            raise DataError(f"obs[{column!r}] has {len(labels)} conditions, too many to pair up. Name a `reference`.")
        return list(combinations(range(len(labels)), 2))
    if str(reference) not in labels:
        raise DataError(f"obs[{column!r}] has no condition {reference!r}. {suggestion(str(reference), labels)}")
    base = labels.index(str(reference))
    return [(base, other) for other in range(len(labels)) if other != base]


def _sample_means(values: np.ndarray, conditions: Groups, samples: Groups, min_cells: int) -> list[pd.DataFrame]:
    """For each condition, samples by modes."""
    rows, columns = np.nonzero(conditions.against(samples) >= max(min_cells, 1))
    unit = np.full((len(conditions.names) + 1, len(samples.names) + 1), -1)
    unit[rows, columns] = np.arange(len(rows))
    means = Groups(pd.RangeIndex(len(rows)), unit[conditions.codes, samples.codes]).means(values)
    return [pd.DataFrame(means[rows == row], columns[rows == row]) for row in range(len(conditions.names))]


def _paired_up(one: pd.DataFrame, other: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Only the samples that both have, if those are most."""
    both = one.index.intersection(other.index)
    return (one.loc[both], other.loc[both]) if len(both) > max(min(len(one), len(other)) / 2, 1) else (one, other)


def _t_test(one: pd.DataFrame, other: pd.DataFrame) -> tuple[str, np.ndarray]:
    from scipy.stats import ttest_ind, ttest_rel

    if min(len(one), len(other)) < 2:
        return "too few samples", np.full(one.shape[1], np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # A mode may be the same in all samples.
        if one.index.equals(other.index):
            return "paired t", ttest_rel(one, other).pvalue
        return "Welch t", ttest_ind(one, other, equal_var=False).pvalue


def _rank_sums(values: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The AUC and the p-value of each column and group, by the normal approximation with ties.

    One sort serves all groups, where scipy's `mannwhitneyu` would rank the cells again for each.
    """
    rows = np.flatnonzero(groups.codes >= 0)
    codes, sizes, n_cells = groups.codes[rows], groups.sizes.astype(np.float64), len(rows)
    rank_sums, ties = np.empty((values.shape[1], len(sizes))), np.empty((values.shape[1], 1))
    for column in range(values.shape[1]):
        # The bits of a float from 0 up sort as it does. Sorting them with the group attached beats argsort by far.
        bits = np.abs(values[:, column].astype(np.float32)[rows]).view(np.int32)
        keys = np.sort(bits.astype(np.int64) << 32 | codes)
        edges = np.flatnonzero(np.diff(keys >> 32, prepend=-1, append=-1))
        lengths = np.diff(edges)
        ranks = np.repeat(edges[1:] - (lengths - 1) / 2, lengths)
        rank_sums[column] = np.bincount(keys & 0xFFFFFFFF, ranks, len(sizes))
        tied = lengths[lengths > 1].astype(np.float64)
        ties[column] = (tied**3 - tied).sum()
    n_pairs = np.where(sizes < n_cells, sizes * (n_cells - sizes), np.nan)
    wins = rank_sums - sizes * (sizes + 1) / 2
    variance = n_pairs / 12 * (n_cells + 1 - ties / max(n_cells * (n_cells - 1), 1))
    deviation = np.maximum(np.abs(wins - n_pairs / 2) - 0.5, 0) / np.sqrt(np.maximum(variance, 1e-12))
    return wins / n_pairs, 2 * ndtr(-deviation)
