"""How well some genes serve each type of a hierarchy, judged by their names, and which others would serve most."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property

from cytokey.markers.panel import Panel
from cytokey.markers.spares import spares_needed
from cytokey.markers.specificity import worth
from cytokey.results.colours import children_of
from cytokey.spec.base import abridged
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType

DISTINCT, WEAK, INDISTINCT, NOT_ON_PANEL = "distinct", "weak", "indistinct", "not on the panel"

ENOUGH = 1.2
"""The support of a distinct type. No one marker gives more than 1."""

PREDICTOR = 0.25
"""What a predictor counts beside an index marker."""

LEAST_OF_INDEX = 0.3
"""What any index marker is worth. The usual levels understate the genes of rare types, such as those of neurons."""

MOST_FROM_PREDICTORS = 2.0
"""A long list always finds some on a panel, and each adds less than the last."""

HALF_FOUND = 0.6
"""The support at which about half of a type's cells are found."""

LEAST_HELP = 0.05


@dataclass(frozen=True)
class Listed:
    """A type's markers, whether on the panel or not, by the names that the panel has or would have for them."""

    definition: CellType
    parent: str
    index: frozenset[str]
    negative: frozenset[str]

    spares: frozenset[str]
    """Those that a run falls back on. They give no support, since it drops them once there is an index marker."""

    weights: dict[str, float]
    """What each index marker and predictor adds to its support."""

    @cached_property
    def positive(self) -> frozenset[str]:
        return frozenset(self.weights)

    def support(self, genes: Set[str]) -> float:
        index, predictors = (sum(map(self.weights.__getitem__, sorted(part & genes))) for part in self._by_role)
        return index + predictors / (1 + predictors / MOST_FROM_PREDICTORS)

    @cached_property
    def _by_role(self) -> tuple[frozenset[str], frozenset[str]]:
        return self.index, self.positive - self.index


def listed_types(hierarchy: Hierarchy, panel: Panel) -> dict[str, Listed]:
    """Parents first."""

    def names(markers: Iterable[str]) -> frozenset[str]:
        return frozenset(name for marker in markers for name in panel.names_for(marker))

    listed = {}
    for _, parent, types in hierarchy.walk():
        roles = {
            type_id: dict.fromkeys(names(one.predictors), PREDICTOR) | dict.fromkeys(names(one.index), 1.0)
            for type_id, one in types.items()
        }
        claims: Counter[str] = Counter()
        for of_type in roles.values():
            claims.update(of_type)
        for type_id, one in types.items():
            weights = {gene: _weight(gene, role, role / claims[gene]) for gene, role in roles[type_id].items()}
            spares = names(spares_needed(one, panel))
            listed[type_id] = Listed(one, parent or "", names(one.index), names(one.negative), spares, weights)
    return listed


