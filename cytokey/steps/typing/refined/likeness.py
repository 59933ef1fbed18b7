"""What speaks for a cell's likeliest type. These are operations, so a new cell is judged just as a fitted one is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.graph import Graph
from cytokey.engine.numerics import packed
from cytokey.engine.op import Op
from cytokey.steps.typing.refined.classifier import Classifier
from cytokey.steps.typing.refined.evidence import Evidence
from cytokey.steps.typing.refined.expression import Expression, as_shares

LEAST, MOST = -6, 8
"""Log-odds beyond these say nothing more."""


@dataclass(frozen=True)
class _Populations:
    """The landmarks of each present type of a level. The arrays are landmarks by those types."""

    evidence: Evidence
    expression: Expression
    graph: Graph

    held: np.ndarray
    """The classifier's joint probabilities."""

    typical: np.ndarray
    """Weights that average the cells of a type which have evidence for it."""

    call: Op
    """Each cell's likeliest type, numbered among the present ones."""

    @property
    def cells(self) -> Cells:
        return self.graph.landmarks.cells

    def of_call(self, by_type: np.ndarray | float) -> Op:
        return ops.lookup(np.broadcast_to(by_type, self.held.shape[1]).astype(np.float32), self.call)

    def around(self, values: np.ndarray, alone: float) -> Op:
        """The neighbours' mean of the landmarks' values, or `alone` for a cell with no neighbour in the level."""
        landmarks = packed(values, self.evidence.members.weights)
        return ops.neighbour_average(self.graph.links, landmarks, np.float32(alone), 0.01)

    def marker_means(self, weights: np.ndarray) -> np.ndarray:
        """All markers by the columns of `weights`."""
        return self.evidence.markers.values(self.cells).T @ weights

    def distance(self) -> Op:
        """Squared, from the type's centre in the embedding, over the mean of that for its own cells."""
        points = self.graph.atlas.embedding.points
        centres = self.typical.T @ points(self.cells)
        lengths = (centres**2).sum(axis=1)  # Those of the points are 1.
        squares = self.of_call(1 + lengths) - 2 * ops.pick(ops.linear(points, centres.T), self.call)
        return squares.at_least(0) / self.of_call(np.maximum(1 - lengths, 0) + 0.02)

    def score(self) -> Op:
        """The cell's own marker score, in deviations from that of its type."""
        present = np.flatnonzero(self.evidence.is_present)
        scores = self.evidence.scores(self.cells)[:, present]
        means = (self.typical * scores).sum(axis=0)
        deviations = np.sqrt((self.typical * (scores - means) ** 2).sum(axis=0) + 0.02)
        own = ops.pick(self.evidence.scores, ops.lookup(present, self.call))
        return (own - self.of_call(means)) / self.of_call(deviations)

    def telling_markers(self) -> Op:
        """Around the cell: the markers that set its type apart here, as a share of their level in the type."""
        columns, expression = self.evidence.roles.columns, self.expression
        inside, in_others = np.hsplit(self.marker_means(np.hstack([self.typical, 1 - self.held]))[columns], 2)
        n_others, noise = len(self.cells) - self.held.sum(axis=0), expression.noise[columns, None]
        outside = np.maximum(in_others + 5 * expression.background[columns, None], 0) / (n_others + 5)
        folds = np.log((inside + noise) / (outside + noise)).clip(0)
        listed = self.evidence.lists.positive[:, self.evidence.is_present]
        weights = self._by_marker(as_shares(listed * (folds**2 + 0.01)) / (inside + noise))
        levels = self.evidence.markers.values(self.cells) @ weights + 0.2 * expression.noise @ weights
        return ops.pick(self.around(np.sqrt(levels), 0), self.call)

    def surplus(self) -> Op:
        """Cells by all types: how much more of each list a cell shows than its likeliest type does. 1 is all of it.

        Absent types count too. That is how a B cell is noticed by a model that was fitted on none.
        """
        roles, expression = self.evidence.roles, self.expression
        listed, in_full = self.evidence.lists.positive, np.log1p(np.maximum(expression.expected, expression.unit))
        shown = ops.linear(
            self.evidence.markers.logs, self._by_marker(listed / (in_full[roles.columns] @ listed + 1e-6))
        )
        return shown - ops.lookup(self.typical.T @ shown(self.cells), self.call)

    def foreign_markers(self) -> Op:
        """How far any of the hierarchy's markers exceed their level in the type, beyond one stray count."""
        markers, expected = self.evidence.markers, self.marker_means(self.typical).T + self.expression.unit
        return ops.excess(markers.values, expected, self.call, self.expression.one_count)

    def _by_marker(self, weights: np.ndarray) -> np.ndarray:
        """A row for every marker of the hierarchy, from one for each of the level."""
        spread = np.zeros((len(self.evidence.markers.features), weights.shape[1]), np.float32)
        spread[self.evidence.roles.columns] = weights
        return spread


