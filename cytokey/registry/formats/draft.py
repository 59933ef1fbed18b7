"""What a reader finds in a file, before ids, levels and index markers are settled."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cytokey.spec.base import abridged


@dataclass(eq=False)
class Entry:
    """One cell type or gene set, under the name that the file gives it."""

    name: str
    parent: "Entry | None" = field(default=None, repr=False)
    level: str | None = None
    label: str | None = None
    ontology: str | None = None
    index: list[str] = field(default_factory=list)
    positive: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    yields_to: list[str] = field(default_factory=list)
    """Names of siblings. Those that are not there are ignored."""
    siblings_negative: bool = True
    weights: dict[str, float] = field(default_factory=dict)
    """How good the file holds each positive marker to be: the more the better, and 1 where it does not say."""

    def add_weighted(self, weights: Mapping[str, float]) -> None:
        """Add positive markers. One that comes twice keeps its higher weight."""
        self.positive += [gene for gene in weights if gene not in self.weights]
        self.weights |= {gene: max(weight, self.weights.get(gene, 0)) for gene, weight in weights.items()}

    @property
    def genes(self) -> list[str]:
        """The index markers and the other positive ones, each once."""
        return list(dict.fromkeys([*self.index, *self.positive]))


Tree = dict[Entry | None, list[Entry]]
"""The types under each type, parents first. `None` stands for the root."""


@dataclass
class Draft:
    """The content of one file."""

    entries: list[Entry] = field(default_factory=list)
    are_sets: bool = False
    """Whether the entries become gene sets, unless another kind is asked for."""
    has_levels: bool = False
    """Whether the file names its levels, so that even a single one stays a hierarchy."""
    has_organs: bool = False
    """Whether the reader acts on a choice of organs."""
    species: str | None = None
    references: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _by_name: dict[str, Entry] = field(default_factory=dict, repr=False)

    def entry(self, name: str) -> Entry:
        """The entry that the rows of this name add to, in any letter case. The first such row makes it."""
        if name.casefold() not in self._by_name:
            self.entries.append(self._by_name.setdefault(name.casefold(), Entry(name)))
        return self._by_name[name.casefold()]

    def note(self, what: str, names: list[str]) -> None:
        """Tell the user what happened to `names`, if there are any."""
        if names:
            self.notes.append(f"{what}: {abridged(tuple(dict.fromkeys(names)))}.")


def times_listed(entries: Iterable[Entry]) -> Counter[str]:
    """By gene, in folded case: how many of the entries have it as a positive marker."""
    return Counter(gene for entry in entries for gene in set(map(str.casefold, entry.genes)))
