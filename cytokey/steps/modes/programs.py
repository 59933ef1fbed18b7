"""Groups modes that are one signal into a program, and says how each mode lies against its set's genes.

It needs only a step's tables and some cells' activities, so it serves a fit and a result stored without programs alike.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.threads import map_slices
from cytokey.steps.modes.refined import ONE_SIDED

SAME_SIGNAL = 0.85
"""The correlation with a program's leader, were there no noise, from which a mode joins it."""

LEAST_CORRELATION = 0.5
"""The plain correlation that it needs too. Allowing for noise is a guess where a mode is little else."""

MOST_CELLS = 5000
"""These give a correlation to within 0.015, and hold 25 cells of the rarest state that makes a mode."""

_MODES_AT_ONCE = 256


def spread_over(is_chosen: np.ndarray) -> np.ndarray:
    """The rows of up to `MOST_CELLS` of the chosen cells, evenly spaced."""
    rows = np.flatnonzero(is_chosen)
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_CELLS)).round().astype(np.intp)]


def signal_to_noise(modes: pd.DataFrame, loadings: pd.DataFrame) -> np.ndarray:
    """Each mode's variance, over the variance that it would have if its genes were independent."""
    return (modes["explained_variance"] * modes["mode"].map(loadings["mode"].value_counts())).to_numpy(np.float64)


def with_programs(modes: pd.DataFrame, loadings: pd.DataFrame, activities: np.ndarray) -> pd.DataFrame:
    """The table of modes, with each one's program, fit and direction. `activities` is cells by its rows."""
    genes, names = pd.factorize(loadings["gene"])
    places = pd.Index(modes["mode"]).get_indexer(loadings["mode"]), genes
    axes = sp.csr_array((loadings["loading"].to_numpy(np.float64), places), (len(modes), len(names)))
    ratios = signal_to_noise(modes, loadings)
    # A gene's correlation with a mode is its loading times the root of that ratio.
    fit = axes.sum(axis=1) * np.sqrt(modes["explained_variance"].to_numpy())
    rising = axes.maximum(0).sum(axis=1) / abs(axes).sum(axis=1)
    order = np.argsort(-np.abs(fit), kind="stable")
    noise = sp.diags_array(ratios**-0.5, shape=(len(modes), len(modes))).tocsr() @ axes
    leaders, correlations = _follow(order, _unit_rows(activities), noise)
    return modes.assign(
        program=modes["mode"].to_numpy()[leaders],
        program_correlation=correlations,
        fit=fit,
        direction=np.select([rising >= ONE_SIDED, rising <= 1 - ONE_SIDED], ["up", "down"], "mixed").astype(object),
        rising_share=rising,
    )


def _unit_rows(activities: np.ndarray) -> np.ndarray:
    """Modes by cells, centred and of length 1, so that their products are correlations."""
    rows = np.array(activities.T, np.float32, order="C")
    rows -= rows.sum(axis=1, keepdims=True) / max(rows.shape[1], 1)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _products(rows: np.ndarray, values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`rows @ values[others].T`, on the run's threads."""
    return np.hstack(map_slices(lambda part: rows @ values[others[part]].T, len(others), _MODES_AT_ONCE))


def _follow(order: np.ndarray, values: np.ndarray, noise: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's leader, and their correlation. In turn, a mode joins the leader that it is most like, or becomes one.

    Modes are compared with leaders alone, so no chain of likenesses joins two signals. The products of the rows of
    `noise` are what noise adds to those of `values`: it makes sets with common genes look alike, and all others unlike.
    """
    leader_of, correlations = np.arange(len(order)), np.ones(len(order))
    signal = np.sqrt(np.maximum(1 - noise.power(2).sum(axis=1), 1e-6))
    leaders = order[:0]
    for start in range(0, len(order), _MODES_AT_ONCE):
        modes = order[start : start + _MODES_AT_ONCE]
        others = np.concatenate([leaders, modes])
        plain = _products(values[modes], values, others)
        likeness = (plain - (noise[modes] @ noise[others].T).toarray()) / np.outer(signal[modes], signal[others])
        likeness *= np.sign(plain) * (np.abs(plain) >= LEAST_CORRELATION)
        leads = np.arange(len(others)) < len(leaders)
        for row, mode in enumerate(modes):
            best = np.argmax(likeness[row] * leads)
            if leads[best] and likeness[row, best] >= SAME_SIGNAL:
                leader_of[mode], correlations[mode] = others[best], plain[row, best]
            else:
                leads[len(leaders) + row] = True
        leaders = others[leads]
    return leader_of, correlations
