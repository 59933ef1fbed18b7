"""Completes a store that was written from streamed data, by copying in what stayed on disk, piece by piece."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import scipy.sparse as sp
import zarr

from cytokey.io.streaming import StoredMatrix, StreamedData, is_embedding, is_matrix, root_of

PIECE_VALUES = 2**22


def copy_matrices(adata: ad.AnnData, draft: Path) -> None:
    """Add the matrices that `adata` left on disk, if any, to the store that was just written from it."""
    if not isinstance(adata, StreamedData):
        return
    counts = {name: adata.matrices(name) for name in adata.stored if name.startswith(("X", "layers/"))}
    with _reopened(draft) as target:
        if adata.left_in is None:
            for name, parts in counts.items():
                if not _holds(target, name):
                    _concatenate(parts, target, name)
            return
        with root_of(adata.left_in) as source:
            names = [name for name in adata.stored if name != "raw/X"] + ["raw"] * ("raw/X" in adata.stored)
            names += [f"obsm/{name}" for name in source.get("obsm", ()) if is_embedding(name, source["obsm"][name])]
            for name in names:
                if not _holds(target, name):
                    _copy(source[name], target, name)


@contextmanager
def _reopened(draft: Path) -> Iterator[Any]:
    if draft.is_dir():
        yield zarr.open_group(draft, mode="r+", use_consolidated=False)
        zarr.consolidate_metadata(draft)
    else:
        with h5py.File(draft, "r+") as file:
            yield file


def _holds(target: Any, name: str) -> bool:
    """Whether the element was in memory, and so is written. anndata's stand-in for None is removed."""
    if name in target and target[name].attrs.get("encoding-type") == "null":
        del target[name]
    return name in target


def _copy(element: Any, target: Any, name: str) -> None:
    if isinstance(element, h5py.HLObject) and isinstance(target, h5py.Group):
        target.copy(element, name)
    elif element.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix", "raw"):
        group = target.create_group(name)
        _copy_attributes(element, group)
        for child in element:
            (_copy_array if is_matrix(element) else _copy)(element[child], group, child)
    elif is_matrix(element):
        _copy_array(element, target, name)
    else:
        ad.io.write_elem(target, name, ad.io.read_elem(element))


def _copy_array(array: Any, target: Any, name: str) -> None:
    n_rows = max(PIECE_VALUES // max(math.prod(array.shape[1:]), 1), 1)
    if isinstance(target, h5py.Group):
        copy = target.create_dataset(name, array.shape, array.dtype)
    else:
        chunks = tuple(max(size, 1) for size in (min(n_rows // 4, array.shape[0]), *array.shape[1:]))
        copy = target.create_array(name, shape=array.shape, dtype=array.dtype, chunks=chunks)
    _copy_attributes(array, copy)
    for start in range(0, array.shape[0], n_rows):
        copy[start : start + n_rows] = array[start : start + n_rows]


def _copy_attributes(source: Any, target: Any) -> None:
    target.attrs.update({key: np.asarray(value).tolist() for key, value in source.attrs.items()})


def _concatenate(parts: list[StoredMatrix], target: Any, name: str) -> None:
    """Write the files' matrices one below the other, as CSR."""
    dtype = np.result_type(*(part.dtype for part in parts))
    empty = sp.csr_matrix((0, parts[0].shape[1]), dtype=dtype)
    ad.io.write_elem(target, name, empty, dataset_kwargs={"indptr_dtype": np.int64, "chunks": (2**18,)})
    joined = ad.io.sparse_dataset(target[name])
    for part in parts:
        n_cells = part.shape[0]
        n_rows = max(n_cells if part.layout == "csc" else 8 * PIECE_VALUES * n_cells // max(part.n_bytes, 1), 1)
        for start in range(0, n_cells, n_rows):
            block = sp.csr_matrix(part.read(slice(start, min(start + n_rows, n_cells))), dtype=dtype)
            block.sort_indices()
            joined.append(block)
