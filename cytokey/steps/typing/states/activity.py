"""How active each state's genes are in a cell: 1 at their reference levels, whatever the sample and the depth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.numerics import averaged, packed
from cytokey.engine.op import Op
from cytokey.engine.spill import Spill

PRIOR_COUNTS = 1.5
"""What a cell's neighbours say of a bundle weighs as much as this many expected counts of its own."""

SLACK = 2.0
"""A shortfall of a few counts, over all of a state's genes, may be chance."""

MOST_COUNTS = 8.0
"""Genes come in bursts, so even the deepest cell's bundle is worth no more expected counts than this."""

QUIET = 0.1
"""The activity that is assumed where nothing else is known."""

FLOOR, CEILING = 0.15, 30.0
"""Among a bundle's levels, differences below the first and above the second count for little."""


class Activity(NamedTuple):
    """Cells by states."""

    level: Op

    against: Op
    """The level of the negative markers."""

    information: Op
    """The counts that the cell would have of the state's genes at a level of 1."""


def activity_of(
    genes: pd.DataFrame, mean_total: float, landmarks: Cells, links: Op | None, spill: Spill | None
) -> Activity:
    """`genes` is a `gene_table`. States keep their order in it. What a cell has by `spill` does not count."""
    features, row = np.unique(genes["feature"], return_inverse=True)
    weights, references = np.zeros((2, len(features), genes["bundle"].max() + 1))
    weights[row, genes["bundle"]], references[row, genes["bundle"]] = genes["weight"], genes["reference"]
    # On this scale, a weighted sum of counts varies as one count does.
    weights *= (weights * references).sum(axis=0) / (weights**2 * references).sum(axis=0)
    positive, negative = _bundles_by_states(genes, (weights * references).sum(axis=0))
    members = (positive > 0).astype(np.float32)

    per_count = ops.pool_measured(features, (weights * references / mean_total).astype(np.float32))
    counts, total = ops.pool(features, weights.astype(np.float32)), ops.narrow(ops.fact("total"), "float32")
    if spill is not None:
        counts = (counts - spill.pooled(features, weights)).at_least(0)
        total = total * (1 - spill.share)
    expected = per_count * total
    worth = 1 / (1 + expected / MOST_COUNTS)
    counts, expected = counts * worth, expected * worth

    def with_prior(prior: Op | float, weight: float) -> Op:
        return ((counts + weight * prior) / (expected + weight)).at_most(CEILING)

    if links is None:
        levels = with_prior(QUIET, PRIOR_COUNTS / 4)
    else:
        around = _around(with_prior(QUIET, 1e-3)(landmarks), links, landmarks)
        # A cell whose own counts fall well short of its neighbours' is not carried by them.
        found, due = (ops.linear(values, members) + SLACK for values in (counts, expected * around))
        shortfall = ops.linear(1 - (found / due).at_most(1), members.T)
        levels = with_prior(around * (1 - shortfall), PRIOR_COUNTS)

    # This mean follows the lower of the bundles, so that all must be on.
    level = 1 / ops.linear(1 / np.sqrt(levels + FLOOR), positive) ** 2 - FLOOR
    return Activity(level.at_least(1e-3), ops.linear(levels, negative), ops.linear(expected, members))


def _around(own: np.ndarray, links: Op, landmarks: Cells) -> Op:
    """The landmarks' `own` levels around a cell. They are averaged twice, so that a model keeps no cell's counts."""
    alike, quiet = np.ones(len(own)), ops.constant(np.full(own.shape[1], QUIET, np.float32))
    once = averaged(links(landmarks), packed(own, alike), own, 0.1)
    return ops.neighbour_average(links, packed(once, alike), quiet, 1e-3)


def _bundles_by_states(genes: pd.DataFrame, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bundle's share in its state's level, and whether it speaks against it. A faint bundle has less say."""
    bundles = genes.drop_duplicates("bundle").sort_values("bundle")
    is_of = bundles["state"].to_numpy()[:, None] == np.asarray(genes["state"].unique())
    is_negative = (bundles["role"] == "negative").to_numpy()[:, None]
    say = (is_of & ~is_negative) * (strengths / (strengths + 0.3))[:, None]
    return (say / say.sum(axis=0)).astype(np.float32), (is_of & is_negative).astype(np.float32)
