"""Finds the empty droplets of an unfiltered matrix.

An empty droplet is a few counts from one soup of all the sample's cells. So among barcodes of like totals, empty ones
differ only by chance, while shallow cells still differ by type; and together they have every type's genes, while small
cells of one type, such as neutrophils, lack the others'.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, xlogy

from cytokey.engine.cells import Cells
from cytokey.engine.counts import checked_sums
from cytokey.engine.graph import Embedding
from cytokey.engine.neighbours import kmeans, nearest_centres
from cytokey.engine.sparse import dot
from cytokey.engine.study import Study

MIN_SHARE, FEWEST_EMPTY = 0.05, 100
"""Fewer empty barcodes than this are the poor cells of a filtered matrix."""

FEWEST_TESTED, SHALLOW, DEEPEST = 8, 64, 1024
"""Counts: too few to show anything; too few for a cell that a filter would keep; and more than a soup gives."""

SURE_CELL = 1 / 4
"""Of a large cell's total."""

TAIL_BANDS = 4
"""A band spans a factor of two in the total."""

N_CLUSTERS = 12
CELLS_SAMPLED = 1500
MIN_BARCODES = 20
TRANSCRIPTOME_GENES = 5000

MAX_VARIETY = 0.15
"""How much a soup's barcodes may differ, as a share of what cells thinned to their totals would."""

LIKENESS_BY_SIGNS = (0.85, 0.5, 0.0)
"""How like the cells' mixture a soup must be. Fragile cells and red cells add more than their share, so less is asked
with each other sign of an unfiltered matrix."""

LIKENESS_OF_CROWD = 0.7
"""Enough for barcodes that outnumber the cells, and differ far less than even cells of one type do."""


def may_hold_droplets(totals: np.ndarray) -> bool:
    """A quick test on some of the barcodes, which spares ordinary data a pass over its counts."""
    return bool(totals.any()) and bool(np.mean(totals < _large_total(totals) / 10) >= MIN_SHARE / 2)


def empty_droplets(study: Study) -> np.ndarray:
    """Whether each barcode is one. In a filtered matrix, none is."""
    totals = np.concatenate(list(study.map(partial(_totals, study.assume_counts), scoring=False)))
    large_total, rng = _large_total(totals), np.random.default_rng(0)
    is_cell, is_faint = totals >= SURE_CELL * large_total, totals < min(FEWEST_TESTED, large_total / 10)
    is_unfiltered = bool(is_faint.sum() >= is_cell.sum())
    band_of = np.log2(np.maximum(totals, 1)).astype(np.intp)
    sizes, is_tested = np.bincount(band_of), totals >= FEWEST_TESTED
    priority = np.where(is_cell, 1 / is_cell.sum(), is_tested / sizes[band_of])
    rows = np.flatnonzero(rng.random(len(totals)) < CELLS_SAMPLED * priority)
    sample = study.take(rows)
    mixture = _SureCells.of(sample.subset(np.flatnonzero(is_cell[rows])), rng)

    soups = {}
    for band in range(int(np.log2(FEWEST_TESTED)), min(int(np.log2(DEEPEST)), len(sizes))):
        members, share = np.flatnonzero((band_of[rows] == band) & ~is_cell[rows]), sizes[band] / is_cell.sum()
        if len(members) >= MIN_BARCODES and (share >= 1 or _is_own_peak(sizes, band)):
            soup = _Soup.of(sample.subset(members), mixture)
            n_signs = (share >= 0.5) * (int(2**band < SHALLOW) + is_unfiltered)
            # Raw matrices of several samples hold several soups.
            is_certain = n_signs == 2 and len(mixture.genes) > TRANSCRIPTOME_GENES
            # Where the cells are all alike, as in a cell line, deep barcodes would pass whatever they were.
            can_tell = 2**band <= SHALLOW or mixture.variety * soup.total > 1
            needed = LIKENESS_BY_SIGNS[n_signs]
            if share >= 1 and soup.excess < 0.02 * mixture.variety * soup.total:
                needed = min(needed, LIKENESS_OF_CROWD)
            if is_certain or (can_tell and soup.is_uniform and soup.likeness >= needed):
                soups[band] = soup
    is_empty = is_faint & (is_unfiltered or bool(soups))
    if soups:
        is_tested &= band_of <= max(soups) + TAIL_BANDS
        counts = np.concatenate(list(study.only(is_tested).map(partial(_by_program, mixture), scoring=False)))
        is_empty[is_tested] = _explained(counts, band_of[is_tested], soups)
    return is_empty & (is_empty.sum() >= max(MIN_SHARE * len(totals), FEWEST_EMPTY))


def _explained(counts: np.ndarray, band_of: np.ndarray, soups: dict[int, "_Soup"]) -> np.ndarray:
    """Which barcodes are empty. The more of a band's are, the more it takes for one to count as a cell."""
    is_empty, n_empty = np.zeros(len(counts), bool), [0.0, 0.0]
    for band in range(band_of.min(), band_of.max() + 1):
        rows = np.flatnonzero(band_of == band)
        fits = soups[min(soups, key=lambda other: abs(other - band))].fits(counts[rows])
        expected = 2 * float(np.count_nonzero(fits >= 0.5)) + 1
        if band > max(soups):
            # Empty barcodes thin out ever faster. This spares the cells of a pure sample, which are like its soup.
            expected = min(expected, n_empty[-1] * min(n_empty[-1] / max(n_empty[-2], 1), 1))
        if (share := min(expected / max(len(rows), 1), 1)) >= MIN_SHARE:
            is_empty[rows] = fits > 1e-6**share
        n_empty.append(min(expected, len(rows)))
    return is_empty


