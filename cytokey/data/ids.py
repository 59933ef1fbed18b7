"""The ids of very many cells: keeping them small, and finding a repeat without ever holding them all."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

IDS_AT_ONCE = 2**23


def compact(ids: pd.Index) -> pd.Index:
    """A quarter of the memory of Python's strings, but not a type that every anndata can read back."""
    return ids.astype("string[pyarrow]")


def save_hashes(ids: pd.Index, path: Path) -> None:
    encoded = pa.array(compact(ids).array).cast(pa.large_binary()).to_numpy(zero_copy_only=False)  # Hashed much faster.
    np.save(path, np.sort(pd.util.hash_array(encoded, categorize=False)))


def any_repeats(paths: Sequence[Path]) -> bool:
    """Looks through what `save_hashes` wrote, one range of values at a time."""
    n_ranges = sum(path.stat().st_size for path in paths) // (8 * IDS_AT_ONCE) + 1
    for number in range(n_ranges):
        first, last = (np.uint64(2**64 * (number + end) // n_ranges - end) for end in (0, 1))
        hashes = np.sort(np.concatenate([_between(path, first, last) for path in paths]))
        if (hashes[1:] == hashes[:-1]).any():
            return True
    return False


def _between(path: Path, first: np.uint64, last: np.uint64) -> np.ndarray:
    hashes = np.load(path, mmap_mode="r")
    return np.array(hashes[np.searchsorted(hashes, first) : np.searchsorted(hashes, last, side="right")])
