"""Choosing markers from labelled cells. One pass gathers sums per group of cells; all else works on those."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.counts import checked_sums
from cytokey.engine.groups import members_of
from cytokey.engine.sparse import scale_rows, with_data
from cytokey.engine.study import Study

# Margins, in standard errors. Among thousands of genes, some differ by three through chance alone.
LIKELY, SURE = 2.0, 4.0
LEAST_SHARE_OF_BEST = 1 / 4
EXPRESSED_SHARE = 0.75

# These follow a sample's handling, its donor's sex or one genome build, so they would not carry over to other data.
UNSUITED = re.compile(
    r"MT[-._].+|RP[LS]P?\d+[ALXY]?\d?|RPSA|MALAT1|NEAT1"
    r"|XIST|DDX3Y|EIF1AY|EIF2S3Y|KDM5D|UTY|USP9Y"
    r"|(RP\d+|CT[A-D])[-.]\d+[A-Z]\d+\.\d+|A[CLP]\d{6}\.\d+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sums:
    """By group and feature, the sums of a cell's *level* and of its square.

    A gene's level is the root of its share of the cell's RNA, which evens out the variances of rare and
    common genes. A protein's is the root of its count.
    """

    n_cells: np.ndarray
    levels: np.ndarray
    squares: np.ndarray

    def pooled(self, members: Sequence[Sequence[int]]) -> "Sums":
        """The sums of larger groups, each given as a list of these."""
        parts = (self.n_cells, self.levels, self.squares)
        return Sums(*(np.stack([part[list(groups)].sum(axis=0) for groups in members]) for part in parts))


@dataclass(frozen=True)
class Choice:
    """The markers of one type, as positions among the features, best first. Without `index` it has none of its own."""

    index: np.ndarray
    predictors: np.ndarray

    is_sure: bool
    """Whether some gene sets the type apart from all siblings by more than chance would."""


def sum_by_group(study: Study, group: np.ndarray, n_groups: int, features: np.ndarray) -> Sums:
    """`group` has the number of each cell's. Empty cells and those at -1 are left out."""
    shape = (n_groups, len(features))
    sums = Sums(np.zeros(n_groups), np.zeros(shape), np.zeros(shape))
    sum_block = partial(_sum_block, n_groups, features, study.assume_counts)
    for n_cells, levels, squares in replace(study, batch=group).map(sum_block, scoring=False):
        sums.n_cells[:] += n_cells
        sums.levels[levels.coords] += levels.data
        sums.squares[squares.coords] += squares.data
    return sums


def _sum_block(
    n_groups: int, features: np.ndarray, assume_counts: bool, cells: Cells
) -> tuple[np.ndarray, sp.coo_array, sp.coo_array]:
    """A cell's `batch` is its group."""
    checked_sums(assume_counts, replace(cells, batch=np.zeros_like(cells.batch)))
    membership = members_of(np.where(cells.is_empty, -1, cells.batch), n_groups)
    counts = cells.select(features)
    # Antibody counts may come with their background subtracted.
    np.maximum(counts.data, 0, out=counts.data)
    squares = scale_rows(counts, 1 / np.where(cells.totals > 0, cells.totals, 1))
    if (is_protein := cells.columns.is_protein[features]).any():
        np.copyto(squares.data, counts.data, where=is_protein[counts.indices])
    levels = with_data(squares, np.sqrt(squares.data))
    return np.diff(membership.indptr), (membership @ levels).tocoo(), (membership @ squares).tocoo()


def choose_markers(siblings: Sums, n_index: int, n_predictors: int) -> list[Choice]:
    """Markers for two or more sibling types. Ties go to the earlier feature."""
    sizes = siblings.n_cells[:, np.newaxis]
    mean, abundance = siblings.levels / sizes, siblings.squares / sizes
    variance = np.maximum(abundance - mean**2, 0)
    moments = np.stack([mean, variance, variance / sizes, abundance])

    runner_up, top = np.argsort(mean, axis=0, kind="stable")[-2:]
    everyone, features = moments.sum(axis=1), np.arange(mean.shape[1])
    choices = []
    for position in range(len(sizes)):
        own = moments[:, position]
        rival = moments[:, np.where(top == position, runner_up, top), features]
        specific = _advantage(own, rival, LIKELY)
        general = _advantage(own, (everyone - own) / (len(sizes) - 1), LIKELY)
        index = _best(np.where(specific >= LEAST_SHARE_OF_BEST * specific.max(), specific, 0), n_index)
        # A gene that only this type has counts twice, so that its closest sibling is still told apart.
        score = general + specific
        score[index] = 0
        choices.append(Choice(index, _best(score, n_predictors), bool(_advantage(own, rival, SURE).any())))
    return _with_shared_markers(choices, mean)


def _advantage(own: np.ndarray, other: np.ndarray, standard_errors: float) -> np.ndarray:
    """By feature: Cohen's d less a margin for chance, times the share of the abundance that `other` lacks; or 0."""
    own_mean, own_variance, own_error, own_abundance = own
    other_mean, other_variance, other_error, other_abundance = other
    assured = np.maximum(own_mean - other_mean - standard_errors * np.sqrt(own_error + other_error), 0)
    surplus = np.maximum(own_abundance - other_abundance, 0)
    # The last term keeps a gene without any spread from scoring infinitely.
    spread = np.sqrt((own_variance + other_variance) / 2 + 1e-4 * own_abundance)
    return np.divide(assured * surplus, spread * own_abundance, out=np.zeros_like(spread), where=surplus > 0)


def _best(scores: np.ndarray, most: int) -> np.ndarray:
    positive = np.flatnonzero(scores > 0)
    return positive[np.argsort(-scores[positive], kind="stable")[:most]]


def _with_shared_markers(choices: list[Choice], mean: np.ndarray) -> list[Choice]:
    """A sibling's marker counts against a type that does not list it, so each lists those that it expresses too."""
    listed = [np.append(choice.index, choice.predictors) for choice in choices]
    chosen = np.unique(np.concatenate(listed))
    lowest, highest = mean[:, chosen].min(axis=0), mean[:, chosen].max(axis=0)
    expresses = mean[:, chosen] >= lowest + EXPRESSED_SHARE * (highest - lowest)
    return [
        replace(choice, predictors=np.append(choice.predictors, np.setdiff1d(chosen[shared], its_own)))
        for choice, its_own, shared in zip(choices, listed, expresses, strict=True)
    ]
