"""What each kind of cell has of its own, as shares of its counts. Every array of profiles is genes by kinds."""

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import row_sums, with_data
from cytokey.engine.threads import kernel

MOST_GENES = 1000

PRIOR_COUNTS = 50
"""A profile is fitted as if its kind had this many more counts, spread as those of all cells are."""

DISTINCT = 0.12
"""Kinds are told apart in full from this squared Hellinger distance between their profiles, and closer ones in part."""

FEWEST_TELLTALES, TELLING_FOLD = 3, 4
"""To show that a kind holds part of another takes so many markers, each this far above its level in the usual kind."""

LEAST_ADMIXED, MOST_ADMIXED = 0.25, 0.6
"""The share of another kind that all those markers must show, and the most that is believed."""

LEAST_LEFT = 0.05
"""Of each gene, once another kind has been taken out of a profile."""

Telltales = dict[int, np.ndarray]
"""For one kind, by other kinds: the features that mark those, and that it should lack."""


def profiles_of(counts: sp.csr_array, members: np.ndarray) -> np.ndarray:
    """`members` is cells by kinds, and holds each cell's weight. No gene is impossible."""
    sums = counts.T @ members
    overall = sums.sum(axis=1, keepdims=True) + 1e-3
    sums += PRIOR_COUNTS * overall / overall.sum()
    return (sums / sums.sum(axis=0)).astype(np.float32)


def purified(profiles: np.ndarray, counts: sp.csr_array, members: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The profiles of those counts that are the cells' own, if their counts divide into these shares of the kinds."""
    own = members.argmax(axis=1)
    fractions = own_fractions(counts, own, shares[np.arange(len(own)), own], shares * (members == 0), profiles)
    return profiles_of(with_data(counts, counts.data * fractions), members)


def own_fractions(
    counts: sp.csr_array, own: np.ndarray, own_share: np.ndarray, borrowed: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """For each entry of `counts`, the chance that one of its molecules is the cell's own, as in SPLIT.

    A cell has `own_share` of the profile of its `own` kind, and `borrowed` shares of all.
    """
    fractions = np.empty(counts.nnz, np.float32)
    own_share, borrowed, profiles = (np.ascontiguousarray(each, np.float32) for each in (own_share, borrowed, profiles))
    _own_fractions(counts.indices, counts.indptr, own.astype(np.int32), own_share, borrowed, profiles, fractions)
    return fractions


def distinctness(profiles: np.ndarray) -> np.ndarray:
    """Kinds by kinds: how well two can be told apart, from 0 to 1."""
    apart = np.clip((1 - np.sqrt(profiles.T) @ np.sqrt(profiles)) / DISTINCT, 0, 1)
    np.fill_diagonal(apart, 0)
    return apart


def telling_genes(counts: sp.csr_array, members: np.ndarray, is_allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The genes that differ most between kinds, and the worth of a count of each: less if it varies within kinds.

    Otherwise a cell that responds to something would seem to have borrowed from whichever kind has those genes.
    """
    totals, sums = row_sums(counts, np.ones(counts.shape[1])), counts.T @ members
    sizes, of_gene = totals @ members, sums.sum(axis=1) + 1e-9
    rates, overall = sums / sizes, of_gene[:, None] / sizes.sum()
    squares = with_data(counts, np.square(counts.data)).T @ members.sum(axis=1)
    products = (rates * (counts.T @ (members * totals[:, None]))).sum(axis=1)
    worth = 1 / np.maximum((squares - 2 * products + rates**2 @ (totals**2 @ members)) / of_gene, 1)
    merit = worth * (np.square(rates - overall) / overall @ sizes + of_gene / of_gene.sum())
    used = np.flatnonzero(is_allowed)[np.argsort(-merit[is_allowed], kind="stable")[:MOST_GENES]]
    return used, worth[used].astype(np.float32)


def admixtures(profiles: np.ndarray, genes: np.ndarray, telltales: list[Telltales]) -> np.ndarray:
    """Kinds by kinds: the share of the column's that is in the row's cells throughout, if there is much of any.

    No neighbour is needed to explain what a whole kind has. Nor may there be one, in a thinned-out sample of a slide.
    """
    admixed, usual = np.zeros((len(telltales), len(telltales))), np.median(profiles, axis=1, keepdims=True)
    above = profiles - usual
    for kind, others in enumerate(telltales):
        shares = np.zeros(len(telltales))
        for other, markers in others.items():
            rows = np.flatnonzero(np.isin(genes, markers) & (profiles[:, other] > TELLING_FOLD * usual[:, 0]))
            if len(rows) >= FEWEST_TELLTALES and min(ratios := above[rows, kind] / above[rows, other]) >= LEAST_ADMIXED:
                shares[other] = np.median(ratios)
        admixed[kind, shares.argmax()] = min(shares.max(), MOST_ADMIXED)
    return admixed


def without(profiles: np.ndarray, admixed: np.ndarray) -> np.ndarray:
    """The profiles, less their `admixtures`."""
    left = np.maximum(profiles - profiles @ admixed.T, LEAST_LEFT * profiles)
    return (left / left.sum(axis=0)).astype(np.float32)


@kernel
def _own_fractions(
    indices: np.ndarray,
    indptr: np.ndarray,
    own: np.ndarray,
    own_share: np.ndarray,
    borrowed: np.ndarray,
    profiles: np.ndarray,
    fractions: np.ndarray,
) -> None:
    for row in range(len(own)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, others = np.uint32(indices[entry]), np.float32(0)
            for kind in range(profiles.shape[1]):
                others += borrowed[row, kind] * profiles[gene, kind]
            mine = own_share[row] * profiles[gene, own[row]]
            fractions[entry] = mine / (mine + others) if others > 0 else 1
