"""How far a level of antibodies can be believed. In a sample of one type, the bright end of noise passes for others."""

import warnings

import numpy as np

from cytokey.engine.intensities import Intensities
from cytokey.engine.populations import CRISP_BELOW
from cytokey.steps.typing.nodes import Roles

DECIDED, OVERLAP, VALLEY = (0.9, 1.8), (0.1, 0.4), (0.3, 0.8)
"""Between what values each sign goes from that of a sample of one type to that of a mixed one, or the reverse."""

LEAST_OVERLAP = {0.3: 1, 0.9: -1}
"""The same for a sample's two most exclusive channels. If even those exclude nothing, that speaks against the rest."""

HALF_SHOWN, SHOWN = (0.3, 0.55), 0.7
"""Scores of a cell's best list."""

CREDENCE = {0.5: 0.25, 0.8: 1}
"""By the sum of the signs. The least is about how often such calls are right in samples of one type."""

SMALL_PANEL = 10
"""With fewer channels the commonest cells may have no marker, and a mixed sample then shows few of the signs."""


def credence_of(intensities: Intensities, roles: Roles, scores: np.ndarray) -> np.ndarray:
    """By type: the chance that its markers are on where they seem to be. `scores` are cells by the types' lists.

    Beside a type whose marker is on in all cells, a rival's cells must lack something that the others have. Otherwise
    three signs add up: few cells half show a list, some channels exclude each other, and a marker has two populations.
    """
    found = intensities.populations
    overlap, valley = _least_of_index(found.overlap, roles), _least_of_index(found.valley, roles)
    is_small = len(found.overlap) < SMALL_PANEL and intensities.clarity.min() == 1
    is_everywhere = roles.is_index[found.is_everywhere[roles.columns]].any(axis=0)
    if is_everywhere.any():
        signs = is_everywhere + np.interp(overlap, OVERLAP, [1, 0])
    elif roles.siblings.parent or is_small or found.overlap.min() < CRISP_BELOW:
        return np.ones(len(valley), np.float32)
    else:
        exclusion = np.interp(found.overlap.min(), list(LEAST_OVERLAP), list(LEAST_OVERLAP.values()))
        valleys = np.interp(valley.min(), VALLEY, [1, 0]) + np.interp(valley, VALLEY, [1, 0])
        signs = np.interp(_decidedness(scores.max(axis=1)), DECIDED, [0, 1]) + (exclusion + valleys) / 2
    credence = np.interp(signs, list(CREDENCE), list(CREDENCE.values())).astype(np.float32)
    showing = scores.argmax(axis=1)[scores.max(axis=1) > SHOWN]
    if credence.max() < 0.5 or 2 * np.count_nonzero(credence[showing] < 0.5) > len(showing):
        warnings.warn(
            "typing: the listed antibodies do not part the cells into those with them and those without, as in a "
            "sample of one type, so most are left unknown. Type them together with a mixed sample, or apply a model "
            "of one. If the sample is mixed, see with `check` whether its antibodies are found by their names.",
            stacklevel=1,
        )
    return credence


def _decidedness(best: np.ndarray) -> float:
    """The cells that show a list, for each that half does. Cells that show none do not count."""
    is_half = (best > HALF_SHOWN[0]) & (best < HALF_SHOWN[1])
    return float((np.mean(best > SHOWN) + 0.01) / (is_half.mean() + 0.01))


def _least_of_index(by_channel: np.ndarray, roles: Roles) -> np.ndarray:
    """By type: the least value among its index markers, or infinity if the panel has none."""
    return np.where(roles.is_index, by_channel[roles.columns, None], np.inf).min(axis=0, initial=np.inf)
