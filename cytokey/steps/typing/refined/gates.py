"""A level that antibodies alone decide. The networks were fitted on genes, so it has a plain model of its own.

Each list is scored by how far its channels are on. That first guess teaches a discriminant over all channels, and the
two together give the probabilities.
"""

from dataclasses import dataclass

import numpy as np

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.intensities import NOISE_SHARE, Intensities
from cytokey.engine.numerics import normalised_exp, packed
from cytokey.engine.op import Op
from cytokey.steps.typing.nodes import MarkerCounts, Roles, expected_shares
from cytokey.steps.typing.refined.credence import credence_of
from cytokey.steps.typing.refined.discriminant import Discriminant
from cytokey.steps.typing.refined.expression import as_shares
from cytokey.steps.typing.refined.lists import NEGATIVE_SHARE
from cytokey.steps.typing.refined.members import Members

NEIGHBOURS_SHARE = 0.3
"""In the degrees that lists are scored on."""

PREDICTOR_WEIGHT = 0.3

BRIGHTEST_SHARE = 0.25
"""Of the brightest index marker in a list's score. The rest is the mean: a list may name antibodies that failed."""

NO_TYPE = 0.3
"""The score of "none of these"."""

STEEPNESS = 15
"""Log-odds for a whole unit of score."""

N_ROUNDS = 2
"""More let the classes drift from their lists."""

VARIANCE_FLOOR = 0.01

SOFTENING = 0.28
"""Of the log-odds. The discriminant is fitted to its own guess, and is too sure."""

CALIBRATION = (0.4, 1.2)
"""The same for the log-odds against "none of these", which takes the dim cells of every type too."""

VETO = (0.35, 0.75)
"""The degrees of a negative marker between which a call loses all its probability."""

CLEAR_SEPARATION = 6
"""From here on, a channel's bright cells are no tail of its background."""

SHOWN_FROM, MIN_SHOWING = 0.55, 2
"""The score at which a cell shows a list, and how many cells must."""

HALF_SHOWN_FROM = 0.45
"""The same for clear channels. Often only one marker of a list is on, and a rare type has few cells to show more."""

MIN_LEADING = 1 / 3
"""The share of those in which a list of unclear channels must also beat every other."""


