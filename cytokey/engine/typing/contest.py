"""The types of a level compete for its landmarks, on the strength of their markers alone."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.typing.expression import Expression, degree
from cytokey.engine.typing.neighbourhoods import softmax

MIN_TYPE_CELLS = 3
CORE_CELLS = 10

YIELD = 0.4
"""The share of a rival's score that a type loses, if it yields to that rival."""

RARE_DISCOUNT = 0.15
"""What the best few cells of any group score by chance above the rest of it."""

ABUNDANCE_BONUS = 0.04
"""Support for each of the first two doublings of the index markers above the typical gene."""

UNMISTAKABLE = 0.7
"""A type with this much evidence is distinct, however like a sibling's its cells are."""

NEUTRAL = 0.45
"""What a marker too faint to measure says: neither on nor off."""

COMMON_FROM, RARE_BENEFIT = 0.1, 0.5
"""A type that wins less of the level gets only part of that benefit, and none beside a type that fills it."""

FILLS_FROM, MIN_ENRICHMENT, MAX_OUTWEIGHED = 0.8, 4, 1.5
EXCLUSIVE_MARKERS = 3
TEMPERATURE = 0.02


@dataclass(frozen=True, eq=False)
class Contest:
    """Arguments named `among` say, for each type, whether it takes part."""

    expression: Expression

    weights: np.ndarray
    """Markers by types."""

    index_means: np.ndarray
    """Markers by types: the weights that average each type's index markers."""

    yields: np.ndarray

    inside: np.ndarray
    """The landmarks that more likely than not belong to the level."""

    support: np.ndarray
    """Landmarks by types: how far the type's markers are on."""

    def groups(self, among: np.ndarray) -> list[np.ndarray]:
        """For each type, the landmarks that it wins."""
        winner = np.flatnonzero(among)[self._yielding(self.support[self.inside][:, among], among).argmax(axis=1)]
        return [self.inside[winner == column] for column in range(len(among))]

    def evidence(self, among: np.ndarray) -> np.ndarray:
        """For each type, how far its markers are on in its best cells, above their level in all other cells."""
        levels, evidence = self.expression.smoothed, np.zeros(len(among))
        total = np.ones(len(levels), np.float32) @ levels
        for column, group in enumerate(self.groups(among)):
            if len(group) < MIN_TYPE_CELLS:
                continue
            ranked = levels[group[np.argsort(-self.support[group, column], kind="stable")]]
            # Capped, since in a sample of one type the other cells have its markers too.
            others = np.clip((total - ranked.sum(axis=0)) / max(len(levels) - len(group), 1), 0, 1)
            cores = np.stack([ranked[:size].mean(axis=0) for size in (max(CORE_CELLS, len(group) // 4), CORE_CELLS)])
            span = np.maximum(self.expression.peak - others, 0) + 1 + 2 * others
            typical, rare = degree(cores, others, span) @ self.weights[:, column]
            evidence[column] = max(typical, rare - RARE_DISCOUNT) + self._bonus(cores[:1])[0, column]
        return evidence

    def distinct(self, among: np.ndarray, evidence: np.ndarray, min_gap: float) -> np.ndarray:
        """Drop the smaller of two types whose cells hardly differ in the markers of either."""
        among = among.copy()
        while among.sum() > 1:
            groups = self.groups(among)
            sizes = np.array([len(group) for group in groups])
            sums = np.stack([self.expression.smoothed[group].sum(axis=0) for group in groups])
            means = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
            support = self.expression.on(means) @ self.weights
            lead = np.diag(support) - support
            # Rows are the types at risk, and columns the types that would take their cells.
            gaps = np.where(evidence[:, None] < UNMISTAKABLE, lead + lead.T, np.inf)
            gaps[self._is_background(means, sizes)] = 0
            rank = np.argsort(np.argsort(sizes, kind="stable"))
            closest = np.where(among & among[:, None] & (rank[:, None] < rank), gaps, np.inf).min(axis=1)
            if not (n_at_risk := np.count_nonzero(closest < min_gap)):
                break
            # A drop hands cells to others, so few go at a time; but hundreds of types must not take as many rounds.
            among[np.argsort(closest, kind="stable")[: max(n_at_risk // 4, 1)]] = False
        return among

    def _is_background(self, means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Where one type fills the sample, peaks hold no contrast, and its ambient RNA looks switched on.

        Then a type is background if its index markers are barely enriched, and outweighed by the other's in its cells.
        """
        abundance = means @ self.index_means + 0.02
        own = np.diag(abundance)[:, None]
        fills = sizes[:, None] + sizes > FILLS_FROM * len(self.support)
        return fills & (own < MIN_ENRICHMENT * abundance.T) & (own * MAX_OUTWEIGHED < abundance)

    def first_guess(self, rows: np.ndarray, among: np.ndarray) -> np.ndarray:
        """These landmarks by the types `among`: probabilities from the markers alone."""
        contrast, unmeasured = self.expression.contrast(rows, self.inside, self.weights)
        shares = np.array([len(group) for group in self.groups(among)]) / len(self.inside)
        contrast += (
            NEUTRAL * unmeasured * np.interp(shares, (0, COMMON_FROM), (RARE_BENEFIT * (shares.max() < FILLS_FROM), 1))
        )
        contrast = self._yielding(contrast[:, among], among)
        # Types differ in how fully any cell expresses their list. Going halfway to equal peaks evens that out.
        peaks = [max(_top_mean(column, 0.01), 0.3) for column in contrast[np.isin(rows, self.inside)].T]
        return softmax(contrast * np.sqrt(0.6 / np.array(peaks, np.float32)) / TEMPERATURE)

    def fit_to_type(self, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the types `among`: each landmark's support with its bonus, and the standard that its best cells set."""
        support = self.support + 2 * self._bonus(self.expression.smoothed)
        standards = [
            # A list that no cell expresses in full describes a broad type, whose members show less of it still.
            _best(support[group, column]) * min(_best(self.support[group, column]) / UNMISTAKABLE, 1)
            for column, group in enumerate(self.groups(among))
        ]
        for column in np.flatnonzero(among).tolist():
            np.maximum(support[:, column], self._rare_member_support(column), out=support[:, column])
        return support[:, among], np.array(standards, np.float32)[among]

    def _rare_member_support(self, column: int) -> np.ndarray | float:
        """Mast cells are immune by three genes that hardly any other cell has, whatever else of the list they lack."""
        markers = np.flatnonzero(self.expression.is_exclusive & (self.weights[:, column] > 0))
        if len(markers) < EXCLUSIVE_MARKERS:
            return 0.0
        on = degree(self.expression.smoothed[:, markers], np.float32(0), self.expression.peak[markers] + 1)
        return np.sort(on, axis=1)[:, -EXCLUSIVE_MARKERS] ** 2

    def _bonus(self, levels: np.ndarray) -> np.ndarray:
        return ABUNDANCE_BONUS * np.log2(np.clip(levels @ self.index_means, 1, 4))

    def _yielding(self, scores: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The scores of the types `among`, less what each yields to the others."""
        yields = self.yields[np.ix_(among, among)]
        rivals = np.flatnonzero(yields.any(axis=1))
        return scores - np.maximum(scores[:, rivals], 0) @ (YIELD * yields[rivals]).astype(np.float32)


def _best(support: np.ndarray) -> float:
    """The support in a group's best cells, which may be a few among many that do not belong there."""
    return max(_top_mean(support, 0.1), _top_mean(support, 0) - RARE_DISCOUNT)


def _top_mean(values: np.ndarray, share: float) -> float:
    """The mean of the highest `share` of the values, or of the highest few if that is more."""
    size = min(max(CORE_CELLS, int(share * len(values))), len(values))
    return float(np.partition(values, -size)[-size:].mean()) if size else 0.0
