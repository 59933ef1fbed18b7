"""Sorting cells by the types around them, into as many niches as say something about the cells' own types.

A cell is no part of its own surroundings. So where types lie at random, no sorting says anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from cytokey.engine.threads import parallel_map

MOST_NICHES = 15
ENOUGH = 0.9
"""The share of what `MOST_NICHES` say about the types that fewer must say."""

_FEWEST_CELLS = 50
_N_ROUNDS = 25
_MARGIN = 5
"""What niches say counts only beyond so many standard deviations of chance."""

_EVEN_PART = 0.05
"""How much of each niche's profile is the whole tissue's, so that one stray cell cannot rule a niche out."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some cells, with the types of their neighbours."""

    around: np.ndarray
    """Cells by types: the numbers of neighbours."""

    own: np.ndarray

    def assign(self, profiles: np.ndarray) -> np.ndarray:
        """The niche from whose shares each cell's neighbours were most likely drawn."""
        return (self.around @ np.log(profiles).T).argmax(axis=1)

    def profiles(self, niche: np.ndarray) -> np.ndarray:
        """Niches by types: the shares around their cells. Niches with too few cells are dropped."""
        members = sp.csc_array((np.ones(len(niche)), niche, np.arange(len(niche) + 1)))
        sizes = np.bincount(niche)
        sums = members @ self.around
        kept, whole = sums[sizes >= min(_FEWEST_CELLS, sizes.max())], sums.sum(axis=0) + 1
        return (1 - _EVEN_PART) * kept / kept.sum(axis=1, keepdims=True) + _EVEN_PART * whole / whole.sum()

    def make_up(self, niche: np.ndarray) -> np.ndarray:
        """Niches by types: the numbers of their own cells."""
        n_types = self.around.shape[1]
        return np.bincount(niche * n_types + self.own, minlength=(niche.max() + 1) * n_types).reshape(-1, n_types)

    def only(self, kept: np.ndarray) -> "Sample":
        return Sample(self.around[kept], self.own[kept])


def find_niches(sample: Sample, shuffled: Sequence[Sample], n_niches: int | None) -> np.ndarray | None:
    """The profiles of the niches, or None if the types lie at random.

    `shuffled` has the same cells with their types permuted. The same search in those shows what it makes of noise.
    """
    (found, told), *in_noise = parallel_map(partial(_search, most=n_niches or MOST_NICHES), [sample, *shuffled])
    chance = np.mean([information for _, information in in_noise], axis=0)
    # By chance, information has a variance of its mean. It is twice that here, since each link is seen from both ends.
    sure = told - chance - _MARGIN * np.sqrt(2 * (chance + 1))
    if sure.max() <= 0:
        return None
    return found[-1 if n_niches else int(np.argmax(sure >= ENOUGH * sure.max()))]


def _search(sample: Sample, most: int) -> tuple[list[np.ndarray], np.ndarray]:
    """For two niches and up, their profiles, and their information about the cells' own types."""
    niche, found, told = np.zeros(len(sample.own), np.intp), [], []
    for _ in range(1, most):
        profiles, niche = _settled(sample, _with_best_split(sample, niche))
        found.append(profiles)
        told.append(_information(sample.make_up(niche)))
    return found, np.array(told)


def _settled(sample: Sample, niche: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Profiles and niches that agree with each other, as in k-means."""
    for _ in range(_N_ROUNDS):
        profiles = sample.profiles(niche)
        before, niche = niche, sample.assign(profiles)
        if np.mean(before != niche) < 0.002:
            break
    return profiles, niche


def _with_best_split(sample: Sample, niche: np.ndarray) -> np.ndarray:
    """Divide the niche whose halves differ most in their own cells."""
    best_gain, best = 0.0, niche
    for number in np.flatnonzero(np.bincount(niche) >= 2 * _FEWEST_CELLS):
        part = sample.only(rows := np.flatnonzero(niche == number))
        whole = part.around.sum(axis=0) + 1
        residuals = (part.around - np.outer(part.around.sum(axis=1), whole / whole.sum())) / np.sqrt(whole)
        main_axis = np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
        half = _settled(part, (residuals @ main_axis > 0).astype(np.intp))[1]
        if (gain := _information(part.make_up(half))) > best_gain:
            best_gain, best = gain, niche.copy()
            best[rows[half == 1]] = niche.max() + 1
    return best


def _information(counts: np.ndarray) -> float:
    """The mutual information of a table's rows and columns, times its total."""
    joint, rows, columns, whole = (
        xlogy(part, part).sum() for part in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    return float(joint - rows - columns + whole)
