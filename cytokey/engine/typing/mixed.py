"""A flag for cells whose own counts show two types at once: doublets, or a segmentation that took in a neighbour."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.typing.refinement import Refinement
from cytokey.spec.steps.typing_nodes import MixedNode

MIN_CELLS = 5
MAX_CELLS = 2000

SHARE_OF_GAP = 0.4
"""A signature counts as shown this far along from its level in the other type to its level in its own."""

DEVIATIONS = 3.5
"""It must also lie this far above the other type's spread, and two types that are closer are a continuum."""


@dataclass(frozen=True, eq=False)
class Mixed(Output, kind="mixed"):
    """Scores whether a cell passes the bars of both of two siblings' signatures."""

    levels: tuple[Refinement, ...]

    bars: tuple[np.ndarray, ...]
    """For each level, types by types: what the column's signature must reach in a cell of the row's type."""

    @classmethod
    def fit(cls, node: MixedNode, context: Context, landmarks: Landmarks, levels: tuple[Refinement, ...]) -> "Mixed":
        cells = landmarks.cells(context)
        return cls(levels, tuple(_bars(level.signatures(cells), level(cells) > 0.5) for level in levels))

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        mixed = np.zeros(len(cells), bool)
        for level, bars in zip(self.levels, self.bars, strict=True):
            if np.isfinite(bars).any():
                rows = np.flatnonzero(level.parent(cells) > 0.5)
                scores, likeliest = level.signatures(cells)[rows], level(cells)[rows].argmax(axis=1)
                own = scores[np.arange(len(rows)), likeliest, None]
                mixed[rows] |= ((scores > bars[likeliest]) & (own > bars.T[likeliest])).any(axis=1)
        return {"mixed": mixed}

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        return Outcome(obs={"mixed": scores["mixed"]})


def _bars(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    n_types = members.shape[1]
    centres, spreads = np.full((2, n_types, n_types), np.nan)
    for column in np.flatnonzero(members.sum(axis=0) >= MIN_CELLS):
        own = scores[members[:, column]]
        low, centres[column], high = np.quantile(own[:: 1 + len(own) // MAX_CELLS], [0.16, 0.5, 0.84], axis=0)
        spreads[column] = (high - low) / 2
    gaps = np.diag(centres) - centres
    is_apart = gaps > DEVIATIONS * spreads
    bars = centres + np.maximum(SHARE_OF_GAP * gaps, DEVIATIONS * spreads)
    return np.where(is_apart & is_apart.T, bars, np.inf).astype(np.float32)
