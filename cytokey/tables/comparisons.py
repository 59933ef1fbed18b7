"""Tests of whether a mode's activity differs between groups of cells, or between conditions."""

from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtr, stdtr

from cytokey.errors import DataError, suggestion
from cytokey.results import DEFAULT_KEY
from cytokey.tables.grouping import Groups, long_table, modes_step

MAX_CONDITIONS_PAIRED_UP = 20


def wilcoxon(adata: AnnData, groups: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A two-sided rank-sum test of each mode in each group against all other cells, adjusted by Benjamini-Hochberg.

    `auc` is the chance that a cell of the group is more active than another. Cells of one sample are not independent,
    so compare conditions with `compare_conditions` instead.
    """
    found = modes_step(adata, key, step)
    by = Groups.of(adata, groups, found.is_scored)
    auc, p_value = _rank_sums(found.activities.to_numpy(), by)
    table = long_table(found.activities.columns, by.names, ("mode", "group"), auc=auc, p_value=p_value)
    return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy()))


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

    With `samples`, the unit is a sample's mean over `min_cells` or more cells. The test is a paired t-test if both
    conditions have the same samples, and else Welch's; with one sample in a condition there is no p-value. Without
    `samples` the unit is the cell, and the test Wilcoxon's: that describes these cells, and not other patients.
    """
    found = modes_step(adata, key, step)
    by, values = Groups.of(adata, condition, found.is_scored), found.activities.to_numpy()
    pairs = _pairs(by.names, condition, reference)
    units = (
        None if samples is None else _sample_means(values, by, Groups.of(adata, samples, found.is_scored), min_cells)
    )
    tables = []
    for base, other in pairs:
        if units is None:
            two = Groups(by.names[[other, base]], np.select([by.codes == other, by.codes == base], [0, 1], -1))
            test, sizes, means, p_value = "wilcoxon", two.sizes, two.means(values), _rank_sums(values, two)[1][:, 0]
        else:
            sides = units[other], units[base]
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
    return table.assign(p_adjusted=adjusted(table["p_value"].to_numpy()))


def adjusted(p_values: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg. A missing value stays so, and does not count as a test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    result = np.full(len(p_values), np.nan)
    result[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return result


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


def _t_test(one: pd.DataFrame, other: pd.DataFrame) -> tuple[str, np.ndarray]:
    if min(len(one), len(other)) < 2:
        return "too few samples", np.full(one.shape[1], np.nan)
    if one.index.equals(other.index):
        test, variance, freedom = "paired t", (one - other).var() / len(one), len(one) - 1
    else:
        first, second = one.var() / len(one), other.var() / len(other)
        test, variance = "Welch t", first + second
        freedom = variance**2 / (first**2 / (len(one) - 1) + second**2 / (len(other) - 1))
    statistic = (one.mean() - other.mean()) / variance**0.5
    return test, np.asarray(2 * stdtr(freedom, -statistic.abs()))


def _rank_sums(values: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The AUC and the p-value of each column and group, by the normal approximation with ties."""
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
