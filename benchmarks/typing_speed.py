"""Typing of 100,000 cells, against the R original's times carried over by the yardstick.

Usage: python -m benchmarks.typing_speed FOLDER
The inputs and their scanpy graphs are made in FOLDER once. Loading is excluded, and times are the best of five.
"""

import sys
import time
import tracemalloc
import warnings
from pathlib import Path
from typing import Any

import anndata as ad
import scipy.sparse as sp

import cytokey as ck
from benchmarks.enlarge import enlarge
from benchmarks.locations import DATA, LISTS
from benchmarks.yardstick import yardstick

BASELINE_YARDSTICK = 0.35

# For each input: the data that it is enlarged from, its marker lists, and the original's seconds with a given graph.
INPUTS = {"panel": ("cosmx_nsclc", "tissue", 52.6), "wta": ("pbmc3k", "blood", 62.3)}
JOBS: dict[str, dict[str, Any]] = {
    "published, graph given": {"method": "published", "graph": "connectivities"},
    "published, from counts": {"method": "published"},
    "default, from counts": {},
}


def enlarged(folder: Path, name: str) -> ad.AnnData:
    counts, graph = folder / f"{name}.h5ad", folder / f"{name}_graph.npz"
    if not counts.exists():
        folder.mkdir(parents=True, exist_ok=True)
        real = ad.read_h5ad(DATA / f"{INPUTS[name][0]}.h5ad")
        enlarge(real, 100_000).write_h5ad(counts)
    if not graph.exists():
        sp.save_npz(graph, scanpy_graph(ad.read_h5ad(counts)), compressed=False)
    adata = ad.read_h5ad(counts)
    adata.obsp["connectivities"] = sp.load_npz(graph)
    return adata


def scanpy_graph(adata: ad.AnnData) -> sp.csr_matrix:
    import scanpy as sc
    from sklearn.neighbors import KNeighborsTransformer

    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars), subset=True)
    sc.pp.pca(adata, 30, svd_solver="covariance_eigh")
    sc.pp.neighbors(adata, 30, transformer=KNeighborsTransformer(n_neighbors=30))
    return adata.obsp["connectivities"]


def measure(adata: ad.AnnData, spec: Path, options: dict[str, Any]) -> tuple[float, float]:
    """Seconds, and the most bytes held at once beyond the input."""
    timings = []
    for _ in range(5):
        start = time.perf_counter()
        ck.run(adata, spec, **options)
        timings.append(time.perf_counter() - start)
    tracemalloc.start()
    ck.run(adata, spec, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(timings), peak


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pace = yardstick()
    print(f"yardstick {pace:.3f} s")
    for name, (_, lists, original) in INPUTS.items():
        data = enlarged(Path(sys.argv[1]), name)
        for job, given in JOBS.items():
            seconds, peak = measure(data, LISTS / f"{lists}.json", given)
            speedup = original * pace / BASELINE_YARDSTICK / seconds
            print(f"{name:6} {job:24} {seconds:5.2f} s  {speedup:4.0f} times the original  {peak / 2**20:5.0f} MB")
