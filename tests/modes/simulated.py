"""Counts with planted programs, and short ways to run steps on them."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

import cytokey as ck

GENES = [f"G{number}" for number in range(400)]
SETS = {"common": GENES[:40], "rare": GENES[40:80], "inner": GENES[80:120], "idle": GENES[120:160]}


def planted(n_cells=2000, seed=0, rare_share=0.02, depth_spread=0.5):
    """Half the genes of each set but `idle` rise in the cells that obs marks. `inner` occurs in kind "a" only."""
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"kind": rng.choice(["a", "b"], n_cells)}, index=[f"c{i}" for i in range(n_cells)])
    obs["common"] = rng.random(n_cells) < 0.3
    obs["rare"] = rng.permutation(n_cells) < rare_share * n_cells
    obs["inner"] = (obs["kind"] == "a") & (rng.random(n_cells) < 0.3)
    rates = rng.lognormal(-0.5, 0.7, len(GENES)) * rng.gamma(5, 1 / 5, (n_cells, len(GENES)))
    rates[:, 200:] *= 5
    for start, name in zip((0, 40, 80), SETS, strict=False):
        rates[obs[name], start : start + 20] *= 6
    counts = rng.poisson(rates * rng.lognormal(0, depth_spread, (n_cells, 1)))
    return AnnData(sp.csr_matrix(counts.astype(np.int32)), obs, pd.DataFrame(index=GENES))


def pipeline(**steps):
    return {"kind": "pipeline", "format": 1, "name": "test", "steps": steps}


def run_modes(adata, sets=SETS, *, seed=0, threads=1, **fields):
    step = {"do": "modes", "gene_sets": {"sets": sets}, **fields}
    return ck.run(adata, pipeline(modes=step), seed=seed, threads=threads).steps["modes"]


def activities(adata, sets=SETS, **fields):
    return run_modes(adata, sets, **fields).obsm("modes")


def auc(values, truth):
    ranks, n_true = pd.Series(np.asarray(values)).rank()[np.asarray(truth)], np.sum(truth)
    return (ranks.mean() - (n_true + 1) / 2) / (len(values) - n_true)
