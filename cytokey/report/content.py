"""All that a page shows: counts of all cells, and the positions and values of a sample of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.report import layers, pathways
from cytokey.report.cards import Cards, edited_calls
from cytokey.report.comparisons import caveats_of, contrasts_of
from cytokey.report.entries import entries_of
from cytokey.report.facets import Facets
from cytokey.report.labellings import Labelling
from cytokey.report.maps import Map, maps_of
from cytokey.report.marks import Mark, marks_of
from cytokey.report.methods import Methods
from cytokey.report.packing import Json
from cytokey.report.sampling import Sample
from cytokey.report.tallies import ONE, Tally
from cytokey.results import Concern, StepResult, without_droplets
from cytokey.results.places import SPATIAL, coordinates, slides_apart
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.steps.annotate.result import AnnotationResult
from cytokey.steps.compare.result import CompareResult
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.niches.result import NichesResult
from cytokey.steps.typing.concerns import Checks
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL

Kind = TypeVar("Kind", bound=StepResult)

_SHOWN_KINDS = (TypingResult, AnnotationResult, ModesResult, CompareResult)


@dataclass(frozen=True, eq=False)
class Content:
    whole: AnnData
    """With its empty droplets."""

    key: str
    sources: list[str]
    by: list[str]
    with_markers: bool

    def for_scripts(self) -> Json:
        sample = self._sample
        typings, modes = self._steps_of(TypingResult), self._steps_of(ModesResult)
        return {
            "nCells": self.adata.n_obs,
            "hasTypes": len(self._labellings[0].names) > 1,
            "constants": {"ONE": ONE, "TOP": layers.TOP, "NO_VALUE": layers.NO_VALUE},
            "facets": self.facets.for_scripts(),
            "parts": self.facets.part_of_cell[sample.rows],
            "maps": [one.for_scripts() for one in self._maps],
            "steps": list(map(self._labelling_for_scripts, self._labellings)),
            "cards": self._cards.cards,
            "marks": [
                {field: getattr(mark, field) for field in ("id", "name", "kind", "step", "markers")}
                | {"cells": sample.among(mark.rows), **mark.more}
                for mark in self._marks
            ],
            "layers": [
                *(layers.typing_layers(typing, sample) for typing in typings),
                layers.mode_layers(modes, sample),
                layers.score_layers([step for step in self.steps if step.has_signed_scores], sample),
                self.markers,
            ],
            "modes": [mode for step in modes for mode in pathways.modes_of(step)],
            "comparisons": [one for step in self._steps_of(CompareResult) for one in contrasts_of(step, typings)],
            "runs": [run.for_scripts() for run in self.methods.runs],
        }

    @cached_property
    def adata(self) -> AnnData:
        return without_droplets(self.whole, self.key)

    @cached_property
    def steps(self) -> list[StepResult]:
        return list(StepResult.require(self.adata, self.key).values())

    @property
    def other_steps(self) -> list[StepResult]:
        """Those that the page has no view of, and gives the summary of."""
        has_niches = [step.name for step in self._steps_of(NichesResult) if len(step.sizes)]
        return [step for step in self.steps if not (isinstance(step, _SHOWN_KINDS) or step.name in has_niches)]

    @cached_property
    def facets(self) -> Facets:
        return Facets.of(self.adata, self.key, self._slides, self.by)

    @cached_property
    def methods(self) -> Methods:
        return Methods(self.steps, self.key, self.sources, self.whole.n_obs)

    @cached_property
    def markers(self) -> Json:
        entries = [entry for entries in self._entries.values() for entry in entries]
        lists = [*(entry["markers"] for entry in entries), *(mark.markers for mark in self._marks)]
        # A panel of antibodies is small enough to take whatever the page names.
        named = [name for entry in entries for name in entry.get("learned", ())]
        named += [row["marker"] for entry in entries for row in entry.get("evidence", ())]
        lists += [[name for name in named if name.startswith(PROTEIN_PREFIX)]]
        if not (self.with_markers and any(lists)):
            return {"cells": None, "layers": []}
        return layers.marker_layers(self.whole, self.key, self.steps[0], lists, self._sample)

    def _steps_of(self, kind: type[Kind]) -> list[Kind]:
        return [step for step in self.steps if isinstance(step, kind)]

    @cached_property
    def _labellings(self) -> list[Labelling]:
        """Without types of cytokey's, the labels that niches were made of, or else one label for all."""
        found = [*map(Labelling.of_typing, self._steps_of(TypingResult))]
        found += [Labelling.of_labels(step, step.calls) for step in self._steps_of(AnnotationResult)]
        if found:
            return found
        columns = [step.types_column for step in self._steps_of(NichesResult) if step.types_column in self.adata.obs]
        labels = self.adata.obs[columns[0]] if columns else pd.Series("all cells", self.adata.obs_names, "category")
        return [Labelling.of_labels(self.steps[0], labels)]

    @cached_property
    def _entries(self) -> dict[Labelling, list[Json]]:
        return {labelling: entries_of(labelling) for labelling in self._labellings}

    @cached_property
    def _cards(self) -> Cards:
        return Cards(self.steps)

    @cached_property
    def _checks(self) -> dict[str, Checks]:
        return {typing.name: Checks(typing, self.key) for typing in self._steps_of(TypingResult)}

    @cached_property
    def _concerns(self) -> dict[str, list[Concern]]:
        """By step, at the saved thresholds."""
        typed = {one.step.name: self._concerns_at(one, one.saved) for one in self._labellings if one.thresholds}
        known = typed | {step.name: [caveats_of(step)] for step in self._steps_of(CompareResult)}
        return known | {step.name: step.concerns(self.key) for step in self.steps if step.name not in known}

    def _concerns_at(self, labelling: Labelling, threshold: int) -> list[Concern]:
        checks = self._checks[labelling.step.name]
        return [*edited_calls(labelling.n_edited, checks.typing), *checks.of(labelling.at(threshold))]

    @cached_property
    def _marks(self) -> list[Mark]:
        return [mark for step in self.steps for mark in marks_of(step, self._concerns[step.name])]

    @cached_property
    def _sample(self) -> Sample:
        of_calls = (rows for labelling in self._labellings for rows in labelling.cells_of_calls())
        return Sample.of(self.adata.n_obs, [*of_calls, *(mark.rows for mark in self._marks if mark.kind != "region")])

    @cached_property
    def _slides(self) -> pd.Series | None:
        positions, placed = coordinates(self.adata, SPATIAL)
        return slides_apart(self.adata, self.key, positions) if len(placed) else None

    @cached_property
    def _maps(self) -> list[Map]:
        return maps_of(self.adata, self.steps, self._slides, self._sample.rows, self.markers)

    def _labelling_for_scripts(self, labelling: Labelling) -> Json:
        step, tally = labelling.step, Tally.of(labelling, self.facets.part_of_cell)
        sums = {"cells": tally.count(slice(None))} | {name: tally.count(rows) for name, rows in self._counted_cells()}
        sums |= {f"depth {depth}": tally.add_up(values) for depth, values in enumerate(labelling.probabilities, 1)}
        if isinstance(step, TypingResult) and step.has_spill:
            sums[SPILL] = tally.add_up(step.obs(SPILL).to_numpy())
        return {
            "name": step.name,
            "isApplied": bool(step.record.get("applied")),
            "thresholds": labelling.thresholds,
            "saved": labelling.saved,
            "entries": self._entries[labelling],
            "courses": labelling.course_of_cell[self._sample.rows],
            "calls": labelling.calls,
            "tally": tally.rows | {"sums": sums},
            "texts": [self._texts(labelling, threshold) for threshold in range(labelling.calls.shape[1])],
        }

    def _counted_cells(self) -> Iterator[tuple[str, np.ndarray]]:
        yield from ((mark.id, mark.rows) for mark in self._marks)
        yield from ((f"not on {one.name}", one.unplaced) for one in self._maps)
        for modes in self._steps_of(ModesResult):
            yield from pathways.cells_of(modes)

    def _texts(self, labelling: Labelling, threshold: int) -> Json:
        concerns, moved = self._concerns, {}
        if threshold != labelling.saved:
            concerns = concerns | {labelling.step.name: self._concerns_at(labelling, threshold)}
            moved = {labelling.step.name: labelling.thresholds[threshold]}
        return {"attention": self._cards.attention(concerns), "methods": self.methods.at(moved)}
