"""What a panel can do for a document, judged before anything is fitted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from cytokey.errors import DataError
from cytokey.markers.panel import Panel
from cytokey.spec.base import abridged, count
from cytokey.spec.pipeline import Pipeline

TYPE_COLUMNS = ["step", "type", "parent", "label", "verdict", "reason", "n_markers", "n_found", "missing"]
SET_COLUMNS = ["step", "set", "n_genes", "n_found", "usable"]
MOST_SHOWN = 12


@dataclass(frozen=True, repr=False)
class PanelCheck:
    """What `check` found. Print it for a summary.

    Attributes
    ----------
    types
        By type id: its `verdict` (distinct, weak, indistinct, not on the panel), the `reason`, and what is `missing`.
    sets
        By gene set: `n_genes`, `n_found`, and whether those are enough for it to be `usable`.
    matches
        Each marker, the feature that it finds, and how.
    refusals
        Why a run would refuse this data, if it would.
    paragraphs
        What each step says of the panel.
    """

    types: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TYPE_COLUMNS).set_index("type"))
    sets: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=SET_COLUMNS).set_index("set"))
    matches: pd.DataFrame = field(default_factory=pd.DataFrame)
    refusals: tuple[str, ...] = ()
    paragraphs: tuple[str, ...] = ()

    @classmethod
    def of(cls, pipeline: Pipeline, panel: Panel) -> "PanelCheck":
        parts, refusals = [], []
        for name, step in pipeline.steps.items():
            parts.append(step.check(name, panel) or cls())
            try:
                panel.require(step.named_genes, what=f"A run would stop at the step {name!r}")
            except DataError as error:
                refusals.append(str(error))
        types, sets = ([getattr(part, table) for part in parts] for table in ("types", "sets"))
        return cls(
            pd.concat(list(filter(len, types)) or types[:1]),
            pd.concat(list(filter(len, sets)) or sets[:1]),
            panel.matches(gene for step in pipeline.steps.values() for gene in step.named_genes),
            tuple(refusals),
            tuple(paragraph for part in parts for paragraph in part.paragraphs),
        )

    def __repr__(self) -> str:
        return "\n".join([*self._marker_lines(), *(f"\n{text}" for text in self.paragraphs), *self.refusals])

    def _marker_lines(self) -> Iterator[str]:
        found, n_markers = self.matches[self.matches["feature"] != ""], self.matches["marker"].nunique()
        yield f"{found['marker'].nunique():,} of {count(n_markers, 'marker')} are on the panel."
        renamed = found[found["marker"].str.upper() != found["feature"].str.upper()]
        if len(renamed):
            features = renamed.groupby("marker", sort=False)["feature"].agg("+".join)
            pairs = tuple(f"{marker} as {feature}" for marker, feature in features.items())
            yield f"Under another name: {abridged(pairs, MOST_SHOWN)}."
        if len(unsure := self.matches[self.matches["how"].str.startswith("ambiguous")]):
            yield f"Left out as ambiguous: {abridged(tuple(unsure['marker']), MOST_SHOWN)}."


def panel_features(markers: Iterable[str], panel: Panel) -> set[int]:
    """The distinct features that these markers find."""
    return set(panel.features(markers))
