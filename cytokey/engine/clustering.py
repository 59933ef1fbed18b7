"""A small k-means, for starting mixtures and for mapping where cells are dense."""

import numpy as np


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and the squared distance to it."""
    closeness = points @ centres.T
    closeness -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    nearest = closeness.argmax(axis=1)
    gaps = points - centres[nearest]
    return nearest, np.einsum("ij,ij->i", gaps, gaps)


def kmeans(points: np.ndarray, n_centres: int, rng: np.random.Generator, n_rounds: int = 4) -> np.ndarray:
    """Up to `n_centres` centres: k-means++ seeds, and then a few rounds of Lloyd's algorithm."""
    lengths = np.einsum("ij,ij->i", points, points)
    seeds: list[int] = []
    distances = np.ones(len(points))
    while len(seeds) < n_centres and (cumulative := np.cumsum(distances))[-1] > 0:
        seed = int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))
        to_seed = np.maximum(lengths - 2 * (points @ points[seed]) + lengths[seed] * (1 - 1e-5), 0)
        distances = np.minimum(distances, to_seed) if seeds else to_seed.astype(np.float64)
        seeds.append(seed)
    centres = points[seeds]
    for _ in range(n_rounds):
        nearest, _ = nearest_centres(points, centres)
        sizes = np.bincount(nearest)
        sums = np.stack([np.bincount(nearest, column) for column in points.T], axis=1)
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(points.dtype)
    return centres
