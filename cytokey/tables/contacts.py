"""Which cells touch, and how often two labels do, against a permutation of the labels within each slide."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from scipy.special import gammainc, gammaincc

from cytokey.engine.significance import adjusted
from cytokey.engine.space import N_TOUCHING, Space
from cytokey.errors import DataError
from cytokey.results import is_cell
from cytokey.results.places import SPATIAL, coordinates, slides_of
from cytokey.steps.niches.result import POOLED
from cytokey.tables.grouping import Groups, long_table

MOST_GROUPS = 300


@dataclass(frozen=True, eq=False)
class Contacts:
    """The physical graph of all of an AnnData's cells."""

    space: Space
    slides: pd.Series
    n_neighbours: int = N_TOUCHING

    @classmethod
    def of(cls, adata: AnnData, key: str, slide: str | None = None, n_neighbours: int = N_TOUCHING) -> "Contacts":
        if not (isinstance(n_neighbours, int | np.integer) and 1 <= n_neighbours <= 200):
            raise DataError(f"n_neighbours={n_neighbours!r} is no number of cells. Give one from 1 to 200.")
        positions = coordinates(adata, SPATIAL, with_depth=True)[0]
        slides = slides_of(adata, key, positions, slide)
        space = Space.of(np.where(is_cell(adata, key)[:, None], positions, np.nan), slides.cat.codes.to_numpy())
        if space is None:
            raise DataError(f"Neighbours need coordinates. Put each cell's x and y in obsm[{SPATIAL!r}].")
        return cls(space, slides, int(n_neighbours))

    @cached_property
    def links(self) -> sp.csr_array:
        """Two cells touch if either is among the other's nearest."""
        nearest = self.space.links(self.n_neighbours).sorted_indices()
        return nearest.maximum(nearest.T)

    def enrichment(self, adata: AnnData, column: str) -> pd.DataFrame:
        """The rows of all slides together, and then those of each, if there are several."""
        groups = Groups.of(adata, column, ~np.isnan(self.space.positions[:, 0]), MOST_GROUPS)
        pooled, tables = np.zeros((3, len(groups.names), len(groups.names))), []
        for name, links, codes in self._by_slide(groups.codes):
            present, own = np.unique(codes, return_inverse=True)
            moments = permutation_moments(links, own)
            pooled[:, present[:, None], present] += moments
            # A slide of the user's may bear the word for all of them.
            tables.append(_tested(f"slide {name}" if name == POOLED else name, groups.names[present], *moments))
        return pd.concat([_tested(POOLED, groups.names, *pooled), *tables * (len(tables) > 1)], ignore_index=True)

    def _by_slide(self, codes: np.ndarray) -> Iterator[tuple[str, sp.csr_array, np.ndarray]]:
        """Each slide's name, and the links and labels of its cells that have one."""
        labelled = np.flatnonzero(codes >= 0)
        for name, rows in pd.Series(labelled).groupby(self.slides.array[labelled], observed=True):
            cells = rows.to_numpy()
            yield name, self.links if len(cells) == len(codes) else self.links[cells][:, cells], codes[cells]


def permutation_moments(links: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The links from each label to each other, and their exact mean and variance over all permutations of the labels.

    `links` is symmetric. The variance sums over pairs of links, by how many cells the two have in common.
    """
    sizes, degrees = np.bincount(labels).astype(np.float64), np.diff(links.indptr)
    pairs = np.repeat(labels, degrees) * len(sizes) + labels[links.indices]
    observed = np.bincount(pairs, minlength=len(sizes) ** 2).reshape(len(sizes), -1)

    def chance(n_first: int, n_second: int) -> np.ndarray:
        """That so many distinct cells have the row's label, and so many others the column's."""
        first, second = (_ordered_draws(sizes, n_cells) for n_cells in (n_first, n_second))
        return np.outer(first, second) / max(_ordered_draws(sizes.sum(), n_first + n_second), 1)

    n_links, n_forks = float(links.nnz), float(degrees @ (degrees - 1.0))
    n_apart = n_links**2 - 2 * n_links - 4 * n_forks
    mean = n_links * chance(1, 1)
    square = mean + n_forks * (chance(1, 2) + chance(2, 1)) + n_apart * chance(2, 2)
    two, three, four = (chance(n_cells, 0)[:, 0] for n_cells in (2, 3, 4))
    np.fill_diagonal(mean, n_links * two)
    np.fill_diagonal(square, 2 * n_links * two + 4 * n_forks * three + n_apart * four)
    variance = square - mean**2
    return np.stack([observed, mean, np.where(variance > 1e-14 * square, variance, 0)])


def _ordered_draws(size: np.ndarray, n_drawn: int) -> np.ndarray:
    return np.prod(np.subtract.outer(size, np.arange(n_drawn)).clip(0), axis=-1)


def _tested(slide: str, names: pd.Index, observed: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> pd.DataFrame:
    variance = np.where(variance > 0, variance, np.nan)
    # The tails of a Poisson count with this mean and variance. A normal's would make much of one link of rare types.
    count, rate = observed * mean / variance, mean**2 / variance
    p_values = np.minimum(2 * np.minimum(gammainc(count, rate), gammaincc(count + 1, rate)), 1)
    each_pair, p_adjusted = np.triu_indices(len(names)), np.empty_like(p_values)
    p_adjusted[each_pair] = p_adjusted.T[each_pair] = adjusted(p_values[each_pair])
    table = long_table(
        names.astype(str),
        names.astype(str),
        ("group", "neighbour"),
        observed=observed.astype(np.int64),
        expected=mean,
        log2_ratio=np.log2((observed + 1) / (mean + 1)),
        z_score=(observed - mean) / np.sqrt(variance),
        p_value=p_values,
        p_adjusted=p_adjusted,
    )
    table.insert(0, "slide", slide)
    return table