@dataclass(frozen=True)
class Judgement:
    """Of the types of a hierarchy, on a panel of these genes."""

    types: dict[str, Listed]
    genes: frozenset[str]

    @cached_property
    def support(self) -> dict[str, float]:
        return {type_id: one.support(self.genes) for type_id, one in self.types.items()}

    @cached_property
    def verdicts(self) -> dict[str, tuple[str, str]]:
        """Each with its reason."""
        found: dict[str, tuple[str, str]] = {}
        for type_id, one in self.types.items():
            verdict, above = self._verdict(type_id), found.get(one.parent, (DISTINCT,))[0]
            if above == NOT_ON_PANEL:
                verdict = NOT_ON_PANEL, f"its parent {one.parent} cannot be found"
            elif verdict[0] == DISTINCT and above != DISTINCT and not self._is_supported(one.parent):
                verdict = WEAK, f"its parent {one.parent} has too few markers"
            found[type_id] = verdict
        return found

    @cached_property
    def wanting(self) -> list[str]:
        """The types that are not distinct."""
        return [type_id for type_id, (verdict, _) in self.verdicts.items() if verdict != DISTINCT]

    def additions(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Genes, each the best to add to those before it, with the types that it makes distinct and those it helps."""
        before = self
        while gains := before._gains():
            gene = min(gains, key=lambda gene: (-sum(gains[gene].values()), gene))
            after = Judgement(self.types, before.genes | {gene})
            mended = [type_id for type_id in before.wanting if after.verdicts[type_id][0] == DISTINCT]
            yield gene, mended, [type_id for type_id in gains[gene] if type_id not in mended]
            before = after

    def _verdict(self, type_id: str) -> tuple[str, str]:
        own, (index, positive, negative) = self.types[type_id], self._found[type_id]

        def named(genes: Set[str]) -> str:
            return abridged(tuple(sorted(genes, key=lambda gene: (-own.weights.get(gene, 0), gene))))

        if not own.definition.index:
            if own.definition.negative and not negative:
                return NOT_ON_PANEL, f"lacks every negative marker: {abridged(own.definition.negative)}"
            return DISTINCT, "takes what its siblings leave"
        if not index:
            lacks = f"lacks every index marker: {abridged(own.definition.index)}"
            family = (type_id, *self._children[type_id])
            if not any(self._found[one][1] or self.types[one].spares for one in family):
                return NOT_ON_PANEL, lacks
            return WEAK, f"{lacks}; it rests on {named(positive | own.spares) or 'its subtypes'}"
        siblings = (other for other in self._children[own.parent] if other != type_id)
        rivals = {other: self._found[other] for other in siblings if index <= self._found[other][1]}
        rivals = {other: theirs for other, theirs in rivals.items() if theirs[0]}
        if twins := tuple(other for other, theirs in rivals.items() if theirs == self._found[type_id]):
            return INDISTINCT, f"has the same markers as {abridged(twins)}: {named(positive)}"
        if wider := tuple(other for other, theirs in rivals.items() if positive <= theirs[1]):
            return WEAK, f"shares all its markers with {abridged(wider)}: {named(positive)}"
        if wider := tuple(other for other, theirs in rivals.items() if index <= theirs[0]):
            return WEAK, f"shares all its index markers with {abridged(wider)}: {named(index)}"
        if len(positive) == 1:
            return WEAK, f"rests on one marker: {named(positive)}"
        if self.support[type_id] < ENOUGH:
            return WEAK, f"its markers are few, faint or shared: {named(positive)}"
        return DISTINCT, ""

    def _is_supported(self, type_id: str) -> bool:
        if not type_id:
            return True
        own = self.types[type_id]
        return (self.support[type_id] >= ENOUGH or not own.definition.index) and self._is_supported(own.parent)

    def _gains(self) -> dict[str, dict[str, float]]:
        """By missing gene, and by type that is not distinct: how many types more would be found."""
        gains: dict[str, dict[str, float]] = {}
        for type_id in self.wanting:
            own, leverage = self.types[type_id], self._reach(self.types[type_id].parent) * self._size(type_id)
            on_panel = self._found[type_id][1]
            for gene in own.positive - self.genes:
                support = own.support(on_panel | {gene})
                if support - self.support[type_id] >= LEAST_HELP:
                    gain = _share_found(support) - _share_found(self.support[type_id])
                    gains.setdefault(gene, {})[type_id] = leverage * gain
            for gene in own.negative if not own.definition.index and not self._found[type_id][2] else ():
                gains.setdefault(gene, {})[type_id] = leverage * worth(gene)
        return gains

    def _passes(self, type_id: str) -> float:
        """The share of its cells that get as far as its subtypes."""
        return _share_found(self.support[type_id]) if self.types[type_id].definition.index else 1.0

    def _reach(self, type_id: str) -> float:
        return self._passes(type_id) * self._reach(self.types[type_id].parent) if type_id else 1.0

    def _size(self, type_id: str) -> float:
        """The types that finding this one gives: itself, and those below it as far as they are found."""
        return 1 + sum(self._passes(child) * self._size(child) for child in self._children.get(type_id, ()))

    @cached_property
    def _found(self) -> dict[str, tuple[frozenset[str], ...]]:
        """By type: its index, positive and negative markers on the panel."""
        return {
            type_id: tuple(genes & self.genes for genes in (one.index, one.positive, one.negative))
            for type_id, one in self.types.items()
        }

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        return children_of({type_id: one.parent for type_id, one in self.types.items()})


def _weight(gene: str, role: float, share: float) -> float:
    """`share` is a type's part of the gene among the siblings that list it."""
    if role == PREDICTOR:
        return PREDICTOR * worth(gene) * share**2
    return (LEAST_OF_INDEX + (1 - LEAST_OF_INDEX) * worth(gene)) * share


def _share_found(support: float) -> float:
    return support / (support + HALF_FOUND)
