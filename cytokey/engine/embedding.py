"""A few principal components of the variable genes, fitted on a sample and without looking at markers."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.sparse import dot, row_range, scale_rows, select_columns
from cytokey.engine.threads import map_slices

N_GENES = 2000
N_COMPONENTS = 32


@dataclass(frozen=True, eq=False)
class Embedding:
    """A linear map of log-normalised counts."""

    features: np.ndarray
    depth: float
    loadings: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, cells: Cells, rng: np.random.Generator, n_passes: int = 3) -> "Embedding":
        features = _variable_features(cells)
        depth = float(np.median(cells.totals[cells.totals > 0])) if cells.totals.any() else 1.0
        values = normalised(cells, features, depth)
        means = np.bincount(values.indices, values.data, len(features)) / len(cells)
        variances = np.bincount(values.indices, values.data**2, len(features)) / len(cells) - means**2
        scales = 1 / np.sqrt(np.maximum(variances, 0) + 0.05)
        loadings = scales[:, None] * principal_axes(values, means, scales, N_COMPONENTS, rng, n_passes)
        return cls(features, depth, loadings.astype(np.float32), (means @ loadings).astype(np.float32))

    def project(self, cells: Cells) -> np.ndarray:
        return dot(normalised(cells, self.features, self.depth), self.loadings) - self.centre


def normalised(cells: Cells, features: np.ndarray, depth: float) -> sp.csr_array:
    """log(1 + counts), with RNA counts first scaled to a total of `depth`."""
    counts, is_protein = cells.select(features), cells.columns.is_protein[features]
    values = scale_rows(counts, depth / np.maximum(cells.totals, 1e-9))
    if is_protein.any():
        np.copyto(values.data, np.maximum(counts.data, 0), where=is_protein[counts.indices])
    np.log1p(values.data, out=values.data)
    return values


def _variable_features(cells: Cells) -> np.ndarray:
    """The genes that vary most beyond Poisson noise, in that order. Proteins stand in where there is no RNA."""
    is_protein = cells.columns.is_protein
    if not cells.totals.any():
        return np.flatnonzero(is_protein) if is_protein.any() else np.arange(1)
    genes = np.flatnonzero(~is_protein)
    slots, n_cells = cells.columns.slots(genes), min(len(cells), 5000)
    rows = np.linspace(0, len(cells) - 1, n_cells).astype(np.intp)
    counts, totals = select_columns(cells.counts[rows], slots, len(genes)), cells.totals[rows]
    shares = np.bincount(counts.indices, counts.data, len(genes)) / max(totals.sum(), 1e-9)
    expected = np.repeat(totals, np.diff(counts.indptr)) * shares[counts.indices]
    deviance = np.bincount(counts.indices, counts.data * np.log(counts.data / expected), len(genes))
    ranked = np.argsort(-deviance, kind="stable")[:N_GENES]
    return genes[ranked]


def principal_axes(
    values: sp.csr_array, means: np.ndarray, scales: np.ndarray, n_axes: int, rng: np.random.Generator, n_passes: int
) -> np.ndarray:
    """The leading eigenvectors of the covariance of `values * scales`, by block Krylov iteration."""

    def times_covariance(axes: np.ndarray) -> np.ndarray:
        scaled = (axes * scales[:, None]).astype(np.float32)
        centre = (means @ scaled).astype(np.float32)

        def part(rows: slice) -> np.ndarray:
            block = row_range(values, rows)
            return block.T @ (block @ scaled - centre)

        return np.sum(map_slices(part, values.shape[0], 2048), axis=0, dtype=np.float64) * scales[:, None]

    n_features = values.shape[1]
    if n_features <= (n_passes + 1) * n_axes:
        basis = np.eye(n_features)
        images = times_covariance(basis)
    else:
        basis = np.linalg.qr(rng.standard_normal((n_features, n_axes)))[0]
        images = times_covariance(basis)
        for _ in range(n_passes):
            fresh = images[:, -n_axes:]
            for _ in range(2):  # Once is not enough where little is left outside the basis.
                fresh = np.linalg.qr(fresh - basis @ (basis.T @ fresh))[0]
            basis, images = np.hstack([basis, fresh]), np.hstack([images, times_covariance(fresh)])
    return basis @ np.linalg.eigh(basis.T @ images)[1][:, : -n_axes - 1 : -1]
