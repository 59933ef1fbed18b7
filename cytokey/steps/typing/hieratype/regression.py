"""The regressions behind metagenes: their responses, their design, and the small solvers."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.numerics import moments
from cytokey.engine.sparse import dense_product, dense_rows, dot
from cytokey.engine.threads import kernel, map_slices
from cytokey.steps.typing.nodes import MarkerCounts

CLIP_SDS = 10

TOLERANCE = 1e-7

MAX_UPDATES = 10**9
"""For one problem: thousands of sweeps for a usual level, and some fifty for the widest allowed."""


@dataclass(frozen=True, eq=False)
class Responses:
    """Residuals, clipped above and then z-scored. A protein is only z-scored."""

    columns: np.ndarray
    """Distinct columns of `MarkerCounts`."""

    ceilings: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def fit(
        cls, markers: MarkerCounts, columns: np.ndarray, cells: Cells, rows: np.ndarray, weights: np.ndarray
    ) -> "Responses":
        residuals = _residuals(markers, columns, cells, rows)
        means, deviations = moments(residuals, weights)
        ceilings = np.where(markers.is_protein[columns], np.inf, means + CLIP_SDS * deviations).astype(np.float32)
        return cls(columns, ceilings, *moments(np.minimum(residuals, ceilings, out=residuals), weights))

    def of(self, markers: MarkerCounts, cells: Cells) -> np.ndarray:
        def standardise(rows: slice) -> None:
            values = _residuals(markers, self.columns, cells, np.arange(rows.start, rows.stop))
            np.minimum(values, self.ceilings, out=values)
            values -= self.means
            np.divide(values, self.deviations, out=responses[rows])

        markers.values(cells)  # Once, before the threads ask for it.
        responses = np.empty((len(cells), len(self.columns)), np.float32)
        map_slices(standardise, len(cells))
        return responses


@dataclass(frozen=True, eq=False)
class Design:
    """The columns `[W Y, W X, X]`: neighbours' responses, neighbours' markers, and a cell's own markers."""

    values: sp.csr_array

    columns: np.ndarray
    """The columns of `values` that make up X."""

    responses: np.ndarray
    links: sp.csr_array

    def regress(
        self, rows: np.ndarray, weights: np.ndarray, response_of: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Solve each regression on the weighted rows. Returns coefficients, the columns' sizes, and fitted values."""
        roots = np.sqrt(weights / max(weights.sum(), 1e-30), dtype=np.float32)[:, None]

        def accumulate(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            links = self.links[rows[part]]
            weighted = np.hstack(
                [
                    links @ self.responses,
                    dense_product(links, self.values, self.columns),
                    dense_rows(self.values, rows[part], self.columns),
                ]
            )
            weighted *= roots[part]
            return weighted, weighted.T @ weighted, (self.responses[rows[part]] * roots[part]).T @ weighted

        parts, grams, targets = zip(*map_slices(accumulate, len(rows), 1024), strict=True)
        gram, target = (np.array(sums).sum(axis=0, dtype=np.float64) for sums in (grams, targets))
        solution = signed_least_squares(gram, target[response_of], signs, TOLERANCE).astype(np.float32)
        fitted = np.concatenate([part @ solution.T for part in parts]) / roots
        return solution, np.sqrt(np.diag(gram)), fitted

    def split(self, solution: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rewrite fitted values as `values @ own + links @ lagged`, which never forms W X."""
        n_responses = self.responses.shape[1]
        own, by_neighbours = np.zeros((2, self.values.shape[1], len(solution)), np.float32)
        by_neighbours[self.columns], own[self.columns] = np.split(solution[:, n_responses:].T, 2)
        lagged = dot(self.values, by_neighbours)
        lagged += self.responses @ solution[:, :n_responses].T
        return own, lagged


def signed_least_squares(gram: np.ndarray, targets: np.ndarray, signs: np.ndarray, tolerance: float) -> np.ndarray:
    """Solve several least-squares problems on one design, each with its own signs: 1, -1, or 0 to leave a column out.

    `gram` is X'X. `targets` (X'y), `signs` and the result have one row for each problem. A problem is solved once a
    sweep lowers its sum of squares by less than `tolerance`. scipy's `nnls` would factor the design anew for each.
    """
    lengths = np.sqrt(np.diag(gram))
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    correlations = (gram * inverse * inverse[:, None]).astype(np.float32)
    gradients = np.ascontiguousarray(targets * inverse, dtype=np.float32)
    signs, solutions = np.ascontiguousarray(signs, dtype=np.float32), np.zeros_like(gradients)
    map_slices(
        lambda rows: _descend(correlations, gradients[rows], signs[rows], tolerance, solutions[rows]), len(signs), 4
    )
    return solutions * inverse


@kernel
def _descend(
    correlations: np.ndarray, gradients: np.ndarray, signs: np.ndarray, tolerance: float, solutions: np.ndarray
) -> None:
    for problem in range(len(signs)):
        gradient, sign, solution = gradients[problem], signs[problem], solutions[problem]
        for _ in range(MAX_UPDATES // max(len(sign), 700) ** 2):
            gain = 0.0
            for column in range(len(sign)):
                moved = solution[column] + gradient[column]
                step = (moved if moved * sign[column] > 0 else np.float32(0)) - solution[column]
                if step != 0:
                    gain += step * step
                    solution[column] += step
                    row = correlations[column]
                    for other in range(len(gradient)):
                        gradient[other] -= step * row[other]
            if gain < tolerance:
                break


def variance_components(observed: np.ndarray, fitted: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, `tau2` and `alpha` of `observed ~ N(fitted, tau2 + alpha |fitted|)`, by Fisher scoring."""
    if not len(weights):
        return np.ones(observed.shape[1], np.float32), np.zeros(observed.shape[1], np.float32)
    squares, sizes = np.square(observed - fitted), np.abs(fitted)
    weights = (weights / weights.sum()).astype(np.float32)
    floor = np.maximum(1e-4 * (weights @ squares), 1e-9)
    tau2, alpha = np.maximum(weights @ squares, floor), np.zeros(observed.shape[1], np.float32)
    for _ in range(12):
        precision = 1 / np.square(tau2 + alpha * sizes)
        by_size = precision * sizes
        total, first, second = weights @ precision, weights @ by_size, weights @ (by_size * sizes)
        plain, crossed = weights @ (precision * squares), weights @ (by_size * squares)
        slope = (crossed - first * plain / total) / np.maximum(second - first**2 / total, 1e-20)
        intercept = np.maximum((plain - np.maximum(slope, 0) * first) / total, floor)
        slope = np.maximum((crossed - intercept * first) / np.maximum(second, 1e-20), 0)
        # Half steps keep the iteration from oscillating where one component nearly vanishes.
        tau2, alpha = (tau2 + intercept) / 2, (alpha + slope) / 2
    return tau2, alpha


def non_negative_axes(covariance: np.ndarray, belongs: np.ndarray) -> np.ndarray:
    """For each column of `belongs`, the unit vector of most variance that is non-negative, and zero outside it."""
    axes = belongs.astype(np.float64)
    for _ in range(60):
        # Adding the axis itself moves no eigenvector, and keeps a direction without variance from vanishing.
        axes = np.maximum(covariance @ axes + 1e-3 * axes, 0) * belongs
        axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-30)
    return axes


def _residuals(markers: MarkerCounts, columns: np.ndarray, cells: Cells, rows: np.ndarray) -> np.ndarray:
    """(C - t f) / sqrt(t f) up to a constant, from the scaled counts X = C mean(t) / t."""
    values = dense_rows(markers.values(cells), rows, columns)
    is_protein = markers.is_protein[columns]
    proteins = values[:, is_protein]
    expected = (markers.counts.shares(markers.features[columns]) * markers.counts.mean_total).astype(np.float32)
    inverse_roots = np.divide(1, np.sqrt(np.abs(expected)), out=np.zeros_like(expected), where=expected > 0)
    batch = cells.batch[rows] if len(expected) > 2 else -1
    values -= expected[batch]
    values *= inverse_roots[batch]
    values *= np.sqrt(cells.totals[rows], dtype=np.float32)[:, None]
    values[:, is_protein] = proteins
    return values
