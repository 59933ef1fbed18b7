"""Some cells in memory: a block being scored, or a sample being fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.space import Surroundings
from cytokey.engine.sparse import as_counts, row_sums, scale_rows, select_columns


@dataclass(frozen=True)
class Depth:
    """A cell's depth in a matrix of markers alone, where its total would mostly say how strong its own markers are.

    Each gene counts only up to the usual count of a detected one.
    """

    cap: float

    scale: float
    """Makes the mean depth that of the totals."""

    @classmethod
    def of(cls, sample: sp.csr_array, is_rna: np.ndarray) -> "Depth | None":
        counts = sample.data[is_rna[sample.indices] & (sample.data > 0)].astype(np.float64)
        if not len(counts):
            return None
        cap = float(np.median(counts))
        return cls(cap, float(counts.sum() / np.minimum(counts, cap).sum()))


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a count matrix measures. Nodes know features only, so they work on any gene order."""

    feature_of_column: np.ndarray
    """-1 for controls, and for genes that an applied model was not fitted on."""

    is_protein: np.ndarray
    """By feature."""

    depth: Depth | None = None

    technical: tuple[int, ...] = ()
    """The protein features that say nothing of a cell's type, such as DNA stains and isotype controls."""

    @property
    def antibodies(self) -> np.ndarray:
        """The other protein features."""
        return np.setdiff1d(np.flatnonzero(self.is_protein), np.array(self.technical, np.intp))

    @cached_property
    def is_rna(self) -> np.ndarray:
        """By column."""
        return np.append(~self.is_protein, False)[self.feature_of_column]

    def slots(self, features: Sequence[int] | np.ndarray) -> np.ndarray:
        """For each column, the position of its feature among `features`, or -1."""
        slot_of_feature = np.full(len(self.is_protein) + 1, -1, np.int32)
        slot_of_feature[np.asarray(features, dtype=np.intp)] = np.arange(len(features))
        return slot_of_feature[self.feature_of_column]


@dataclass(eq=False)
class Cells:
    """Counts, with the little else that nodes may know about these cells."""

    counts: sp.csr_array
    columns: Columns

    batch: np.ndarray
    """Each cell's batch number, or -1 for a batch that the model has not seen."""

    obs: pd.DataFrame
    """Only the columns that nodes have declared."""

    own_graph: sp.csr_array | None = None
    """The user's graph among these cells, which are then the whole study."""

    surroundings: Surroundings = field(default_factory=Surroundings)
    """What their physical neighbours, in whichever block, have shared with them."""

    scores: dict[Any, Any] = field(default_factory=dict)
    """What each operation has computed for these cells so far."""

    def __len__(self) -> int:
        return self.counts.shape[0]

    @cached_property
    def totals(self) -> np.ndarray:
        """Each cell's RNA counts, or what stands in for them."""
        if (depth := self.columns.depth) is None:
            return row_sums(self.counts, self.columns.is_rna)
        genes = self.select(np.flatnonzero(~self.columns.is_protein))
        np.minimum(genes.data, depth.cap, out=genes.data)
        return depth.scale * row_sums(genes, np.ones(genes.shape[1]))

    @cached_property
    def is_empty(self) -> np.ndarray:
        """Whether a cell has neither RNA nor protein."""
        if not self.columns.is_protein.any():
            return self.totals == 0
        return (self.totals == 0) & (np.diff(self.select(np.flatnonzero(self.columns.is_protein)).indptr) == 0)

    def select(self, features: Sequence[int] | np.ndarray) -> sp.csr_array:
        """The counts of these distinct features, as a new float32 matrix."""
        return select_columns(self.counts, self.columns.slots(features), len(features))

    def scaled(self, features: np.ndarray, depth: float) -> sp.csr_array:
        """RNA counts scaled to a total of `depth`, and proteins as they are, but not below zero."""
        counts, is_protein = self.select(features), self.columns.is_protein[features]
        values = scale_rows(counts, depth / np.maximum(self.totals, 1e-9))
        if is_protein.any():
            np.copyto(values.data, np.maximum(counts.data, 0), where=is_protein[counts.indices])
        return values

    @property
    def typical_depth(self) -> float:
        return float(np.median(self.totals[self.totals > 0])) if self.totals.any() else 1.0

    def subset(self, rows: np.ndarray) -> "Cells":
        """A copy of some of the cells."""
        counts, around = as_counts(self.counts[rows]), self.surroundings.subset(rows)
        return Cells(counts, self.columns, self.batch[rows], self.obs.iloc[rows], surroundings=around)
