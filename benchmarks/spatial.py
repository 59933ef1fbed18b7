"""What allowing for spill-over does: in planted tissues, on real slides, and to the time of a run.

Usage: python -m benchmarks.spatial [planted] [slides] [time] [--cells 1000000] [--seed 0]

No run sees a label. spill.py scores the modes and the calls in the same planted tissues.
"""

import argparse
import json
import time
import warnings

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey as ck
from benchmarks import score
from benchmarks.locations import DATA, TRUTH
from benchmarks.plant import plant

CASES = json.loads((TRUTH / "wide.json").read_text())

PLANTED = ["pbmc_zheng_facs", "breast_cancer_wu", "til_breast_spectra", "pbmc_kang_stim"]
LABELLED = [
    *("cosmx_nsclc", "merfish_mouse_hypothalamus", "xenium_breast_janesick_strip"),
    *("cosmx_breast_dbkero", "osmfish_mouse_cortex", "merfish_mouse_colon"),
]
WITHIN = {
    "xenium_breast": ["tcell", "epithelial"],
    "xenium_breast_janesick_strip": ["tcell"],
    "cosmx_nsclc_lung5_rep3": ["tcell"],
}
TIMED = "cosmx_nsclc_lung5_rep3"


def read(name: str) -> ad.AnnData:
    return ad.read_h5ad(DATA / f"{name}.h5ad")


def unlabelled(adata: ad.AnnData) -> ad.AnnData:
    return ad.AnnData(adata.X, var=adata.var, obsm={"spatial": adata.obsm["spatial"]})


def planted(options: argparse.Namespace) -> None:
    """The estimate against the truth, and how much of the other types' markers the corrected counts still have."""
    panel, rows = read("cosmx_nsclc").var_names, {}
    for name in PLANTED:
        source = read(name)
        for seed in range(options.seed, options.seed + 3):
            tissue = plant(source, panel, 8000, seed)
            adata = ck.run(unlabelled(tissue), CASES[name]["hierarchy"]).adata
            own = ad.AnnData(tissue.layers["own"], tissue.obs[["label"]], tissue.var)
            adata.obs["label"] = tissue.obs["label"].array
            true, raw, corrected = (
                ck.tables.fold_changes(data, "label", correct_spill=correct).pivot_table("mean", "group", "gene")
                for data, correct in ((own, False), (adata, False), (adata, True))
            )
            is_foreign = (true < 0.1 * true.max()) & (true.max() > 50)
            rows[name, seed] = {
                "correlation": np.corrcoef(adata.obs["cytokey_spill"], tissue.obs["spill"])[0, 1],
                "estimated": adata.obs["cytokey_spill"].mean(),
                "true": tissue.obs["spill"].mean(),
                "excess left": (corrected - true)[is_foreign].sum().sum() / (raw - true)[is_foreign].sum().sum(),
            }
    table = pd.DataFrame(rows).T.groupby(level=0).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string(), end="\n\n")


def slides(options: argparse.Namespace) -> None:
    """With and without coordinates: the calls on labelled slides, the modes within types, and mixed macrophages."""
    for spatial in (False, True):
        print("With coordinates" if spatial else "Without coordinates")
        given = {"batch": False, "seed": options.seed, "spatial": spatial}
        rows = [score.score(DATA / f"{name}.h5ad", CASES[name], True, given) for name in LABELLED]
        print("  six labelled slides:", pd.DataFrame(rows).mean().round(4).to_dict())
        for name, types in WITHIN.items():
            adata = ck.run(unlabelled(read(name)), "tissue", seed=options.seed, spatial=spatial).adata
            if name == "xenium_breast":
                cells = adata.obs[adata.obs["cytokey_best"] == "macrophage"]
                called, mixed = (cells["cytokey"] == "macrophage").sum(), cells["cytokey_mixed"].mean()
                print(
                    f"  {name}: of {len(cells)} cells most like macrophages, {called} are called so, {mixed:.0%} mixed"
                )
            for within in types:
                ck.run(adata, "hallmark", within=within, seed=options.seed, spatial=spatial)
                modes = ck.tables.modes(adata, n_genes=5)
                print(f"  {name}, {within}:", *(f"\n    {row.mode}: {row.genes}" for row in modes.itertuples()))
    print()


def tiled(slide: ad.AnnData, n_cells: int) -> ad.AnnData:
    """Copies of a slide side by side, each with other counts, so that every cell has real neighbours."""
    rng, counts, positions = np.random.default_rng(0), sp.csr_matrix(slide.X, dtype=np.int32), slide.obsm["spatial"]
    copy, cell = np.divmod(np.arange(n_cells), slide.n_obs)
    counts = counts[cell]
    counts.data = rng.binomial(counts.data, 0.9).astype(np.int32)
    counts.eliminate_zeros()
    shifts = np.column_stack(np.divmod(copy, 10)) * 1.1 * np.ptp(positions, axis=0)
    return ad.AnnData(counts, var=slide.var, obsm={"spatial": positions[cell] + shifts})


def timed(options: argparse.Namespace) -> None:
    """The best of three runs of `tissue` in memory."""
    adata, seconds = tiled(read(TIMED), options.cells), dict.fromkeys((False, True), np.inf)
    for spatial in (True, False) * 3:
        start = time.perf_counter()
        ck.run(adata, "tissue", spatial=spatial)
        seconds[spatial] = min(seconds[spatial], time.perf_counter() - start)
    print(
        f"{options.cells:,} cells: {seconds[False]:.1f} s without coordinates and {seconds[True]:.1f} s with them, "
        f"{seconds[True] / seconds[False]:.2f} times as long"
    )


if __name__ == "__main__":
    parts = {"planted": planted, "slides": slides, "time": timed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=[[], *parts])
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts or parts:
        parts[part](arguments)
