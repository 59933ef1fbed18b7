"""How modes differ between groups of cells, or between conditions."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtr

from cytokey.engine.significance import adjusted
from cytokey.errors import DataError, suggestion
from cytokey.results import DEFAULT_KEY
from cytokey.steps.modes.result import ModesResult
from cytokey.tables.grouping import Groups, documented, long_table

MAX_CONDITIONS_PAIRED_UP = 20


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
    return rank_tests(found.activities, Groups.of(adata, groups, found.is_scored))


def rank_tests(activities: pd.DataFrame, by: Groups) -> pd.DataFrame:
    """The table of `wilcoxon`, for these modes alone."""
    auc, p_value = _rank_sums(activities.to_numpy(), by)
    table = long_table(activities.columns, by.names, ("mode", "group"), auc=auc, p_value=p_value)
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

    Without `reference`, the earlier of two categories is the reference.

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
