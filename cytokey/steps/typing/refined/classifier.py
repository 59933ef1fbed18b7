"""Which of a level's present types a cell is most like. It learns from a first guess what else sets them apart."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import expit, logsumexp

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.numerics import normalised_exp, packed
from cytokey.engine.op import Op
from cytokey.engine.sparse import dense_rows
from cytokey.engine.study import Context
from cytokey.engine.threads import map_slices
from cytokey.steps.typing.nodes import expected_shares
from cytokey.steps.typing.refined.discriminant import Discriminant
from cytokey.steps.typing.refined.evidence import Evidence, favour
from cytokey.steps.typing.refined.expression import CHUNK, Expression, degree, high_values
from cytokey.steps.typing.refined.lists import NEGATIVE_SHARE

EVIDENCE_WEIGHT, CONTRAST_WEIGHT = 1.4, 25
"""Of two terms of the first guess, in log-odds."""

CLEAR_LEAD = 0.2
"""A child speaks for its parent only with a lead beyond this. Naive CD8 genes are naive CD4 genes too."""

PRESENCE_WEIGHT = 3
"""Of the log of a type's probability in its best cells. Contrast alone would give a doubtful type its full share."""

NEUTRAL = 0.45
"""What a marker too faint to measure says: neither on nor off."""

YIELD = 0.8
"""The share of a rival's contrast that a type loses, if it yields to that rival."""

PRIOR_COUNTS = 3
"""How many of a cell's own counts weigh as much as its neighbours' level."""

CELLS_PER_COMPONENT = 5

SOFTENING = 0.7
"""Of the discriminant's log-odds. It is fitted to a guess that is cleaner than the cells, and is too sure."""


@dataclass(frozen=True, eq=False)
class Classifier:
    """The probabilities are cells by present types."""

    own: Op
    """From the cell's own counts."""

    smoothed: Op
    """Averaged with the neighbours'."""

    around: Op
    """The neighbours' alone."""

    lead: Op
    """One value for a cell: the log-odds of its likeliest type against the cells that have evidence for none."""


def fit_classifier(
    context: Context, smoothing: float, evidence: Evidence, expression: Expression, graph: Graph, parent: Op
) -> Classifier | None:
    """There is none for a level without a present type."""
    members, is_present, cells = evidence.members, evidence.is_present, graph.landmarks.cells
    if not is_present.any():
        return None
    if evidence.gates is None:
        own, lead = _classify(evidence, expression, graph, len(context.study.batches))
    else:
        own, lead = evidence.gates.classify(graph, members, is_present, len(context.study.batches))
    landmarks = packed(own(cells), members.weights)
    sums = ops.linear(graph.links, landmarks)
    votes, voters = ops.arrange((sums,), np.arange(is_present.sum())), ops.pick(sums, -1)
    own_weight = (1 - smoothing) * parent + 1e-6
    smoothed = (smoothing * votes + own_weight * own) / (smoothing * voters + own_weight)
    return Classifier(own, smoothed, votes / (voters + 1e-3), lead)


