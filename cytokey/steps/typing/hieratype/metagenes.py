"""Metagenes: each type's index markers, as predicted from all markers in a cell and its neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.graph import Graph, Landmarks
from cytokey.engine.numerics import moments
from cytokey.engine.op import Op
from cytokey.engine.sampling import draw
from cytokey.engine.sparse import dot
from cytokey.engine.study import Context
from cytokey.errors import DataError
from cytokey.steps.typing.hieratype.regression import Design, Responses, non_negative_axes, variance_components
from cytokey.steps.typing.nodes import NEGLIGIBLE, MarkerCounts, Roles
from cytokey.steps.typing.step import Siblings

SAMPLE_CELLS = 5000
MAX_TYPES, MAX_INDEX_MARKERS, MAX_MARKERS = 100, 500, 2000
TERMS = ("neighbours' index marker", "neighbours' marker", "own marker")


@dataclass(frozen=True, eq=False)
class ScoredSample:
    """A sample of the level's cells, with three scores for each type."""

    parent: np.ndarray

    multiplicity: np.ndarray
    """How many cells each stands for."""

    observed: np.ndarray
    predicted: np.ndarray
    blended: np.ndarray


@dataclass(frozen=True, eq=False)
class Metagenes:
    roles: Roles

    scores: Op
    """Cells by the types that can be fitted."""

    sample: ScoredSample
    coefficients: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Projection:
    """Combines the columns of each type's index markers into one score."""

    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def onto_first_axes(cls, values: np.ndarray, weights: np.ndarray, belongs: np.ndarray) -> "Projection":
        """Z-score each column, and project each type's on their first non-negative principal axis."""
        means, deviations = moments(values, weights)
        scaled = (values - means) * np.sqrt(weights / max(weights.sum(), 1e-30), dtype=np.float32)[:, None]
        correlations = scaled.T @ scaled / deviations / deviations[:, None]
        matrix = (non_negative_axes(correlations, belongs) / deviations[:, None]).astype(np.float32)
        return cls(matrix, -means @ matrix)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix + self.offset


def fit_metagenes(
    context: Context,
    siblings: Siblings,
    lag_index: bool,
    lag_predictors: bool,
    landmarks: Landmarks,
    markers: MarkerCounts,
    parent: Op,
    graph: Graph | None = None,
) -> Metagenes:
    cells, roles = landmarks.cells, Roles.of(siblings, markers)
    _require_within_limits(roles)
    weights = parent(cells)
    # One regression for each pair of a type and an index marker.
    type_of, row_of = np.nonzero(roles.is_index.T[roles.is_fitted] & roles.is_seen)
    distinct, response_of = np.unique(row_of, return_inverse=True)

    everyone, stands_for = draw(~cells.is_empty * 1.0, 3 * SAMPLE_CELLS, context.rng)
    stands_for *= landmarks.weights[everyone]
    responses = Responses.fit(markers, roles.columns[distinct], cells, everyone, stands_for).of(markers, cells)
    links = graph.links(cells) if graph else sp.csr_array((len(cells), len(cells)), dtype=np.float32)
    design = Design(markers.values(cells), roles.columns, responses, links)

    # Cells with striking markers carry most of what a regression learns, and rare types are among them.
    leverage = 1 + np.einsum("ij,ij->i", responses, responses) / max(len(distinct), 1)
    rows, multiplicity = draw(np.where(weights > NEGLIGIBLE, weights * leverage, 0), SAMPLE_CELLS, context.rng)
    multiplicity *= landmarks.weights[rows]
    fit_weights = multiplicity * weights[rows]
    signs = _signs(roles, type_of, row_of, distinct, lag_index, lag_predictors)
    solution, spreads, predicted = design.regress(rows, fit_weights, response_of, signs)
    observed = responses[rows][:, response_of]
    tau2, alpha = variance_components(observed, predicted, fit_weights)

    def blend(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        spread = alpha * np.abs(predicted)
        return (tau2 * observed + spread * predicted) / (tau2 + spread)

    # Scores are standardised over all cells, and not just the level's.
    own, lagged = design.split(solution)
    all_observed = responses[everyone][:, response_of]
    all_predicted = dot(design.values[everyone], own) + dot(links[everyone], lagged)
    belongs = type_of[:, None] == np.arange(len(roles.fitted))
    by_observed, by_predicted, by_blended = (
        Projection.onto_first_axes(values, stands_for, belongs)
        for values in (all_observed, all_predicted, blend(all_observed, all_predicted))
    )
    three = by_observed(observed), by_predicted(predicted), by_blended(blend(observed, predicted))
    sample = ScoredSample(weights[rows], multiplicity, *three)
    names = markers.names[roles.columns]
    problem, term = np.nonzero(solution)
    coefficients = pd.DataFrame(
        {
            "level": siblings.level,
            "type": np.array(roles.fitted, object)[type_of[problem]],
            "index_marker": names[row_of[problem]],
            "term": np.repeat(TERMS, [len(distinct), len(names), len(names)])[term],
            "marker": np.concatenate([names[distinct], names, names])[term],
            "coefficient": solution[problem, term],
            "weight": (solution * spreads)[problem, term],
        }
    )
    scores = ops.linear(markers.values, own @ by_predicted.matrix, by_predicted.offset)
    if graph:  # What each landmark passes on to the cells that it is a neighbour of.
        scores = scores + ops.linear(graph.links, lagged @ by_predicted.matrix)
    return Metagenes(roles, scores, sample, coefficients)


def _require_within_limits(roles: Roles) -> None:
    sizes = {
        "types": (len(roles.fitted), MAX_TYPES),
        "index markers": (int(roles.is_index.sum()), MAX_INDEX_MARKERS),
        "markers": (len(roles.columns), MAX_MARKERS),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise DataError(
                f"Level {roles.siblings.level!r} has {size:,} {what} in the data, and the published method's limit "
                f'is {limit:,}. Shorten the lists, split the level, or use method="refined".'
            )


def _signs(
    roles: Roles, type_of: np.ndarray, row_of: np.ndarray, distinct: np.ndarray, lag_index: bool, lag_predictors: bool
) -> np.ndarray:
    """For each regression, the sign that each column of the design may take."""
    opposes_siblings = np.array([cell_type.siblings_negative for cell_type in roles.siblings.types.values()])
    against = roles.is_own.any(axis=1, keepdims=True) & opposes_siblings
    by_type = np.where(roles.is_own, 1, np.where(against | roles.is_negative, -1, 0))
    is_index, signs = roles.is_index.T[roles.is_fitted][type_of], by_type.T[roles.is_fitted][type_of]
    own = signs.copy()
    own[np.arange(len(own)), row_of] = 0
    return np.hstack([is_index[:, distinct] * lag_index, signs * ~is_index * lag_predictors, own])
