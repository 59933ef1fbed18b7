"""What speaks for each type at each landmark. A type's signs come from its own list and its children's alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cytokey.engine.graph import Graph
from cytokey.engine.sparse import dot
from cytokey.engine.threads import map_slices
from cytokey.steps.typing.nodes import MarkerCounts, Roles
from cytokey.steps.typing.refined.expression import CHUNK, Expression, as_shares
from cytokey.steps.typing.refined.lists import NEGATIVE_SHARE, Lists
from cytokey.steps.typing.refined.members import Members

DIFFUSION_STEPS = 6


class Shown(NamedTuple):
    """Members by types: averages over each type's index markers, and over all of its markers."""

    index_on: np.ndarray
    all_on: np.ndarray
    negative_on: np.ndarray
    index_as_usual: np.ndarray
    all_as_usual: np.ndarray
    index_log: np.ndarray
    all_log: np.ndarray

    second_on: np.ndarray
    """The second-highest index marker, since one alone is often there for another reason."""

    @classmethod
    def of(cls, expression: Expression, rows: np.ndarray, roles: Roles, lists: Lists) -> "Shown":
        columns, positive, signed = roles.columns, np.hstack(lists[:2]), np.hstack(lists[:3])
        defining = [np.flatnonzero(weights) for weights in lists.defining.T]

        def averages(part: slice) -> np.ndarray:
            levels = expression.levels[rows[part]].take(columns, axis=1)
            on, second = expression.on(levels, columns), np.zeros((len(levels), len(defining)), np.float32)
            for column, markers in enumerate(defining):
                if len(markers):
                    second[:, column] = np.sort(on[:, markers], axis=1)[:, -min(2, len(markers))]
            logs = np.log(levels + expression.noise[columns], out=levels)
            return np.hstack([on @ signed, expression.as_usual(logs, columns) @ positive, logs @ positive, second])

        return cls(*np.hsplit(np.concatenate(map_slices(averages, len(rows), CHUNK)), len(cls._fields)))

    @property
    def on(self) -> np.ndarray:
        return (self.index_on + self.all_on) / 2 - NEGATIVE_SHARE * self.negative_on

    @property
    def as_usual(self) -> np.ndarray:
        return (self.index_as_usual + self.all_as_usual) / 2


def signs_of_types(
    expression: Expression,
    markers: MarkerCounts,
    graph: Graph,
    members: Members,
    roles: Roles,
    lists: Lists,
    children: Sequence[Roles],
    own_scores: np.ndarray,
) -> dict[str, Any]:
    """Each sign broadcasts to members by types. `own_scores` are standardised, and of each cell's own counts."""
    cells, columns = graph.landmarks.cells, roles.columns
    shown, is_inside = Shown.of(expression, members.rows, roles, lists), members.is_inside
    on, n_inside = shown.on, is_inside.sum()
    best = members.best(on)

    def in_best(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, best, axis=0).mean(axis=0)

    mean_levels = (members.weights > 0.5).astype(np.float32) @ markers.values(cells) / n_inside
    mean_logs = np.log(mean_levels + expression.noise)[columns]
    index_fold, all_fold = shown.index_log - mean_logs @ lists.defining, shown.all_log - mean_logs @ lists.every
    points = dot(expression.averaging, graph.atlas.embedding.points(cells))[members.rows]
    centres = points[best].mean(axis=0)
    cohesion = np.linalg.norm(centres, axis=1)
    far_around = _diffused(on, expression, members)
    on_panel = np.array([markers.share_found(one.index) for one in roles.siblings.types.values()])
    child_on, child_index_on, child_as_usual = _best_child(expression, members, roles, shown, children, on_panel)
    return {
        "index markers on": shown.index_on,
        "all markers on": shown.all_on,
        "second index marker on": shown.second_on,
        "negative markers off": -shown.negative_on,
        "index markers as usual": shown.index_as_usual,
        "all markers as usual": shown.all_as_usual,
        "index markers above the level's mean": index_fold,
        "own counts": own_scores,
        "like the best cells": points @ (centres.T / (cohesion + 1e-6)),
        "region against the best cells": far_around / (np.maximum(in_best(far_around), 0) + 0.05),
        "it or a child on": np.maximum(child_on, on),
        "its or a child's index markers on": np.maximum(child_index_on, shown.index_on),
        "it or a child as usual": np.maximum(child_as_usual, shown.as_usual),
        # What all that has to be read against.
        "a child's lead": np.maximum(child_on - on, 0),
        "best cells: index markers on": in_best(shown.index_on),
        "best cells: all markers on": in_best(shown.all_on),
        "best cells: second index marker on": in_best(shown.second_on),
        "best cells: index markers as usual": in_best(shown.index_as_usual),
        "best cells: index markers above the mean": in_best(index_fold),
        "best cells: all markers above the mean": in_best(all_fold),
        "best cells: alike": cohesion,
        "on in the whole level": on[is_inside].mean(axis=0),
        "index markers": np.log1p(roles.is_index.sum(axis=0)),
        "markers": np.log1p(roles.is_own.sum(axis=0)),
        "index markers on the panel": on_panel,
        "specific markers": expression.specificity[columns] @ as_shares(roles.is_own * 1.0 + roles.is_index),
        "markers with usual levels": expression.has_usual[columns] @ lists.positive,
        "antibodies": markers.is_protein[columns] @ lists.positive,
        "cells in the level": np.log(min(n_inside, 2000)),
        "the level's share of the sample": n_inside / np.count_nonzero(~cells.is_empty),
        "few neighbours": 1 / expression.n_neighbours,
    }


def _diffused(values: np.ndarray, expression: Expression, members: Members) -> np.ndarray:
    """Averaged so far over the graph that the faint edge of a population is lifted, and only a separate one is not."""
    weights, values = members.weights[:, None] + np.float32(1e-4), members.spread(values)
    totals = dot(expression.averaging, weights)
    for _ in range(DIFFUSION_STEPS):
        values = dot(expression.averaging, values * weights) / totals
    return values[members.rows]


def _best_child(
    expression: Expression,
    members: Members,
    roles: Roles,
    shown: Shown,
    children: Sequence[Roles],
    on_panel: np.ndarray,
) -> np.ndarray:
    """Three tables of members by types: how far a child's markers are on, its index markers are, and both are as usual.

    A broad type is known by its children. But cytotoxic genes must not make a T cell of an NK cell, so a child counts
    only as far as the parent's index markers are as they are in the child's best cells. In choosing those, the index
    markers count by their share `on_panel`: a leukocyte's few may all be myeloid, and must not pick the best T cells.
    """
    found = np.zeros((3, *shown.index_on.shape), np.float32)
    parents_on = on_panel * shown.on + (1 - on_panel) * shown.all_on
    for below in children:
        column = list(roles.status).index(below.siblings.parent)
        child, parent_on = (
            Shown.of(expression, members.rows, below, Lists.of(expression, below, members)),
            shown.index_on[:, column],
        )
        in_best = parent_on[members.best(child.on + parents_on[:, [column]])].mean(axis=0)
        enough = expression.telling[below.columns] @ below.is_own
        belongs = np.minimum((parent_on[:, None] + 0.1) / (in_best + 0.1), 1) * (enough / (enough + 0.3))
        found[:, :, column] = [
            (values * belongs).max(axis=1, initial=0) for values in (child.on, child.index_on, child.as_usual)
        ]
    return found
