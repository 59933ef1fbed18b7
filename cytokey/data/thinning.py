"""The cells of one file that stand for it in the sample of a study too large to hold."""

import numpy as np
import pandas as pd

from cytokey.engine.space import Space
from cytokey.engine.study import Study

RUN_CELLS = 32
"""Cells are taken in runs, which a file gives much more quickly than single ones."""

PATCH_CELLS = 512
"""With coordinates a run is a patch of tissue, large enough for most of its cells to keep all their neighbours."""

FEWEST_CELLS = 200
"""What the sample has of each file, batch and label, however small."""


def thinned(study: Study, size: float, rng: np.random.Generator) -> np.ndarray:
    """The ascending positions of about `size` cells, spread evenly. They cover each batch, and each label in `obs`."""
    length = RUN_CELLS if study.space is None else PATCH_CELLS
    run_of_cell = np.arange(study.n_cells) // length
    if study.space is not None:
        run_of_cell[_by_place(study.space)] = run_of_cell.copy()
    n_runs = -(-study.n_cells // length)
    step = max(study.n_cells / max(size, FEWEST_CELLS, length), 1)
    is_chosen = np.zeros(n_runs, bool)
    is_chosen[np.arange(rng.random() * step, n_runs, step).astype(np.intp)] = True
    for labels in (study.batch, *(column for _, column in study.obs.items())):
        for members in pd.Series(run_of_cell).groupby(pd.factorize(labels)[0]).indices.values():
            _top_up(is_chosen, run_of_cell[members], rng)
    return np.flatnonzero(is_chosen[run_of_cell])


def _top_up(is_chosen: np.ndarray, run_of_member: np.ndarray, rng: np.random.Generator) -> None:
    """Choose further runs, until they hold enough of a group's members."""
    if (lacking := FEWEST_CELLS - np.count_nonzero(is_in := is_chosen[run_of_member])) > 0:
        runs, sizes = np.unique(run_of_member[~is_in], return_counts=True)
        order = rng.permutation(len(runs))
        is_chosen[runs[order[: np.searchsorted(np.cumsum(sizes[order]), lacking) + 1]]] = True


def _by_place(space: Space) -> np.ndarray:
    """An order of the cells in which those that follow each other lie together on one slide."""
    from scipy.spatial import KDTree

    positions = np.nan_to_num(space.positions)
    # The tree cuts its longest axis first, and so parts the slides before anything else.
    points = np.column_stack([space.slide * (2 * np.ptp(positions) + 1), positions])
    return KDTree(points, leafsize=PATCH_CELLS // 8, balanced_tree=False, compact_nodes=False).indices
