"""A cell's depth in a matrix of markers alone, where its total would mostly say how strong its own markers are."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Depth:
    """A total in which each gene counts only up to the usual count of a detected one."""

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
