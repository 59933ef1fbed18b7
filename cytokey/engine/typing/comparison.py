"""Expression in groups of cells against that in others, for the tables that explain a typing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.sparse import with_data

PSEUDOCOUNT = 0.05
"""Added to both mean counts of a fold change."""


@dataclass(frozen=True)
class Comparison:
    """Genes by groups: expression in each group against that in the cells that it is compared with."""

    detected_inside: np.ndarray
    detected_outside: np.ndarray
    log2_fold_change: np.ndarray

    @classmethod
    def of(cls, counts: sp.csr_array, inside: np.ndarray, outside: np.ndarray) -> "Comparison":
        """`inside` and `outside` are weights, cells by groups."""
        weights = np.hstack([inside, outside]).astype(np.float32)
        weights /= np.maximum(weights.sum(axis=0), 1e-30)
        detected = np.hsplit(with_data(counts, np.ones_like(counts.data)).T @ weights, 2)
        within, without = np.hsplit(np.log2(counts.T @ weights + PSEUDOCOUNT), 2)
        return cls(detected[0], detected[1], within - without)


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all. Empty tables are passed over, since their columns have no types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
