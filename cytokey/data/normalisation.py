"""What a matrix holds, judged by its values, and the way back to counts from normalised ones.

Normalising multiplies all of a cell's counts by one factor. So once any logarithm is undone, its values are whole
multiples of one unit, which is nearly always its smallest value.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Columns
from cytokey.engine.counts import NotCountsError, fractions_among
from cytokey.engine.sparse import row_sums, weighted_moments, with_data
from cytokey.engine.threads import kernel

LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}
TRANSFORMS = (*LOG_BASES, "linear", "sqrt", "arcsinh")

LARGEST_LOG = 20
"""That of a million, to the base 2."""

TYPICAL_COUNT = 1.5
"""The geometric mean of a cell's counts above zero, in droplet data."""

# A row's grade: whether its values are whole multiples to the precision of float32, or to that of a few decimals.
_NOT_WHOLE, _ROUGHLY, _EXACTLY, _UNTOUCHED = range(4)


@dataclass(frozen=True, eq=False)
class Normalisation:
    """How counts were changed."""

    transforms: tuple[str, ...]
    """What was applied after the cells were scaled. Joined data sets may have several."""

    is_changed: np.ndarray
    """By column. Antibodies are often normalised apart from the genes, and are then left as they are."""

    is_exact: bool
    """Whether the counts come back. Otherwise each cell is only put on the scale that counts have."""

    def undo(self, values: sp.csr_array) -> sp.csr_array:
        changed = np.where(self.is_changed[values.indices], values.data, np.float32(0))
        restored, best = values.data.astype(np.float32), np.full(values.shape[0], -1)
        lengths = np.diff(values.indptr)
        for transform in self.transforms:
            linear = _inverse(transform, changed)
            if self.is_exact:
                units, grades, _ = _units(changed, linear, values.indptr)
            else:
                units, grades = _typical(with_data(values, linear)) / TYPICAL_COUNT, np.zeros_like(best)
            linear /= np.repeat(units, lengths)
            is_better = np.repeat((grades > best) & (grades != _UNTOUCHED), lengths) & (changed > 0)
            np.copyto(restored, np.rint(linear) if self.is_exact else linear, where=is_better)
            best = np.maximum(best, grades)
        return with_data(values, restored)


def normalisation_of(sample: sp.csr_array, columns: Columns, *, assume_counts: bool) -> Normalisation | None:
    """None for counts. Refuses values that are neither counts nor normalised ones."""
    if not len(fractions := fractions_among(sample, columns)):
        return None
    rna = _only(sample, columns.is_rna)
    refusal = NotCountsError(f"it holds fractions such as {fractions[0]:.4g}", fractional=True)
    # Normalising leaves hardly a whole number in a cell.
    n_fractions = row_sums(with_data(rna, (rna.data != np.rint(rna.data)).astype(np.float32)), np.ones(rna.shape[1]))
    is_normalised = bool((n_fractions > np.maximum(0.8 * np.diff(rna.indptr), 2)).any())
    for is_changed in (columns.feature_of_column >= 0, columns.is_rna)[not columns.is_protein.any() :]:
        if is_normalised and (transforms := _undoing(_only(sample, is_changed))):
            is_told = assume_counts and transforms == ("linear",)
            return None if is_told else Normalisation(transforms, is_changed, is_exact=True)
    even = [name for name in (*LOG_BASES, "linear") if _has_even_totals(with_data(rna, _inverse(name, rna.data)))]
    typical, largest = np.median(rna.data), rna.data.max()
    is_logged = is_normalised and largest <= LARGEST_LOG and (bool(set(even) - {"linear"}) or _falls_with_depth(rna))
    if assume_counts and not is_logged:
        return None
    means, variances = weighted_moments(rna, np.ones(rna.shape[0]))
    n_cells = np.bincount(rna.indices, minlength=len(means))
    common = np.argsort(-n_cells, kind="stable")[: min(50, np.sum(means > 0))]
    if len(common) >= 10 and (
        np.median(np.abs(variances[common] - 1)) < 0.1 or _end_at_one(rna[:, common]) or _lifts_rare(means, n_cells)
    ):
        raise NotCountsError("its genes are each scaled to one spread")
    # Counts, corrected or not, are mostly ones, and vary between cells by at least their mean.
    is_mostly_ones = typical < (2 if largest <= LARGEST_LOG else 5)
    is_like_counts = is_mostly_ones and np.median(variances[common] / means[common]) > 0.8
    if not is_normalised or (is_like_counts and not (even or is_logged)):
        raise refusal
    likeliest = "linear" if largest > LARGEST_LOG else "log2" if largest > np.log(1e6) else "log"
    return Normalisation((even[-1] if even else likeliest,), columns.is_rna, is_exact=False)


