"""The figures of docs/scale.md: time and memory from disk, and accuracy when a model is applied or a type is rare.

    python -m benchmarks.scale FOLDER [halves] [agree] [rare] [rare_pure] [million]
        [streamed] [dask] [hundred] [hundred_dask]

Inputs are made in FOLDER once (13 GB in all), by enlarging real data. Many files are hard links to one.
Times are of the whole `cytokey run` process. On Dask, memory is the sum of each process's own peak.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd

import cytokey as ck
from benchmarks import score
from benchmarks.enlarge import enlarge
from benchmarks.locations import DATA, TRUTH
from cytokey.data.opening import open_data
from cytokey.files import atomic_path

RARE_LABEL = "CD19+ B"
TYPES_AND_MODES = {
    "kind": "pipeline",
    "format": 1,
    "name": "both",
    "steps": {"types": {"do": "typing", "hierarchy": "tissue"}, "programs": {"do": "modes", "gene_sets": "hallmark"}},
}

# Started apart, since a child of this large process would begin with its memory on record.
MEASURE = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)
sys.exit(status != 0)
"""


class Benchmarks:
    """Each public method is one benchmark."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cases = json.loads((TRUTH / "truth.json").read_text())

    def halves(self) -> None:
        """F1 on one half of a data set, by a fit on that half and by a model of the other half."""
        for name in ("cosmx_nsclc", "pbmc_zheng_facs"):
            real, case = self._real(name), self.cases[name]
            for seed in range(3):
                first, second = np.array_split(np.random.default_rng(seed).permutation(real.n_obs), 2)
                ck.run(real[first].copy(), case["hierarchy"]).model.save(self.folder / "half.cytokey", force=True)
                applied = ck.apply(real[second].copy(), self.folder / "half.cytokey").adata
                own = ck.run(real[second].copy(), case["hierarchy"]).adata
                f1 = [score.accuracy(adata, case["classes"])["f1"] for adata in (own, applied)]
                print(f"{name}, split {seed}: F1 {f1[0]:.3f} fitted, {f1[1]:.3f} applied")

    def agree(self) -> None:
        """Types and modes of 100,000 cells: streamed, on Dask and from a saved model, each against a run in memory."""
        path = self._panel(100_000)
        expected = ck.run(ck.read(path), TYPES_AND_MODES)
        expected.model.save(self.folder / "both.cytokey", force=True)
        others = {"streamed": ck.run(open_data(path, stream=True), TYPES_AND_MODES)}
        others["saved and applied"] = ck.apply(path, self.folder / "both.cytokey")
        with _cluster() as cluster, cluster.get_client(), h5py.File(path) as file:
            counts = ad.experimental.read_elem_lazy(file["X"])
            others["Dask array"] = ck.run(ad.AnnData(counts, var=expected.adata.var), TYPES_AND_MODES)
        for name, result in others.items():
            calls, own_calls = (np.asarray(each.adata.obs["cytokey_types"]) for each in (expected, result))
            modes, own_modes = (each.adata.obsm["cytokey_programs_modes"] for each in (expected, result))
            lowest = min(np.corrcoef(modes[mode], own_modes[mode])[0, 1] for mode in modes)
            print(
                f"{name}: {np.mean(calls == own_calls):.3%} of calls agree, {modes.shape[1]} modes correlate at "
                f"{lowest:.6f} or more and differ by at most {np.abs(modes.values - own_modes.values).max():.1g}"
            )

    def rare(self) -> None:
        """1,000 B cells among a million blood cells, in ten files."""
        self._find_b_cells("rare", self._real("pbmc_zheng_facs"))

    def rare_pure(self) -> None:
        """The same without the CD34+ sample, in which 4% of the cells have the genes of mature B cells, and no CD34."""
        real = self._real("pbmc_zheng_facs")
        self._find_b_cells("rare_pure", real[real.obs["label"] != "CD34+"].copy())

    def _find_b_cells(self, name: str, real: ad.AnnData) -> None:
        paths = [self.folder / f"{name}{number}.h5ad" for number in range(10)]
        real.var_names_make_unique()
        is_rare = (real.obs["label"] == RARE_LABEL).to_numpy()
        for seed, path in enumerate(paths):
            if not path.exists():
                parts = enlarge(real[is_rare], 100, seed), enlarge(real[~is_rare], 99_900, seed)
                mixed = ad.concat(parts, index_unique="-")
                ck.write(mixed[np.random.default_rng(seed).permutation(mixed.n_obs)].copy(), path)
        adata = ck.run(paths, "blood").adata
        table = pd.read_parquet(ck.stream(paths, "blood", self.folder / "rare.parquet", force=True).path)
        adata.obs["file_by_file"] = table["cytokey"].array
        truth = (adata.obs["label"] == RARE_LABEL).to_numpy()
        for column in ("cytokey", "cytokey_best", "file_by_file"):
            called = score.lift(adata, column, {"B": {"calls": ["bcell"]}}) == "B"
            hits = np.sum(called & truth)
            print(f"{name}, {column}: precision {hits / max(called.sum(), 1):.3f}, recall {hits / truth.sum():.3f}")
            print("  labels of the cells called B:", adata.obs["label"][called].astype(str).value_counts().to_dict())

    def million(self) -> None:
        self._time("100,000 cells", [self._panel(100_000)], "--stream")
        self._time("1 million cells", [self._panel(1_000_000)])

    def streamed(self) -> None:
        self._time("10 million cells, streamed", self._files(10))

    def dask(self) -> None:
        self._time_on_dask("10 million cells", self._files(10))

    def hundred(self) -> None:
        self._time("100 million cells, streamed", self._files(100))

    def hundred_dask(self) -> None:
        self._time_on_dask("100 million cells", self._files(100))

    def _time_on_dask(self, name: str, paths: list[Path]) -> None:
        with _cluster() as cluster:
            self._time(f"{name}, Dask client", paths, "--scheduler", cluster.scheduler_address)
            with cluster.get_client() as client:
                for peak, seconds in client.run(_usage).values():
                    print(f"  and a worker: {peak / 1e9:.2f} GB, {seconds:.0f} s of CPU")

    def _real(self, name: str) -> ad.AnnData:
        return ad.read_h5ad(DATA / f"{name}.h5ad")

    def _panel(self, n_cells: int) -> Path:
        if not (path := self.folder / f"panel{n_cells}.h5ad").exists():
            with atomic_path(path, force=False) as draft:
                enlarge(self._real("cosmx_nsclc"), n_cells).write_h5ad(draft)
        return path

    def _files(self, n_files: int) -> list[Path]:
        paths = [self.folder / f"slide{number}.h5ad" for number in range(n_files)]
        for path in paths:
            if not path.exists():
                os.link(self._panel(1_000_000), path)
        return paths

    def _time(self, name: str, paths: list[Path], *options: str) -> None:
        command = ["-m", "cytokey", "run", *paths, "--spec", "tissue", "-o", self.folder / "out.parquet", "--force"]
        start = time.perf_counter()
        usage = subprocess.check_output([sys.executable, "-c", MEASURE, sys.executable, *command, *options])
        peak, seconds = map(float, usage.split())
        print(f"{name}: {time.perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB, {seconds:.0f} s of CPU")


def _cluster():
    from distributed import LocalCluster

    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def _usage() -> tuple[int, float]:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024, time.process_time()


if __name__ == "__main__":
    names = [name for name in vars(Benchmarks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", help=f"of {', '.join(names)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    warnings.filterwarnings("ignore", "Variable names are not unique")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    benchmarks = Benchmarks(arguments.folder)
    for name in arguments.only or names:
        getattr(benchmarks, name)()
