"""The nodes that draw the cells on which a step with gene sets is fitted."""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul

import numpy as np

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.counts import Counts
from cytokey.engine.executor import score
from cytokey.engine.op import Op
from cytokey.engine.sampling import draw
from cytokey.engine.study import Context
from cytokey.steps.modes.spill import Contamination, Estimate

NEGLIGIBLE_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Sample:
    """The cells that a step is fitted on."""

    cells: Cells

    weights: np.ndarray
    """Up to 1. A cell that was drawn by chance has had its weight counted in that chance."""

    inside: Op
    """Whether a cell has RNA, and is more likely among the step's cells than not."""

    seed: int

    contamination: Contamination | None
    """With coordinates, within some types."""

    @property
    def is_member(self) -> np.ndarray:
        """Leaves out the cells of little weight."""
        return self.weights > 0.5 * self.weights.max(initial=0)


def fit_seed(context: Context) -> int:
    """One seed for every step's modes, so that they depend on neither a step's name nor how its cells were chosen."""
    return int(context.rng.integers(2**32))


def fit_stored_types(context: Context, columns: tuple[str, ...]) -> Op:
    """The probability of being any of some types, as an earlier typing stored it."""
    return reduce(add, (ops.metadata(column, []) for column in columns)).at_most(1)


def fit_stored_states(context: Context, columns: tuple[str, ...]) -> Op:
    """The probability of having any of some states, as an earlier typing stored it: that of the likeliest."""
    return ops.summarise(ops.arrange(tuple(ops.metadata(column, []) for column in columns)), "max")


def fit_sample(
    context: Context, size: int, counts: Counts, seed: int, weights: tuple[Op, ...], spill: Estimate | None = None
) -> Sample:
    """Draws cells in proportion to the product of their weights."""
    study, product = context.study, reduce(mul, weights, ops.constant(np.float64(1)))
    weight = score([product], study, np.zeros(study.n_cells, bool))[product] if weights else np.ones(study.n_cells)
    # Drawing among the eligible cells alone gives the sample that a run on just those cells would draw.
    eligible = np.flatnonzero((weight >= NEGLIGIBLE_WEIGHT) & (weight.max() > 0.5))
    drawn, stands_for = draw(weight[eligible], size, np.random.default_rng(seed))
    cells, shares = study.take(eligible[drawn]), weight[eligible[drawn]] * stands_for
    has_rna = cells.totals > 0
    cells = cells if has_rna.all() else cells.subset(np.flatnonzero(has_rna))
    shares = (shares / shares.max(initial=1))[has_rna]
    rows = eligible[drawn][has_rna]
    contamination = spill.in_sample(study, weight, rows, cells, shares, seed) if spill and len(cells) else None
    return Sample(cells, shares, (product > 0.5) & (ops.fact("total") > 0), seed, contamination)
