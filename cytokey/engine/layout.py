"""A quick map of cells that have no coordinates."""

import numpy as np

from cytokey.engine.nearest import Regions

N_ANCHORS = 4000
_N_NEIGHBOURS = 10
_N_REPELLERS = 6
_N_ROUNDS = 200
_MOST_DIMENSIONS = 30


def neighbour_layout(scores: np.ndarray) -> np.ndarray:
    """Positions at which cells with like scores lie together. The first rows are laid out, and the rest join them.

    It follows UMAP's forces on a sample. umap-learn compiles for longer than a whole plot may take.
    """
    rng = np.random.default_rng(0)
    centred = np.asarray(scores, np.float32) - scores[:N_ANCHORS].mean(axis=0, dtype=np.float32)
    axes = np.linalg.svd(centred[:N_ANCHORS], full_matrices=False)[2][:_MOST_DIMENSIONS]
    points = np.ascontiguousarray(centred @ axes.T)
    anchors = points[:N_ANCHORS]
    start = np.pad(anchors[:, :2], [(0, 0), (0, max(2 - anchors.shape[1], 0))])
    if len(anchors) <= _N_NEIGHBOURS:
        return start
    # As complex numbers, positions take half as many array operations.
    noise = rng.normal(0, 0.05, start.shape)
    places = ((4 * start / max(start.std(), 1e-9) + noise) @ [1, 1j]).astype(np.complex64)
    search = Regions.of(anchors)
    _settle(places, search.nearest(anchors, _N_NEIGHBOURS + 1)[0][:, 1:], rng)
    if len(points) > N_ANCHORS:
        nearest = places[search.nearest(points[N_ANCHORS:], 3)[0]]
        # An anchor far from the nearest one lies on another island, and would drag the cell into the gap.
        weights = rng.random(nearest.shape) * (np.abs(nearest - nearest[:, :1]) < 1)
        joined = (weights * nearest).sum(axis=1) / weights.sum(axis=1)
        places = np.concatenate([places, joined + rng.normal(0, 0.06, (len(joined), 2)) @ [1, 1j]])
    return np.column_stack([places.real, places.imag])


def _settle(places: np.ndarray, neighbours: np.ndarray, rng: np.random.Generator) -> None:
    """Pull neighbours together, and push random pairs apart."""
    n_cells, ends = len(places), neighbours.ravel()
    for rate in np.linspace(0.5, 0.01, _N_ROUNDS):
        gaps = places[neighbours] - places[:, None]
        pulls = gaps / (1 + gaps.real**2 + gaps.imag**2)
        reactions = np.bincount(ends, pulls.real.ravel(), n_cells) + 1j * np.bincount(ends, pulls.imag.ravel(), n_cells)
        gaps = places[:, None] - places[rng.integers(n_cells, size=(n_cells, _N_REPELLERS))]
        squares = gaps.real**2 + gaps.imag**2
        pushes = gaps / ((0.02 + squares) * (1 + squares))
        places += rate * (0.3 * (pulls.sum(axis=1) - reactions) + 3 * pushes.sum(axis=1))
