"""Whether `compare` finds what is there and nothing else, and how long it takes.

Usage: python -m benchmarks.compare [null] [halved] [spill] [speed]

null     All 35 ways to split eight untreated donors four against four. Nothing differs.
halved   Each donor's cells are split at random, and one half loses half of its cells of one of the authors' labels.
spill    Eight planted slides of blood cells. On four, the myeloid cells alone had interferon.
speed    A million typed cells in 100 samples, with Hallmark.
"""

import sys
import time
import warnings
from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA
from benchmarks.plant import plant
from cytokey.spec.hierarchy import lineage

HALVED = {
    "CD4 T cells": "cd4t", "CD14+ Monocytes": "classical", "B cells": "bcell", "CD8 T cells": "cd8t", "NK cells": "nk",
    "FCGR3A+ Monocytes": "nonclassical",
}  # fmt: skip
N_TRIALS = 20


def donors() -> ad.AnnData:
    return ck.run(ad.read_h5ad(DATA / "pbmc_kang_donors.h5ad"), "blood").adata


def null() -> None:
    adata, rows = donors(), []
    first, *others = adata.obs["batch"].unique()
    for three in combinations(others, 3):
        adata.obs["side"] = adata.obs["batch"].isin([first, *three])
        found = ck.compare(adata, "side", samples="batch", gene_sets="hallmark")
        tables = {name: found.tables[name] for name in ("shares", "states", "pathways", "genes")}
        rows.append(
            {(name, "splits with a finding"): (table["p_adjusted"] < 0.05).any() for name, table in tables.items()}
            | {(name, "p below 0.05"): (table["p"].dropna() < 0.05).mean() for name, table in tables.items()}
        )
    print(pd.DataFrame(rows).mean().set_axis(pd.MultiIndex.from_tuples(rows[0])).unstack().round(3))


def halved() -> None:
    adata, rng, rows = donors(), np.random.default_rng(0), []
    parents = adata.uns["cytokey"]["types"]["parent"].to_dict()
    for by in ("label", "call"):
        for label, type_id in HALVED.items():
            below = [one for one in parents if type_id in lineage(one, parents)]
            is_hit = adata.obs["label"] == label if by == "label" else adata.obs["cytokey"].isin(below)
            for _ in range(N_TRIALS):
                adata.obs["side"] = rng.choice(["control", "treated"], adata.n_obs)
                is_treated = adata.obs["side"] == "treated"
                is_kept = ~(is_hit & is_treated & (rng.random(adata.n_obs) < 0.5))
                is_dropped = is_treated & (adata.obs["batch"] == rng.choice(adata.obs["batch"].unique()))
                whole, fewer = (
                    ck.compare(adata[kept], "side", pairs="batch").shares.query("p_adjusted < 0.05").set_index("type")
                    for kept in (is_kept, is_kept & ~is_dropped)
                )
                rows.append({
                    "by": by, "type": type_id, "found": type_id in whole.index,
                    "less one sample": type_id in fewer.index,
                    "another branch": len(whole.index.difference([*below, *lineage(type_id, parents)])) > 0,
                    "starts there": whole["starts_at"].get(type_id) == type_id, "effect": whole["effect"].get(type_id),
                })  # fmt: skip
    print(pd.DataFrame(rows).groupby(["by", "type"], sort=False).mean(numeric_only=True).round(2).to_string())


def spill() -> None:
    cells, panel = ad.read_h5ad(DATA / "pbmc_kang_stim.h5ad"), ad.read_h5ad(DATA / "cosmx_nsclc.h5ad").var_names
    is_myeloid, is_treated = cells.obs["label"].isin(["CD14 Mono", "CD16 Mono", "DC"]), cells.obs["batch"] == "STIM"
    slides = [plant(cells[is_treated == (is_myeloid & bool(seed % 2))].copy(), panel, 4000, seed) for seed in range(8)]
    adata = ad.concat(slides, label="sample", index_unique="-")
    adata.obs["side"] = adata.obs["sample"].astype(int) % 2
    for spatial in (False, True):
        ck.run(adata, "blood", spatial=spatial)
        found = ck.compare(adata, "side", samples="sample", gene_sets="hallmark").pathways.query("p_adjusted < 0.05")
        print(f"With{'' if spatial else 'out'} coordinates:\n{found[['type', 'gene_set', 'effect']].round(2)}")


def speed() -> None:
    rng = np.random.default_rng(0)
    for name, hierarchy in (("cosmx_nsclc", "tissue"), ("pbmc3k", "blood")):
        typed = ck.run(ad.read_h5ad(DATA / f"{name}.h5ad"), hierarchy).adata
        for order in ("by sample", "shuffled"):
            adata = typed[rng.integers(typed.n_obs, size=1_000_000)].copy()
            sample = np.arange(adata.n_obs) // 10_000 if order == "by sample" else rng.integers(100, size=adata.n_obs)
            adata.obs = adata.obs.assign(sample=sample, donor=sample // 2, side=sample % 2)
            start = time.perf_counter()
            ck.compare(adata, "side", samples="sample", pairs="donor", gene_sets="hallmark")
            print(
                f"{name}, {adata.n_vars:,} genes, {adata.X.nnz:,} entries, {order}: {time.perf_counter() - start:.1f} s"
            )
            del adata


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (null, halved, spill, speed):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
