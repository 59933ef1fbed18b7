"""Measure what the modes are worth: in noise, against the original's clear modes, and on the article's claims.

    python -m benchmarks.modes_quality [nulls retention gradients random_genes batches interferon annotation]

It prints a Markdown table for each part.
"""

import sys
import warnings
from collections.abc import Iterator

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey as ck
from benchmarks.locations import DATA, R_OUTPUTS
from cytokey.registry import ImportNote

PANGLAODB = DATA / "gene_sets/PanglaoDB_markers_27_Mar_2020.tsv"
METHODS = ("published", "refined")
WITH_REFERENCE = ("pbmc3k", "breast_cancer_wu")
OTHERS = (
    "pbmc_kang_stim",
    "pbmc_zheng_facs",
    "pdac_moncada",
    "pancreas_baron_human",
    "mouse_lung_zilionis",
    "mouse_brain_zeisel",
    "cosmx_nsclc",
    "pbmc_kang_donors",
    "xenium_breast",
)


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(DATA / f"{name}.h5ad")


def modes_of(adata: ad.AnnData, sets: object = "hallmark", method: str = "refined") -> pd.DataFrame:
    ck.run(adata, sets, method=method)
    return adata.obsm["cytokey_modes"]


def gene_sets(sets: dict[str, list[str]]) -> dict[str, object]:
    return {"kind": "gene_sets", "format": 1, "name": "sets", "sets": sets}


def depth_only(adata: ad.AnnData, seed: int) -> ad.AnnData:
    """Every cell redrawn from one multinomial, with its own total."""
    rng = np.random.default_rng(seed)
    totals, sums = (np.asarray(adata.X.sum(axis=axis)).ravel() for axis in (1, 0))
    genes = rng.permutation(np.repeat(np.arange(adata.n_vars), rng.multinomial(totals.sum(), sums / sums.sum())))
    cells = np.repeat(np.arange(adata.n_obs), totals)
    return ad.AnnData(sp.csr_matrix((np.ones(len(genes), np.int32), (cells, genes)), adata.shape), var=adata.var)


