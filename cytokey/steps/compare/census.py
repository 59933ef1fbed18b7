"""The cells of each sample by type, and those among them whose numbers did not change.

Shares add up to 1, so one type's rise makes all others fall. Each type is therefore measured against the steady cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from cytokey.engine.significance import SIGNIFICANT, adjusted
from cytokey.steps.compare.counted import Counted
from cytokey.steps.compare.linear import Estimates, Terms

NEARLY_ALL = 0.95
"""A type with more of the steady cells is measured against them all, and not against the few others. If it has as
many of all cells, as in a sorted sample, nothing is left to tell its numbers by, and it is measured against all."""

LEAST_SPREAD = 0.1
"""By how much samples of one condition are taken to differ in a share, if there are none to tell."""

COST_OF_CHANGE, COST_OF_FEW_LEFT = 8, 2.5
"""In squared z-scores: of each branch that is taken to change, and of each factor of e by which the rest is smaller."""

MOST_TRIED = 12


@dataclass(frozen=True, eq=False)
class Census:
    """Sets of cells are given as kinds by sets. A kind is the cells of a type that are of none of its subtypes."""

    cells: np.ndarray
    """Samples by kinds."""

    terms: Terms

    def ratios(self, sets: np.ndarray, others: np.ndarray) -> Counted:
        both = self.cells @ sets, self.cells @ others
        ours, theirs = (Counted.of(cells, both[0] + both[1], self.terms) for cells in both)
        return ours.over(theirs)

    def share_of(self, sets: np.ndarray, steady: np.ndarray) -> np.ndarray:
        sizes = self.cells.sum(axis=0) * steady
        return sizes @ sets / sizes.sum()

    def against(self, sets: np.ndarray, steady: np.ndarray) -> Counted:
        is_most, is_all = (self.share_of(sets, kinds) > NEARLY_ALL for kinds in (steady, np.ones_like(steady)))
        return self.ratios(sets, np.where(is_most, steady[:, None] | is_all, steady[:, None] & ~sets))

    def steady(self, sets: np.ndarray, contrast: int) -> np.ndarray:
        """By kind: what is left by the simplest account of the changes, as some of these sets that rose or fell.

        One large type's rise and the fall of all others give the same shares. Each set that seems to have changed is
        tried as the first, and the account with the fewest changes wins.
        """
        everything = np.ones(len(sets), bool)
        if not len(changed := self._changed(sets, everything, contrast)):
            return everything
        accounts = (self._account(sets, ~sets[:, first], contrast) for first in changed[:MOST_TRIED])
        return min(accounts, key=lambda account: account[0])[1]

    def _account(self, sets: np.ndarray, steady: np.ndarray, contrast: int) -> tuple[float, np.ndarray]:
        """Set further sets aside, the clearest first. Returns how far-fetched that is, and the kinds that are left."""
        n_changes = 1
        while len(changed := self._changed(sets, steady, contrast)):
            steady, n_changes = steady & ~sets[:, changed[0]], n_changes + 1
        p = self._p(self.against(np.diag(steady), steady), contrast)
        misfit = np.nansum(chdtri(1, p) - 1)
        few_left = -np.log(self.share_of(steady, np.ones_like(steady)))
        return COST_OF_CHANGE * n_changes + COST_OF_FEW_LEFT * few_left + misfit, steady

    def _changed(self, sets: np.ndarray, steady: np.ndarray, contrast: int) -> np.ndarray:
        """The sets that differ from the rest of the steady cells, the clearest first."""
        left = sets & steady[:, None]
        p = self._p(self.ratios(left, steady[:, None] & ~left), contrast)
        return np.argsort(p)[: np.count_nonzero(adjusted(p) < SIGNIFICANT)]

    def _p(self, ratios: Counted, contrast: int) -> np.ndarray:
        """Without replicates it serves only to choose the steady cells."""
        found = ratios.estimates(self.terms)
        if not self.terms.is_replicated[contrast]:
            found = Estimates(found.effect, np.sqrt(2 * (ratios.noise.mean(axis=0) + LEAST_SPREAD**2)), np.inf)
        return found.p[contrast]
