"""Divides each cell's counts between the cell itself and the kinds of cell around it.

Counts are Poisson about a sum of profiles. How much a profile adds has a gamma prior: about what the neighbours of that
kind would supply and, for the cell's own kind, about the size of such a cell.
"""

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import multiply
from cytokey.engine.threads import kernel, map_slices
from cytokey.engine.vectors import WIDTH

N_ROUNDS = 6

SUPPLY_SHAPE, SIZE_SHAPE = 0.4, 2.0
"""Of the two priors. Most neighbours give little, and a few give much."""

TEMPERATURE = 2.0
"""Divides a log-likelihood ratio, since cells of one kind differ by more than chance."""

RIVAL_FROM = 1.02
"""A kind is tried as the cell's own if the counts ask for more of its profile by this factor."""

_STRIDE = 32
"""A cell's counts are padded with zeros to a multiple of this, which vector instructions take with no remainder."""


def unmixed(
    counts: sp.csr_array, own: np.ndarray, supply: np.ndarray, profiles: np.ndarray, sizes: np.ndarray, odds: np.ndarray
) -> dict[str, np.ndarray]:
    """How a cell's counts divide among the kinds if it is of its `own`, and if it is of the likeliest other.

    `profiles` is genes by kinds, and `supply` cells by kinds. `odds` is kinds by kinds: the prior odds that a cell
    taken for the row's is of the column's. The result has the `shares` and `rival shares`, cells by kinds, and the
    `rival` with its `probability`. A cell of kind -1, or without counts, has no shares.
    """
    shares, rival_shares = np.zeros((2, *supply.shape), np.float32)
    rival, probability = np.maximum(own, 0).astype(np.int32), np.zeros(len(own), np.float32)
    profiles = np.pad(profiles, ((0, 0), (0, -profiles.shape[1] % WIDTH)))
    constants = [np.ascontiguousarray(values, np.float32) for values in (profiles, sizes, odds)]
    by_cell = own.astype(np.int32), np.ascontiguousarray(supply, np.float32), shares, rival_shares, rival, probability

    def unmix(rows: slice) -> None:
        indptr = counts.indptr[rows.start : rows.stop + 1]
        _unmix(counts.data, counts.indices, indptr, *constants, *(values[rows] for values in by_cell))

    map_slices(unmix, len(own), 2048)
    return {"shares": shares, "rival shares": rival_shares, "rival": rival, "probability": probability}


@kernel
def _unmix(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    profiles: np.ndarray,
    sizes: np.ndarray,
    odds: np.ndarray,
    own: np.ndarray,
    supply: np.ndarray,
    shares: np.ndarray,
    rival_shares: np.ndarray,
    rival: np.ndarray,
    probability: np.ndarray,
) -> None:
    """`profiles` is padded with columns of zeros for `multiply`."""
    n_kinds, most = len(sizes), max(len(profiles), len(sizes)) + _STRIDE
    table, kinds = np.zeros((n_kinds, most), np.float32), np.empty(n_kinds, np.int32)
    scratch, pulls = np.zeros((5, most), np.float32), np.empty((1, profiles.shape[1]), np.float32)
    counts, rates, rival_rates, ratios, amounts = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    ends = np.zeros(2, np.int32)
    for row in range(len(own)):
        genes = indices[indptr[row] : indptr[row + 1]]
        if own[row] < 0 or not len(genes):
            continue
        n_used, has_strangers = 0, False
        for kind in range(n_kinds):
            if kind == own[row] or supply[row, kind] > 0:
                kinds[n_used], n_used = kind, n_used + 1
                has_strangers |= odds[own[row], kind] > 0
        if not has_strangers:
            shares[row, own[row]] = 1
            continue
        ends[1], n_entries = len(genes), len(genes) + -len(genes) % _STRIDE
        for entry in range(n_entries):
            counts[entry] = data[indptr[row] + entry] if entry < len(genes) else 0
        for used in range(n_used):
            _gather(profiles, genes, kinds[used], table, used)
        known = counts[:n_entries], table, supply[row], sizes, ratios, amounts
        fit = _fit(*known, kinds[:n_used], own[row], rates, shares[row])

        for entry in range(n_entries):
            ratios[entry] = counts[entry] / rates[entry]
        multiply(ratios, genes, ends, profiles, pulls)
        other, pull = -1, RIVAL_FROM
        for kind in range(n_kinds):
            if odds[own[row], kind] > 0 and pulls[0, kind] > pull:
                other, pull = kind, pulls[0, kind]
        if other < 0:
            continue
        if supply[row, other] <= 0:
            _gather(profiles, genes, other, table, n_used)
            kinds[n_used], n_used = other, n_used + 1
        gain = _fit(*known, kinds[:n_used], other, rival_rates, rival_shares[row]) - fit
        for entry in range(len(genes)):
            gain += counts[entry] * np.log(rival_rates[entry] / rates[entry])
        rival[row], probability[row] = other, 1 / (1 + np.exp(min(-gain / TEMPERATURE, 50)) / odds[own[row], other])


@kernel
def _gather(profiles: np.ndarray, genes: np.ndarray, kind: int, table: np.ndarray, used: int) -> None:
    for entry in range(len(genes)):
        table[np.uint32(used), entry] = profiles[np.uint32(genes[entry]), np.uint32(kind)]


@kernel
def _fit(
    counts: np.ndarray,
    table: np.ndarray,
    supply: np.ndarray,
    sizes: np.ndarray,
    ratios: np.ndarray,
    amounts: np.ndarray,
    kinds: np.ndarray,
    own: int,
    rates: np.ndarray,
    shares: np.ndarray,
) -> float:
    """EM for one cell. It fills in `rates` and `shares`, and returns the log evidence but for `counts @ log(rates)`."""
    total, expected = np.float32(0), sizes[own] + supply.sum()
    for entry in range(len(counts)):
        total += counts[entry]
    for used, kind in enumerate(kinds):
        amounts[used] = (supply[kind] + sizes[kind] * (kind == own)) * total / expected
    for done in range(N_ROUNDS + 1):
        for entry in range(len(counts)):
            rates[entry] = 1e-20
        for used in range(len(kinds)):
            amount = amounts[used]
            for entry in range(len(counts)):
                rates[entry] += amount * table[used, entry]
        if done == N_ROUNDS:
            break
        for entry in range(len(counts)):
            ratios[entry] = counts[entry] / rates[entry]
        for used, kind in enumerate(kinds):
            claimed = np.float32(0)
            for entry in range(len(counts)):
                claimed += ratios[entry] * table[used, entry]
            claimed *= amounts[used]
            mean, shape = _prior(kind, own, supply, sizes)
            shares[kind], amounts[used] = claimed / total, (claimed + shape) * mean / (mean + shape)
    evidence = 0.0
    for used, kind in enumerate(kinds):
        amount, (mean, shape) = amounts[used], _prior(kind, own, supply, sizes)
        if mean > 0:  # Laplace's approximation, in the log of the amount.
            evidence += shape * (np.log(amount / mean) - amount / mean + 1) - np.log1p(amount / shape) / 2 - amount
    return evidence


@kernel
def _prior(kind: int, own: int, supply: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    return (supply[kind] + sizes[kind], SIZE_SHAPE) if kind == own else (supply[kind], SUPPLY_SHAPE)
