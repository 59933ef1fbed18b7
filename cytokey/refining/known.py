"""The built-in types, and which of them some cells resemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cytokey.markers.families import Family, descent_of, words_of
from cytokey.refining.profiles import Profiles
from cytokey.registry.resolve import built_in_documents
from cytokey.spec.hierarchy import Hierarchy, lineage
from cytokey.spec.lists import CellType, Markers

MIN_SHOWN = 2
"""One gene names no type."""

AT_HOME_FROM = 0.5
"""Below this `beside`, a type is perhaps of another tissue, and has to show more index markers."""

STRANGER_SUGGESTED, STRANGER_NAMED = 2, 3

CLEAR_FROM, CLEAR_LEAD = 0.5, 0.1

COMPANY_WEIGHT = 0.3
"""Of standing beside the level's types in a built-in list. Ducts of pancreas and liver differ in little else."""


@dataclass(frozen=True)
class KnownType:
    id: str
    definition: CellType

    ancestors: tuple[str, ...]
    """Nearest first."""

    lists: tuple[frozenset[str], ...]
    """The ids in each built-in marker list that has it."""

    @property
    def is_broad(self) -> bool:
        """Whether it is a whole family of unlike types, as immune cells are."""
        family = _family_named(self.id, self.definition)
        return family is not None and family.is_broad


@dataclass(frozen=True)
class Likeness:
    known: KnownType

    n_shown: int
    n_measured: int
    """Of its index markers."""

    fit: float
    """From 0 to 1: the share of its markers that are shown, index markers counting most."""

    beside: float
    """From 0 to 1: how like the level's types its siblings in a built-in list are."""

    @property
    def score(self) -> float:
        return self.fit + COMPANY_WEIGHT * self.beside

    def __str__(self) -> str:
        return f"{self.known.definition.label} ({self.n_shown} of {self.n_measured})"


@cache
def known_types() -> tuple[KnownType, ...]:
    """An id comes several times if tissues define it differently."""
    documents = built_in_documents()
    lists = [frozenset(document.types) for document in documents if isinstance(document, Markers)]
    levels = [level for document in documents if isinstance(document, Hierarchy) for level in document.walk()]
    parents = {type_id: parent for _, parent, types in levels for type_id in types if parent}
    distinct = {(type_id, one.index): one for _, _, types in reversed(levels) for type_id, one in types.items()}
    return tuple(
        KnownType(type_id, one, tuple(lineage(type_id, parents)[-2::-1]), tuple(ids for ids in lists if type_id in ids))
        for (type_id, _), one in distinct.items()
    )


def listed_as(types: Mapping[str, CellType], profiles: Profiles) -> dict[str, str]:
    """For each built-in type that a hierarchy has, its id there: by ontology id or name, or else by index markers."""

    def names(type_id: str, one: CellType) -> set[str]:
        term = family.ontology if (family := _family_named(type_id, one)) else None
        return {" ".join(words_of(name)) for name in (type_id, one.label, one.ontology, term) if name} - {""}

    found: dict[str, str] = {}
    known_names = [(known.id, names(known.id, known.definition)) for known in known_types()]
    indexes = [(known, set(profiles.features(known.definition.index))) for known in known_types()]
    for type_id, one in types.items():
        own_names = names(type_id, one)
        same = [known_id for known_id, theirs in known_names if own_names & theirs]
        if not same and (own := set(profiles.features(one.index))):
            known, index = max(indexes, key=lambda item: (len(own & item[1]), -len(item[0].ancestors)))
            same = [known.id] * (2 * len(own & index) > len(own))
        found = dict.fromkeys(same, type_id) | found
    return found


def likenesses(
    profiles: Profiles, population: Sequence[int], is_shown: np.ndarray, company: set[str], within: set[str]
) -> list[Likeness]:
    """The built-in types whose markers are shown, best first.

    `company` has the built-in types in the cells' level, and `within` those that its parent is, if any.
    """
    is_on, indexes = profiles.is_on(population), [(k, profiles.features(k.definition.index)) for k in known_types()]
    possible = {known.id for known, index in indexes if not len(index) or is_on[index].any()}
    found = []
    for known, index in indexes:
        every = profiles.features(known.definition.positive)
        is_in_place = possible.issuperset(known.ancestors) and (not within or not within.isdisjoint(known.ancestors))
        beside = max((_overlap(company, ids - {known.id}) for ids in known.lists), default=0)
        needed = 1 if beside >= AT_HOME_FROM else STRANGER_SUGGESTED
        if is_in_place and is_shown[index].sum() >= needed and is_shown[every].sum() >= MIN_SHOWN:
            # One marker more is counted than there are, so that a type with few on the panel claims less.
            share, wider = (is_shown[markers].sum() / (len(markers) + 1) for markers in (index, every))
            found.append(Likeness(known, int(is_shown[index].sum()), len(index), (2 * share + wider) / 3, beside))
    best: dict[str, Likeness] = {}
    for likeness in sorted(found, key=lambda likeness: -likeness.score):
        best.setdefault(likeness.known.id, likeness)
    return list(best.values())


def clear_match(ranked: Sequence[Likeness]) -> KnownType | None:
    """The best, or the type above it that suits the level better, unless an unrelated one fits nearly as well."""
    if not ranked or (best := ranked[0]).score < CLEAR_FROM:
        return None
    if best.n_shown < (min(MIN_SHOWN, best.n_measured) if best.beside >= AT_HOME_FROM else STRANGER_NAMED):
        return None
    lineage = [one for one in ranked if one is best or one.known.id in best.known.ancestors]
    fitting = [
        one
        for one in lineage
        if one.fit >= best.fit - CLEAR_LEAD
        or (not one.known.is_broad and (one.beside > best.beside or one.score >= CLEAR_FROM))
    ]
    match = max(fitting, key=lambda one: (one.beside, -len(one.known.ancestors))).known
    others = (one for one in ranked if match.id not in (one.known.id, *one.known.ancestors))
    rivals = (one for one in others if one.known.id not in match.ancestors and 2 * one.n_shown > best.n_shown)
    rival = next((one.score for one in rivals), 0)
    return match if best.score >= rival + CLEAR_LEAD else None


def _overlap(one: set[str], other: frozenset[str]) -> float:
    return len(one & other) / max(len(one) * len(other), 1) ** 0.5


def _family_named(type_id: str, cell_type: CellType) -> Family | None:
    descent = descent_of(cell_type.label or type_id, cell_type.ontology)
    return descent.families[-1] if descent and descent.is_head else None
