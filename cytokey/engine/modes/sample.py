"""The cells that a step's modes are fitted on, and those that they apply to."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.counts import Counts
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.sampling import draw
from cytokey.spec.steps.modes_nodes import SampleNode, SeedNode

NEGLIGIBLE_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Seed(Fitted[None], kind="seed"):
    """A random number that several nodes share."""

    value: int

    @classmethod
    def fit(cls, node: SeedNode, context: Context) -> "Seed":
        return cls(int(context.rng.integers(2**32)))

    def score(self, cells: Cells) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Sample(Fitted[np.ndarray], kind="sample"):
    """Scores whether a cell has RNA, and is more likely among the step's cells than not."""

    factors: tuple[Fitted[np.ndarray], ...]
    """Their product is a cell's weight."""

    rows: np.ndarray

    weights: np.ndarray
    """Of the drawn cells, up to 1. A cell that was drawn by chance has had its weight counted in that chance."""

    seed: int

    @classmethod
    def fit(
        cls, node: SampleNode, context: Context, counts: Counts, seed: Seed, weights: tuple[Fitted[np.ndarray], ...]
    ) -> "Sample":
        study = context.study
        weight = np.concatenate(list(study.map(partial(_weight, weights)))) if weights else np.ones(study.n_cells)
        # Drawing among the eligible cells alone gives the sample that a run on just those cells would draw.
        eligible = np.flatnonzero((weight >= NEGLIGIBLE_WEIGHT) & (weight.max() > 0.5))
        drawn, stands_for = draw(weight[eligible], node.size, np.random.default_rng(seed.value))
        rows = eligible[drawn]
        shares = weight[rows] * stands_for
        return cls(weights, rows, shares / shares.max(initial=1), seed.value)

    def cells(self, context: Context) -> tuple[Cells, np.ndarray]:
        """The drawn cells that have RNA, and their weights. Counts are at hand only during the fit."""
        if self not in context.samples:
            context.samples[self] = context.study.take(self.rows)
        cells = context.samples[self]
        has_rna = cells.totals > 0
        return (cells if has_rna.all() else cells.subset(np.flatnonzero(has_rna))), self.weights[has_rna]

    def score(self, cells: Cells) -> np.ndarray:
        return (_weight(self.factors, cells) > 0.5) & (cells.totals > 0)


def _weight(factors: tuple[Fitted[np.ndarray], ...], cells: Cells) -> np.ndarray:
    weight = np.ones(len(cells))
    for factor in factors:
        weight *= factor(cells)
    return weight
