"""Each type's signature score, and whether the type is present at all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Graph, Landmarks
from cytokey.engine.numerics import averaged, moments, packed
from cytokey.engine.ops import Op
from cytokey.engine.sparse import dot, weighted_moments
from cytokey.engine.study import Context
from cytokey.errors import DataError
from cytokey.steps.typing.nodes import MIN_LEVEL_CELLS, NEGLIGIBLE, MarkerCounts, Roles
from cytokey.steps.typing.refined.contest import Contest, MarkerLevels
from cytokey.steps.typing.step import Siblings, Status

MAX_TYPES = 500

INDEX_SHARE = 0.5
"""Of a type's weight. The rest goes to all its markers, by how few siblings list each."""

NEGATIVE_SHARE = 0.5

UNSEEN_MARKERS = 0.5
"""Each average counts this many markers more than there are, so that a type with one marker claims less."""

MIN_PREDICTORS = 4
"""A type whose index markers are not on the panel still keeps its cells from its siblings, given this many."""

VARIANCE_FLOOR = 0.05

# Each pair is a bar for a level of two types, and for one of eight or more. The more siblings there are, the better
# the best impostor among them scores.
PRESENT_FROM = (0.18, 0.38)
DISTINCT_FROM = (0.1, 0.35)
EXPLAINED_FROM = (0.35, 0.58)

DOUBTFUL_FROM, DOUBTFUL_EXPLAINED = 0.8, 0.85
"""A type this close to its bar keeps its cells' best calls, but explains too little for a confident one."""

DIFFUSION_STEPS = 8

UNLISTED_BY_EXPLAINED = {0.5: 0.99, 0.95: 0.65, 1.1: 0.1, 1.2: 0.0}
"""Just below the bar, a group may well be a faint state of its type. It never reaches 1, so there is a best call."""


@dataclass(frozen=True, eq=False)
class Signatures:
    markers: MarkerCounts
    roles: Roles

    weights: np.ndarray
    """The rows of `roles` by types. A type's positive weights sum to just under 1, or to 0 if it cannot compete."""

    scores: Op
    """Cells by types: the weighted sum of standardised log markers, z-scored over the level's cells."""

    table: pd.DataFrame
    """The coefficients, laid out like those of the published metagenes."""


def fit_signatures(
    context: Context, siblings: Siblings, landmarks: Landmarks, markers: MarkerCounts, parent: Op
) -> Signatures:
    if len(siblings.types) > MAX_TYPES:
        raise DataError(
            f"Level {siblings.level!r} has {len(siblings.types):,} types, and the limit is {MAX_TYPES} in one level. "
            "Keep those of your tissue, or put them under broader types."
        )
    logs, roles = markers.logs(landmarks.cells), Roles.of(siblings, markers)
    weights, cell_weights = _marker_weights(roles), parent(landmarks.cells) * landmarks.weights
    _, variances = weighted_moments(logs, cell_weights)
    coefficients = np.zeros((len(markers.features), len(siblings.types)), np.float32)
    coefficients[roles.columns] = weights / np.sqrt(variances[roles.columns, None] + VARIANCE_FLOOR)
    means, deviations = moments(dot(logs, coefficients), cell_weights)
    coefficients = coefficients / deviations
    type_of, row_of = np.nonzero(weights.T)
    table = {
        "level": siblings.level,
        "type": np.array(list(siblings.types), object)[type_of],
        "index_marker": "",
        "term": "own marker",
        "marker": markers.names[roles.columns[row_of]],
        "coefficient": coefficients[roles.columns[row_of], type_of],
        "weight": weights[row_of, type_of],
    }
    scores = ops.linear(markers.logs, coefficients, -means / deviations)
    return Signatures(markers, roles, weights, scores, pd.DataFrame(table))


@dataclass(frozen=True, eq=False)
class Presence:
    status: dict[str, str]

    evidence: np.ndarray
    """By type: how well its best cells express its markers, from 0 to about 1."""

    is_class: np.ndarray
    """By type: whether it claims cells. One that is not on the panel may, and they count as unlisted."""

    seeds: np.ndarray
    """Landmarks by classes: the first guess."""

    unlisted: Op
    """Each cell's probability of being none of the level's types."""


def fit_presence(
    context: Context, test_presence: bool, allow_unknown: bool, signatures: Signatures, graph: Graph, parent: Op
) -> Presence:
    cells, roles = graph.landmarks.cells, signatures.roles
    weights, n_types = parent(cells), len(roles.status)
    rows, inside = np.flatnonzero(weights > NEGLIGIBLE), np.flatnonzero(weights > 0.5)
    competes = np.count_nonzero(signatures.weights, axis=0) > 0
    if len(inside) < MIN_LEVEL_CELLS or not roles.fitted:
        nothing = np.zeros(n_types, bool)
        status = _status(roles.status, nothing, Status.TOO_FEW_CELLS)
        return Presence(status, nothing * 0.0, nothing, np.empty((0, 0)), ops.constant(np.float32(1)))

    expression = MarkerLevels.of(signatures.markers, roles.columns, cells, graph.links(cells))
    support = np.zeros((len(cells), n_types), np.float32)
    support[rows] = expression.support(rows, signatures.weights)
    index_means = (roles.is_index / np.maximum(roles.is_index.sum(axis=0), 1)).astype(np.float32)
    contest = Contest(expression, signatures.weights, index_means, roles.yields, inside, support)
    evidence, is_class = contest.evidence(competes), competes
    if test_presence:
        is_class = competes & (evidence >= DOUBTFUL_FROM * _bar(PRESENT_FROM, n_types))
        is_class = contest.distinct(is_class, evidence, _bar(DISTINCT_FROM, n_types))
    status = _status(roles.status, is_class, Status.ABSENT)
    if not is_class.any():
        return Presence(status, evidence, is_class, np.empty((0, 0)), ops.constant(np.float32(1)))

    seeds = np.zeros((len(cells), is_class.sum()), np.float32)
    seeds[rows] = contest.first_guess(rows, is_class)
    explained = np.full(len(cells), 2, np.float32)
    if allow_unknown:
        fits, standards = contest.fit_to_type(is_class)
        bars = np.maximum(_bar(EXPLAINED_FROM, n_types) * standards, 0.7 * _bar(PRESENT_FROM, n_types))
        ceilings = np.where(evidence[is_class] < _bar(PRESENT_FROM, n_types), DOUBTFUL_EXPLAINED, np.inf)
        explained = np.einsum("ij,ij->i", seeds, np.minimum(fits / bars, ceilings))
        # Spreading this far lifts the faint edge of a type, and leaves only separate groups low.
        for _ in range(DIFFUSION_STEPS):
            explained = averaged(graph.links(cells), packed(explained, weights), explained[:, None], 1e-4)[:, 0]
    around = ops.neighbour_average(graph.links, packed(explained, weights), np.full((1, 1), 2, np.float32), 1e-6)
    unlisted = ops.interpolate(ops.pick(around, 0), list(UNLISTED_BY_EXPLAINED), list(UNLISTED_BY_EXPLAINED.values()))
    return Presence(status, evidence, is_class, seeds, unlisted)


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


def _bar(bars: tuple[float, float], n_types: int) -> float:
    return float(np.interp(np.log2(n_types), (1, 3), bars))


def _status(before: dict[str, str], is_class: np.ndarray, otherwise: Status) -> dict[str, str]:
    return {
        type_id: otherwise.value if status == Status.FITTED and not stays else status
        for (type_id, status), stays in zip(before.items(), is_class, strict=True)
    }
