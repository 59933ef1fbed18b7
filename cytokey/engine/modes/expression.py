"""The two measures of expression that modes are found in. Both are 0 where the count is, and so stay sparse."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import scale_rows


@dataclass(frozen=True, eq=False)
class LogCpm:
    """The published measure: log(1 + counts per million)."""

    def values(self, counts: sp.csr_array, totals: np.ndarray) -> sp.csr_array:
        values = scale_rows(counts, 1e6 / np.maximum(totals, 1e-9))
        np.log1p(values.data, out=values.data)
        return values

    def trust(self, totals: np.ndarray) -> np.ndarray:
        return np.ones(len(totals))

    def of_genes(self, genes: np.ndarray) -> "LogCpm":
        return self
