"""Time modes and annotation against the R original, scaled by the yardstick, and against decoupler's ULM.

    python -m benchmarks.enlarge pbmc3k.h5ad 100000 wta.h5ad
    python -m benchmarks.modes_speed wta.h5ad [--jobs published refined ulm annotate reactome many] [--threads N]

Loading the counts is left out, and so is compilation. Times are the best of three. Memory is the most that a job
allocates beyond its input. The R figures hold for that input only.
"""

import argparse
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.locations import DATA
from benchmarks.yardstick import yardstick
from cytokey.registry import ImportNote
from cytokey.spec import GeneSets

R_SECONDS = {"published": 102.4, "refined": 102.4, "annotate": 114.2, "annotate_published": 114.2}
R_YARDSTICK = 0.35


def ulm(adata: ad.AnnData) -> None:
    """One score for each Hallmark set, from log-normalised counts. Its default batch would be 24 GB when dense."""
    import decoupler

    links = [(name, gene) for name, genes in ck.load("hallmark").sets.items() for gene in genes]
    decoupler.mt.ulm(adata, pd.DataFrame(links, columns=["source", "target"]), tmin=10, bsize=5000)


def log_normalised(adata: ad.AnnData) -> ad.AnnData:
    import scanpy as sc

    copy = ad.AnnData(adata.X.astype(np.float32), var=adata.var)
    sc.pp.normalize_total(copy, target_sum=1e4)
    sc.pp.log1p(copy)
    return copy


def many_sets(n_sets: int) -> GeneSets:
    """Reactome, filled up with random halves of Hallmark sets."""
    rng, hallmark = np.random.default_rng(0), list(ck.load("hallmark").sets.values())
    sets = dict(ck.load("reactome").sets)
    for number in range(n_sets - len(sets)):
        sets[f"half{number}"] = tuple(gene for gene in hallmark[number % len(hallmark)] if rng.random() < 0.5)
    return GeneSets(name="many", sets=sets)


def jobs(threads: int | None) -> dict[str, Callable[[ad.AnnData], object]]:
    with warnings.catch_warnings(action="ignore", category=ImportNote):
        markers = ck.load(DATA / "gene_sets/PanglaoDB_markers_27_Mar_2020.tsv", kind="gene_sets")
    many = many_sets(2000)
    return {
        "published": lambda adata: ck.run(adata, "hallmark", method="published", threads=threads),
        "refined": lambda adata: ck.run(adata, "hallmark", threads=threads),
        "ulm": ulm,
        "annotate_published": lambda adata: ck.annotate(adata, markers, method="published", threads=threads),
        "annotate": lambda adata: ck.annotate(adata, markers, threads=threads),
        "reactome": lambda adata: ck.run(adata, "reactome", threads=threads),
        "many": lambda adata: ck.run(adata, many, threads=threads),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", nargs="+")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", action="store_true", help="run each job once more, tracing its allocations")
    arguments = parser.parse_args()
    counts, available = ad.read_h5ad(arguments.data), jobs(arguments.threads)
    pace = yardstick()
    print(f"{counts.n_obs:,} cells; yardstick {pace:.3f} s")
    seconds = {}
    for name in arguments.jobs or available:
        job = available[name]
        adata = log_normalised(counts) if name == "ulm" else ad.AnnData(counts.X, var=counts.var)
        job(adata[:1000].copy())
        seconds[name] = min(timeit.repeat(partial(job, adata), "import gc; gc.enable()", repeat=3, number=1))
        line = f"{name:20}{seconds[name]:7.2f} s"
        if "cytokey_modes" in adata.obsm:
            line += f"{adata.obsm['cytokey_modes'].shape[1]:6} modes"
        if name in R_SECONDS:
            line += f"{R_SECONDS[name] * pace / R_YARDSTICK / seconds[name]:6.0f} times R"
        if arguments.memory:
            tracemalloc.start()
            job(adata)
            line += f"{tracemalloc.get_traced_memory()[1] / 2**30:6.2f} GB"
            tracemalloc.stop()
        print(line, flush=True)
    if {"ulm", "refined"} <= seconds.keys():
        print(f"Default modes are {seconds['ulm'] / seconds['refined']:.1f} times as fast as ULM.")


if __name__ == "__main__":
    main()
