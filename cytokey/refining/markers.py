"""A listed type's markers against its cells: which to drop, and which to add."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytokey.refining.cells import CellsByCall
from cytokey.refining.draft import Draft
from cytokey.refining.profiles import MIN_CELLS_TO_DEFINE, MIN_FOLD

N_MARKERS = 15
"""A type is given markers until the data has this many of them."""

N_CANDIDATES = 60

NOVEL_FOLD = 5.0
"""For a gene that the built-in type does not list. A small difference may only repeat the mistakes of the calls."""


@dataclass
class Revision:
    """Of one type."""

    cells: CellsByCall
    draft: Draft
    type_id: str
    population: list[int]

    rivals: list[list[int]]
    """The populations of its siblings."""

    usual_markers: list[str]
    """Those of the built-in types that it is."""

    is_level_explained: bool
    """Whether most cells of the level have a type. Otherwise those that have may be of one batch or condition."""

    def carry_out(self) -> None:
        # Cells without any of a type's index markers are no ground for changing it.
        if self._is_on[self.cells.profiles.features(self.draft.types[self.type_id].index)].any():
            self._drop_contradicted()
            self._drop_false_negatives()
            self._add_missed()

    @cached_property
    def _is_on(self) -> np.ndarray:
        """In the type, or in any of its subtypes."""
        profiles = self.cells.profiles
        return np.any([profiles.is_on(part) for part in profiles.parts(self.population)], axis=0)

    def _drop_contradicted(self) -> None:
        """A marker goes if it is off in the type and on in another. One that is off in all may serve elsewhere."""
        cells, profiles, cell_type = self.cells, self.cells.profiles, self.draft.types[self.type_id]
        is_kept = self._is_on | (profiles.folds(self.population, self.rivals) > 0)
        is_kept[profiles.features(self.usual_markers)] = True
        markers = {marker: profiles.panel.match(marker).feature for marker in cell_type.positive}
        doubted = {marker: feature for marker, feature in markers.items() if feature >= 0 and not is_kept[feature]}
        relatives = {*cells.lineage(self.type_id), *cells.typing.family(self.type_id)}
        if not doubted or not (others := cells.of_types([one for one in cells.typing.parents if one not in relatives])):
            return
        folds = np.array([profiles.folds(rows, [self.population])[list(doubted.values())] for rows in others.values()])
        for row, other in enumerate(others):
            if (is_theirs := (folds.argmax(axis=0) == row) & (folds[row] > 0)).any():
                why = f"Off in its cells, and at least {int(folds[row, is_theirs].min())} times as high in {other}."
                self.draft.drop_markers(self.type_id, np.array(list(doubted), object)[is_theirs].tolist(), why)

    def _drop_false_negatives(self) -> None:
        profiles = self.cells.profiles
        folds, negative = profiles.folds(self.population, self.rivals), self.draft.types[self.type_id].negative
        if self.rivals and (wrong := [marker for marker in negative if folds[profiles.features([marker])].any()]):
            least = int(folds[profiles.features(wrong)].min())
            why = f"Listed as negative, but at least {least} times as high in its cells as in any sibling."
            self.draft.drop_markers(self.type_id, wrong, why)

    def _add_missed(self) -> None:
        """New markers are predictors, so that the type stays what its author defined."""
        profiles, cell_type = self.cells.profiles, self.draft.types[self.type_id]
        if not len(own := profiles.own_markers(self.population, self.rivals, N_CANDIDATES)):
            return
        # A gene of a sibling's subtype would draw that subtype's cells over.
        parts = [part for rival in self.rivals for part in profiles.parts(rival)]
        highest = np.max([profiles.abundance(part)[own] for part in parts], axis=0)
        folds = profiles.abundance(self.population)[own] / np.maximum(highest, 1e-30)
        size, is_usual = profiles.size(self.population), np.isin(own, profiles.features(self.usual_markers))
        is_novel = (folds >= NOVEL_FOLD) & self.is_level_explained & (size >= MIN_CELLS_TO_DEFINE)
        chosen = own[is_novel | (is_usual & (folds >= MIN_FOLD))]
        room = max(N_MARKERS - len(profiles.features(cell_type.positive)), 0)
        if new := self.draft.unlisted(self.type_id, profiles.symbols(chosen))[:room]:
            least = int(profiles.folds(self.population, self.rivals)[profiles.features(new)].min())
            why = f"At least {least} times as high in its {size:,} cells as in any sibling."
            self.draft.add_predictors(self.type_id, new, why)
