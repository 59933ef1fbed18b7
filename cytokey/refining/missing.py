"""A type for the cells that a level leaves unexplained: a listed one, a built-in one, or a new one to name."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cytokey.markers.families import descent_of
from cytokey.refining.cells import CellsByCall, Unexplained
from cytokey.refining.draft import Draft
from cytokey.refining.known import MIN_SHOWN, KnownType, clear_match, known_types, likenesses
from cytokey.refining.profiles import MIN_CELLS_TO_DEFINE
from cytokey.spec.lists import CellType

N_SUGGESTIONS = 3
MIN_OWN_GENES, N_INDEX, N_GENES = 3, 4, 15

ALIKE_FROM = 0.25
"""Cells have a type's marker if they reach this share of its level in that type."""


class Finding(NamedTuple):
    """A row of the table of unknown groups."""

    group: str
    parent: str
    n_cells: int
    genes: str
    suggestions: str
    type: str


@dataclass
class Search:
    """In one level."""

    cells: CellsByCall
    draft: Draft
    level: str

    listed: dict[str, str]
    """For each built-in type that the hierarchy has, its id there."""

    called: dict[str, list[int]]
    """The populations of the level's types."""

    _named: dict[str, str] = field(default_factory=dict)

    @property
    def parent(self) -> str:
        return self.draft.original.levels[self.level].parent or ""

    @property
    def siblings(self) -> dict[str, CellType]:
        return self.draft.original.levels[self.level].types

    def findings(self) -> Iterator[tuple[Finding, list[int]]]:
        """Edits the draft. Each finding comes with the population that it is about."""
        for one in self.cells.unexplained(self.parent):
            if (finding := self._explain(one)).group or finding.type:
                yield finding, one.population

    def _explain(self, one: Unexplained) -> Finding:
        profiles, rivals = self.cells.profiles, list(self.called.values())
        is_shown, n_cells = profiles.is_shown(one.population, rivals), profiles.size(one.population)
        company, within = (
            {k for k, own in self.listed.items() if own in ids} for ids in (self.siblings, [self.parent])
        )
        ranked = likenesses(profiles, one.population, is_shown, company, within)
        too_broad = self._above(company | self._named.keys()) - company
        ranked = [likeness for likeness in ranked if likeness.known.id not in too_broad]
        genes = profiles.symbols(profiles.own_markers(one.population, rivals, N_GENES))
        nearest, type_id = ", ".join(map(str, ranked[:N_SUGGESTIONS])), ""
        cells = f"The {n_cells:,} cells {f'of {one.group}' if one.group else 'that the level leaves over'}"
        if known := clear_match(ranked):
            shown = [gene for gene in known.definition.index if is_shown[profiles.features([gene])].any()]
            why = f"{cells} show these index markers of the built-in type {known.definition.label!r}."
            if one.group or len(shown) >= MIN_SHOWN:
                type_id = self._take_as(known, shown, why, is_group=bool(one.group))
        elif (
            one.group
            and n_cells >= MIN_CELLS_TO_DEFINE
            and len(genes) >= MIN_OWN_GENES
            and not self._may_be_a_state(one.population)
        ):
            why = (
                f"{cells} have genes of their own. Name it, or remove it. Nearest built-in types: {nearest or 'none'}."
            )
            new = CellType(index=genes[:N_INDEX], predictors=genes[N_INDEX:])
            type_id = self.draft.add_type(self.level, one.group, new, new.index, why)
        return Finding(one.group, self.parent, n_cells, ", ".join(genes), nearest, type_id)

    def _above(self, known_ids: set[str]) -> set[str]:
        """The built-in types that the level has a subtype of, and that could not stand beside it."""
        descents = (descent_of(one.label or type_id, one.ontology) for type_id, one in self.siblings.items())
        families = {family.ontology for descent in descents if descent for family in descent.families}
        above = {ancestor for known in known_types() if known.id in known_ids for ancestor in known.ancestors}
        return above | {known.id for known in known_types() if known.definition.ontology in families}

    def _take_as(self, known: KnownType, shown: list[str], why: str, *, is_group: bool) -> str:
        if added := next((self._named[one] for one in (known.id, *known.ancestors) if one in self._named), ""):
            return added
        owner = next((self.listed[one] for one in (known.id, *known.ancestors) if one in self.listed), "")
        if known.id not in self.listed and owner in self.cells.lineage(self.parent):
            rivals = tuple(one for one in self.siblings if one in map(self.listed.get, known.definition.yields_to))
            new = known.definition.model_copy(update={"yields_to": rivals})
            self._named[known.id] = self.draft.add_type(self.level, known.id, new, shown, why)
            return self._named[known.id]
        # They are of a listed type, whose markers missed them. What a level leaves over is too mixed to mend those.
        type_id = next((one for one in self.cells.lineage(owner) if one in self.siblings), "")
        if not (type_id and self.siblings[type_id].index and (is_group or type_id not in self.called)):
            return ""
        self.draft.add_predictors(type_id, shown, why)
        return type_id

    def _may_be_a_state(self, population: list[int]) -> bool:
        """Whether the cells have half of a sibling's index markers, or differ by genes that any type may show."""
        profiles = self.cells.profiles
        for type_id, theirs in self.called.items():
            has = profiles.abundance(population) > ALIKE_FROM * profiles.abundance(theirs)
            if len(index := profiles.features(self.siblings[type_id].index)) and np.mean(has[index]) >= 0.5:
                return True
        return profiles.is_state(population, list(self.called.values()))
