"""Counts summed by sample and type, in one pass, and what the cells have from their neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.counts import add_rows, checked_sums
from cytokey.engine.groups import members_of
from cytokey.engine.study import Study
from cytokey.steps.compare.cells import TypedCells


@dataclass(frozen=True, eq=False)
class Sums:
    """Of each sample's cells of each kind."""

    holds: np.ndarray
    """As in `Tree`."""

    row: np.ndarray
    """Samples by kinds: the row of `counts`. The last is of zeros."""

    counts: np.ndarray
    """By genes."""

    n_cells: np.ndarray
    """Samples by kinds."""

    borrowed: np.ndarray | None
    """Samples by kinds by kinds: the share of the first kind's counts that came from the second."""

    @classmethod
    def of(cls, study: Study, genes: np.ndarray, cells: TypedCells, sample: np.ndarray) -> "Sums":
        """`sample` is by cell, and `genes` are features."""
        n_cells, group = cells.sums_by_kind(sample), cells.group(sample)
        row = np.where(n_cells > 0, np.cumsum(n_cells > 0).reshape(n_cells.shape) - 1, -1)
        by_column = np.zeros((row.max() + 2, len(study.columns.feature_of_column)), np.float32)
        study = replace(study, batch=np.append(row, -1)[group])
        for rows, sums in study.map(partial(_sum_block, study.assume_counts), scoring=False):
            if sp.issparse(sums):
                add_rows(sums, rows % len(by_column), by_column)
            else:
                by_column[rows] += sums
        by_column[-1] = 0  # The cells that are left out.
        counts = np.ascontiguousarray((members_of(study.columns.slots(genes), len(genes), np.float32) @ by_column.T).T)
        borrowed = None
        if cells.spill is not None:
            share, source = cells.spill
            sums = np.bincount((group * len(row.T) + source)[group >= 0], share[group >= 0], row.size * len(row.T))
            borrowed = sums.reshape(*row.shape, -1) / np.maximum(n_cells, 1)[..., None]
        return cls(cells.types.holds, row, counts, n_cells, borrowed)

    def of_type(self, number: int, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """These samples by genes: the counts of a type and its subtypes, and how many are expected to be spill-over.

        That is taken to look as its source does in the same sample, so a neighbour's response goes with it.
        """
        inside, rows = self.holds[number], self.row[samples]
        counts = self._weighted(rows, np.broadcast_to(inside, rows.shape))
        if self.borrowed is None:
            return counts, None
        totals, outside = self._totals[rows], (self.holds & ~inside).astype(np.float64)
        from_kind = np.einsum("sk,skf->sf", totals * inside, self.borrowed[samples]) * ~inside
        return counts, self._weighted(rows, from_kind / np.maximum(totals @ outside.T, 1) @ outside)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self.counts.sum(axis=1, dtype=np.float64)

    def _weighted(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Samples by genes: the sums over the kinds, with these weights."""
        sample, kind = np.nonzero(weights * (rows >= 0))
        mixing = sp.csr_array((weights[sample, kind], (sample, rows[sample, kind])), (len(rows), len(self.counts)))
        return (mixing.astype(np.float32) @ self.counts).astype(np.float64)


def _sum_block(assume_counts: bool, cells: Cells) -> tuple[np.ndarray, np.ndarray | sp.csr_array]:
    """Rows, and what to add to each. A cell's `batch` is its row. Cells of very many samples are smaller unsummed."""
    if len(np.unique(cells.batch)) * cells.counts.shape[1] <= cells.counts.nnz:
        return checked_sums(assume_counts, cells)
    checked_sums(assume_counts, replace(cells, batch=np.zeros_like(cells.batch)))
    return cells.batch, cells.counts
