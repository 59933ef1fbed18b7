"""Which of a level's types are in the sample, a first guess at their cells, and which cells none of them explains."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.graph import Graph
from cytokey.engine.typing.expression import Expression, degree
from cytokey.engine.typing.level import MIN_LEVEL_CELLS, NEGLIGIBLE, Status
from cytokey.engine.typing.neighbourhoods import averaged, packed, softmax
from cytokey.engine.typing.roles import yields
from cytokey.engine.typing.signatures import Signatures
from cytokey.engine.typing.weights import Weights
from cytokey.spec.steps.typing_nodes import PresenceNode

# Each pair is a bar for a level of two types, and for one of eight or more. The more siblings there are, the better
# the best impostor among them scores.
PRESENT_FROM = (0.18, 0.38)
DISTINCT_FROM = (0.15, 0.35)
EXPLAINED_FROM = (0.4, 0.6)

UNMISTAKABLE = 0.6
"""A type with this much evidence stays, however like a sibling's its cells are."""

ABUNDANCE_BONUS = 0.04
"""Evidence for each of the first two doublings of the index markers above the typical gene."""

MIN_TYPE_CELLS = 3
CORE_CELLS = 10

RARE_DISCOUNT = 0.15
"""What the best few cells of any group score by chance above the rest of it."""

YIELD = 0.4
TEMPERATURE = 0.02
DIFFUSION_STEPS = 8
EXPLAINED_WIDTH = 0.02

MAX_UNLISTED = 0.99
"""Below 1, so that an unknown cell still has a best call."""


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
        competes = signatures.weights.any(axis=0)
        if len(inside) < MIN_LEVEL_CELLS or not competes.any():
            nothing = np.zeros(n_types, bool)
            status = _status(roles.status, nothing, Status.TOO_FEW_CELLS)
            return cls(graph, status, nothing * 0.0, nothing, np.empty((0, 0)), np.empty((0, 0)))

        expression = Expression.of(signatures.markers, roles.columns, cells, graph(cells))
        support = np.zeros((len(cells), n_types), np.float32)
        support[rows] = expression.support(rows, signatures.weights)
        contest = Contest(expression, signatures, support, inside, yields(node))
        evidence = contest.evidence(competes)
        is_class = competes
        if node.test_presence:
            is_class = contest.distinct(competes & (evidence >= _bar(PRESENT_FROM, n_types)), evidence)
        status = _status(roles.status, is_class, Status.ABSENT)
        if not is_class.any():
            return cls(graph, status, evidence, is_class, np.empty((0, 0)), np.empty((0, 0)))

        seeds = np.zeros((len(cells), is_class.sum()), np.float32)
        seeds[rows] = contest.first_guess(rows, is_class)
        explained = np.full(len(cells), 2, np.float32)
        if node.allow_unknown:
            bars = np.maximum(_bar(EXPLAINED_FROM, n_types) * contest.best(is_class), 0.7 * _bar(PRESENT_FROM, n_types))
            explained = np.einsum("ij,ij->i", seeds, support[:, is_class] / bars)
            # Spreading this far lifts the faint edge of a type, and leaves only separate groups low.
            for _ in range(DIFFUSION_STEPS):
                explained = averaged(graph(cells), packed(explained, weights), explained[:, None], 1e-4)[:, 0]
        return cls(graph, status, evidence, is_class, seeds, packed(explained, weights))

    def score(self, cells: Cells) -> np.ndarray:
        if not self.is_class.any():
            return np.ones(len(cells), np.float32)
        explained = averaged(self.graph(cells), self.explained, np.full((1, 1), 2, np.float32), 1e-6)[:, 0]
        return np.minimum(0.5 + 0.5 * np.tanh((1 - explained) / (2 * EXPLAINED_WIDTH)), MAX_UNLISTED)


def _bar(bars: tuple[float, float], n_types: int) -> float:
    return float(np.interp(np.log2(n_types), (1, 3), bars))


def _status(before: dict[str, str], is_class: np.ndarray, otherwise: Status) -> dict[str, str]:
    return {
        type_id: otherwise.value if status == Status.FITTED and not stays else status
        for (type_id, status), stays in zip(before.items(), is_class, strict=True)
    }


