"""Runs the package's own nodes on each sample and list, and keeps the signs of some cells beside the truth."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from unittest.mock import patch

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.data import DataOptions, Dataset
from cytokey.data.choice import Purpose
from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.counts import fit_counts
from cytokey.engine.graph import Graph, fit_graph, fit_landmarks
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.errors import DataError
from cytokey.markers.usual_levels import UsualLevels
from cytokey.steps.typing.nodes import MarkerCounts, Roles, fit_markers
from cytokey.steps.typing.refined import RefinedTyping, evidence, expression, network
from cytokey.steps.typing.refined.classifier import fit_classifier
from cytokey.steps.typing.refined.expression import Expression
from cytokey.steps.typing.refined.inheritance import with_inheritance
from cytokey.steps.typing.refined.likeness import signs_of_calls
from cytokey.steps.typing.refined.lists import Lists
from cytokey.steps.typing.refined.members import Members
from cytokey.steps.typing.refined.signs import signs_of_types
from cytokey.steps.typing.step import Siblings
from scripts.fit_typing.lists import Levels, listings, markers_of
from scripts.fit_typing.samples import Sample, samples_of
from scripts.fit_typing.studies import Study

SMOOTHING = RefinedTyping.model_fields["smoothing"].default

IMPORTANCE = {"whole": 2, "pure": 2, "unseen": 5}
"""Of a kind of sample. An ordinary run has 4, and any other kind 1."""


class Examples(NamedTuple):
    """Some cells of one level of one run."""

    names: tuple[str, ...]

    signs: np.ndarray
    """Cells by types by signs. For the verdict, the one type is the cell's likeliest."""

    is_right: np.ndarray
    """Cells by types."""

    about: pd.DataFrame
    """By cell: its `weight`, and whatever else the loss needs."""


@dataclass(frozen=True)
class Trial:
    """One level of one list on one sample. Its cells are those that truly belong to its parent."""

    sample: Sample
    listing: str
    context: Context
    graph: Graph
    markers: MarkerCounts
    expression: Expression
    siblings: Siblings
    levels: Levels

    judged: Cells
    """The fitted cells, or those that the fit is applied to."""

    classes: dict[str, dict[str, list[str]]]

    @property
    def is_ordinary(self) -> bool:
        return (self.sample.kind, self.listing) == ("whole", "own")

    @cached_property
    def lineages(self) -> dict[str, set[str]]:
        """For each class, the types that are right for it and all above them. "" is the root."""
        above: dict[str, set[str]] = {"": {""}}
        for level in self.levels:
            above |= {name: {name, *above[level.parent]} for name in level.types}
        return {name: {""}.union(*(above.get(t, ()) for t in c["calls"])) for name, c in self.classes.items()}

    @cached_property
    def right(self) -> dict[str, set[str]]:
        """For each class that the labels decide at this level, the siblings that are right for it: perhaps none."""
        parent, right = self.siblings.parent, {}
        for name, lineage in self.lineages.items():
            is_unlisted = not parent and (self.listing == "foreign") == bool(self.classes[name]["calls"])
            if (listed := lineage & self.siblings.types.keys()) and parent not in self.classes[name]["calls"]:
                right[name] = listed
            elif is_unlisted:
                right[name] = set()
        return right

    @cached_property
    def parent(self) -> Op:
        inside = [name for name, lineage in self.lineages.items() if self.siblings.parent in lineage]
        return ops.metadata("class", inside if self.siblings.parent else ["", *inside])

    def below(self, siblings: Siblings) -> tuple[Siblings, ...]:
        return tuple(level for level in self.levels if level.parent in siblings.types)

    def drawn(self, rows: np.ndarray, per_class: int, rng: np.random.Generator) -> pd.DataFrame:
        """A few cells of each class among `rows`, indexed by their place in it. Each class weighs the same."""
        cells = pd.DataFrame({"class": self.judged.obs["class"].to_numpy()[rows]})
        cells = cells[cells["class"].isin(self.right)].sample(frac=1, random_state=rng)
        cells["share"] = cells.groupby("class")["class"].transform("size") / max(len(cells), 1)
        cells, n_classes = cells.groupby("class").head(per_class), cells["class"].nunique()
        importance = 4 if self.is_ordinary else IMPORTANCE.get(self.sample.kind, 1)
        weight = importance * max(n_classes, 1) ** -0.3 / cells.groupby("class")["class"].transform("size")
        return cells.assign(
            weight=weight,
            size=cells.pop("share") * n_classes,
            is_ordinary=self.is_ordinary,
        )


def trials_of(study: Study, *, applied: bool) -> Iterator[Trial]:
    rng = study.generator()
    for sample in list(samples_of(study, rng)):
        if sample.new is not None and not applied:
            continue
        context = _context(sample.fitted)
        counts, panel = fit_counts(context), context.panel
        graph = fit_graph(context, True, fit_landmarks(context, counts))
        judged = cells = graph.landmarks.cells
        if sample.new is not None:
            judged = _context(sample.new).study.whole
        is_other_species = sample.kind != "whole" and rng.random() < 0.1
        detected = np.bincount(cells.select(np.arange(len(panel.names))).indices, minlength=len(panel.names))
        expressed = panel.names[(detected > 0.02 * len(cells)) & (detected < 0.9 * len(cells))]

        def on_panel(genes: tuple[str, ...], find: object = panel.find) -> list[str]:
            return [gene for gene, feature in zip(genes, find(genes), strict=True) if feature >= 0]

        for kind, levels in listings(study, sample.kind, on_panel, expressed, rng):
            try:
                markers = fit_markers(context, kind, markers_of(levels), {}, counts)
            except DataError:  # A run would be refused.
                continue
            with patch.object(expression, "usual_levels", _no_levels) if is_other_species else nullcontext():
                fitted = context, graph, markers, expression.fit_expression(context, markers, graph)
            for siblings in (levels := with_inheritance(levels)):
                trial = Trial(sample, kind, *fitted, siblings, levels, judged, study.classes)
                if trial.right and trial.parent(cells).sum() >= evidence.MIN_CELLS:
                    yield trial


