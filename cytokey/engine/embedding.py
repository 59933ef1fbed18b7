"""A few principal components of the variable genes, fitted on a sample and without looking at markers."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.sparse import dot, row_range, scale_rows, weighted_moments
from cytokey.engine.threads import map_slices

N_GENES = 1500
N_COMPONENTS = 32
CELLS_FOR_CHOOSING_GENES = 6000

VARIANCE_FLOOR = 0.02
"""Added to a gene's variance before scaling, so that a gene seen in a few cells cannot dominate."""

NOISE_DISCOUNT = 0.8
"""How much of the last component's variance counts as noise in all of them."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """Principal components of log-normalised counts. Cells get length 1, which takes out most of their depth."""

    features: np.ndarray
    depth: float
    loadings: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, rng: np.random.Generator, *, features: np.ndarray | None = None, n_passes: int = 3
    ) -> "Embedding":
        """Fit to these features, or else to the most variable genes."""
        features = _variable_features(cells) if features is None else features
        depth = typical_depth(cells)
        values = log_normalised(cells, features, depth)
        means, variances = weighted_moments(values, np.ones(len(cells)))
        scales = 1 / np.sqrt(variances + VARIANCE_FLOOR)
        strengths, axes = principal_axes(values, means, scales, N_COMPONENTS, rng, n_passes)
        noise = NOISE_DISCOUNT * strengths[-1] * (len(features) > 2 * N_COMPONENTS)
        loadings = scales[:, None] * axes * np.sqrt(np.clip(1 - noise / np.maximum(strengths, 1e-30), 0, 1))
        embedding = cls(features, depth, loadings.astype(np.float32), (means @ loadings).astype(np.float32))
        cells.scores[embedding] = embedding._place(values)
        return embedding

    def project(self, cells: Cells) -> np.ndarray:
        if self not in cells.scores:
            cells.scores[self] = self._place(log_normalised(cells, self.features, self.depth))
        return cells.scores[self]

    def _place(self, values: sp.csr_array) -> np.ndarray:
        points = dot(values, self.loadings) - self.centre
        points /= np.maximum(np.sqrt(np.einsum("ij,ij->i", points, points)), 1e-6)[:, None]
        return points


def typical_depth(cells: Cells) -> float:
    return float(np.median(cells.totals[cells.totals > 0])) if cells.totals.any() else 1.0


def log_normalised(cells: Cells, features: np.ndarray, depth: float) -> sp.csr_array:
    """log(1 + counts), with RNA counts first scaled to a total of `depth`."""
    values = scaled_counts(cells, features, depth)
    np.log1p(values.data, out=values.data)
    return values


def scaled_counts(cells: Cells, features: np.ndarray, depth: float) -> sp.csr_array:
    """RNA counts scaled to a total of `depth`, and proteins as they are, but not below zero."""
    counts, is_protein = cells.select(features), cells.columns.is_protein[features]
    values = scale_rows(counts, depth / np.maximum(cells.totals, 1e-9))
    if is_protein.any():
        np.copyto(values.data, np.maximum(counts.data, 0), where=is_protein[counts.indices])
    return values


def _variable_features(cells: Cells) -> np.ndarray:
    """The genes that vary most beyond Poisson noise, in that order. Proteins stand in where there is no RNA."""
    if not cells.totals.any():
        return np.flatnonzero(cells.columns.is_protein)
    if len(cells) > CELLS_FOR_CHOOSING_GENES:
        cells = cells.subset(np.linspace(0, len(cells) - 1, CELLS_FOR_CHOOSING_GENES).astype(np.intp))
    genes = np.flatnonzero(~cells.columns.is_protein)
    counts, totals = cells.select(genes), np.maximum(cells.totals, 1e-9)

    def partial_sums(rows: slice) -> np.ndarray:
        block = row_range(counts, rows)
        information = block.data * np.log(scale_rows(block, 1 / totals[rows]).data)
        return np.stack([np.bincount(block.indices, values, len(genes)) for values in (block.data, information)])

    sums, information = np.sum(map_slices(partial_sums, len(cells), 1024), axis=0)
    seen = np.flatnonzero(sums > 0)
    shares = sums[seen] / totals.sum()
    deviance = 2 * (information[seen] - sums[seen] * np.log(shares))
    # What noise alone would give, for cells of these depths.
    log_means, log_deviances = _poisson_deviance()
    depths = np.quantile(totals, np.arange(0.5, 8) / 8)
    at_depths = np.exp(np.interp(log_means[:, None] + np.log(depths / depths[-1]), log_means, log_deviances, -np.inf))
    expected = len(cells) * np.exp(np.interp(np.log(shares * depths[-1]), log_means, np.log(at_depths.mean(axis=1))))
    excess = np.where(sums[seen] >= 3, (deviance - expected) / np.sqrt(expected), -np.inf)
    return genes[seen[np.argsort(-excess, kind="stable")[:N_GENES]]]


@cache
def _poisson_deviance() -> tuple[np.ndarray, np.ndarray]:
    """A table of the log of a Poisson mean against the log of one count's expected deviance."""
    log_means, counts = np.linspace(-14, 4.5, 150), np.arange(1, 250)[:, None]
    probabilities = np.exp(counts * log_means - np.exp(log_means) - np.cumsum(np.log(counts), axis=0))
    return log_means, np.log(2 * np.sum(probabilities * counts * (np.log(counts) - log_means), axis=0))


def principal_axes(
    values: sp.csr_array, means: np.ndarray, scales: np.ndarray, n_axes: int, rng: np.random.Generator, n_passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of the scatter of `values * scales`, by block Krylov iteration."""

    def times_scatter(axes: np.ndarray) -> np.ndarray:
        scaled = (axes * scales[:, None]).astype(np.float32)
        centre = (means @ scaled).astype(np.float32)

        def part(rows: slice) -> np.ndarray:
            block = row_range(values, rows)
            return block.T @ (block @ scaled - centre)

        return np.sum(map_slices(part, values.shape[0], 2048), axis=0, dtype=np.float64) * scales[:, None]

    n_features = values.shape[1]
    if n_features <= (n_passes + 1) * n_axes:
        basis = np.eye(n_features)
        images = times_scatter(basis)
    else:
        basis = np.linalg.qr(rng.standard_normal((n_features, n_axes)))[0]
        images = times_scatter(basis)
        for _ in range(n_passes):
            fresh = images[:, -n_axes:]
            for _ in range(2):  # Once is not enough where little is left outside the basis.
                fresh = np.linalg.qr(fresh - basis @ (basis.T @ fresh))[0]
            basis, images = np.hstack([basis, fresh]), np.hstack([images, times_scatter(fresh)])
    strengths, axes = np.linalg.eigh(basis.T @ images)
    return strengths[: -n_axes - 1 : -1], basis @ axes[:, : -n_axes - 1 : -1]
