"""The landmarks that a level is about."""

from dataclasses import dataclass

import numpy as np

from cytokey.steps.typing.nodes import NEGLIGIBLE


@dataclass(frozen=True, eq=False)
class Members:
    """The landmarks that may belong to a level."""

    rows: np.ndarray

    weights: np.ndarray
    """By landmark, not by member: the probability of the level's parent, or 0 where that is negligible."""

    @classmethod
    def of(cls, weights: np.ndarray) -> "Members":
        return cls(np.flatnonzero(weights > NEGLIGIBLE), weights * (weights > NEGLIGIBLE))

    @property
    def is_inside(self) -> np.ndarray:
        """By member: whether it more likely than not belongs."""
        return self.weights[self.rows] > 0.5

    def best(self, scores: np.ndarray) -> np.ndarray:
        """For each column of `scores`, the few members inside that score highest: its best candidates."""
        inside = np.flatnonzero(self.is_inside)
        size = min(int(np.clip(len(inside) // 10, 2, max(8, len(inside) // 400))), len(inside))
        return inside[np.argpartition(-scores[inside], size - 1, axis=0)[:size]]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """A row for every landmark, from one for each member."""
        spread = np.zeros((len(self.weights), *values.shape[1:]), np.float32)
        spread[self.rows] = values
        return spread
