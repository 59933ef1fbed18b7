"""What the cells of each call express, and which genes set some of them apart from others."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from cytokey.data import Dataset
from cytokey.engine.marker_choice import UNSUITED, Sums, choose_markers, sum_by_group
from cytokey.markers.panel import Panel
from cytokey.markers.specificity import specificity
from cytokey.markers.symbols import symbol_status
from cytokey.markers.usual_levels import UsualLevels, usual_levels

MIN_FOLD, MAX_FOLD = 2.0, 100.0
MIN_STANDARD_ERRORS = 3.0

SHARE_OF_PEAK = 0.15
"""Below this share of its level in the sample's highest group, a gene may be spill-over from there."""

SHARE_OF_USUAL = 0.03
"""Below this share of its usual level when on, a gene is off."""

MIN_SPECIFICITY = 1.1
"""About three times as high in the body's types that express a gene most as in most others."""

KNOWN_SHARE = 0.25
"""With fewer of its genes in the table of usual levels, the data is of another species."""

OWN_SHARE_OF_PEAK = 1 / 3
N_JUDGED, MOST_STATE_GENES = 15, 0.25

MIN_CELLS = 10

MIN_CELLS_TO_DEFINE = 20
"""Fewer can confirm the genes of a known type, but not propose their own."""

# Any type may show these: stress, dissociation, interferon and division. Or they name a clone, and not a type.
_STATES = re.compile(
    r"FOS|FOSB|JUN[BD]?|EGR\d|ATF3|IER\d|ZFP36.*|DUSP[12]|NR4A\d|SOCS3|PPP1R15A|GADD45.|HSP.+|DNAJ.+|MT[12][A-Z]?"
    r"|ISG\d+|IFI[T\d].*|MX\d|OAS.+|RSAD2|MKI67|TOP2A|UBE2C|BIRC5|STMN1|CENP.|CCN[AB]\d|CDK1|HIST\d.+|H[1-4][-ABC].*"
    r"|FTH1|FTL1?|SAT1|DDIT\d|CREM|IG[HKL]V.+|TR[ABGD]V.+",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Profiles:
    """Sums over groups of cells. A *population* is a list of these groups."""

    sums: Sums
    panel: Panel

    @classmethod
    def of(cls, data: Dataset, group_of_cell: np.ndarray, n_groups: int) -> "Profiles":
        return cls(sum_by_group(data.study(), group_of_cell, n_groups, np.arange(len(data.panel.names))), data.panel)

    def size(self, population: Sequence[int]) -> int:
        return int(self.sums.n_cells[list(population)].sum())

    def parts(self, population: list[int]) -> list[list[int]]:
        """Itself, and each of its groups that has enough cells."""
        return [population, *([group] for group in population if self.size([group]) >= MIN_CELLS)]

    def abundance(self, population: Sequence[int]) -> np.ndarray:
        """By feature: a gene's mean share of a cell's RNA, or a protein's mean count."""
        return self.sums.squares[list(population)].sum(axis=0) / max(self.size(population), 1)

    def features(self, markers: Iterable[str]) -> np.ndarray:
        """The distinct features of those markers that the data has."""
        found = pd.unique(self.panel.find(markers))
        return found[found >= 0]

    def symbols(self, features: np.ndarray) -> tuple[str, ...]:
        """Each one's current symbol if that finds it again, and else the data's own name."""

        def symbol(feature: int) -> str:
            current = symbol_status(name := self.panel.names[feature], self.panel.species).symbols
            return next((one for one in current if self.panel.match(one).feature == feature), name)

        return tuple(map(symbol, features))

    def is_on(self, population: Sequence[int]) -> np.ndarray:
        abundance = self.abundance(population)
        return (abundance > SHARE_OF_PEAK * self._peak) & ~(abundance < SHARE_OF_USUAL * self._usual.on)

    def folds(self, population: Sequence[int], rivals: Sequence[Sequence[int]]) -> np.ndarray:
        """By feature: how many times higher it is than in the highest rival; or 0, unless it is on and clearly so."""
        sums = self.sums.pooled([population, *rivals])
        sizes = sums.n_cells[:, None]
        levels, abundances = sums.levels / sizes, sums.squares / sizes
        errors = np.maximum(abundances - levels**2, 0) / sizes
        is_above = levels[0] - levels[1:] > MIN_STANDARD_ERRORS * np.sqrt(errors[0] + errors[1:])
        folds = abundances[0] / np.maximum(abundances[1:].max(axis=0, initial=0), 1e-30)
        return folds.clip(max=MAX_FOLD) * (self.is_on(population) & is_above.all(axis=0) & (folds >= MIN_FOLD))

    def is_shown(self, population: Sequence[int], rivals: Sequence[Sequence[int]]) -> np.ndarray:
        """A looser test than `folds`, since one of the rivals may have taken in some cells of the same kind."""
        highest = np.max([self.abundance(rival) for rival in rivals], axis=0) if rivals else 0
        together = [list(chain.from_iterable(rivals))] if rivals else []
        return (self.folds(population, together) > 0) & (MIN_FOLD * self.abundance(population) > highest)

    def own_markers(self, population: Sequence[int], rivals: Sequence[Sequence[int]], most: int) -> np.ndarray:
        """The features that set it apart from every rival and would serve in other samples too, best first."""
        found = self._candidates(population, rivals)
        # Where genes are known, the others are mostly predicted or non-coding, and differ between references.
        is_exempt = self.panel.is_protein[found] | (np.isnan(self._usual.on).mean() > 1 - KNOWN_SHARE)
        is_specific = np.array([specificity(name) >= MIN_SPECIFICITY for name in self.panel.names[found]], bool)
        is_specific |= is_exempt & np.isnan(self._usual.on[found])
        return self._best(population, rivals, found[is_specific & ~self._is_state(found)], most)

    def is_state(self, population: Sequence[int], rivals: Sequence[Sequence[int]]) -> bool:
        """Whether much of what sets it apart is stress, damage or the like."""
        best = self._best(population, rivals, self._candidates(population, rivals), N_JUDGED)
        return self._is_state(best).sum() > MOST_STATE_GENES * len(best)

    def _candidates(self, population: Sequence[int], rivals: Sequence[Sequence[int]]) -> np.ndarray:
        """By name, so that the order of genes decides no tie."""
        if not rivals:
            return np.empty(0, np.intp)
        # A subtype must not be given the genes of other lineages, which spill into some of its cells.
        others = np.setdiff1d(range(len(self.sums.n_cells)), population).tolist()
        is_own = (self.folds(population, rivals) > 0) & (self.folds(population, [others]) > 0)
        is_high = self.abundance(population) > OWN_SHARE_OF_PEAK * self._peak
        found = np.flatnonzero(is_own & is_high & (self.panel.names != ""))
        return found[np.argsort(self.panel.names[found], kind="stable")]

    def _best(
        self, population: Sequence[int], rivals: Sequence[Sequence[int]], features: np.ndarray, most: int
    ) -> np.ndarray:
        if not len(features):
            return features
        sums = self.sums.pooled([population, *rivals])
        choice = choose_markers(Sums(sums.n_cells, sums.levels[:, features], sums.squares[:, features]), most, 0)[0]
        return features[choice.index] if choice.is_sure else features[:0]

    def _is_state(self, features: np.ndarray) -> np.ndarray:
        names = self.panel.names[features]
        return np.array([bool(UNSUITED.fullmatch(name) or _STATES.fullmatch(name)) for name in names], bool)

    @cached_property
    def _peak(self) -> np.ndarray:
        is_large = self.sums.n_cells >= MIN_CELLS
        return (self.sums.squares[is_large] / self.sums.n_cells[is_large, None]).max(axis=0, initial=0)

    @cached_property
    def _usual(self) -> UsualLevels:
        return usual_levels(self.panel.names, {}, self.abundance(range(len(self.sums.n_cells))))
