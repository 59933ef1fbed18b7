"""Signatures: each type's markers with fixed weights, and a cell's own score on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.sparse import dot, weighted_moments
from cytokey.engine.typing.level import Status
from cytokey.engine.typing.markers import Markers
from cytokey.engine.typing.responses import moments
from cytokey.engine.typing.roles import Roles
from cytokey.engine.typing.weights import Weights
from cytokey.errors import DataError
from cytokey.spec.steps.typing_nodes import SignaturesNode

MAX_TYPES = 500

INDEX_SHARE = 0.5
"""Of a type's weight. The rest goes to all its markers, by how few siblings list each."""

NEGATIVE_SHARE = 0.5

UNSEEN_MARKERS = 0.5
"""Each average counts this many markers more than there are, so that a type with one marker claims less."""

MIN_PREDICTORS = 4
"""A type whose index markers are not on the panel still keeps its cells from its siblings, given this many."""

VARIANCE_FLOOR = 0.05


@dataclass(frozen=True, eq=False)
class Signatures(Fitted[np.ndarray], kind="signatures"):
    """Scores cells by types: the weighted sum of standardised log markers, z-scored over the level's cells."""

    markers: Markers
    roles: Roles

    weights: np.ndarray
    """The rows of `roles` by types. A type's positive weights sum to just under 1, or to 0 if it cannot compete."""

    coefficients: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls, node: SignaturesNode, context: Context, landmarks: Landmarks, markers: Markers, parent: Weights
    ) -> "Signatures":
        if len(node.types) > MAX_TYPES:
            raise DataError(
                f"Level {node.level!r} has {len(node.types):,} types, and the limit is {MAX_TYPES} in one level. "
                "Keep those of your tissue, or put them under broader types."
            )
        cells, roles = landmarks.cells(context), Roles.of(node, markers)
        weights, cell_weights = _marker_weights(roles), parent(cells) * landmarks.weights
        _, variances = weighted_moments(markers.logs(cells), cell_weights)
        coefficients = np.zeros((len(markers.features), len(node.types)), np.float32)
        coefficients[roles.columns] = weights / np.sqrt(variances[roles.columns, None] + VARIANCE_FLOOR)
        means, deviations = moments(dot(markers.logs(cells), coefficients), cell_weights)
        return cls(markers, roles, weights, coefficients / deviations, -means / deviations)

    @property
    def features(self) -> np.ndarray:
        """The level's markers."""
        return self.markers.features[self.roles.columns]

    def score(self, cells: Cells) -> np.ndarray:
        return dot(self.markers.logs(cells), self.coefficients) + self.offset

    def table(self, level: str) -> pd.DataFrame:
        """The coefficients, laid out like those of the published metagenes."""
        type_of, row_of = np.nonzero(self.weights.T)
        columns = self.roles.columns[row_of]
        return pd.DataFrame(
            {
                "level": level,
                "type": np.array(list(self.roles.status), object)[type_of],
                "index_marker": "",
                "term": "own marker",
                "marker": np.array(self.markers.names, object)[columns],
                "coefficient": self.coefficients[columns, type_of],
                "weight": self.weights[row_of, type_of],
            }
        )


def _marker_weights(roles: Roles) -> np.ndarray:
    def averaging(weights: np.ndarray) -> np.ndarray:
        return weights / (weights.sum(axis=0) + UNSEEN_MARKERS)

    n_listing = roles.is_own.sum(axis=1, keepdims=True)
    # A marker that every sibling lists tells none of them apart, unless it is all that a type has.
    telling = roles.is_own & ((n_listing < len(roles.status)) | roles.is_index)
    by_specificity = averaging(telling / np.maximum(n_listing, 1))
    by_index = np.where(roles.is_index.any(axis=0), averaging(roles.is_index), by_specificity)
    weights = (
        INDEX_SHARE * by_index + (1 - INDEX_SHARE) * by_specificity - NEGATIVE_SHARE * averaging(roles.is_negative)
    )
    competes = roles.is_fitted | (roles.has(Status.NOT_ON_PANEL) & (telling.sum(axis=0) >= MIN_PREDICTORS))
    return (weights * competes).astype(np.float32)
