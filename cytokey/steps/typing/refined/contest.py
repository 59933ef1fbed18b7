"""The types of a level compete for its landmarks, on the strength of their markers alone.

A z-score cannot say that a type is absent, or that it fills the sample. Here a marker is on to the degree that it
reaches its own peak, and a peak below the level of a typical gene counts for little.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.numerics import normalised_exp
from cytokey.engine.sparse import dense_product, dense_rows, dot, row_range
from cytokey.engine.threads import map_slices
from cytokey.steps.typing.nodes import MarkerCounts

OWN_SHARE = 0.1
"""Of a cell in each of two averages over its neighbours."""

BACKGROUND_QUANTILE = 0.2
MIN_PEAK_CELLS = 5
EXCLUSIVE_FOLD = 6
QUANTILE_CELLS = 2000

UBIQUITY_PENALTY, MAX_UBIQUITY_PENALTY = 5, 2
"""A marker that most cells have a little of is probably ambient, and needs a higher level to count as on."""

PRIOR_COUNTS = 3
"""How many of a cell's own counts weigh as much as its neighbours' level."""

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
class MarkerLevels:
    """Landmarks by a level's markers. RNA is in units of the typical gene, and a protein in units of its background."""

    smoothed: np.ndarray

    counts: sp.csr_array
    columns: np.ndarray
    units: np.ndarray

    exposure: np.ndarray
    """Each cell's depth over the mean depth."""

    is_protein: np.ndarray
    background: np.ndarray
    peak: np.ndarray
    headroom: np.ndarray

    is_exclusive: np.ndarray
    """Whether a marker is strong in a few cells, and faint in nine out of ten."""

    @classmethod
    def of(cls, markers: MarkerCounts, columns: np.ndarray, cells: Cells, links: sp.csr_array) -> "MarkerLevels":
        counts, is_protein = markers.values(cells), markers.is_protein[columns]
        averaging = (1 - OWN_SHARE) * links + sp.diags_array(1 - (1 - OWN_SHARE) * links.sum(axis=1))
        averaging = sp.csr_array(averaging, dtype=np.float32)
        once = map_slices(lambda rows: dense_product(row_range(averaging, rows), counts, columns), len(cells), 2048)
        smoothed = dot(averaging, np.concatenate(once))
        if is_protein.any():
            # Antibodies are measured well in each cell, and may tell apart what the graph of RNA mixes.
            smoothed[:, is_protein] = dense_rows(counts, np.arange(len(cells)), columns[is_protein])

        some = np.flatnonzero(~cells.is_empty)
        ordered = np.sort(smoothed[some[:: 1 + len(some) // QUANTILE_CELLS]].T, axis=1)
        low, middle, high = (ordered[:, int(share * ordered.shape[1])] for share in (BACKGROUND_QUANTILE, 0.5, 0.9))
        peak = high_values(smoothed)
        units = np.where(is_protein, np.maximum(low, 0.02 * peak), markers.counts.typical_gene)
        units = np.maximum(units, 1e-9).astype(np.float32)
        smoothed /= units
        headroom = 1 + np.minimum(UBIQUITY_PENALTY * middle / units, MAX_UBIQUITY_PENALTY)
        exposure = (cells.totals / max(markers.counts.mean_total, 1e-9)).astype(np.float32)
        is_exclusive = peak > np.maximum(EXCLUSIVE_FOLD * high, 2 * units)
        background = np.minimum(low / units, 1)
        return cls(
            smoothed, counts, columns, units, exposure, is_protein, background, peak / units, headroom, is_exclusive
        )

    def on(self, levels: np.ndarray) -> np.ndarray:
        """From 0 to 1, for any rows of levels."""
        return degree(levels, self.background, self.peak - self.background + self.headroom)

    def support(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """These landmarks by types: how far the type's markers are on."""
        return np.concatenate(map_slices(lambda part: self.on(self.smoothed[rows[part]]) @ weights, len(rows), 1024))

    def contrast(self, rows: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `support`, to choose among types known to be present; and each type's weight that is too faint to count.

        Peaks are those of the cells `inside` the level, and a cell's own counts have a say.
        """
        span = np.maximum(high_values(self.smoothed[inside]) - self.background, 0)
        reliable = weights * (span / (span + 1))[:, None]

        def of(part: slice) -> np.ndarray:
            return degree(self._own_levels(rows[part]), self.background, span + 0.01) @ reliable

        return np.concatenate(map_slices(of, len(rows), 1024)), 1 - np.maximum(reliable, 0).sum(axis=0)

    def _own_levels(self, rows: np.ndarray) -> np.ndarray:
        """The gamma-Poisson estimate of each cell's level, with its neighbours' as the prior mean."""
        exposure = self.exposure[rows, None]
        observed = dense_rows(self.counts, rows, self.columns) * exposure
        around = self.smoothed[rows]
        levels = (observed + PRIOR_COUNTS) / (exposure * self.units + PRIOR_COUNTS / (around + 1e-3))
        levels[:, self.is_protein] = around[:, self.is_protein]
        return levels


def degree(levels: np.ndarray, start: np.ndarray | np.float32, span: np.ndarray) -> np.ndarray:
    """The square root of how far levels have come from `start` across `span`, from 0 to 1."""
    shares = levels - start
    shares /= np.maximum(span, 1e-6)
    return np.sqrt(np.clip(shares, 0, 1, out=shares), out=shares)


def high_values(values: np.ndarray) -> np.ndarray:
    """Each column's peak, passing over the few rows that an outlier may have raised."""
    rank = min(max(MIN_PEAK_CELLS, len(values) // 400), len(values))

    def highest(rows: slice) -> np.ndarray:
        block = values[rows].T.copy()
        block.partition(max(block.shape[1] - rank, 0), axis=1)
        return block[:, -rank:]

    return np.sort(np.hstack(map_slices(highest, len(values), 1024)), axis=1)[:, -rank]


@dataclass(frozen=True, eq=False)
class Contest:
    """Arguments named `among` say, for each type, whether it takes part."""

    expression: MarkerLevels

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
        return normalised_exp(contrast * np.sqrt(0.6 / np.array(peaks, np.float32)) / TEMPERATURE)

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
