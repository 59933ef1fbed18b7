"""Time every plot, drawn and saved as a PNG, and the report, on a result of a million cells.

    python -m benchmarks.plots [--cells N] [--data FILE.h5ad] [--gene-sets SPEC] [--report-only]

It types a simulated tissue, or the given file, and repeats its cells until there are N: on 4 slides, with 12
samples of 2 conditions. The report should stay under 15 MB, and take under 3 s.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

import cytokey as ck


def enlarged_result(data: Path | None, gene_sets: str, n_cells: int) -> ad.AnnData:
    small = ck.read(data) if data else ck.simulate(20_000)
    ck.run(small, "tissue")
    ck.run(small, gene_sets)
    rng = np.random.default_rng(0)
    rows = np.arange(n_cells) % small.n_obs
    obs = small.obs.iloc[rows].set_axis(np.arange(n_cells).astype(str))
    obsm = {name: value.iloc[rows].set_axis(obs.index) for name, value in small.obsm.items() if hasattr(value, "iloc")}
    positions = small.obsm["spatial"][rows]
    obsm["spatial"] = positions + rng.normal(0, 0.005, positions.shape) * np.ptp(positions, axis=0)
    tiles = 19.99 * (obsm["spatial"] - obsm["spatial"].min(axis=0)) / np.ptp(obsm["spatial"], axis=0)
    obs["fov"] = tiles.astype(int) @ [1, 20]
    samples = np.arange(n_cells) * 12 // n_cells
    for column, codes in {"sample": samples, "slide": samples // 3, "condition": samples % 2}.items():
        obs[column] = pd.Categorical.from_codes(codes, [f"{column} {code}" for code in range(codes.max() + 1)])
    return ad.AnnData(small.X[rows], obs, small.var, small.uns, obsm=obsm)


def timed(name: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    if plt.get_fignums():
        plt.savefig(io.BytesIO(), dpi=150)
        plt.close("all")
    print(f"{name:32}{time.perf_counter() - wall:6.1f} s{time.process_time() - cpu:6.1f} s of CPU", flush=True)


def time_plots(adata: ad.AnnData) -> None:
    ck.niches(adata)
    ck.compare(adata, "condition", samples="sample", gene_sets="hallmark")
    first, second = adata.obsm["cytokey_modes"].columns[:2]
    arguments = {"confusion": ["label"], "coefficients": ["fibroblast"], "mode_pair": [first, second]}
    arguments |= {name: [first] for name in ("top_genes", "specificity", "violins", "density")}
    for name in ck.pl.__all__:
        timed(name, lambda name=name: getattr(ck.pl, name)(adata, *arguments.get(name, [])))
    timed("spatial, a mode", lambda: ck.pl.spatial(adata, first))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--data", type=Path, help="counts with obs['label'] and obsm['spatial']")
    parser.add_argument("--gene-sets", default="hallmark")
    parser.add_argument("--report-only", action="store_true")
    options = parser.parse_args()
    plt.switch_backend("Agg")
    adata = enlarged_result(options.data, options.gene_sets, options.cells)
    print(f"{adata.n_obs:,} cells, {adata.n_vars:,} genes, {adata.obsm['cytokey_modes'].shape[1]} modes")
    if not options.report_only:
        time_plots(adata)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        for name in ("report", "report without coordinates"):
            timed(name, lambda: ck.write_report(adata, page, force=True))
            print(f"{'':32}{page.stat().st_size / 1e6:6.1f} MB")
            adata.obsm.pop("spatial", None)


if __name__ == "__main__":
    main()
