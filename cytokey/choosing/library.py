"""The hierarchies to choose from. Which types are general and which an organ's own follows from how many have them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cytokey.registry.resolve import built_in_documents
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import PROTEIN_PREFIX, CellType
from cytokey.spec.states import States

MOST_HOMES_OF_OWN = 3
"""Neighbouring organs share some of their own types."""

GENERAL_FROM, EVERYWHERE_FROM = 1 / 3, 0.6
"""Shares of the hierarchies that have a type."""

MarkerList = tuple[tuple[str, ...], tuple[str, ...]]
"""Index markers and predictors."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A hierarchy. Its arrays have an entry for each type, parents first."""

    hierarchy: Hierarchy

    lists: np.ndarray
    """Positions in `Library.lists`."""

    homes: np.ndarray
    """How many built-in hierarchies have the type."""

    is_general: np.ndarray
    is_everywhere: np.ndarray

    is_like_a_state: np.ndarray
    """Whether half of its index markers are a state's, as those of a dividing type are. Any organ has such cells."""

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array(list(self.hierarchy.types), object)

    @cached_property
    def levels(self) -> list[tuple[int | None, np.ndarray]]:
        """The position of each level's parent, and those of its types."""
        position = {type_id: number for number, type_id in enumerate(self.ids)}
        return [
            (position.get(parent), np.array([position[t] for t in types])) for _, parent, types in self.hierarchy.walk()
        ]

    @cached_property
    def is_root(self) -> np.ndarray:
        return np.isin(np.arange(len(self.ids)), self.levels[0][1])

    @property
    def is_rare(self) -> np.ndarray:
        return self.homes <= MOST_HOMES_OF_OWN

    @cached_property
    def is_own(self) -> np.ndarray:
        """Rare, and no kind of a type that is everywhere: one organ's macrophages are too like another's."""
        is_below = self.is_everywhere.copy()
        for parent, children in self.levels[1:]:
            is_below[children] |= is_below[parent]
        return self.is_rare & ~is_below & ~self.is_like_a_state

    @cached_property
    def is_main(self) -> np.ndarray:
        """The finest of the types that are everywhere."""
        is_main = self.is_everywhere.copy()
        for parent, children in self.levels[1:]:
            is_main[parent] &= not self.is_everywhere[children].any()
        return is_main

    @cached_property
    def lists_antibodies(self) -> bool:
        return any(name.startswith(PROTEIN_PREFIX) for one in self.hierarchy.types.values() for name in one.index)


@dataclass(frozen=True, eq=False)
class Library:
    candidates: list[Candidate]

    lists: list[MarkerList]
    """Each distinct one once, however many hierarchies share it."""

    @classmethod
    def of(cls, others: Sequence[Hierarchy] = ()) -> "Library":
        """The built-in hierarchies, and then the others."""
        built_in = built_in_hierarchies()
        homes = Counter((type_id, one.ontology) for tree in built_in for type_id, one in tree.types.items())
        states = (state for one in built_in_documents() if isinstance(one, States) for state in one.states.values())
        of_states = {gene for state in states for gene in state.positive}
        position: dict[MarkerList, int] = {}
        candidates = []
        for tree in (*built_in, *others):
            lists = [position.setdefault(_markers(one), len(position)) for one in tree.types.values()]
            n_homes = np.array([homes[type_id, one.ontology] or 1 for type_id, one in tree.types.items()])
            is_general, is_everywhere = (n_homes >= share * len(built_in) for share in (GENERAL_FROM, EVERYWHERE_FROM))
            like_a_state = [2 * len(of_states.intersection(t.index)) >= len(t.index) for t in tree.types.values()]
            candidates.append(
                Candidate(tree, np.array(lists), n_homes, is_general, is_everywhere, np.array(like_a_state))
            )
        return cls(candidates, list(position))

    @property
    def uses(self) -> np.ndarray:
        """By list: how many hierarchies have it."""
        return np.bincount(np.concatenate([one.lists for one in self.candidates]))

    @property
    def homes(self) -> np.ndarray:
        """By list: how many have its type, perhaps with other markers."""
        homes = np.zeros(len(self.lists))
        for one in self.candidates:
            homes[one.lists] = np.maximum(homes[one.lists], one.homes)
        return homes


@cache
def built_in_hierarchies() -> tuple[Hierarchy, ...]:
    return tuple(document for document in built_in_documents() if isinstance(document, Hierarchy))


def _markers(cell_type: CellType) -> MarkerList:
    return cell_type.index, cell_type.predictors
