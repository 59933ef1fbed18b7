"""Every command as a whole process, and the public functions, on inputs of three sizes and two breadths.

Usage: python -m benchmarks.commands FOLDER [start] [sizes] [wide] [functions] [study]
Inputs are made in FOLDER once. Run it from an installed wheel, so that the bytecode is compiled as it is for users.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks.enlarge import enlarge
from benchmarks.locations import DATA, LISTS

PANGLAO = DATA / "gene_sets" / "PanglaoDB_markers_27_Mar_2020.tsv"
SOURCES = {"panel": "xenium_breast", "transcriptome": "breast_cancer_wu"}
SIZES = (2000, 100_000, 1_000_000)


def enlarged(folder: Path, source: str, n_cells: int) -> Path:
    path = folder / f"{source}_{n_cells}.h5ad"
    if not path.exists():
        real = ad.read_h5ad(DATA / f"{source}.h5ad")
        enlarge(real, n_cells).write_h5ad(path)
    return path


def seconds(job: Callable[[], Any], repeats: int = 1) -> float:
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        timings.append(time.perf_counter() - start)
    return min(timings)


def command(*arguments: Any, repeats: int = 1, **environment: str) -> float:
    words = [sys.executable, "-m", "cytokey", *map(str, arguments)]
    return seconds(
        lambda: subprocess.run(words, check=True, capture_output=True, env=os.environ | environment), repeats
    )


def start(folder: Path) -> pd.DataFrame:
    """Small jobs, where start-up is most of the time."""
    run = ("run", DATA / "pbmc3k.h5ad", "-o", "calls.csv", "--force", "--spec")
    with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryDirectory() as colder:
        rows = {
            "run blood on pbmc3k, first time": command(*run, "blood", NUMBA_CACHE_DIR=cold),
            "run hallmark on pbmc3k, first time": command(*run, "hallmark", NUMBA_CACHE_DIR=colder),
        }
    rows |= {f"run {spec} on pbmc3k": command(*run, spec, repeats=4) for spec in ("blood", "hallmark")}
    lists = LISTS / "tissue.json"
    for words in [
        ("--help",),
        ("validate", "tissue"),
        ("validate", "reactome"),
        ("show", "tissue"),
        ("schema",),
        ("diff", "tissue", "lung"),
        ("convert", lists, "-o", "tissue.json", "--force"),
        ("registry", "list"),
        ("demo",),
    ]:
        rows[" ".join(map(str, words[: 1 if words[0] == "convert" else 3]))] = command(*words, repeats=3)
    return pd.Series(rows).to_frame("seconds")


def sizes(folder: Path) -> pd.DataFrame:
    table = {}
    for breadth, source in SOURCES.items():
        for n_cells in SIZES:
            data, out = enlarged(folder, source, n_cells), ("-o", "out.parquet", "--force")
            table[breadth, n_cells] = {
                "run tissue": command("run", data, "--spec", "tissue", *out, "--save-model", "model.cytokey"),
                "run hallmark": command("run", data, "--spec", "hallmark", *out),
                "annotate": command("annotate", data, "--spec", PANGLAO, *out),
                "apply": command("apply", data, "--model", "model.cytokey", *out),
                "apply, to h5ad": command("apply", data, "--model", "model.cytokey", "-o", "out.h5ad", "--force"),
                "report": command("report", "out.h5ad", "-o", "report.html", "--force"),
                "check": command("check", data, "--spec", "tissue"),
                "learn": command("learn", data, "--labels", "label", "-o", "learned.json", "--force"),
            }
    return pd.DataFrame(table)


def wide(folder: Path) -> pd.DataFrame:
    """Large documents on 100,000 cells: `tissue` grown to 100 types by subtypes of random genes, and 2,000 sets."""
    data, rng = enlarged(folder, SOURCES["transcriptome"], 100_000), np.random.default_rng(0)
    real = ad.read_h5ad(DATA / f"{SOURCES['transcriptome']}.h5ad")
    genes = real.var_names[np.ravel(real.X.sum(axis=0)) >= 50].to_numpy()

    def some(n_genes: int) -> list[str]:
        return rng.choice(genes, n_genes, replace=False).tolist()

    parents = ck.compile("tissue").pipeline.steps["typing"].parents
    leaves = [type_id for type_id in parents if type_id not in parents.values()]
    levels: dict[str, Any] = {f"{leaf}_states": {"parent": leaf, "markers": {"types": {}}} for leaf in leaves}
    for number in range(100 - len(parents)):
        level = levels[f"{leaves[number % len(leaves)]}_states"]
        level["markers"]["types"][f"state{number}"] = {"index": some(4), "predictors": some(16)}
    documents = {
        "types": {"kind": "hierarchy", "extend": "tissue", "levels": levels},
        "sets": {"kind": "gene_sets", "sets": {f"set{number}": some(rng.integers(15, 200)) for number in range(2000)}},
    }
    for name, document in documents.items():
        Path(f"{name}.json").write_text(json.dumps({"format": 1, "name": name, **document}))
    run = ("run", data, "-o", "out.parquet", "--force", "--spec")
    rows = {
        "100 types": command(*run, "types.json"),
        "100 types, published": command(*run, "types.json", "--method", "published"),
        "2,000 gene sets": command(*run, "sets.json"),
    }
    return pd.Series(rows).to_frame("seconds")


def functions(folder: Path) -> pd.DataFrame:
    return pd.DataFrame({(b, n): _functions(enlarged(folder, s, n)) for b, s in SOURCES.items() for n in SIZES})


def _functions(path: Path) -> dict[str, float]:
    adata = ck.read(path)
    model = ck.run(adata, "tissue").model
    jobs: dict[str, Callable[[], Any]] = {
        "read": lambda: ck.read(path),
        "run tissue": lambda: ck.run(adata, "tissue"),
        "run hallmark": lambda: ck.run(adata, "hallmark"),
        "annotate": lambda: ck.annotate(adata, PANGLAO),
        "apply": lambda: ck.apply(adata, model),
        "metagenes, mixture": lambda: ck.mixture(ck.metagenes(adata, "lineages")),
        "check": lambda: ck.check(adata, "tissue"),
        "learn": lambda: ck.learn(adata, "label"),
        "set_threshold": lambda: ck.set_threshold(adata, 0.7),
        "tables.fold_changes": lambda: ck.tables.fold_changes(adata, "cytokey"),
        "tables.wilcoxon": lambda: ck.tables.wilcoxon(adata, "cytokey"),
        "tables.merge_clusters": lambda: ck.tables.merge_clusters(adata, "label"),
        "write, Parquet": lambda: ck.write(adata, "out.parquet", force=True),
        "write_report": lambda: ck.write_report(adata, "report.html", force=True),
    }
    return {name: seconds(job) for name, job in jobs.items()}


def study(folder: Path) -> pd.DataFrame:
    """What is asked of a typed study: eight slides with coordinates, of four donors in two conditions."""
    return pd.DataFrame({n_cells: _study(_slides(folder, n_cells)) for n_cells in SIZES})


def _slides(folder: Path, n_cells: int) -> Path:
    path = folder / f"slides_{n_cells}.h5ad"
    if not path.exists():
        real = ad.read_h5ad(DATA / "xenium_breast_janesick_strip.h5ad")
        adata, slide = enlarge(real, n_cells), np.arange(n_cells) * 8 // n_cells
        # Copies of the real strip, side by side, so that neighbours are as real as the counts.
        copy, source = np.divmod(np.arange(n_cells), real.n_obs)
        adata.X, adata.obs["label"] = real.X[source], real.obs["label"].to_numpy()[source]
        adata.obsm["spatial"] = real.obsm["spatial"][source] + copy[:, None] * np.ptp(real.obsm["spatial"], axis=0)
        adata.obs["slide"], adata.obs["donor"], adata.obs["side"] = slide.astype(str), slide // 2, slide % 2
        adata.write_h5ad(path)
    return path


def _study(path: Path) -> dict[str, float]:
    adata, design = ck.read(path), {"samples": "slide", "pairs": "donor", "gene_sets": "hallmark"}
    jobs: dict[str, Callable[[], Any]] = {
        "ck.suggest": lambda: ck.suggest(adata),
        "ck.run, tissue": lambda: ck.run(adata, "tissue"),
        "ck.run, hallmark within T cells": lambda: ck.run(adata, "hallmark", within="tcell"),
        "ck.score": lambda: ck.score(adata, "hallmark"),
        "ck.niches": lambda: ck.niches(adata),
        "ck.tables.neighbours": lambda: ck.tables.neighbours(adata),
        "ck.correct_spill": lambda: ck.correct_spill(adata),
        "ck.compare": lambda: ck.compare(adata, "side", **design),
        "ck.refine": lambda: ck.refine(adata),
        "ck.write_report": lambda: ck.write_report(adata, "report.html", force=True),
    }
    typed, table = "typed.h5ad", ("-o", "out.parquet", "--force")
    options = [word for name, value in design.items() for word in (f"--{name.replace('_', '-')}", value)]
    commands = {
        "suggest": (path,),
        "run": (path, "--spec", "tissue", "-o", typed, "--force"),
        "score": (typed, "--spec", "hallmark", *table),
        "niches": (typed, *table),
        "compare": (typed, "--condition", "side", *options, *table),
        "refine": (typed,),
        "report": (typed, "-o", "report.html", "--force"),
    }
    timings = {name: seconds(job) for name, job in jobs.items()}
    return timings | {f"cytokey {name}": command(name, *words) for name, words in commands.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    inputs = Path(sys.argv[1]).resolve()
    inputs.mkdir(parents=True, exist_ok=True)
    checks = {check.__name__: check for check in (start, sizes, wide, functions, study)}
    with tempfile.TemporaryDirectory(dir=inputs) as scratch:
        os.chdir(scratch)
        for chosen in sys.argv[2:] or checks:
            print(f"\n{chosen}\n{checks[chosen](inputs).round(2).to_string()}", flush=True)
