"""How much each marker of a list counts: by how specific it is in general, and by how it agrees with the rest here."""

from typing import NamedTuple

import numpy as np

from cytokey.steps.typing.nodes import Roles
from cytokey.steps.typing.refined.expression import BACKGROUND_QUANTILE, Expression, as_shares
from cytokey.steps.typing.refined.members import Members

NEGATIVE_SHARE = 0.5
"""What negative markers weigh against positive ones."""

AGREEMENT_CELLS = 2000

MIN_VOTERS = 4.5
"""Markers that are on somewhere. Fewer cannot outvote one of them."""

AGREES_FROM = 0.6
"""As a share of the agreement of the list's best marker. Below this, a marker's weight falls with the square."""


class Lists(NamedTuple):
    """Markers by types. The first three are weights that average each type's markers."""

    defining: np.ndarray
    """Its index markers. All of its markers stand in if the panel has none of those."""

    every: np.ndarray
    negative: np.ndarray

    agreement: np.ndarray
    """A factor in those: near 0 for a marker that is on only where the rest of its list is off, else about 1."""

    @property
    def positive(self) -> np.ndarray:
        return (self.defining + self.every) / 2

    @classmethod
    def of(cls, expression: Expression, roles: Roles, members: Members) -> "Lists":
        telling = expression.telling[roles.columns, None]
        agreement = _agreement(expression, roles, members, as_shares(roles.is_own * telling))
        index, every = (as_shares(is_listed * telling * agreement) for is_listed in (roles.is_index, roles.is_own))
        negative = as_shares(roles.is_negative * telling)
        return cls(np.where(roles.is_index.any(axis=0), index, every), every, negative, agreement)


def _agreement(expression: Expression, roles: Roles, members: Members, weights: np.ndarray) -> np.ndarray:
    """Weight moves only among the markers that are on somewhere. One that is off everywhere still speaks of absence."""
    inside = members.rows[members.is_inside]
    if not len(inside) or roles.is_own.sum(axis=0).max() < MIN_VOTERS:
        return np.ones_like(weights)
    levels = expression.levels[inside[:: 1 + len(inside) // AGREEMENT_CELLS]].take(roles.columns, axis=1)
    on = expression.on(levels, roles.columns)
    where_on, scores = as_shares(np.square(np.square(on))), on @ weights
    scores -= np.sort(scores, axis=0)[int(BACKGROUND_QUANTILE * len(scores))]
    height = np.einsum("cm,cm->m", where_on, on)[:, None]
    rest = np.maximum(where_on.T @ scores - weights * height, 0) / np.maximum(1 - weights, 1e-3) + 0.1
    votes = np.interp(height, [0.2, 0.5], [0, 1]) * roles.is_own
    agreement = np.minimum(rest / (AGREES_FROM * (rest * votes).max(axis=0) + 1e-6), 1) ** 2 + 0.05
    agreement *= ((weights * votes).sum(axis=0) + 1e-6) / ((weights * votes * agreement).sum(axis=0) + 1e-6)
    return (1 + votes * (agreement - 1) * (votes.sum(axis=0) >= MIN_VOTERS)).astype(np.float32)