def aucs(activities: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Labels of ten cells or more, by modes: how well the mode is higher in the label than in the rest."""
    ranks = activities.rank().groupby(labels.to_numpy(), observed=True)
    sizes = ranks.size()
    return ranks.mean().sub((sizes + 1) / 2, axis=0).div(len(labels) - sizes, axis=0)[sizes >= 10]


def kept_cases(original: pd.DataFrame, ours: pd.DataFrame, labels: pd.Series) -> list[bool]:
    """For each original mode and type with an AUC of 0.95, whether a mode of ours from that set reaches 0.9."""
    theirs, best = aucs(original, labels).stack(), aucs(ours, labels).T.groupby(set_of).max()
    return [best[label].get(set_of(mode), 0) >= 0.9 for label, mode in theirs.index[theirs >= 0.95]]


def set_of(mode: str) -> str:
    return mode.rpartition("_mode")[0]


def reference_modes(name: str, collection: str = "hallmark") -> pd.DataFrame:
    return pd.read_csv(R_OUTPUTS / f"modes_{name}_{collection}_activity.csv.gz", index_col=0)


def nulls() -> Iterator[dict[str, object]]:
    for name in (*WITH_REFERENCE, *OTHERS):
        real = read(name)
        noise = [depth_only(real, seed) for seed in range(3)]
        counts = {method: ", ".join(str(modes_of(n, method=method).shape[1]) for n in noise) for method in METHODS}
        yield {"data": name, **counts}


def retention() -> Iterator[dict[str, object]]:
    """The original's modes are its own output where there is one, and else those of the published method."""
    for name in (*WITH_REFERENCE, *OTHERS):
        adata = read(name)
        original = reference_modes(name) if name in WITH_REFERENCE else modes_of(adata, method="published")
        ours = modes_of(adata)
        kept = kept_cases(original, ours, adata.obs["label"])
        yield {
            "data": name,
            "original": original.shape[1],
            "refined": ours.shape[1],
            "kept": f"{sum(kept)} of {len(kept)}",
        }


def gradients() -> Iterator[dict[str, object]]:
    """How often a program that varies smoothly, with no distinct state, is called a mode."""
    genes = [f"G{number}" for number in range(500)]
    for spread in (0.2, 0.4, 0.8):
        found = dict.fromkeys(METHODS, 0)
        for seed in range(10):
            rng = np.random.default_rng(seed)
            rates = rng.lognormal(0, 1, 500) * rng.lognormal(0, 0.5, (2000, 1))
            rates[:, :30] *= rng.lognormal(0, spread, (2000, 1))
            adata = ad.AnnData(sp.csr_matrix(rng.poisson(rates)), var=pd.DataFrame(index=genes))
            for method in METHODS:
                found[method] += modes_of(adata, gene_sets({"set": genes[:60]}), method).shape[1] > 0
        yield {"SD of the log rate": spread, **{method: f"{n} of 10" for method, n in found.items()}}


def random_genes(n_repeats: int = 20) -> Iterator[dict[str, object]]:
    """The share of a set's modes that are found again, at a correlation of 0.8, after adding expressed genes."""
    adata, rng = read("pbmc3k"), np.random.default_rng(0)
    expressed = adata.var_names[np.asarray((adata.X > 0).sum(axis=0)).ravel() >= 10]
    for name in ("HALLMARK_ALLOGRAFT_REJECTION", "HALLMARK_TNFA_SIGNALING_VIA_NFKB"):
        genes = list(ck.load("hallmark").sets[name])
        for method in METHODS:
            plain = modes_of(adata, gene_sets({name: genes}), method)
            row: dict[str, object] = {"set": name, "method": method, "modes": plain.shape[1]}
            for n_added in (10, 50, 100, 200):
                others = expressed.difference(genes)
                sets = {str(i): [*genes, *rng.choice(others, n_added, replace=False)] for i in range(n_repeats)}
                diluted = modes_of(adata, gene_sets(sets), method)
                found = [(diluted.corrwith(plain[mode]) >= 0.8).groupby(set_of).any().sum() for mode in plain]
                row[f"+{n_added}"] = f"{np.mean(found) / n_repeats:.0%}"
            yield row


def batches() -> Iterator[dict[str, object]]:
    import scanpy as sc

    for name in ("pbmc_kang_stim", "pbmc_kang_donors", "pancreas_baron_human"):
        adata = read(name)
        genes = adata.copy()
        sc.pp.normalize_total(genes, target_sum=1e4)
        sc.pp.log1p(genes)
        sc.pp.highly_variable_genes(genes, n_top_genes=min(2000, genes.n_vars), subset=True)
        sc.pp.scale(genes, max_value=10)
        sc.pp.pca(genes, 30)
        sc.pp.neighbors(genes, 20, transformer="sklearn")
        sc.tl.leiden(genes, flavor="igraph", n_iterations=2)
        adata.obs["genes"] = genes.obs["leiden"]
        for method in METHODS:
            modes_of(adata, method=method)
            adata.obs[method] = ck.tables.activity_clusters(adata)
            ck.annotate(adata, PANGLAODB, method=method, organs="Pancreas" if "pancreas" in name else None)
            adata.obs[f"{method} annotation"] = adata.obs["cytokey_cluster"]
        columns = ("genes", *METHODS, *(f"{method} annotation" for method in METHODS))
        yield {"data": name} | {
            column: f"{ck.tables.batch_diversity(adata, column, 'batch')['diversity'].mean():.2f}" for column in columns
        }


def interferon_within(adata: ad.AnnData, type_ids: tuple[str, ...], method: str) -> Iterator[dict[str, object]]:
    """Within each type, the interferon-alpha mode that best tells stimulated cells from controls."""
    name = "HALLMARK_INTERFERON_ALPHA_RESPONSE"
    sets = {"sets": {name: list(ck.load("hallmark").sets[name])}}
    steps = {t: {"do": "modes", "gene_sets": sets, "within": [t], "method": method} for t in type_ids}
    steps["types"] = {"do": "typing", "hierarchy": "blood"}
    ck.run(adata, {"kind": "pipeline", "format": 1, "name": "interferon", "steps": steps})
    for type_id in type_ids:
        tests = ck.tables.wilcoxon(adata, "batch", step=type_id).query("group == 'STIM'")
        best = tests.loc[tests["auc"].idxmax()]
        change = ck.tables.compare_conditions(adata, "batch", step=type_id).set_index("mode").loc[best["mode"]]
        yield {
            "within": type_id,
            "method": method,
            "cells": change["n"] + change["n_reference"],
            "control": round(change["reference_activity"], 2),
            "stimulated": round(change["mean_activity"], 2),
            "AUC": round(best["auc"], 3),
        }


def interferon() -> Iterator[dict[str, object]]:
    for method in METHODS:
        yield from interferon_within(read("pbmc_kang_stim"), ("monocyte", "tcell"), method)


def annotation() -> Iterator[dict[str, object]]:
    """The published annotation's agreement with the original, over ten seeds."""
    for name in WITH_REFERENCE:
        adata, shares = read(name), []
        original = pd.read_csv(R_OUTPUTS / f"annotate_{name}_panglaodb.csv.gz")["cell_type"].to_numpy()
        for seed in range(10):
            ck.annotate(adata, PANGLAODB, method="published", seed=seed)
            shares.append(f"{np.mean(adata.obs['cytokey_annotation'].to_numpy() == original):.2f}")
        yield {"data": name, "as the original": " ".join(shares)}


PARTS = {part.__name__: part for part in (nulls, retention, gradients, random_genes, batches, interferon, annotation)}

if __name__ == "__main__":
    warnings.simplefilter("ignore", ImportNote)
    for part in sys.argv[1:] or PARTS:
        rows = list(PARTS[part]())
        print(f"\n{part}\n")
        for line in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
            print("|", " | ".join(map(str, line)), "|", flush=True)