def _classify(evidence: Evidence, expression: Expression, graph: Graph, n_batches: int) -> tuple[Op, Op]:
    """`Classifier.own` and `lead`, from a discriminant over the embedding and the types' scores."""
    members, is_present, cells = evidence.members, evidence.is_present, graph.landmarks.cells
    points, log_odds = graph.atlas.embedding.points, evidence.log_odds[:, is_present]
    if (n_components := members.is_inside.sum() // CELLS_PER_COMPONENT) < points(cells).shape[1]:
        points = ops.arrange((points,), np.arange(n_components))
    features = ops.arrange((points, ops.arrange((evidence.scores,), np.flatnonzero(is_present))))

    yields = evidence.roles.yields[np.ix_(is_present, is_present)]
    in_best = np.take_along_axis(favour(log_odds, yields), members.best(log_odds), axis=0)
    contrast, presence = _contrast(evidence, expression, graph), np.log(in_best.max(axis=0))
    guess = normalised_exp(EVIDENCE_WEIGHT * log_odds + CONTRAST_WEIGHT * contrast + PRESENCE_WEIGHT * presence)
    is_listed = expit(logsumexp(log_odds, axis=1, keepdims=True))
    # The last class is "none of these". Its cells say little about what their likeliest type looks like.
    memberships = np.hstack([guess * (0.1 + 0.9 * is_listed), 0.9 * (1 - is_listed) ** 2])
    memberships *= members.weights[members.rows, None]
    # Landmarks count alike towards a type's shape, and by what they stand for towards its share.
    sizes = graph.landmarks.weights[members.rows] @ memberships
    given = [evidence.roles.siblings.shares.get(type_id) for type_id in compress(evidence.status, is_present)]
    priors = np.append(expected_shares(sizes[:-1], given), sizes[-1] / sizes[:-1].sum())
    batch = cells.batch[members.rows]
    logs = Discriminant.fit(features(cells)[members.rows], memberships, priors, batch, n_batches).logs(features)
    of_types = ops.arrange((logs,), np.arange(is_present.sum()))
    own, lead = ops.softmax(SOFTENING * of_types), ops.summarise(of_types, "max") - ops.pick(logs, -1)
    own(cells)
    lead(cells)
    del cells.scores[features]
    return own, lead


def _contrast(evidence: Evidence, expression: Expression, graph: Graph) -> np.ndarray:
    """Members by present types: how near each list is to its peaks inside the level, in a cell and around it.

    A marker is divided among the present types that list it. A broad type is as near as its best child.
    """
    roles, members, cells, is_present = evidence.roles, evidence.members, graph.landmarks.cells, evidence.is_present
    used = np.flatnonzero((roles.is_own | roles.is_negative)[:, is_present].any(axis=1))
    is_index, is_own, is_negative = (
        is_listed[np.ix_(used, is_present)] for is_listed in (roles.is_index, roles.is_own, roles.is_negative)
    )
    n_listing = is_own.sum(axis=1, keepdims=True)
    agreement = evidence.lists.agreement[np.ix_(used, is_present)]
    divided = _averaging(
        agreement * is_own * ((n_listing < max(is_present.sum(), 2)) | is_index) / np.maximum(n_listing, 1)
    )
    weights = (np.where(is_index.any(axis=0), _averaging(agreement * is_index), divided) + divided) / 2
    weights -= NEGATIVE_SHARE * _averaging(is_negative)

    columns, markers = roles.columns[used], evidence.markers
    around, is_protein = expression.levels[members.rows].take(columns, axis=1), markers.is_protein[columns]
    background, unit, is_inside = expression.background[columns], expression.unit[columns], members.is_inside
    span = np.maximum(high_values(around if is_inside.all() else around[is_inside], is_inside.sum()) - background, 0)
    is_measured = span / (span + unit)
    depths = (cells.totals / max(markers.counts.mean_total, 1e-9)).astype(np.float32)[members.rows, None]

    def of(part: slice) -> np.ndarray:
        # The gamma-Poisson estimate of a cell's level, with its neighbours' as the prior mean.
        levels = dense_rows(markers.values(cells), members.rows[part], columns) * depths[part] + PRIOR_COUNTS
        levels /= depths[part] + PRIOR_COUNTS / (around[part] + 1e-3 * unit)
        levels[:, is_protein] = around[part, is_protein]
        return degree(levels, background, span + 0.01 * unit) @ (weights * is_measured[:, None])

    contrast = np.concatenate(map_slices(of, len(members.rows), CHUNK))
    contrast += NEUTRAL * (1 - is_measured @ np.maximum(weights, 0))
    contrast += np.maximum(evidence.child_lead[:, is_present] - CLEAR_LEAD, 0)
    return contrast - YIELD * np.maximum(contrast, 0) @ roles.yields[np.ix_(is_present, is_present)].astype(np.float32)


def _averaging(weights: np.ndarray) -> np.ndarray:
    """Half a marker more is counted than there are, so that a type with one marker claims less."""
    return (weights / (weights.sum(axis=0) + 0.5)).astype(np.float32)
