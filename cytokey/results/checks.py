"""What a panel can do for a document, judged before anything is fitted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from cytokey.errors import DataError
from cytokey.markers.panel import Panel
from cytokey.markers.symbols import symbol_status
from cytokey.results.frames import joined
from cytokey.spec.base import abridged, count
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.problems import printable

TYPE_COLUMNS = ["step", "type", "parent", "label", "verdict", "reason", "n_markers", "n_found", "missing", "support"]
STATE_COLUMNS = ["step", "state", "label", "verdict", "reason", "n_markers", "n_found", "missing"]
ADDITION_COLUMNS = ["step", "gene", "mends", "helps"]
SET_COLUMNS = ["step", "set", "n_genes", "n_found", "usable"]
MOST_SHOWN = 12

MOST_CHOSEN_GENES = 6000
"""More are a transcriptome, whose unknown names are those of clones, and no slips of the pen."""


@dataclass(frozen=True, repr=False)
class PanelCheck:
    """What `check` found. Print it for a summary.

    Attributes
    ----------
    types
        By type id: its `verdict` (distinct, weak, indistinct, not on the panel), the `reason`, what is `missing`,
        and its `support`: about how many good markers of its own it has.
    additions
        By gene, the most useful first: the types that it `mends`, given the genes above it, and others that it `helps`.
    states
        By state id: its `verdict` (measurable, weak, not on the panel), the `reason`, and what is `missing`.
    sets
        By gene set: `n_genes`, `n_found`, and whether those are enough for it to be `usable`.
    matches
        Each marker, the feature that it finds, and how.
    refusals
        Why a run would refuse this data, if it would.
    paragraphs
        What each step says of the panel.
    panel
        The names of the panel's genes and proteins, as they were read.
    """

    types: pd.DataFrame = field(default_factory=lambda: table_of([], TYPE_COLUMNS))
    sets: pd.DataFrame = field(default_factory=lambda: table_of([], SET_COLUMNS))
    matches: pd.DataFrame = field(default_factory=pd.DataFrame)
    refusals: tuple[str, ...] = ()
    paragraphs: tuple[str, ...] = ()
    additions: pd.DataFrame = field(default_factory=lambda: table_of([], ADDITION_COLUMNS))
    states: pd.DataFrame = field(default_factory=lambda: table_of([], STATE_COLUMNS))
    panel: tuple[str, ...] = ()

    @classmethod
    def of(cls, pipeline: Pipeline, panel: Panel) -> "PanelCheck":
        parts, refusals = [], []
        for name, step in pipeline.steps.items():
            parts.append(step.check(name, panel) or cls())
            try:
                panel.require(step.named_genes, what=f"A run would stop at the step {name!r}")
            except DataError as error:
                refusals.append(str(error))

        def of_all(name: str) -> pd.DataFrame:
            return joined([getattr(part, name) for part in parts], ignore_index=False)

        return cls(
            types=of_all("types"),
            sets=of_all("sets"),
            additions=of_all("additions"),
            states=of_all("states"),
            matches=panel.matches(gene for step in pipeline.steps.values() for gene in step.named_genes),
            refusals=tuple(refusals),
            paragraphs=tuple(paragraph for part in parts for paragraph in part.paragraphs),
            panel=tuple(panel.names),
        )

    def __repr__(self) -> str:
        return "\n".join([*self._marker_lines(), *(f"\n{text}" for text in self.paragraphs), *self.refusals])

    def _marker_lines(self) -> Iterator[str]:
        found, n_markers = self.matches[self.matches["feature"] != ""], self.matches["marker"].nunique()
        yield f"{found['marker'].nunique():,} of {count(n_markers, 'marker')} are on the panel."
        yield from self._panel_lines(set(found["feature"]))
        renamed = found[found["marker"].str.upper() != found["feature"].str.upper()]
        if len(renamed):
            features = renamed.groupby("marker", sort=False)["feature"].agg("+".join)
            pairs = tuple(f"{marker} as {feature}" for marker, feature in features.items())
            yield f"Under another name: {abridged(pairs, MOST_SHOWN)}."
        if len(unsure := self.matches[self.matches["how"].str.startswith("ambiguous")]):
            yield f"Left out as ambiguous: {abridged(tuple(unsure['marker']), MOST_SHOWN)}."

    def _panel_lines(self, used: set[str]) -> Iterator[str]:
        genes = [name for name in self.panel if not name.startswith(PROTEIN_PREFIX)]
        n_proteins = len(self.panel) - len(genes)
        proteins = f" and {count(n_proteins, 'protein')}" if n_proteins else ""
        yield f"It has {count(len(genes), 'gene')}{proteins}."
        if len(genes) <= MOST_CHOSEN_GENES:
            meanings = {printable(gene): len(symbol_status(gene).symbols) for gene in genes if gene not in used}
            unknown, unclear = (tuple(g for g, n in meanings.items() if min(n, 2) == wanted) for wanted in (0, 2))
            for title, names in (("Not known as human or mouse genes", unknown), ("May mean several genes", unclear)):
                yield from [f"{title}: {abridged(names, MOST_SHOWN)}."] * bool(names)


def table_of(rows: Iterable[tuple], columns: list[str]) -> pd.DataFrame:
    """By the column that follows `step`."""
    return pd.DataFrame(list(rows), columns=columns).set_index(columns[1])


def panel_features(markers: Iterable[str], panel: Panel) -> set[int]:
    """The distinct features that these markers find."""
    return set(panel.features(markers))
