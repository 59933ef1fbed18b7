"""Bounded samples that can stand for all cells."""

import numpy as np


def inclusion_probabilities(priority: np.ndarray, size: float) -> np.ndarray:
    """Probabilities in proportion to `priority`, capped at 1, that sum to `size` if there are enough cells."""
    if np.count_nonzero(priority) <= size:
        return (priority > 0).astype(np.float64)
    certain = np.zeros(len(priority), bool)
    while True:
        rest = priority.sum(where=~certain, dtype=np.float64)
        probabilities = priority * ((size - certain.sum()) / max(rest, 1e-300))
        newly_certain = ~certain & (probabilities > 1)
        if not newly_certain.any():
            return np.where(certain, 1, probabilities)
        certain |= newly_certain


def draw(priority: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw about `size` cells, favouring those of high priority and never those of none.

    Returns their ascending positions, and how many cells each stands for. Up to `size`, all are taken.
    """
    probabilities = inclusion_probabilities(priority, size)
    rows = np.flatnonzero(rng.random(len(priority)) < probabilities)
    return rows, 1 / probabilities[rows]


def balanced(groups: np.ndarray) -> np.ndarray:
    """The priority that gives each group an equal part of a sample. `groups` is cells by groups."""
    return groups @ (1 / np.maximum(groups.sum(axis=0), 1))
