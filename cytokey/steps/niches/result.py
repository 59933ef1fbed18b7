"""A niches step's result: each cell's niche, and what the niches are made of."""

import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.results import Concern, Section, StepResult, SummaryLine, joined_key
from cytokey.results.colours import stored_colours
from cytokey.results.places import SPATIAL, coordinates, slides_of
from cytokey.spec.base import count
from cytokey.steps.niches.names import NICHE, NO_NICHE

POOLED = "all"
"""In the place of a slide's name."""

_MOST_TYPES = 4
_LEAST_SHARE = 0.05
_SURE_BELOW = 0.001


class NichesResult(StepResult):
    do = "niches"

    def require_unedited(self) -> None:
        """Niches that were renamed by hand are the user's."""
        ours = {NO_NICHE, *self.record["tables"].get("make_up", {}).get("niche", ())}
        if self.column in self.adata.obs and not ours.issuperset(self.obs(NICHE).dropna().unique()):
            raise DataError(
                f"obs[{self.column!r}] was changed after the run that wrote it, and would be overwritten. "
                "Rename that column to keep it, or delete it."
            )

    @property
    def column(self) -> str:
        return joined_key(self.prefix, NICHE)

    @property
    def types_column(self) -> str:
        """That of the labels which the niches are made of."""
        typings = (name for name, step in self.pipeline["steps"].items() if step["do"] == "typing")
        of = self.settings.get("of") or next(typings, "")
        return self.settings.get("groups") or self.prefix.removesuffix(self.name) + of

    @property
    def sizes(self) -> pd.Series:
        """The cells of each niche."""
        return self.obs(NICHE).astype("category").value_counts(sort=False).drop(NO_NICHE, errors="ignore")

    def make_up_in_words(self, niche: str) -> str:
        table = self.tables["make_up"]
        own = table[(table["niche"] == niche) & (table["share"] >= _LEAST_SHARE)]
        return ", ".join(f"{row.share:.0%} {row.label}" for row in own.nlargest(_MOST_TYPES, "share").itertuples())

    def summary(self) -> Section:
        if self.sizes.empty:
            cause = "the types lie no more in regions than by chance"
            cause = "the model has none, or knows none of these types" if self.record.get("applied") else cause
            return Section(f"{self.name}: no niches, since {cause}", [])
        colours = stored_colours(self.adata, self.column)
        rows = [
            SummaryLine(niche, self.size(n_cells), self.make_up_in_words(niche), colour=colours.get(niche, ""))
            for niche, n_cells in self.sizes.items()
        ]
        if n_alone := self.adata.n_obs - self.sizes.sum():
            rows.append(SummaryLine(NO_NICHE, self.size(n_alone), "too few neighbours"))
        return Section(f"{self.name}: {count(len(self.sizes), 'niche')}, in obs[{self.column!r}]", rows)

    def concerns(self, key: str) -> list[Concern]:
        if self.sizes.empty:
            return []
        pairs = self.tables["neighbours"]
        surest = pairs.groupby("slide", observed=True)["p_adjusted"].min()
        slides = surest.drop(POOLED) if len(surest) > 1 else surest
        unsure = [("this slide" if name == POOLED else str(name), "") for name in slides.index[~(slides < _SURE_BELOW)]]
        advice = "No two types lie side by side there more or less often than by chance, so its niches may be noise."
        slide_of = slides_of(self.adata, key, coordinates(self.adata, SPATIAL)[0]) if unsure else None
        cells = {name: np.flatnonzero((slide_of == name) | (len(surest) == 1)) for name, _ in unsure}
        return [Concern("Slides without structure", advice, unsure, "cells", cells)]

    def methods(self) -> str:
        asked = self.settings.get("n_niches")
        number = f"of {asked} asked for" if asked else "the fewest that predicted the cells' own types well"
        found = f"{count(len(self.sizes), 'niche')}, {number}" if len(self.sizes) else "no niches beyond chance"
        return (
            f"Cells were clustered by the types ({self.types_column!r}) of their {self.settings['n_neighbours']} "
            f"nearest cells on the same slide, as draws from each niche's shares of types. This gave {found}."
        )
