"""Grow a real data set to any number of cells, for timing.

Usage: python -m benchmarks.enlarge IN.h5ad N_CELLS OUT.h5ad [SEED]

Each new cell takes half the counts of a real cell and half those of one of its 15 nearest
neighbours, so depth, sparsity and cluster shapes stay realistic and no two cells are equal.
The result is good for time and memory. It says nothing about accuracy.
"""

import sys

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize


def half_of(counts: sp.csr_matrix, rng: np.random.Generator) -> sp.csr_matrix:
    counts.data = rng.binomial(counts.data, 0.5).astype(np.int32)
    return counts


def enlarge(real: ad.AnnData, n_cells: int, seed: int = 0) -> ad.AnnData:
    rng = np.random.default_rng(seed)
    counts = sp.csr_matrix(real.X, dtype=np.int32)
    embedding = TruncatedSVD(30, random_state=0).fit_transform(normalize(counts, "l1").sqrt())
    near = NearestNeighbors(n_neighbors=15).fit(embedding).kneighbors(return_distance=False)
    first = rng.integers(real.n_obs, size=n_cells)
    second = near[first, rng.integers(15, size=n_cells)]
    blocks = [slice(start, start + 20_000) for start in range(0, n_cells, 20_000)]
    grown = sp.vstack([half_of(counts[first[b]], rng) + half_of(counts[second[b]], rng) for b in blocks])
    obs = pd.DataFrame(real.obs.iloc[first]).set_axis([f"cell{i}" for i in range(n_cells)])
    return ad.AnnData(grown.tocsr(), obs=obs, var=real.var)


if __name__ == "__main__":
    source, n_cells, target, *seed = sys.argv[1:]
    enlarge(ad.read_h5ad(source), int(n_cells), *map(int, seed)).write_h5ad(target)
