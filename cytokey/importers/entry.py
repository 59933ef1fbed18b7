"""One cell type or gene set of a file."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from cytokey.markers.symbols import meaning_of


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
    spare_predictors: list[str] = field(default_factory=list)
    negative: list[str] = field(default_factory=list)
    remainder: bool = False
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

    @property
    def keys(self) -> set[str]:
        return set(map(gene_key, self.genes))


Children = dict[Entry | None, list[Entry]]
"""The types under each type, parents first. `None` stands for the root."""


@lru_cache(maxsize=2**16)
def gene_key(name: str) -> str:
    """The same for each spelling and name of one gene, as CD62L, SELL and Sell."""
    genes = meaning_of(name).genes
    return (genes[0].symbol if len(genes) == 1 else name).casefold()


def times_listed(entries: Iterable[Entry]) -> Counter[str]:
    """By `gene_key`: how many of the entries have the gene as a positive marker."""
    return Counter(gene for entry in entries for gene in entry.keys)