def signs_of_calls(evidence: Evidence, classifier: Classifier, expression: Expression, graph: Graph) -> dict[str, Op]:
    """Each sign has one value for a cell."""
    members, cells, present = evidence.members, graph.landmarks.cells, np.flatnonzero(evidence.is_present)
    log_odds = members.spread(evidence.log_odds[:, present].clip(LEAST, MOST))
    held, call = classifier.own(cells) * members.weights[:, None], ops.summarise(classifier.smoothed, "argmax")
    types = _Populations(evidence, expression, graph, held, as_shares(held * (expit(log_odds) ** 2 + 1e-4)), call)
    sizes, sure = held.sum(axis=0) + 1e-6, (held * expit(log_odds)).sum(axis=0)
    around, surplus = types.around(log_odds, -2), types.surplus()
    probability = ops.summarise(classifier.smoothed, "max").at_most(0.999)
    is_rival = ops.lookup(1 - np.eye(len(present), dtype=np.float32), call)
    is_other = ops.lookup(1 - np.eye(len(evidence.status), dtype=np.float32)[present], call)
    return {
        "evidence around it": ops.pick(around, call),
        "classifier's log-odds": np.log(probability / (1 - probability)) * float(len(present) > 1),
        "unlike the unexplained cells": classifier.lead.at_least(-8).at_most(8),
        "neighbours agree": ops.pick(classifier.around, call),
        "near its neighbours": -expression.remoteness,
        "near the type's centre": -np.log(types.distance() + 0.05),
        "telling markers around it": types.telling_markers(),
        "own score": types.score().at_least(-6).at_most(2),
        "own list shown": ops.pick(surplus, ops.lookup(present, call)).at_least(-1).at_most(0.5),
        "no other list shown": -ops.summarise(surplus * is_other, "max").at_most(1),
        "no foreign markers": -np.log1p(types.foreign_markers()),
        # What all that has to be read against.
        "best rival's evidence": ops.summarise((around - LEAST) * is_rival, "max") + LEAST,
        "no rival has cells": types.of_call(1 - np.minimum((sure.sum() - sure) / (3 + 0.02 * sizes.sum()), 1)),
        "rivals' share of the level": types.of_call((sure.sum() - sure) / sizes.sum()),
        "the type's share of the level": types.of_call(sizes / sizes.sum()),
        "cells of the type": types.of_call(np.log1p(np.minimum(sizes, 1000))),
        "evidence in its typical cells": types.of_call((types.typical * log_odds).sum(axis=0)),
        "evidence in its best cells": types.of_call(np.sort(log_odds[members.rows], axis=0)[-5:].mean(axis=0)),
        "markers of the type": types.of_call(np.log1p(evidence.roles.is_own.sum(axis=0)[present])),
        "evidence in all its cells": types.of_call((held * log_odds).sum(axis=0) / sizes),
        "depth": -np.log(expression.one_count.at_least(1 / 3).at_most(10)),
        "the level's share of the sample": types.of_call(members.is_inside.sum() / np.count_nonzero(~cells.is_empty)),
        "few neighbours": types.of_call(1 / expression.n_neighbours),
    }
