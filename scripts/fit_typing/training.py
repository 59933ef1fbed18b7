"""Fits a network by gradient descent. scikit-learn's cannot let a varying number of types compete."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from cytokey.steps.typing.refined.network import Network
from scripts.fit_typing.examples import Examples
from scripts.fit_typing.studies import Study

PROFILES_WEIGHT = 0.5
"""Of a study of which there are only profiles, against any other."""

UNLISTED_WEIGHT = 0.3
"""Of each cell's second part in the evidence's loss: with its own type taken off the list, none should be left."""

N_STEPS, BATCH, LEARNING_RATE = 4000, 384, 0.01


@dataclass(frozen=True)
class Table:
    """All examples. A cell's types are padded to the most that any has."""

    names: tuple[str, ...]

    signs: np.ndarray
    """A row for each type of each cell."""

    row_of: np.ndarray
    """Cells by types: the row of `signs`, or -1."""

    is_right: np.ndarray
    about: pd.DataFrame

    @classmethod
    def of(cls, examples: list[tuple[Study, list[Examples]]]) -> "Table":
        parts, about = [part for _, of_study in examples for part in of_study], []
        for study, of_study in examples:
            cells = pd.concat([part.about for part in of_study])
            # A study with many classes says more than one with few, but not in proportion.
            scale = (PROFILES_WEIGHT if study.species else 1) / cells["weight"].sum() ** 0.5
            about.append(cells.assign(weight=cells["weight"] * scale, fold=study.fold))
        width = max(part.is_right.shape[1] for part in parts)

        def padded(values: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            return np.vstack([np.pad(values(p.is_right), ((0, 0), (0, width - p.is_right.shape[1]))) for p in parts])

        exists, signs = padded(np.ones_like), np.vstack([part.signs.reshape(-1, len(part.names)) for part in parts])
        row_of = np.where(exists, np.cumsum(exists).reshape(exists.shape) - 1, -1)
        return cls(parts[0].names, signs, row_of, padded(np.copy), pd.concat(about))


Gradient = Callable[[Table, np.ndarray, np.ndarray], np.ndarray]
"""Of a loss by the log-odds, given these cells and their log-odds."""


def evidence_gradient(table: Table, cells: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Cross-entropy of a choice among the types and "none of these", whose log-odds are 0."""
    odds, is_right = np.exp(log_odds.clip(-30, 30)) * (table.row_of[cells] >= 0), table.is_right[cells]
    right, wrong, is_listed = odds * is_right, odds * ~is_right, is_right.any(axis=1, keepdims=True)

    def shares(odds: np.ndarray, rest: np.ndarray | int) -> np.ndarray:
        return odds / (odds.sum(axis=1, keepdims=True) + rest)

    return shares(odds, 1) - shares(right, ~is_listed) + UNLISTED_WEIGHT * is_listed * shares(wrong, 1)


def verdict_gradient(table: Table, cells: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Cross-entropy of the call's final probability. A mistake that the classifier itself doubted costs less."""
    verdict, about = expit(log_odds), table.about
    sure = np.where(about["is_listed"].to_numpy()[cells], about["probability"].to_numpy()[cells].clip(0, 0.98), 1)[
        :, None
    ]
    return np.where(table.is_right[cells], verdict - 1, sure * verdict * (1 - verdict) / (1 - sure * verdict + 1e-7))


def trained(table: Table, gradient: Gradient, n_sums: int, decay: float, left_out: int | None) -> Network:
    """By Adam on standardised signs, without the fold `left_out`."""
    rng, chances = np.random.default_rng(0), table.about["weight"].to_numpy() * (table.about["fold"] != left_out)
    batches = rng.choice(len(chances), (N_STEPS, BATCH), p=chances / chances.sum())
    seen = table.row_of[batches[:100]]
    means, scales = table.signs[seen[seen >= 0]].mean(axis=0), table.signs[seen[seen >= 0]].std(axis=0) + 1e-3

    weights = rng.normal(0, 0.5 / len(table.names) ** 0.5, (len(table.names), n_sums + 1)).astype(np.float32)
    offsets, gains = rng.normal(0, 0.5, n_sums + 1).astype(np.float32), np.full(n_sums + 1, 0.3, np.float32)
    gains[0] = 0
    parameters = [weights, offsets, gains]
    drifts, squares = ([np.zeros_like(values) for values in parameters] for _ in range(2))
    for step, cells in enumerate(batches, 1):
        exists = table.row_of[cells] >= 0
        signs = (table.signs[table.row_of[cells][exists]] - means) / scales
        saturated, log_odds = np.tanh(sums := signs @ weights + offsets), np.zeros(exists.shape, np.float32)
        log_odds[exists] = sums[:, 0] + saturated @ gains
        by_odds = (gradient(table, cells, log_odds)[exists] / BATCH).astype(np.float32)
        by_sums = by_odds[:, None] * gains * (1 - saturated**2)
        by_sums[:, 0] = by_odds
        slopes = signs.T @ by_sums + decay * weights, by_sums.sum(axis=0), by_odds @ saturated + decay * gains
        rate = LEARNING_RATE * min(1, 2 * (1 - step / N_STEPS) + 0.02)
        for values, slope, drift, square in zip(parameters, slopes, drifts, squares, strict=True):
            drift += 0.1 * (slope - drift)
            square += 0.01 * (slope**2 - square)
            values -= rate * drift / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        gains[0] = 0
    return Network(table.names, weights / scales[:, None], offsets - (means / scales) @ weights, gains)
