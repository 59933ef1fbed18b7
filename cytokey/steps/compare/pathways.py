"""Which genes, and which sets of them, rise or fall in each type."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.threads import parallel_map
from cytokey.markers.panel import Panel
from cytokey.results.frames import joined
from cytokey.spec.lists import GeneSets
from cytokey.steps.compare.cells import Types
from cytokey.steps.compare.counted import FEWEST_EXPECTED, Counted
from cytokey.steps.compare.design import Design
from cytokey.steps.compare.linear import Estimates, Fit, Terms
from cytokey.steps.compare.rows import on_both_sides, rows_of, with_adjusted
from cytokey.steps.compare.sums import Sums

ENOUGH_GENES, FEWEST_GENES = 10, 3
"""A set is tested in a type that has counts of enough of its genes. Of a short set, half will do, or the fewest."""

MOST_BORROWED = 0.5
"""A gene is not tested in a type if more of its counts there are expected to be spill-over."""

LEAST_LEFT = 0.25
"""Of the other genes' counts in any one sample, once spill-over is taken off."""

N_TOP_GENES = 5

CELL_VARIANCE = 1.0
"""The squared coefficient of variation of a gene between cells of one type. So few cells count for less."""


@dataclass(frozen=True, eq=False)
class Collection:
    """Gene sets, as the data has their genes."""

    names: np.ndarray
    genes: np.ndarray

    members: sp.csr_array
    """Sets by genes."""

    n_needed: np.ndarray
    """By set."""

    @classmethod
    def of(cls, sets: GeneSets, panel: Panel, features: np.ndarray) -> "Collection":
        """`features` are those that were summed."""
        panel.require_for_sets(sets.genes, what=sets.name)
        found = [panel.features(genes) for genes in sets.sets.values()]
        rows, columns = np.repeat(np.arange(len(found)), list(map(len, found))), list(chain.from_iterable(found))
        members = sp.csr_array((np.ones(len(rows)), (rows, columns)), (len(found), len(panel.names)))
        n_needed = np.clip([len(genes) / 2 for genes in sets.sets.values()], FEWEST_GENES, ENOUGH_GENES)
        names = np.array(list(sets.sets), object), np.asarray(panel.names[features], object)
        return cls(*names, members[:, features], n_needed)

    @property
    def table(self) -> pd.DataFrame:
        sets, genes = self.members.nonzero()
        return pd.DataFrame({"gene_set": self.names[sets], "gene": self.genes[genes]}, dtype="category")


