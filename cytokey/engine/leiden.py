"""Leiden communities, seeded."""

import random
import threading

import numpy as np
import scipy.sparse as sp

_igraph_generator = threading.Lock()


def leiden(links: sp.coo_array, resolution: float, seed: int, n_iterations: int = 2) -> np.ndarray:
    """Each vertex's community by modularity, numbered from the largest. `links` holds each edge once."""
    import igraph

    graph = igraph.Graph(links.shape[0], list(zip(links.row.tolist(), links.col.tolist(), strict=True)))
    strengths = links.sum(axis=0) + links.sum(axis=1)
    # igraph draws from Python's global generator unless it is lent another.
    with _igraph_generator:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            # With these weights CPM is modularity, but unlike igraph's own it counts links from a vertex to itself.
            found = graph.community_leiden(
                "CPM",
                weights=links.data.tolist(),
                node_weights=strengths.tolist(),
                resolution=resolution / max(strengths.sum(), 1e-30),
                n_iterations=n_iterations,
            )
        finally:
            igraph.set_random_number_generator(random)
    membership = np.array(found.membership)
    return np.argsort(np.argsort(-np.bincount(membership), kind="stable"))[membership].astype(np.int32)
