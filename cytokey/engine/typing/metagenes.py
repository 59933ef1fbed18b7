"""Metagenes: each type's index markers, as predicted from all markers in a cell and its neighbours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.graph import Graph
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.sampling import draw
from cytokey.engine.sparse import dot
from cytokey.engine.typing.design import Design
from cytokey.engine.typing.level import NEGLIGIBLE
from cytokey.engine.typing.markers import Markers
from cytokey.engine.typing.regression import non_negative_axes, variance_components
from cytokey.engine.typing.responses import Responses, moments
from cytokey.engine.typing.roles import Roles
from cytokey.engine.typing.weights import Weights
from cytokey.errors import DataError
from cytokey.spec.steps.typing_nodes import MetagenesNode

SAMPLE_CELLS = 5000
MAX_TYPES, MAX_INDEX_MARKERS, MAX_MARKERS = 100, 500, 2000
TERMS = ("neighbours' index marker", "neighbours' marker", "own marker")


@dataclass(frozen=True, eq=False)
class Sample:
    """A sample of the level's cells, with three scores for each type."""

    parent: np.ndarray

    multiplicity: np.ndarray
    """How many cells each stands for."""

    observed: np.ndarray
    predicted: np.ndarray
    blended: np.ndarray


@dataclass(frozen=True, eq=False)
class Metagenes(Fitted[np.ndarray], kind="metagenes"):
    """Scores cells by the types that can be fitted, as `X own + W lagged + offset`."""

    markers: Markers
    graph: Graph | None
    roles: Roles
    own: np.ndarray

    lagged: np.ndarray
    """What each landmark passes on to the cells that it is a neighbour of."""

    offset: np.ndarray
    sample: Sample
    coefficients: pd.DataFrame

    @classmethod
    def fit(
        cls,
        node: MetagenesNode,
        context: Context,
        landmarks: Landmarks,
        markers: Markers,
        parent: Weights,
        graph: Graph | None = None,
    ) -> "Metagenes":
        cells, roles = landmarks.cells(context), Roles.of(node, markers)
        _require_within_limits(node, roles)
        weights = parent(cells)
        # One regression for each pair of a type and an index marker.
        type_of, row_of = np.nonzero(roles.is_index.T[roles.is_fitted] & roles.is_seen)
        distinct, response_of = np.unique(row_of, return_inverse=True)

        everyone, stands_for = draw(~cells.is_empty * 1.0, 3 * SAMPLE_CELLS, context.rng)
        stands_for *= landmarks.weights[everyone]
        responses = Responses.fit(markers, roles.columns[distinct], cells, everyone, stands_for).of(markers, cells)
        links = graph(cells) if graph else sp.csr_array((len(cells), len(cells)), dtype=np.float32)
        design = Design(markers(cells), roles.columns, responses, links)

        # Cells with striking markers carry most of what a regression learns, and rare types are among them.
        leverage = 1 + np.einsum("ij,ij->i", responses, responses) / max(len(distinct), 1)
        rows, multiplicity = draw(np.where(weights > NEGLIGIBLE, weights * leverage, 0), SAMPLE_CELLS, context.rng)
        multiplicity *= landmarks.weights[rows]
        fit_weights = multiplicity * weights[rows]
        signs = _signs(node, roles, type_of, row_of, distinct)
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
        sample = Sample(
            weights[rows],
            multiplicity,
            by_observed(observed),
            by_predicted(predicted),
            by_blended(blend(observed, predicted)),
        )
        names = np.array(markers.names, object)[roles.columns]
        problem, term = np.nonzero(solution)
        coefficients = pd.DataFrame(
            {
                "level": node.level,
                "type": np.array(roles.fitted, object)[type_of[problem]],
                "index_marker": names[row_of[problem]],
                "term": np.repeat(TERMS, [len(distinct), len(names), len(names)])[term],
                "marker": np.concatenate([names[distinct], names, names])[term],
                "coefficient": solution[problem, term],
                "weight": (solution * spreads)[problem, term],
            }
        )
        axes = by_predicted.matrix
        return cls(markers, graph, roles, own @ axes, lagged @ axes, by_predicted.offset, sample, coefficients)

    def score(self, cells: Cells) -> np.ndarray:
        scores = dot(self.markers(cells), self.own) + self.offset
        if self.graph is not None:
            scores += dot(self.graph(cells), self.lagged)
        return scores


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


def _require_within_limits(node: MetagenesNode, roles: Roles) -> None:
    sizes = {
        "types": (len(roles.fitted), MAX_TYPES),
        "index markers": (int(roles.is_index.sum()), MAX_INDEX_MARKERS),
        "markers": (len(roles.columns), MAX_MARKERS),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise DataError(
                f"Level {node.level!r} has {size:,} {what} in the data, and the published method's limit is {limit:,}. "
                'Shorten the lists, split the level, or use method="refined".'
            )


def _signs(
    node: MetagenesNode, roles: Roles, type_of: np.ndarray, row_of: np.ndarray, distinct: np.ndarray
) -> np.ndarray:
    """For each regression, the sign that each column of the design may take."""
    against = roles.is_own.any(axis=1, keepdims=True) & np.array([t.siblings_negative for t in node.types.values()])
    by_type = np.where(roles.is_own, 1, np.where(against | roles.is_negative, -1, 0))
    is_index, signs = roles.is_index.T[roles.is_fitted][type_of], by_type.T[roles.is_fitted][type_of]
    own = signs.copy()
    own[np.arange(len(own)), row_of] = 0
    return np.hstack([is_index[:, distinct] * node.lag_index, signs * ~is_index * node.lag_predictors, own])