def compare_pathways(
    sums: Sums, sets: Collection, types: Types, design: Design, min_cells: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables of pathways and of genes, with a row for all that has enough cells and counts on both sides."""

    def in_type(number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        n_cells = sums.n_cells @ types.holds[number]
        samples = np.flatnonzero(n_cells >= min_cells)
        terms = design.terms.only(samples)
        names = {"type": types.table.index[number], "label": types.table["label"].iloc[number]}
        return _compare_type(*sums.of_type(number, samples), n_cells[samples], sets, names, terms, design.contrasts)

    pathways, genes = (
        with_adjusted(joined(tables)) for tables in zip(*parallel_map(in_type, range(len(types.table))), strict=True)
    )
    labels = genes.select_dtypes(object)
    return pathways, genes.assign(**labels.astype("category"))


def no_pathways() -> dict[str, pd.DataFrame]:
    """The tables of a comparison without gene sets."""
    labels, numbers = ["type", "condition", "reference"], ["effect", "low", "high", "error", "p", "p_adjusted"]

    def empty(*names: str) -> pd.DataFrame:
        return pd.DataFrame(columns=[*names, *numbers]).astype(
            dict.fromkeys(numbers, float) | dict.fromkeys(names, "category")
        )

    return {
        "pathways": empty("gene_set", *labels),
        "genes": empty("gene", *labels),
        "members": empty("gene_set", "gene"),
    }


def _compare_type(
    counts: np.ndarray,
    borrowed: np.ndarray | None,
    n_cells: np.ndarray,
    sets: Collection,
    names: dict[str, str],
    terms: Terms,
    contrasts: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    seen = counts
    if borrowed is not None:
        is_own = borrowed.sum(axis=0) <= MOST_BORROWED * seen.sum(axis=0)
        counts = np.maximum(seen - borrowed, LEAST_LEFT * seen) * is_own
    genes, depths = _tested_genes(counts, terms)
    counts = counts[:, genes]
    counted = Counted.of(counts, depths, terms)
    counted = counted._replace(noise=counted.noise + CELL_VARIANCE / n_cells[:, None])
    of_genes = counted.estimates(terms)
    # The estimate of spill-over is rough, so a finding has to hold with none of the correction, and with twice as much.
    correction = np.zeros_like(of_genes.effect) if borrowed is None else _effect_of(counts, seen[:, genes], terms)
    of_genes = of_genes._replace(slack=np.abs(correction))
    levels = on_both_sides("cpm", 1e6 * counts / np.maximum(depths, 1), terms)
    gene_rows = rows_of({"type": names["type"], "gene": sets.genes[genes]}, contrasts, of_genes, **levels)

    members = sets.members[:, genes]
    tested = np.flatnonzero(members.sum(axis=1) >= sets.n_needed)
    of_sets, more = _of_sets(members[tested], counted, of_genes.effect, terms)
    of_sets = of_sets._replace(
        slack=np.abs(members[tested] @ np.nan_to_num(correction).T).T / members[tested].sum(axis=1)
    )
    more["top_genes"] = _top_genes(members[tested], sets.genes[genes], of_genes.effect, of_sets.effect)
    more["n_samples"], more["n_reference_samples"] = terms.sides.sum(axis=2).T[..., None]
    set_rows = rows_of(names | {"gene_set": sets.names[tested]}, contrasts, of_sets, **more)
    is_enough = (more["n_genes"] >= sets.n_needed[tested]).ravel()
    return set_rows[is_enough & set_rows["effect"].notna()], gene_rows.dropna(subset="effect")


def _tested_genes(counts: np.ndarray, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """The genes with enough counts, and samples by 1: each one's depth, such that the middle gene does not differ."""
    depths = counts.sum(axis=1, keepdims=True)
    shares = counts.sum(axis=0) / max(depths.sum(), 1)
    genes = np.flatnonzero((terms.means(depths).min(axis=1) * shares >= FEWEST_EXPECTED).any(axis=0))
    if len(genes):
        best = genes[shares[genes] >= np.median(shares[genes])]
        depths = depths * np.exp(np.median(Counted.of(counts[:, best], depths, terms).excess, axis=1))[:, None]
    return genes, depths


def _effect_of(corrected: np.ndarray, seen: np.ndarray, terms: Terms) -> np.ndarray:
    """Contrasts by genes: what the correction for spill-over added to the effects."""
    if not corrected.size:
        return np.empty((len(terms.sides), 0))
    shifts = np.log((corrected + 0.5) / (seen + 0.5))
    return Fit.of(shifts - np.median(shifts, axis=1, keepdims=True), np.ones_like(shifts), terms).effect


def _of_sets(
    members: sp.csr_array, genes: Counted, effects: np.ndarray, terms: Terms
) -> tuple[Estimates, dict[str, np.ndarray]]:
    """A set is tested by the mean of its genes in each sample, so genes that move together count as one.

    Its error also has that of picking so many genes by chance: a few strong ones do not make a set rise.
    """
    sizes = members.sum(axis=1)

    def means(values: np.ndarray) -> np.ndarray:
        return (members @ values.T).T / sizes

    found = Counted(means(genes.excess), means(genes.noise) / sizes, means(genes.expected)).estimates(terms)
    effects, is_known = np.nan_to_num(effects), np.isfinite(effects)
    n_known, n_up = (members @ is_known.T).T, (members @ (effects > 0).T).T
    overall = np.square(effects).sum(axis=1, keepdims=True) / np.maximum(is_known.sum(axis=1, keepdims=True), 1)
    spread = np.maximum(means(effects**2) - means(effects) ** 2, overall)
    counts = {"n_genes": n_known.astype(np.int64), "n_up": n_up.astype(np.int64)}
    return found.widened(spread / sizes), counts


def _top_genes(members: sp.csr_array, names: np.ndarray, of_genes: np.ndarray, of_sets: np.ndarray) -> np.ndarray:
    """Contrasts by sets: those of its genes that moved furthest in its direction."""
    top = np.empty(of_sets.shape, object)
    for (contrast, one), effect in np.ndenumerate(of_sets):
        genes = members.indices[members.indptr[one] : members.indptr[one + 1]]
        moves = of_genes[contrast, genes] * np.sign(effect)
        furthest = np.argsort(-moves)[:N_TOP_GENES]
        top[contrast, one] = ", ".join(names[genes[furthest[moves[furthest] > 0]]])
    return top