def _undoing(sample: sp.csr_array) -> tuple[str, ...]:
    """The transforms under whose inverses the cells come out as counts, if most of those that can tell do."""
    units, grades, evidence = map(
        np.array,
        zip(*(_units(sample.data, _inverse(name, sample.data), sample.indptr) for name in TRANSFORMS), strict=True),
    )
    can_tell = (evidence.max(axis=0) >= 3) & (grades[0] != _UNTOUCHED)
    # Any values that were rounded to a few decimals are whole multiples, of a unit that is the same in all cells.
    is_rounding = (grades == _EXACTLY) & np.isclose(units[..., None], 10.0 ** -np.arange(1, 5), 1e-4, 0).any(axis=2)
    is_rounding |= is_rounding.mean(axis=1, keepdims=True) > 0.2
    grades = (grades * (evidence >= 3) * ~is_rounding)[:, can_tell]
    if not can_tell.any() or np.mean(grades.max(axis=0) > _NOT_WHOLE) < 0.7:
        return ()
    chosen = [int(grades.sum(axis=1).argmax())]
    while (gains := np.mean((grades == _EXACTLY) & ~grades[chosen].any(axis=0), axis=1)).max() > 0.02:
        chosen.append(int(gains.argmax()))
    transforms = tuple(TRANSFORMS[number] for number in chosen)
    # One factor for all cells is no normalisation, but a correction of the counts.
    is_corrected = transforms == ("linear",) and _is_even(units[chosen[0], can_tell])
    return () if is_corrected and not _has_even_totals(sample) else transforms


def _inverse(transform: str, values: np.ndarray) -> np.ndarray:
    values = values.astype(np.float32, copy=False)
    with np.errstate(over="ignore"):
        if transform in LOG_BASES:
            return np.expm1(values * np.float32(np.log(LOG_BASES[transform])))
        return np.sinh(values) if transform == "arcsinh" else values ** (2 if transform == "sqrt" else 1)


def _only(sample: sp.csr_array, columns: np.ndarray) -> sp.csr_array:
    kept = sample.astype(np.float32)
    kept.data *= columns[kept.indices]
    kept.eliminate_zeros()
    return kept


def _typical(values: sp.csr_array) -> np.ndarray:
    """The geometric mean of each row's positive values."""
    is_positive, ones = values.data > 0, np.ones(values.shape[1])
    logs = np.log(values.data, where=is_positive, out=np.zeros_like(values.data))
    sums, sizes = (row_sums(with_data(values, data), ones) for data in (logs, is_positive.astype(np.float32)))
    return np.exp(sums / np.maximum(sizes, 1)).astype(np.float32)


def _has_even_totals(values: sp.csr_array) -> bool:
    return bool(np.isfinite(values.data).all()) and _is_even(row_sums(values, np.ones(values.shape[1])))


def _is_even(values: np.ndarray) -> bool:
    lower, upper = np.quantile(values[values > 0], [0.25, 0.75])
    return bool(upper < 1.03 * lower)


def _falls_with_depth(values: sp.csr_array) -> bool:
    """Whether a cell's values are smaller the more genes it has, as they are once it is scaled to a total."""
    n_genes = np.diff(values.indptr)
    return _correlation(np.log(n_genes[n_genes > 0]), np.log(_typical(values)[n_genes > 0])) < -0.5


def _lifts_rare(means: np.ndarray, n_cells: np.ndarray) -> bool:
    """Whether a gene's values are larger the fewer cells have it, as they are once it is divided by its spread."""
    is_telling = (n_cells >= 5) & (n_cells <= 0.6 * n_cells.max())
    return _correlation(np.log(n_cells[is_telling]), np.log(means[is_telling] / n_cells[is_telling])) < -0.7


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if len(one) >= 20 and np.ptp(one) and np.ptp(other) else 0.0


def _end_at_one(genes: sp.csr_array) -> bool:
    highest = genes.max(axis=0).toarray()
    return bool(highest.max() <= 1 and np.median(highest) > 0.8)


@kernel
def _units(written: np.ndarray, linear: np.ndarray, indptr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: what one count is worth, its grade, and how many of its values could have shown it wrong."""
    n_rows = len(indptr) - 1
    units, grades, evidence = np.ones(n_rows, np.float32), np.zeros(n_rows, np.int64), np.zeros(n_rows, np.int64)
    for row in range(n_rows):
        entries = range(indptr[row], indptr[row + 1])
        smallest, is_whole, is_linear = np.inf, True, True
        for entry in entries:
            is_whole &= written[entry] == np.floor(written[entry])
            is_linear &= written[entry] == linear[entry]
            if 0 < linear[entry] < smallest:
                smallest = linear[entry]
        if smallest == np.inf or (is_whole and not is_linear):  # Whole numbers among logs are raw counts.
            grades[row] = _UNTOUCHED if is_whole else _NOT_WHOLE
            continue
        units[row] = smallest
        for grade, precision, most in ((_EXACTLY, 2e-5, 100), (_ROUGHLY, 1e-2, 3)):
            for smallest_count in range(1, most + 1):
                fits, n_telling = True, 0
                for entry in entries:
                    count = linear[entry] / smallest * smallest_count
                    n_telling += smallest_count * 1.02 < count < 0.1 / precision
                    if not abs(count - np.rint(count)) <= precision * count:
                        fits, n_telling = False, len(entries)
                        break
                evidence[row] = n_telling
                if fits:
                    units[row], grades[row] = smallest / smallest_count, grade
                    break
            if grades[row]:
                break
    return units, grades, evidence
