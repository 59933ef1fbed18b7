"""Spill-over: the counts of a cell that are its physical neighbours'.

Cells are sorted into kinds, each with a profile. A first pass gives every cell the kind that its counts are most like,
so that what lies around a cell is known from two numbers for each neighbour. `unmixing` then divides its counts.
"""

from dataclasses import dataclass

import numpy as np

from cytokey.engine import executor, ops
from cytokey.engine.cells import Cells
from cytokey.engine.op import Op
from cytokey.engine.profiles import Telltales, admixtures, distinctness, profiles_of, purified, telling_genes, without
from cytokey.engine.space import N_TOUCHING
from cytokey.engine.study import Study
from cytokey.engine.unmixing import unmixed

FIRST_LEAK = 0.2
"""The share of its counts that a cell is taken to hand to its neighbours, until the data has said otherwise."""

N_REFITS = 2
"""With more, the profiles come to explain how cells of one kind differ, and the estimates get worse."""

N_PURIFICATIONS = 6
"""Of the profiles over all genes, by which counts are corrected."""

RIVAL_ODDS = 0.08
"""The prior odds that a cell is of some other kind, as common as the one that it was taken for."""


@dataclass(frozen=True, eq=False)
class Spill:
    """A fitted model of spill-over. Its operations are cells by kinds, or have one value for a cell."""

    genes: np.ndarray

    profiles: np.ndarray
    """`genes` by kinds: the counts that go with one of `total`."""

    total: Op
    """A cell's counts, each by its worth. All shares are of this."""

    borrowed: Op
    """The shares of a cell's counts that come from neighbours of each kind, but for kinds like its own."""

    share: Op
    """Their sum."""

    beside_call: Op
    """Like `borrowed`, if the cell is of the kind that it was taken for."""

    rival: Op
    rival_probability: Op
    """That the cell is of the `rival` kind, and only looks like another because of its neighbours."""

    @classmethod
    def fit(
        cls,
        study: Study,
        name: str,
        sample: Cells,
        weights: np.ndarray,
        kind: Op,
        telltales: list[Telltales],
        allowed: np.ndarray,
    ) -> "Spill":
        """`kind` is what a cell is taken for, or -1. Each kind has `telltales`, and cells with RNA in the sample.

        A cell is judged only by the `allowed` features.
        """
        own, genes = kind(sample), np.flatnonzero(~sample.columns.is_protein)
        members = (own[:, None] == np.arange(len(telltales))) * weights[:, None] / weights.mean()
        all_counts, commonness = sample.select(genes), members.sum(axis=0)
        used, worth = telling_genes(all_counts, members, np.isin(genes, allowed))
        weighted = ops.weigh(genes[used], worth)
        counts, total = weighted(sample), ops.pick(ops.linear(weighted, np.ones((len(used), 1), np.float32)), 0)
        whole, profiles = profiles_of(all_counts, members), profiles_of(counts, members)

        likeliest = ops.summarise(ops.linear(weighted, np.log(profiles), np.log(commonness, dtype="f")), "argmax")
        around = executor.nearby(study, name, ops.one_hot(likeliest, len(telltales), total / N_TOUCHING))
        admixed, sizes = admixtures(whole, genes, telltales), total(sample) @ members / commonness
        unseen = ops.lookup((admixed * sizes[:, None]).astype(np.float32), kind) * (ops.summarise(around, "max") > 0)
        whole, profiles, is_pure = without(whole, admixed), without(profiles, admixed), ~admixed.any(axis=1)

        leak, sizes = FIRST_LEAK, sizes * (1 - np.maximum(admixed.sum(axis=1), FIRST_LEAK))
        odds = RIVAL_ODDS * distinctness(profiles) * commonness / commonness[:, None]
        strangers = (members == 0) * (members @ is_pure)[:, None]
        for _ in range(N_REFITS):
            shares = unmixed(counts, own, leak * around(sample) + unseen(sample), profiles, sizes, odds)["shares"]
            leak = float(total(sample) @ (strangers * shares).sum(axis=1) / (np.vdot(strangers, around(sample)) + 1e-9))
            profiles = np.where(is_pure, purified(profiles, counts, members, shares), profiles)
        for _ in range(N_PURIFICATIONS):
            whole = np.where(is_pure, purified(whole / (worth @ whole[used]), all_counts, members, shares), whole)
        whole = whole / (worth @ whole[used])

        found = ops.unmix(weighted, kind, around * np.float32(leak) + unseen, profiles, sizes, odds)
        return cls._of(genes, whole, total, found, kind, np.maximum(distinctness(profiles), admixed + admixed.T > 0))

    @classmethod
    def _of(cls, genes: np.ndarray, profiles: np.ndarray, total: Op, found: Op, kind: Op, apart: np.ndarray) -> "Spill":
        rival, probability = ops.pick(found, "rival"), ops.pick(found, "probability")
        beside_call = ops.pick(found, "shares") * ops.lookup(apart, kind)
        beside_rival = ops.pick(found, "rival shares") * ops.lookup(apart, rival)
        borrowed = beside_call + probability * (beside_rival - beside_call)
        share = ops.summarise(borrowed, "sum").at_most(1)
        return cls(genes, profiles, total, borrowed, share, beside_call, rival, probability)

    def pooled(self, features: np.ndarray, weights: np.ndarray) -> Op:
        """What spill-over adds to `ops.pool` of these genes."""
        by_kind = self.profiles[np.searchsorted(self.genes, features)].T @ weights
        return self.total * ops.linear(self.borrowed, by_kind.astype(np.float32))
