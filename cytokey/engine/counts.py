"""The one full pass before fitting: it checks that values are counts, and sums them by gene and batch."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells, Columns
from cytokey.engine.sparse import DAMAGED
from cytokey.engine.study import Context
from cytokey.engine.threads import kernel
from cytokey.errors import DataError
from cytokey.spec.step import Builder

COUNTS = "counts"
"""The id of the node."""

EXPRESSED_FROM = 0.005
"""Counts per cell."""


class NotCountsError(DataError):
    """The matrix holds values that counts cannot have. The message only says which; callers add place and remedy."""

    def __init__(self, message: str, fractional: bool = False) -> None:
        super().__init__(message)
        self.fractional = fractional


@dataclass(frozen=True, eq=False)
class Counts:
    """All of a study's counts, summed."""

    sums: np.ndarray
    """Batches by features. One more row holds all batches, and so serves batch -1."""

    n_cells: int

    is_protein: np.ndarray

    @property
    def mean_total(self) -> float:
        return float(self.sums[-1, ~self.is_protein].sum() / self.n_cells)

    @property
    def typical_gene(self) -> float:
        """The mean count in a cell of the average expressed gene: a unit that suits panels and transcriptomes alike."""
        n_expressed = int(np.sum(self.sums[-1, ~self.is_protein] > EXPRESSED_FROM * self.n_cells))
        return self.mean_total / max(n_expressed, 1)

    def shares(self, features: np.ndarray) -> np.ndarray:
        """Each feature's share of the RNA counts: batches (and all of them together) by features."""
        return self.sums[:, features] / np.maximum(self.sums @ ~self.is_protein, 1e-30)[:, None]


def add_counts(builder: Builder) -> str:
    """Add the node that checks the counts, and gives `Counts`."""
    return builder.add(COUNTS, fit_counts)


def fit_counts(context: Context) -> Counts:
    study, columns = context.study, context.study.columns
    sums = np.zeros((len(study.batches) + 1, len(columns.is_protein) + 1))
    for batches, block_sums in study.map(partial(checked_sums, study.assume_counts), scoring=False):
        for batch, row in zip(batches, block_sums, strict=True):
            sums[batch] += np.bincount(columns.feature_of_column + 1, row, sums.shape[1])
    sums[-1] = sums[:-1].sum(axis=0)
    if not sums[-1, 1:].any():
        raise DataError("Every count is zero. Check that this is the matrix, or the layer, that you meant.")
    return Counts(sums[:, 1:], study.n_cells, columns.is_protein)


def checked_sums(assume_counts: bool, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The batches among these cells, and the column sums of each. Refuses RNA values that are not counts."""
    counts = cells.counts
    batches, batch_of_cell = np.unique(cells.batch, return_inverse=True)
    sums = np.zeros((len(batches), counts.shape[1]))
    doubtful = _sum_columns(counts.data, counts.indices, counts.indptr, batch_of_cell, sums)
    if doubtful < 0:
        raise DataError(DAMAGED)
    if doubtful:
        fractions = fractions_among(counts, cells.columns)
        if len(fractions) and not assume_counts:
            raise NotCountsError(f"it holds fractions such as {fractions[0]:.4g}", fractional=True)
    return batches, sums


def add_rows(counts: sp.csr_array, targets: np.ndarray, sums: np.ndarray) -> None:
    """Add each row of `counts` to the row of `sums` that is its target."""
    _sum_columns(counts.data, counts.indices, counts.indptr, targets.astype(np.intp), sums)


def fractions_among(counts: sp.csr_array, columns: Columns) -> np.ndarray:
    """The RNA values that are not whole numbers. Refuses those that no normalisation of counts gives."""
    data = counts.data
    if data.min(initial=0) >= 0 and (
        data.dtype.kind == "i" or (np.isfinite(data.sum()) and (data == np.rint(data)).all())
    ):
        return data[:0]
    if not np.isfinite(data[(columns.feature_of_column >= 0)[counts.indices]]).all():
        raise NotCountsError("it holds missing or infinite values")
    rna = data[columns.is_rna[counts.indices]]
    if (rna < 0).any():
        raise NotCountsError(f"it holds negative values such as {rna.min():.4g}, as scaled data does")
    # Counts that were once logged and restored are a rounding error away from whole numbers.
    return rna[np.abs(rna - np.rint(rna)) > 1e-3 + 1e-6 * rna]


@kernel
def _sum_columns(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, batch_of_cell: np.ndarray, sums: np.ndarray
) -> int:
    """Returns -1 for a column out of range, else how many values are not whole numbers from 0 up."""
    doubtful, outside = 0, 0
    for row in range(len(batch_of_cell)):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for entry in range(start, stop):
            value = np.float32(data[entry])
            doubtful += not ((value >= 0) & (value < np.inf) & (value == np.floor(value)))
            outside += np.uint32(indices[entry]) >= sums.shape[1]
        if outside:
            return -1
        target = sums[batch_of_cell[row]]
        for entry in range(start, stop):
            target[np.uint32(indices[entry])] += data[entry]
    return doubtful
