"""The small solvers behind metagenes."""

import numpy as np

from cytokey.engine.threads import kernel, map_slices

MAX_UPDATES = 10**9
"""For one problem: thousands of sweeps for a usual level, and some fifty for the widest allowed."""


def signed_least_squares(gram: np.ndarray, targets: np.ndarray, signs: np.ndarray, tolerance: float) -> np.ndarray:
    """Solve several least-squares problems on one design, each with its own signs: 1, -1, or 0 to leave a column out.

    `gram` is X'X. `targets` (X'y), `signs` and the result have one row for each problem. A problem is solved once a
    sweep lowers its sum of squares by less than `tolerance`.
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
