"""A fixed piece of dense and sparse arithmetic, to carry the timings in README.md to another machine.

Usage: python -m benchmarks.yardstick
A peer's time here is its time in README.md, times this figure, over the yardstick's time there.
"""

import time

import numpy as np
import scipy.sparse as sp


def yardstick() -> float:
    """Return the best of three timings, in seconds."""
    rng = np.random.default_rng(0)
    dense = rng.random((2500, 2500), dtype=np.float32)
    n, k = 100_000, 40
    graph = sp.csr_matrix(
        (rng.random(n * k, dtype=np.float32), rng.integers(n, size=n * k), np.arange(n + 1) * k), shape=(n, n)
    )
    scores = rng.random((n, 64), dtype=np.float32)
    timings = []
    for _ in range(3):
        start = time.perf_counter()
        dense @ dense
        np.exp(-(graph @ (graph @ scores)) / 1000)
        graph.T.tocsr()
        timings.append(time.perf_counter() - start)
    return min(timings)


if __name__ == "__main__":
    print(f"{yardstick():.3f} s")
