"""Which of a level's types are in the sample, a first guess at their cells, and which cells none of them explains."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.graph import Graph
from cytokey.engine.typing.contest import Contest
from cytokey.engine.typing.expression import Expression
from cytokey.engine.typing.level import MIN_LEVEL_CELLS, NEGLIGIBLE, Status
from cytokey.engine.typing.neighbourhoods import averaged, packed
from cytokey.engine.typing.roles import yields
from cytokey.engine.typing.signatures import Signatures
from cytokey.engine.typing.weights import Weights
from cytokey.spec.steps.typing_nodes import PresenceNode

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
class Presence(Fitted[np.ndarray], kind="presence"):
    """Scores each cell's probability of being none of the level's types."""

    graph: Graph
    status: dict[str, str]

    evidence: np.ndarray
    """By type: how well its best cells express its markers, from 0 to about 1."""

    is_class: np.ndarray
    """By type: whether it claims cells. One that is not on the panel may, and they count as unlisted."""

    seeds: np.ndarray
    """Landmarks by classes: the first guess."""

    explained: np.ndarray
    """Around each landmark, packed: the support for its type, over what that type's cells should have."""

    @classmethod
    def fit(
        cls, node: PresenceNode, context: Context, signatures: Signatures, graph: Graph, parent: Weights
    ) -> "Presence":
        cells, roles = graph.landmarks.cells(context), signatures.roles
        weights, n_types = parent(cells), len(node.types)
        rows, inside = np.flatnonzero(weights > NEGLIGIBLE), np.flatnonzero(weights > 0.5)
        competes = np.count_nonzero(signatures.weights, axis=0) > 0
        if len(inside) < MIN_LEVEL_CELLS or not roles.fitted:
            nothing = np.zeros(n_types, bool)
            status = _status(roles.status, nothing, Status.TOO_FEW_CELLS)
            return cls(graph, status, nothing * 0.0, nothing, np.empty((0, 0)), np.empty((0, 0)))

        expression = Expression.of(signatures.markers, roles.columns, cells, graph(cells))
        support = np.zeros((len(cells), n_types), np.float32)
        support[rows] = expression.support(rows, signatures.weights)
        index_means = (roles.is_index / np.maximum(roles.is_index.sum(axis=0), 1)).astype(np.float32)
        contest = Contest(expression, signatures.weights, index_means, yields(node), inside, support)
        evidence, is_class = contest.evidence(competes), competes
        if node.test_presence:
            is_class = competes & (evidence >= DOUBTFUL_FROM * _bar(PRESENT_FROM, n_types))
            is_class = contest.distinct(is_class, evidence, _bar(DISTINCT_FROM, n_types))
        status = _status(roles.status, is_class, Status.ABSENT)
        if not is_class.any():
            return cls(graph, status, evidence, is_class, np.empty((0, 0)), np.empty((0, 0)))

        seeds = np.zeros((len(cells), is_class.sum()), np.float32)
        seeds[rows] = contest.first_guess(rows, is_class)
        explained = np.full(len(cells), 2, np.float32)
        if node.allow_unknown:
            fits, standards = contest.fit_to_type(is_class)
            bars = np.maximum(_bar(EXPLAINED_FROM, n_types) * standards, 0.7 * _bar(PRESENT_FROM, n_types))
            ceilings = np.where(evidence[is_class] < _bar(PRESENT_FROM, n_types), DOUBTFUL_EXPLAINED, np.inf)
            explained = np.einsum("ij,ij->i", seeds, np.minimum(fits / bars, ceilings))
            # Spreading this far lifts the faint edge of a type, and leaves only separate groups low.
            for _ in range(DIFFUSION_STEPS):
                explained = averaged(graph(cells), packed(explained, weights), explained[:, None], 1e-4)[:, 0]
        return cls(graph, status, evidence, is_class, seeds, packed(explained, weights))

    def score(self, cells: Cells) -> np.ndarray:
        if not self.is_class.any():
            return np.ones(len(cells), np.float32)
        explained = averaged(self.graph(cells), self.explained, np.full((1, 1), 2, np.float32), 1e-6)[:, 0]
        return np.interp(explained, list(UNLISTED_BY_EXPLAINED), list(UNLISTED_BY_EXPLAINED.values())).astype(
            np.float32
        )


def _bar(bars: tuple[float, float], n_types: int) -> float:
    return float(np.interp(np.log2(n_types), (1, 3), bars))


def _status(before: dict[str, str], is_class: np.ndarray, otherwise: Status) -> dict[str, str]:
    return {
        type_id: otherwise.value if status == Status.FITTED and not stays else status
        for (type_id, status), stays in zip(before.items(), is_class, strict=True)
    }
