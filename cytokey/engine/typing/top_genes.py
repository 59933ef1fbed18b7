"""The genes that best set a group of landmarks apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.embedding import scaled_counts, typical_depth
from cytokey.engine.fitted import Context
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.sampling import balanced, draw
from cytokey.engine.typing.comparison import Comparison

SAMPLE_CELLS = 4000
N_GENES = 20
MIN_DETECTED = 0.2

CHANCE = 50
"""A squared z-score of 16, times the variance of a log2 count, which is about 3 over the detection rate."""


@dataclass(frozen=True)
class GeneSample:
    """Some landmarks, drawn so that every group is well represented. Groups are given as landmarks by groups."""

    cells: Cells
    rows: np.ndarray
    weights: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, landmarks: Landmarks, context: Context, groups: np.ndarray) -> "GeneSample":
        cells = landmarks.cells(context)
        rows, stands_for = draw((balanced(groups) + 1 / len(cells)) * ~cells.is_empty, SAMPLE_CELLS, context.rng)
        return cls(cells.subset(rows), rows, stands_for * landmarks.weights[rows], context.panel.names)

    def counts(self, features: np.ndarray) -> sp.csr_array:
        return scaled_counts(self.cells, features, typical_depth(self.cells))

    def top_genes(
        self,
        counts: sp.csr_array,
        features: np.ndarray,
        groups: np.ndarray,
        against: np.ndarray,
        excluded: Sequence[int] | np.ndarray = (),
    ) -> pd.DataFrame:
        """For each group, best first: the features common in it, and rare in the other landmarks `against`."""
        inside, outside = groups[self.rows], against[self.rows, None] & ~groups[self.rows]
        compared = Comparison.of(counts, inside * self.weights[:, None], outside * self.weights[:, None])
        folds, detected = compared.log2_fold_change, compared.detected_inside
        # Among thousands of genes, some look special in any handful of cells.
        noise = sum(1 / np.maximum(members.sum(axis=0), 1e-9) for members in (inside, outside))
        is_marker = (folds >= 1) & (detected >= MIN_DETECTED) & (folds**2 * detected >= CHANCE * noise)
        is_marker &= ~np.isin(features, excluded)[:, None]
        merit = (is_marker * (detected - compared.detected_outside + 0.1) * folds).T
        best = np.argsort(-merit, axis=1, kind="stable")[:, :N_GENES]
        group, rank = np.nonzero(np.take_along_axis(merit, best, axis=1) > 0)
        gene = best[group, rank]
        return pd.DataFrame(
            {"group": group, "gene": self.names[features[gene]], "log2_fold_change": folds[gene, group]}
        )
