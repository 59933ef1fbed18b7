"""Warnings about a valid document: gene names that will not be found, and types that will not separate."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_, or_
from typing import Literal

from cytokey.markers.symbols import SPECIES, SymbolStatus, key_of, species_name, symbol_status
from cytokey.spec.base import Document, abridged
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import PROTEIN_PREFIX, CellType, GeneSets, Markers
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.problems import printable
from cytokey.spec.states import State, States

Rule = Literal["unknown-symbol", "outdated-symbol", "ambiguous-symbol", "shared-index", "indistinct-type"]

_MOST_NAMED = 20
_DOUBTS: dict[str, tuple[Rule, str, str]] = {
    "unknown": (
        "unknown-symbol",
        "Not known as gene symbols",
        f"Check the spelling and the species, and write an antibody as {PROTEIN_PREFIX}NAME.",
    ),
    "outdated": ("outdated-symbol", "Old symbols or aliases", "Write the current symbols."),
    "ambiguous": ("ambiguous-symbol", "Names of several genes", "Write the one that you mean."),
}


@dataclass(frozen=True)
class Finding:
    """One warning. `message` gives the cause and the remedy."""

    place: str
    rule: Rule
    message: str

    def __str__(self) -> str:
        return printable(f"{self.place}: {self.message}")


def lint_document(document: Document) -> list[Finding]:
    """All warnings about a resolved document, and about those that it holds."""
    return list(_findings(document, "", None))


class _Names:
    """Gene names as one species reads them, each looked up once."""

    def __init__(self, species: str | None) -> None:
        self._species = species_name(species) if species else None
        self.status = cache(self._status)

    def _status(self, name: str) -> SymbolStatus:
        # There are tables for the genes of two species only, and none for antibodies.
        if name.lower().startswith(PROTEIN_PREFIX) or self._species not in (None, *SPECIES):
            return SymbolStatus("approved", (name,))
        return symbol_status(name, self._species)

    def identities(self, genes: Iterable[str]) -> dict[str, str]:
        """The genes that these names stand for: a key that all names of a gene share, and its name here."""
        meant = ((name, *self.status(name)) for name in genes)
        return {
            key_of(symbol): name
            for name, status, symbols in meant
            for symbol in (symbols if len(symbols) == 1 or status == "common" else [name])
        }


def _findings(document: Document, within: str, species: str | None) -> Iterator[Finding]:
    species = document.species or species
    names = _Names(species)
    if isinstance(document, Pipeline):
        for step_name, step in document.steps.items():
            for _, value in step:
                if isinstance(value, Document):
                    yield from _findings(value, f"step {step_name!r}, ", species)
    elif isinstance(document, GeneSets):
        yield from _symbols(f"{within}set", document.sets, names)
    elif isinstance(document, States):
        yield from _states(within, document.states, names)
    elif isinstance(document, Hierarchy | Markers):
        hierarchy = Hierarchy.of(document)
        listed = {type_id: _names_in(fields) for type_id, fields in hierarchy.types.items()}
        yield from _symbols(f"{within}type", listed, names)
        yield from _states(within, hierarchy.states_by_id, names)
        levels = [types for _, _, types in hierarchy.walk()]
        yield from _as_one(
            f"{within}type",
            "shared-index",
            [case for types in levels for case in _shared_index(types, names)],
            "Index markers shared {}. Make them predictors of each, or index markers of a common parent.",
        )
        yield from _as_one(
            f"{within}type",
            "indistinct-type",
            [case for types in levels for case in _indistinct(types, names)],
            "Cannot be told {}, which all of its index markers also mark. "
            "Give it an index marker of its own, a negative marker or `yields_to`.",
        )


def _states(within: str, states: Mapping[str, State], names: _Names) -> Iterator[Finding]:
    return _symbols(f"{within}state", {state_id: state.markers for state_id, state in states.items()}, names)


def _as_one(what: str, rule: Rule, cases: list[tuple[str, str]], message: str) -> Iterator[Finding]:
    """One finding for all cases of a rule. Each is a type, and what `message` says of it."""
    owners = dict.fromkeys(owner for owner, _ in cases)
    if cases:
        told = [f"{text} (for {owner!r})" if len(owners) > 1 else text for owner, text in cases[:_MOST_NAMED]]
        told += [f"and in {len(cases) - len(told):,} more cases"] * (len(cases) > len(told))
        yield Finding(_place(what, owners), rule, message.format("; ".join(told)))


def _place(what: str, owners: Collection[str]) -> str:
    return f"{what}{'s' * (len(owners) > 1)} {_quoted_ids(owners)}"


def _names_in(cell_type: CellType) -> tuple[str, ...]:
    return (*cell_type.positive, *cell_type.spare_predictors, *cell_type.negative)


def _symbols(what: str, lists: Mapping[str, Iterable[str]], names: _Names) -> Iterator[Finding]:
    """One finding for each kind of doubtful name, however many of the types or sets have such."""
    found: dict[str, dict[str, None]] = {}
    owners: dict[str, dict[str, None]] = {}
    for owner, genes in lists.items():
        for gene in genes:
            status, symbols = names.status(gene)
            if status in _DOUBTS:
                shown = repr(gene) if "," in gene or " " in gene else gene
                found.setdefault(status, {})[f"{shown} ({' or '.join(symbols)})" if symbols else shown] = None
                owners.setdefault(status, {})[owner] = None
    for doubt, (rule, cause, remedy) in _DOUBTS.items():
        if doubt in found:
            if any("," in gene for gene in found[doubt]):
                remedy = 'Give each gene quotes of its own, as in ["CD3D", "CD3E"].'
            listed = abridged(tuple(found[doubt]), _MOST_NAMED)
            yield Finding(_place(what, owners[doubt]), rule, f"{cause}: {listed}. {remedy}")


def _shared_index(types: Mapping[str, CellType], names: _Names) -> Iterator[tuple[str, str]]:
    owners: dict[str, dict[str, str]] = {}
    for type_id, cell_type in types.items():
        for identity, gene in names.identities(cell_type.index).items():
            owners.setdefault(identity, {})[type_id] = gene
    shared: dict[tuple[str, ...], list[str]] = {}
    for spellings in owners.values():
        if len(spellings) > 1:
            shared.setdefault(tuple(spellings), []).append(next(iter(spellings.values())))
    for (first, *others), genes in shared.items():
        yield first, f"with {_quoted_ids(others)}: {abridged(tuple(dict.fromkeys(genes)), _MOST_NAMED)}"


def _indistinct(types: Mapping[str, CellType], names: _Names) -> Iterator[tuple[str, str]]:
    """Types whose index markers all belong to one sibling as well, with nothing said to keep its cells out."""
    # Sets of types are bits of an integer, so that a level of thousands needs no loop over pairs.
    bit = {type_id: 1 << position for position, type_id in enumerate(types)}
    expressed_by: dict[str, int] = {}
    for type_id, cell_type in types.items():
        for gene in names.identities(cell_type.positive):
            expressed_by[gene] = expressed_by.get(gene, 0) | bit[type_id]
    for type_id, cell_type in types.items():
        alike = reduce(and_, [expressed_by[gene] for gene in names.identities(cell_type.index)] or [0])
        kept_out = [expressed_by.get(gene, 0) for gene in names.identities(cell_type.negative)]
        kept_out += [bit.get(rival, 0) for rival in cell_type.yields_to]
        if alike := alike & ~reduce(or_, kept_out, bit[type_id]):
            yield type_id, f"from {_quoted_ids(other for other in types if alike & bit[other])}"


def _quoted_ids(type_ids: Iterable[str]) -> str:
    return abridged(tuple(map(repr, type_ids)))
