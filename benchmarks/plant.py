"""Plant real dissociated cells in a simulated tissue, so that each cell's true type and spill-over are known.

Usage: python -m benchmarks.plant CELLS.h5ad PANEL.h5ad N_CELLS OUT.h5ad [SEED]

Types lie in smooth patches, with some cells scattered among others. Each place takes a real cell of its type, cut to
the panel's genes and thinned to an imaging platform's depth. Then each cell hands a random part of its transcripts to
its six nearest neighbours, mostly to one or two of them, and a flat background is added.

obs["label"] is the true type, obs["spill"] the share of a cell's counts that came from neighbours of other types, and
layers["own"] the counts that are its own. This is a simulation: a gain here must also show on real slides.
"""

import sys

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

CELL_WIDTH = 12.0


def layout(n_cells: int, shares: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each place's coordinates and type."""
    side = int(np.ceil(np.sqrt(n_cells)))
    places = np.indices((side, side)).reshape(2, -1).T[:n_cells]
    fields = np.stack(
        [gaussian_filter(rng.normal(size=(side, side)), 4, mode="wrap").ravel()[:n_cells] for _ in shares]
    )
    liking = 2 * (fields / fields.std(axis=1, keepdims=True)).T + np.log(shares) + rng.gumbel(size=fields.T.shape)
    return CELL_WIDTH * (places + rng.uniform(-0.35, 0.35, places.shape)), liking.argmax(axis=1)


def plant(
    cells: ad.AnnData, panel: pd.Index, n_cells: int, seed: int = 0, depth: int = 200, spill: float = 0.25
) -> ad.AnnData:
    rng = np.random.default_rng(seed)
    cells = cells[:, ~cells.var_names.duplicated() & cells.var_names.str.upper().isin(panel.str.upper())]
    sizes = cells.obs["label"].value_counts().loc[lambda n: n >= 30]
    xy, kind = layout(n_cells, np.sqrt(sizes.to_numpy() / sizes.sum()), rng)
    members = [np.flatnonzero(cells.obs["label"] == label) for label in sizes.index]
    source = np.array([rng.choice(members[k]) for k in kind])

    counts = sp.coo_matrix(sp.csr_matrix(cells.X)[source])
    kept = rng.binomial(counts.data.astype(int), min(1, depth / np.median(np.bincount(counts.row, counts.data))))
    home, gene = np.repeat(counts.row, kept), np.repeat(counts.col, kept)

    neighbours = KDTree(xy).query(xy, 7)[1][:, 1:]
    leak = rng.beta(4 * spill, 4 * (1 - spill), n_cells) if spill else np.zeros(n_cells)
    routes = rng.dirichlet(np.full(6, 0.5), n_cells).cumsum(axis=1)[:, :-1]
    moved = rng.random(len(home)) < leak[home]
    found = np.where(moved, neighbours[home, (rng.random((len(home), 1)) > routes[home]).sum(axis=1)], home)

    def tally(rows: np.ndarray, columns: np.ndarray) -> sp.csr_matrix:
        return sp.csr_matrix((np.ones(len(rows), np.int32), (rows, columns)), shape=(n_cells, cells.n_vars))

    n_background = len(home) // 20
    total = tally(found, gene) + tally(
        rng.integers(n_cells, size=n_background), rng.integers(cells.n_vars, size=n_background)
    )
    obs = pd.DataFrame(index=[f"cell{i}" for i in range(n_cells)])
    obs["label"] = pd.Categorical(sizes.index.astype(str)[kind])
    obs["spill"] = np.bincount(found[kind[found] != kind[home]], minlength=n_cells) / np.maximum(
        np.ravel(total.sum(axis=1)), 1
    )
    own = tally(home[~moved], gene[~moved])
    return ad.AnnData(
        total, obs=obs, var=pd.DataFrame(index=cells.var_names), obsm={"spatial": xy}, layers={"own": own}
    )


if __name__ == "__main__":
    cells, panel, n_cells, target, *seed = sys.argv[1:]
    plant(ad.read_h5ad(cells), ad.read_h5ad(panel).var_names, int(n_cells), *map(int, seed)).write_h5ad(target)
