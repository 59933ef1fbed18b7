"""The activity from which a cell has a state: well above the resting cells of its type, within absolute bounds."""

import numpy as np

RESTING_QUANTILE, RISE = 0.2, 5.0

LOWEST, HIGHEST = 0.65, 1.1
"""The first keeps a sample without the state free of it. The second lets one that is all in it keep it."""

FEW = 0.05

RISE_OVER_TRAIT = 4.0
"""Where all but a `FEW` cells of a type have the genes on, they may be its trait. The state then lies above that."""

UNTOUCHED_SAMPLE = 0.2
"""With this share of the cells in types that hardly have the state, the state does not run through the sample."""

ALL_IN = 0.75
"""With this share of the cells above `HIGHEST`, the sample as a whole is in the state."""

PRIOR_CELLS = 2
"""A type of very few cells is taken to rest as the others do."""


def thresholds_of(levels: np.ndarray, types: np.ndarray, weights: np.ndarray, may_be_trait: np.ndarray) -> np.ndarray:
    """For one state, by type. Each landmark has a level and a type, and stands for `weights` cells."""
    n_types, sizes = len(may_be_trait), np.bincount(types, weights, len(may_be_trait))
    if not len(levels):
        return np.full(n_types, HIGHEST)

    def share_above(limits: np.ndarray | float) -> np.ndarray:
        return np.bincount(types, weights * (levels > limits), n_types) / np.maximum(sizes, 1e-30)

    lowest, resting = _low_levels(levels, types, weights, n_types)
    thresholds = np.clip(RISE * resting, LOWEST, HIGHEST)
    high, shares = share_above(HIGHEST), sizes / sizes.sum()
    # A type that is high throughout has the state if other types have it too, and none of its own cells stand out.
    is_widespread = shares @ (high < FEW) < UNTOUCHED_SAMPLE
    stands_out = (share_above(RISE_OVER_TRAIT * resting[types]) > FEW) & (shares @ high < ALL_IN)
    is_trait = may_be_trait & (stands_out | ~is_widespread)
    return np.where(is_trait, np.maximum(thresholds, RISE_OVER_TRAIT * lowest), thresholds)


def _low_levels(levels: np.ndarray, types: np.ndarray, weights: np.ndarray, n_types: int) -> np.ndarray:
    """Two rows, by type: the level that a `FEW` cells stay below, and the resting level."""

    def quantiles(rows: np.ndarray) -> np.ndarray:
        cumulative = np.cumsum(weights[rows])
        return np.log(levels[rows[np.searchsorted(cumulative, np.array([FEW, RESTING_QUANTILE]) * cumulative[-1])]])

    order = np.argsort(levels, kind="stable")
    logs = np.tile(quantiles(order), (n_types, 1))
    for one in np.unique(types):
        members = order[types[order] == one]
        logs[one] += (quantiles(members) - logs[one]) * len(members) / (len(members) + PRIOR_CELLS)
    return np.exp(logs.T)
