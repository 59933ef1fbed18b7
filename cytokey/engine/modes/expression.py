"""The two measures of expression that modes are found in. Both are 0 where the count is, and so stay sparse."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.modes.density import Distribution
from cytokey.engine.sparse import scale_rows, with_data

SHALLOW_SHARE = 0.1
MOST_EXPECTED_COUNTS = 1.0


@dataclass(frozen=True, eq=False)
class LogCpm:
    """The published measure: log(1 + counts per million)."""

    def values(self, counts: sp.csr_array, totals: np.ndarray) -> sp.csr_array:
        values = scale_rows(counts, 1e6 / np.maximum(totals, 1e-9))
        np.log1p(values.data, out=values.data)
        return values

    def trust(self, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals))

    def precision(self, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals))

    def of_genes(self, genes: np.ndarray) -> "LogCpm":
        return self


@dataclass(frozen=True, eq=False)
class Detection:
    """The chance that a gene would still be detected if the cell's counts were thinned to a common depth.

    Under Poisson sampling its expectation is `1 - exp(-depth * share)` at any total above that depth, whatever the
    gene's true share of the cell. The mean of a logarithm instead rises with the total, in all genes at once.
    """

    depth: float
    """The total that all but the shallowest cells reach."""

    ample_depth: float
    """The total that only the deepest cells exceed."""

    gene_depths: np.ndarray
    """Less than `depth` for an abundant gene, which would otherwise be detected in every cell."""

    @classmethod
    def of(cls, counts: sp.csr_array, totals: np.ndarray, weights: np.ndarray) -> "Detection":
        if not len(totals):
            return cls(1.0, 1.0, np.ones(counts.shape[1], np.float32))
        depth, ample = Distribution(totals, weights).quantiles([SHALLOW_SHARE, 1 - SHALLOW_SHARE]).tolist()
        shares = counts.T @ (weights / totals).astype(np.float32) / weights.sum()
        return cls(depth, ample, np.minimum(depth, MOST_EXPECTED_COUNTS / np.maximum(shares, 1e-12)).astype(np.float32))

    def values(self, counts: sp.csr_array, totals: np.ndarray) -> sp.csr_array:
        kept = np.repeat((1 / np.maximum(totals, 1e-9)).astype(np.float32), np.diff(counts.indptr))
        kept *= self.gene_depths.take(counts.indices)
        values = 1 - kept
        np.log(np.maximum(values, 1e-7, out=values), out=values)
        values *= counts.data
        np.subtract(1, np.exp(values, out=values), out=values)
        # A shallower cell cannot be thinned. Scaling its detections up keeps the mean nearly the same.
        values *= np.maximum(kept, 1, out=kept)
        return with_data(counts, values)

    def trust(self, totals: np.ndarray) -> np.ndarray:
        """Shrinks the scores of shallow cells, so that they are no noisier than those at the common depth."""
        return np.sqrt(np.minimum(totals / self.depth, 1))

    def precision(self, totals: np.ndarray) -> np.ndarray:
        """How much a cell tells about how genes vary together: the variance of its noise falls with its total."""
        return np.minimum(totals / self.ample_depth, 1)

    def of_genes(self, genes: np.ndarray) -> "Detection":
        return Detection(self.depth, self.ample_depth, self.gene_depths[genes])


Expression = LogCpm | Detection
