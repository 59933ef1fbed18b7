"""Time ck.read against pandas.read_csv on a simulated, gzipped CosMx export.

    python -m benchmarks.read_cosmx [--cells 100000] [--genes 1000] [--repeats 3]

Both read the counts and the metadata. Imports are not timed. Memory is the peak of what Python and numpy allocate.
"""

import argparse
import gzip
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import cytokey as ck

CELLS_PER_FOV = 2000
MEAN_COUNTS = 300


def write_export(folder: Path, n_cells: int, n_genes: int) -> int:
    """Write the two flat files, and return the number of gene counts in them."""
    rng = np.random.default_rng(0)
    means = np.append(rng.dirichlet(np.full(n_genes, 0.5)) * MEAN_COUNTS, np.full(10, 0.02))
    names = ["fov", "cell_ID", *(f"GENE{i}" for i in range(n_genes)), *(f"Negative{i + 1}" for i in range(10))]
    fov, cell = np.add(np.divmod(np.arange(n_cells), CELLS_PER_FOV), 1)
    total = 0
    with gzip.open(folder / "slide_exprMat_file.csv.gz", "wb", compresslevel=6) as file:
        for start in range(0, n_cells, CELLS_PER_FOV):
            rows = slice(start, start + CELLS_PER_FOV)
            counts = rng.poisson(np.outer(rng.gamma(3, 1 / 3, len(fov[rows])), means))
            total += int(counts[:, :n_genes].sum())
            table = pa.table([fov[rows], cell[rows], *counts.T], names)
            csv.write_csv(table, file, csv.WriteOptions(include_header=start == 0))
    x, y = rng.uniform(0, 1e5, (2, n_cells))
    metadata = pd.DataFrame({"fov": fov, "cell_ID": cell, "CenterX_global_px": x, "CenterY_global_px": y})
    metadata.to_csv(folder / "slide_metadata_file.csv.gz", index=False)
    return total


def measure(read: Callable[[], object], repeats: int) -> tuple[float, float, float]:
    """The best wall time, the best CPU time, and the peak memory in MB."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return *np.min(times, axis=0), peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--genes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        total = write_export(folder, arguments.cells, arguments.genes)
        counts = ck.read(folder).X
        if counts.shape != (arguments.cells, arguments.genes) or counts.sum() != total:
            raise SystemExit("ck.read did not return the counts that were written.")
        ours = measure(lambda: ck.read(folder), arguments.repeats)
        theirs = measure(lambda: [pd.read_csv(file) for file in folder.iterdir()], arguments.repeats)
    n_values = arguments.cells * arguments.genes
    print(f"{arguments.cells:,} cells x {arguments.genes:,} genes, {counts.nnz / n_values:.0%} not zero")
    print(f"dense int32 would take {4 * n_values / 1e6:.0f} MB")
    for name, (wall, cpu, peak) in {"ck.read": ours, "pandas.read_csv": theirs}.items():
        print(f"{name:<16} {wall:6.2f} s wall {cpu:6.2f} s CPU {peak:7.0f} MB peak")
    print(f"speed-up: {theirs[0] / ours[0]:.1f}x wall, {theirs[1] / ours[1]:.1f}x CPU")


if __name__ == "__main__":
    main()