def evidence_examples(study: Study) -> list[Examples]:
    examples, rng = [], study.generator()
    for trial in trials_of(study, applied=False):
        roles, members = Roles.of(trial.siblings, trial.markers), Members.of(trial.parent(trial.judged))
        children = [Roles.of(level, trial.markers) for level in trial.below(trial.siblings)]
        competes, cells = (
            evidence.measured(roles, children),
            trial.drawn(members.rows, 24 if trial.is_ordinary else 6, rng),
        )
        if competes.any() and len(cells):
            fitted = trial.markers, trial.graph, members, roles, Lists.of(trial.expression, roles, members)
            scores = evidence.own_scores(*fitted)[0](trial.judged)[members.rows]
            signs = signs_of_types(trial.expression, *fitted, children, scores)
            values = evidence.stacked(signs, names := tuple(signs), scores.shape, cells.index.to_numpy())
            is_right = np.array([[t in trial.right[name] for t in roles.status] for name in cells["class"]])
            cells["weight"] *= cells["size"] ** 0.5
            examples.append(Examples(names, values[:, competes], is_right[:, competes], cells))
    return examples


def verdict_examples(study: Study, fitted: network.Network) -> list[Examples]:
    """`fitted` is the network for evidence, which should not have seen this study."""
    examples, rng = [], study.generator()
    with patch.object(network, "fitted", {"evidence": fitted}.get):
        for trial in trials_of(study, applied=True):
            for siblings in _with_types_dropped(trial, rng):
                examples += _verdicts(trial, siblings, rng)
    return examples


def _with_types_dropped(trial: Trial, rng: np.random.Generator) -> Iterator[Siblings]:
    """The level as it is, without one class's types, and with those alone."""
    yield (siblings := trial.siblings)
    sizes = trial.judged.obs["class"].value_counts()
    groups = {tuple(sorted(right)) for name, right in trial.right.items() if right and sizes.get(name, 0) >= 10}
    for group in sorted(groups) if trial.sample.new is None else ():
        others = {name: cell_type for name, cell_type in siblings.types.items() if name not in group}
        if others and (trial.is_ordinary or rng.random() < 0.3):
            yield siblings._replace(types=others)
        if len(others) > 1 and (trial.is_ordinary or rng.random() < 0.15):
            yield siblings._replace(types={name: siblings.types[name] for name in group})


def _verdicts(trial: Trial, siblings: Siblings, rng: np.random.Generator) -> Iterator[Examples]:
    inputs = trial.expression, trial.graph, trial.parent
    weighed = evidence.fit_evidence(trial.context, siblings, trial.below(siblings), True, trial.markers, *inputs)
    rows, is_whole_list = np.flatnonzero(trial.parent(trial.judged)), siblings is trial.siblings
    cells = trial.drawn(rows, 30 if trial.is_ordinary or trial.sample.kind == "unseen" else 8, rng)
    if not len(cells) or (classifier := fit_classifier(trial.context, SMOOTHING, weighed, *inputs)) is None:
        return
    signs, rows = signs_of_calls(weighed, classifier, trial.expression, trial.graph), rows[cells.index]
    values = ops.arrange(tuple(signs.values()))(trial.judged)[rows]
    present, probabilities = np.array(list(siblings.types))[weighed.is_present], classifier.smoothed(trial.judged)[rows]
    is_right = np.array([[t in trial.right[name] for t in present] for name in cells["class"]])
    cells = cells.assign(is_listed=is_right.any(axis=1), probability=probabilities.max(axis=1))
    # Each population that must not be named counts alike, and each that should be by its cells.
    cells["weight"] *= np.where(cells["is_listed"], cells["size"] ** 0.75 * (1 if is_whole_list else 0.5), 1)
    if not is_whole_list and not siblings.parent:
        # With one lineage kept of many, the others must not outweigh it.
        cells["weight"] /= np.where(cells["is_listed"], 1, cells["class"][~cells["is_listed"]].nunique())
    cells["is_ordinary"] &= is_whole_list
    is_right = np.take_along_axis(is_right, probabilities.argmax(axis=1)[:, None], axis=1)
    if trial.sample.kind == "small":  # Among few cells, a wrong name is a large share.
        cells["weight"] *= 2 - is_right[:, 0]
    yield Examples(tuple(signs), values[:, None].astype(np.float32), is_right, cells)


def _no_levels(names: np.ndarray, *_: object) -> UsualLevels:
    """As for a species whose genes the table lacks."""
    return UsualLevels(*np.full((2, len(names)), np.nan))


def _context(cells: ad.AnnData) -> Context:
    data = Dataset.of(cells.copy(), DataOptions(keep_droplets=True), Purpose())
    return Context(data.study(batch=None, obs_columns=("class",)), data.panel, np.random.default_rng(0))
