"""Keeps a type's neighbours out of its modes. It needs only each cell's spill-over and source, as a typing stores them.

Nothing is taken from a cell for where it lies, so a response that comes in patches stays whole.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.sampling import draw
from cytokey.engine.space import Space
from cytokey.engine.study import Context, Study
from cytokey.steps.typing.refined.spill import TypedSpill
from cytokey.steps.typing.step import NO_SOURCE

MOST_BORROWED = 0.5
"""A gene is left out if more than this share of its counts goes with spill-over, and the neighbours have that much."""

SLACK = 2.0
"""They may have given this many times what the estimates say, which miss some."""

MOST_NEIGHBOURS = 10_000

SILENT_SHARE = 0.15
"""At least this share of a panel is off in any one type, and shows the background."""

DEVIATIONS = 3.0
"""How far a gene must stand above that."""

N_SWEEPS = 50


@dataclass(frozen=True, eq=False)
class Contamination:
    """What the sampled cells of a step have from their neighbours."""

    cells: Cells
    weights: np.ndarray

    supply: np.ndarray
    """By feature: the counts that the cells would have borrowed, going by what their neighbours of other types have."""

    sources: np.ndarray
    """Cells by the types that are any cell's main source: the shares of its counts."""

    def is_own(self, features: np.ndarray, counts: sp.csr_array, fewest: int) -> np.ndarray:
        """For each of these genes, whether the cells themselves have it. `counts` are the sample's."""
        cells, weights = self.cells, self.weights
        sums = counts.T @ weights
        # A response that other types share raises a cell's estimate, and so goes with it. The supply is the check.
        is_borrowed = np.minimum(sums - self._own_sums(counts), SLACK * self.supply[features]) > MOST_BORROWED * sums
        background = np.quantile(cells.select(np.flatnonzero(~cells.columns.is_protein)).T @ weights, SILENT_SHARE)
        return ~is_borrowed & (sums >= background + DEVIATIONS * np.sqrt(background) + fewest)

    def _own_sums(self, counts: sp.csr_array) -> np.ndarray:
        """By gene, the counts that are the cells' own: least squares without negative rates, for all genes at once."""
        shares = np.column_stack([1 - self.sources.sum(axis=1), self.sources])
        weighted = shares * self.weights[:, None]
        products, found = (weighted.T * self.cells.totals) @ shares, (counts.T @ weighted).T
        rates = np.zeros_like(found)
        for _ in range(N_SWEEPS):
            for row, square in enumerate(np.diag(products)):
                rates[row] = np.maximum(rates[row] + (found[row] - products[row] @ rates) / max(square, 1e-30), 0)
        return rates[0] * products[0].sum()


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each cell's spill-over: from a typing of the same run, or else in two `columns` of an earlier one."""

    fitted: TypedSpill | None
    columns: tuple[str, ...]

    def in_sample(
        self, study: Study, inside: np.ndarray, rows: np.ndarray, cells: Cells, weights: np.ndarray, seed: int
    ) -> Contamination:
        """The sampled `cells` are these `rows` of the study. `inside` is how far each of all is among the step's."""
        if self.fitted is None:
            share, source = (cells.obs[column].to_numpy() for column in self.columns)
        else:
            share = self.fitted.model.share(cells)
            source = np.array([*self.fitted.names, NO_SOURCE], object)[self.fitted.source(cells)]
        codes, names = pd.factorize(np.where(source == NO_SOURCE, None, source), sort=True)
        sources = (codes[:, None] == np.arange(len(names))) * np.nan_to_num(share.astype(np.float64))[:, None]
        borrowed = weights * sources.sum(axis=1) * cells.totals
        givers = borrowed @ cast(Space, study.space).links()[rows] * np.maximum(1 - inside, 0)
        drawn, stands_for = draw(givers, MOST_NEIGHBOURS, np.random.default_rng(seed))
        around, parts = study.take(drawn), givers[drawn] * stands_for
        sums = around.select(np.arange(len(study.columns.is_protein))).T @ parts
        return Contamination(cells, weights, sums * borrowed.sum() / max(around.totals @ parts, 1e-30), sources)


def fit_estimate(context: Context, columns: tuple[str, ...] = (), spill: TypedSpill | None = None) -> Estimate | None:
    """None unless both the typing and this run have coordinates."""
    study = context.study
    is_stored = study.space is not None and bool(columns) and all(study.obs[name].notna().any() for name in columns)
    return Estimate(spill, columns) if spill or is_stored else None