@dataclass(frozen=True, eq=False)
class Gates:
    """The lists of a level. A type has a class of its own, and one more with each child, whose markers speak for it."""

    intensities: Intensities
    roles: Roles

    weights: np.ndarray
    """The level's markers by types: what each counts in the mean of a list."""

    own_scores: Op
    """Cells by types, from a cell's own channels."""

    degrees: Op
    """Cells by the hierarchy's markers, with the neighbours' share."""

    scores: Op
    """Cells by classes."""

    type_of_class: np.ndarray

    separation: np.ndarray
    """By type: that of its clearest index marker."""

    @classmethod
    def of(
        cls, intensities: Intensities, markers: MarkerCounts, graph: Graph, roles: Roles, children: list[Roles]
    ) -> "Gates":
        # The hierarchy's markers are the first channels.
        is_faint = intensities.populations.is_faint_beside(roles.columns[roles.is_index.any(axis=1)])
        degrees = intensities.degrees * np.where(is_faint, NOISE_SHARE, 1).astype(np.float32)
        own = ops.arrange((degrees,), np.arange(len(markers.features)))
        around = ops.linear(graph.links, own(graph.landmarks.cells))
        degrees = (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * around
        of_types = _list_scores(degrees, intensities, roles)
        separation = (intensities.separation[roles.columns, None] * roles.is_index).max(axis=0, initial=0)
        classes, type_of_class = [of_types], list(range(len(roles.status)))
        for below in children:
            parent = list(roles.status).index(below.siblings.parent)
            if len(listed := np.flatnonzero(below.is_index.any(axis=0))):
                of_children = ops.arrange((_list_scores(degrees, intensities, below),), listed)
                # The parent's own list counts for half, and for less if its channels are unclear or missing.
                share = min(float(separation[parent]) / CLEAR_SEPARATION, 1) / 2
                classes.append((1 - share) * of_children + share * ops.pick(of_types, parent))
                type_of_class += [parent] * len(listed)
        yielded = ops.linear(of_types.at_least(0), roles.yields[:, type_of_class].astype(np.float32))
        scores = ops.arrange(tuple(classes)) - NEGATIVE_SHARE * yielded
        own_scores, weights = _list_scores(own, intensities, roles), _weights(intensities, roles)
        return cls(intensities, roles, weights, own_scores, degrees, scores, np.array(type_of_class), separation)

    @property
    def is_measured(self) -> np.ndarray:
        """By type: whether the panel has an index marker of it, or of a child."""
        return self.roles.is_index.any(axis=0) | (np.bincount(self.type_of_class) > 1)

    def log_odds(self, graph: Graph, members: Members) -> np.ndarray:
        """Members by types: the first guess, for each type against none."""
        return STEEPNESS * (self._by_type(graph, members) - NO_TYPE)

    def presence(self, graph: Graph, members: Members) -> tuple[np.ndarray, np.ndarray]:
        """By type: whether it is present, and whether it is absent. One whose channels are all noise is neither.

        The bright end of mere noise falls on cells of any type, and most of those show their own list better.
        """
        scores = self._inside(graph, members)
        is_present, is_clear = np.zeros(scores.shape[1], bool), self.separation >= CLEAR_SEPARATION
        for column, own in enumerate(scores.T):
            rival = np.delete(scores, column, axis=1).max(axis=1, initial=0)
            leads = (own > rival)[own > (HALF_SHOWN_FROM if is_clear[column] else SHOWN_FROM)]
            is_present[column] = leads.sum() >= MIN_SHOWING and (is_clear[column] or leads.mean() > MIN_LEADING)
        return is_present, is_clear & ~is_present

    def classify(self, graph: Graph, members: Members, is_present: np.ndarray, n_batches: int) -> tuple[Op, Op]:
        """Cells by present types: their probabilities. And for each cell, the log-odds of any of them against none."""
        cells, classes = graph.landmarks.cells, np.flatnonzero(is_present[self.type_of_class])
        in_type = (self.type_of_class[classes, None] == np.flatnonzero(is_present)).astype(np.float32)
        # Column -1 is all zeros, and stands for "none of these".
        guess = logs = STEEPNESS * ops.arrange((self.scores - NO_TYPE,), np.append(classes, -1))
        degrees, shares = self.intensities.degrees, self.roles.siblings.shares
        given = [shares.get(type_id) for type_id in np.array(list(self.roles.status))[is_present]]
        for _ in range(N_ROUNDS):
            memberships = normalised_exp(logs(cells)[members.rows]) * members.weights[members.rows, None]
            sizes = graph.landmarks.weights[members.rows] @ memberships + 1e-6
            of_types = sizes[:-1] @ in_type
            sizes[:-1] *= in_type @ (expected_shares(of_types, given) * of_types.sum() / of_types)
            points, batch = degrees(cells)[members.rows], cells.batch[members.rows]
            fitted = Discriminant.fit(points, memberships, np.ones(len(sizes)), batch, n_batches, VARIANCE_FLOOR)
            logs = (fitted.logs(degrees) + guess) / 2 + np.log(sizes).astype(np.float32)
        of_classes = ops.arrange((logs,), np.arange(len(classes)))
        own = ops.linear(ops.softmax(SOFTENING * of_classes), in_type)
        return own, ops.summarise(of_classes, "max") - ops.pick(logs, -1)

    def chance_of_call(self, lead: Op, smoothed: Op, graph: Graph, members: Members, is_present: np.ndarray) -> Op:
        """That a cell is of any listed type, by `lead` in it and around it. A bright negative marker rules that out."""
        call = ops.lookup(np.flatnonzero(is_present), ops.summarise(smoothed, "argmax"))
        negative = _brightest(self.degrees, self.intensities, self.roles, self.roles.is_negative)
        slope, offset = CALIBRATION
        own = ops.arrange(((1 + np.tanh((slope * lead + offset) / 2)) / 2,))
        around = ops.neighbour_average(graph.links, packed(own(graph.landmarks.cells), members.weights), own, 1.0)
        credence = credence_of(self.intensities, self.roles, self._inside(graph, members))
        veto = ops.interpolate(ops.pick(negative, call), list(VETO), [1, 0])
        return ops.pick(around, 0) * veto * ops.lookup(credence, call)

    def _inside(self, graph: Graph, members: Members) -> np.ndarray:
        return self._by_type(graph, members)[members.is_inside] * self.is_measured

    def _by_type(self, graph: Graph, members: Members) -> np.ndarray:
        scores = self.scores(graph.landmarks.cells)[members.rows]
        return np.column_stack(
            [scores[:, self.type_of_class == one].max(axis=1) for one in range(len(self.separation))]
        )


def _weights(intensities: Intensities, roles: Roles) -> np.ndarray:
    """A marker counts for less the more it looks like background, and is divided among the types that list it."""
    listed = np.where(roles.is_index, 1, PREDICTOR_WEIGHT * roles.is_own)
    divided = listed**2 / np.maximum(listed.sum(axis=1, keepdims=True), 1e-9)
    clarity = intensities.clarity[roles.columns, None] * roles.is_own
    return as_shares(divided * clarity**2) * clarity.max(axis=0, initial=0).astype(np.float32)


def _list_scores(degrees: Op, intensities: Intensities, roles: Roles) -> Op:
    """Cells by types: about 1 where a whole list is on, less a share of the brightest negative marker."""
    if not len(roles.columns):
        return ops.constant(np.zeros(len(roles.status), np.float32))
    divided = roles.is_index / np.maximum(roles.is_index.sum(axis=1, keepdims=True), 1)
    mean = ops.linear(ops.arrange((degrees,), roles.columns), _weights(intensities, roles))
    index = _brightest(degrees, intensities, roles, divided / np.maximum(divided.max(axis=0), 1e-9))
    negative = _brightest(degrees, intensities, roles, roles.is_negative)
    return (1 - BRIGHTEST_SHARE) * mean + BRIGHTEST_SHARE * index - NEGATIVE_SHARE * negative


def _brightest(degrees: Op, intensities: Intensities, roles: Roles, weights: np.ndarray) -> Op:
    """Cells by types: the highest weighted degree. `weights` are the level's markers by types."""
    listed, weights = ops.arrange((degrees,), roles.columns), weights * intensities.clarity[roles.columns, None]
    return ops.arrange(tuple(ops.summarise(listed * column.astype(np.float32), "max") for column in weights.T))