@dataclass(frozen=True, eq=False)
class Contest:
    """The types of a level, competing for the landmarks inside it."""

    expression: Expression
    signatures: Signatures
    support: np.ndarray
    inside: np.ndarray
    yields: np.ndarray

    def groups(self, among: np.ndarray) -> list[np.ndarray]:
        """For each type, the landmarks that it wins against the others `among`."""
        winner = np.where(among, self._yielding(self.support[self.inside], among), -np.inf).argmax(axis=1)
        return [self.inside[winner == column] for column in range(len(among))]

    def evidence(self, among: np.ndarray) -> np.ndarray:
        """For each type, how far its markers are on in its best cells, above their level in all other cells."""
        expression, evidence = self.expression, np.zeros(len(among))
        levels = expression.smoothed
        total = levels.sum(axis=0, dtype=np.float64)
        for column, group in enumerate(self.groups(among)):
            if len(group) < MIN_TYPE_CELLS:
                continue
            ranked = levels[group[np.argsort(-self.support[group, column], kind="stable")]]
            # Capped, since in a sample of one type the other cells have its markers too.
            others = np.clip((total - ranked.sum(axis=0)) / max(len(levels) - len(group), 1), 0, 1)
            cores = np.stack([ranked[:size].mean(axis=0) for size in (max(CORE_CELLS, len(group) // 4), CORE_CELLS)])
            on = degree(cores, others, np.maximum(expression.peak - others, 0) + 1 + 2 * others)
            typical, rare = on @ self.signatures.weights[:, column]
            index = cores[0, self.signatures.roles.is_index[:, column]]
            abundance = np.log2(np.clip(index.sum() / max(len(index), 1), 1, 4))
            evidence[column] = max(typical, rare - RARE_DISCOUNT) + ABUNDANCE_BONUS * abundance
        return evidence

    def distinct(self, among: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Drop, one at a time, the smaller of two types whose cells hardly differ in the markers of either."""
        among = among.copy()
        while among.sum() > 1:
            groups = self.groups(among)
            sizes = np.array([len(group) for group in groups])
            sums = np.stack([self.expression.smoothed[group].sum(axis=0) for group in groups])
            support = self.expression.on(sums / np.maximum(sizes, 1)[:, None]) @ self.signatures.weights
            lead = np.diag(support) - support
            is_smaller = np.argsort(np.argsort(sizes))[:, None] < np.argsort(np.argsort(sizes))
            at_risk = is_smaller & among & (among & (evidence < UNMISTAKABLE))[:, None]
            gaps = np.where(at_risk, lead + lead.T, np.inf).min(axis=1)
            if gaps.min() >= _bar(DISTINCT_FROM, len(among)):
                break
            among[gaps.argmin()] = False
        return among

    def best(self, among: np.ndarray) -> np.ndarray:
        """For each type `among`, the support in its best cells."""
        groups = self.groups(among)
        return np.array(
            [
                max(_top_mean(values, 0.1), _top_mean(values, 0) - RARE_DISCOUNT)
                for values in (self.support[groups[column], column] for column in np.flatnonzero(among))
            ],
            np.float32,
        )

    def first_guess(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """These landmarks by the types `among`: probabilities from the markers alone."""
        contrast = self._yielding(self.expression.contrast(rows, self.inside, self.signatures.weights), among)[:, among]
        is_inside = np.isin(rows, self.inside, assume_unique=True)
        # Types differ in how fully any cell expresses their list. Halfway to equal peaks evens that out.
        peaks = np.array([max(_top_mean(column, 0.01), 0.3) for column in contrast[is_inside].T], np.float32)
        return softmax(contrast * np.sqrt(UNMISTAKABLE / peaks) / TEMPERATURE)

    def _yielding(self, scores: np.ndarray, among: np.ndarray) -> np.ndarray:
        return scores - np.maximum(scores, 0) @ (YIELD * (self.yields & among[:, None])).astype(np.float32)


def _top_mean(values: np.ndarray, share: float) -> float:
    """The mean of the highest `share` of the values, or of the highest few if that is more."""
    size = min(max(CORE_CELLS, int(share * len(values))), len(values))
    return float(np.partition(values, -size)[-size:].mean()) if size else 0.0