@dataclass(frozen=True, eq=False)
class _SureCells:
    """The sure cells. Their genes are sorted into programs, whose sums tell types apart even at a few dozen counts."""

    genes: np.ndarray
    shares: np.ndarray

    specificity: np.ndarray
    """By gene: how much it differs between clusters of cells."""

    programs: np.ndarray
    """Genes by programs: those that a cluster has much or somewhat more of, and the rest."""

    variety: float
    """By how much each count raises the dispersion among cells."""

    @classmethod
    def of(cls, cells: Cells, rng: np.random.Generator) -> "_SureCells":
        genes = np.flatnonzero(~cells.columns.is_protein)
        points, counts = Embedding.of(cells, rng, n_passes=2).points(cells), cells.select(genes)
        cluster = nearest_centres(points, kmeans(points, N_CLUSTERS, rng))[0]
        sums = (counts.T @ (cluster[:, None] == np.unique(cluster)).astype(np.float32)).astype(np.float64)
        shares = sums.sum(axis=1) / sums.sum()
        expected = np.outer(shares, sums.sum(axis=0))
        folds = (sums + 5) / (expected + 5)
        strength = np.digitize(folds.max(axis=1), [1.3, 2])
        program = np.where(strength, folds.argmax(axis=1) * 2 + strength, 0)
        programs = (program[:, None] == np.unique(program)).astype(np.float32)
        specificity = np.sum((sums - expected) ** 2 / np.maximum(expected, 1e-9), axis=1)
        by_program = dot(counts, programs)
        variety = max(float(np.mean(_dispersions(by_program))) - 1, 0) / by_program.sum(axis=1).mean()
        return cls(genes, shares, specificity, programs, variety)


@dataclass(frozen=True, eq=False)
class _Soup:
    """Barcodes whose totals are within a factor of two, taken as draws from one profile."""

    profile: np.ndarray
    """By program."""

    total: float

    excess: float
    """How much more its barcodes differ than chance has them do."""

    is_uniform: bool

    likeness: float
    """The share of the cells' expression that it has too: of all genes or of the types' own, whichever is less."""

    @classmethod
    def of(cls, barcodes: Cells, mixture: _SureCells) -> "_Soup":
        counts = barcodes.select(mixture.genes)
        by_program, sums = dot(counts, mixture.programs), counts.sum(axis=0)
        n_free, total = max(by_program.shape[1] - 1, 1), float(by_program.sum(axis=1).mean())
        dispersions = _dispersions(by_program)
        is_usual = dispersions < 4 * max(np.median(dispersions), 1)  # A few cells may be among them.
        excess = max(float(dispersions[is_usual].mean()) - 1, 0)
        chance = 2 * np.sqrt(2 / n_free / len(barcodes))
        is_uniform = excess < np.clip(MAX_VARIETY * mixture.variety * total, 0.1, 2) + chance
        expected = sums.sum() * mixture.shares
        # A few genes of fragile cells, such as those of mitochondria or red cells, dilute all others alike.
        expected *= np.clip(np.median((sums / np.maximum(expected, 10))[expected >= min(expected.max(), 10)]), 0.7, 1)
        covered, is_telling = np.minimum((sums + 1) / (expected + 1), 1), expected > 3
        weights = np.stack([mixture.shares, mixture.specificity]) * is_telling + 1e-30
        profile = by_program[is_usual].sum(axis=0) + 0.5
        return cls(profile / profile.sum(), total, excess, is_uniform, min(weights @ covered / weights.sum(axis=1)))

    def fits(self, counts: np.ndarray) -> np.ndarray:
        """For each barcode, the chance that a draw from the soup would be as unlike it."""
        totals = counts.sum(axis=1, keepdims=True)
        deviances = 2 * xlogy(counts, counts / (totals * self.profile)).sum(axis=1)
        deviances /= 1 + self.excess * totals[:, 0] / self.total
        return chdtrc(max(len(self.profile) - 1, 1), np.maximum(deviances, 0))


def _is_own_peak(histogram: np.ndarray, band: int) -> bool:
    """Whether the band is the peak of barcodes that a valley parts from larger ones, and not the tail of those."""
    above = histogram[band:]
    rims = np.minimum(above[0], np.maximum.accumulate(above[::-1])[::-1])
    return bool(above[0] == histogram[band - 1 : band + 2].max() and (above < 0.7 * rims).any())


def _large_total(totals: np.ndarray) -> float:
    """The total above which barcodes hold a quarter of the counts: of those too deep to be empty, if they are many."""
    is_deep = totals >= DEEPEST
    ordered = np.sort(totals[is_deep] if is_deep.sum() >= max(0.01 * np.sum(totals >= SHALLOW), 10) else totals)
    return float(ordered[np.searchsorted(np.cumsum(ordered), 0.75 * ordered.sum())])


def _dispersions(counts: np.ndarray) -> np.ndarray:
    """Each row's Pearson statistic against all rows together. Its mean is 1 if they are draws from one profile."""
    counts = counts[:, counts.any(axis=0)].astype(np.float64)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return np.sum((counts - expected) ** 2 / expected, axis=1) / max(counts.shape[1] - 1, 1)


def _totals(assume_counts: bool, cells: Cells) -> np.ndarray:
    checked_sums(assume_counts, cells)
    return cells.totals


def _by_program(mixture: _SureCells, cells: Cells) -> np.ndarray:
    return dot(cells.select(mixture.genes), mixture.programs)
