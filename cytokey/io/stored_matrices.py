"""Matrices that stay on disk, and are read a few rows at a time."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import scipy.sparse as sp
import zarr

from cytokey.errors import DataError
from cytokey.io.store import Store, is_group

PIECE_VALUES = 2**22
"""About how many values are read at a time, where only some of them are wanted."""

GAP_VALUES = 2**16
"""Reading this many unwanted values costs as much as starting anew."""


@dataclass(frozen=True, eq=False)
class StoredMatrix:
    """A matrix in a store."""

    store: Store
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    layout: str
    """"csr", "csc" or "dense"."""

    n_values: int

    columns: np.ndarray | None = None
    """The columns to read, in their order, if not all as they stand."""

    @classmethod
    def of(cls, store: Store, element: Any) -> "StoredMatrix":
        if not is_group(element):
            return cls(store, element.name, element.shape, element.dtype, "dense", element.size)
        matrix = ad.io.sparse_dataset(element)
        return cls(store, element.name, matrix.shape, matrix.dtype, matrix.format, element["data"].size)

    @property
    def n_bytes(self) -> int:
        """Roughly what it would take in memory."""
        return self.n_values * (self.dtype.itemsize + 4 * (self.layout != "dense"))

    def with_columns(self, columns: np.ndarray) -> "StoredMatrix":
        return self if np.array_equal(columns, np.arange(self.shape[1])) else replace(self, columns=columns)

    def row_sizes(self) -> np.ndarray:
        """How many values each row has. Row pointers are checked here, since compiled loops follow them blindly."""
        if self.layout == "dense":
            return np.full(self.shape[0], self.n_values // max(self.shape[0], 1))
        if self.layout == "csc":
            return np.diff(self._by_cell.indptr)
        with self.store.opened() as root:
            group = root[self.name]
            indptr, n_entries = group["indptr"][:].astype(np.int64), min(self.n_values, group["indices"].size)
            sizes = np.diff(indptr)
            if len(sizes) != self.shape[0] or indptr[0] or (sizes < 0).any() or indptr[-1] > n_entries:
                raise ValueError(f"the row pointers of {self.name} do not fit its entries")
        return sizes

    def read(self, rows: np.ndarray) -> sp.csr_array | np.ndarray:
        """Any rows, in any order."""
        with self.store.opened() as root:
            element = root[self.name]
            arrays = [element] if self.layout == "dense" else [element[name] for name in ("data", "indices", "indptr")]
            if len(rows) and (np.diff(rows) == 1).all():
                return self._span(arrays, int(rows[0]), int(rows[-1]) + 1)
            wanted, place = np.unique(rows, return_inverse=True)
            pieces = self._pieces(wanted, math.prod(arrays[0].chunks or ()))
            parts = [self._span(arrays, int(piece[0]), int(piece[-1]) + 1)[piece - piece[0]] for piece in pieces]
            return _stacked(parts or [self._span(arrays, 0, 0)])[place]

    def _pieces(self, rows: np.ndarray, chunk_values: int) -> list[np.ndarray]:
        """Ascending rows, in groups to read from first to last. A gap within a chunk is not worth another reading."""
        rows_per_value = self.shape[0] / max(self.n_values, 1)
        is_last = np.diff(rows) > 1 + max(chunk_values, GAP_VALUES) * rows_per_value
        is_last |= np.diff(rows // max(int(PIECE_VALUES * rows_per_value), 1)) > 0
        return np.split(rows, 1 + np.flatnonzero(is_last)) if len(rows) else []

    def _span(self, arrays: list[Any], start: int, stop: int) -> sp.csr_array | np.ndarray:
        if self.layout == "dense":
            block = arrays[0][start:stop]
        elif self.layout == "csc":
            block = self._by_cell[start:stop]
        else:
            data, indices, indptr = *arrays[:2], arrays[2][start : stop + 1].astype(np.int64)
            entries, ends = slice(int(indptr[0]), int(indptr[-1])), (indptr - indptr[0]).astype(np.int32)
            block = sp.csr_array((data[entries], indices[entries], ends), (stop - start, self.shape[1]))
        if self.columns is not None and self.layout != "dense":
            block.check_format()  # scipy would follow a damaged index out of its arrays.
        return block if self.columns is None else block[:, self.columns]

    @cached_property
    def _by_cell(self) -> sp.csr_array:
        """A CSC matrix has no consecutive rows, so it is read whole, once."""
        with self.store.opened() as root:
            matrix = ad.io.read_elem(root[self.name])
            matrix.check_format()
            return sp.csr_array(matrix)


@dataclass(frozen=True, eq=False)
class StreamedMatrix:
    """Any rows of one or more stored matrices with the same columns. Indexing it by rows reads nothing."""

    files: tuple[StoredMatrix, ...]
    file_of_row: np.ndarray
    row_in_file: np.ndarray

    @classmethod
    def whole(cls, stored: StoredMatrix) -> "StreamedMatrix":
        return cls((stored,), np.zeros(stored.shape[0], np.int8), np.arange(stored.shape[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        first = self.files[0]
        return len(self.row_in_file), *(first.shape[1:] if first.columns is None else first.columns.shape)

    @property
    def n_cells(self) -> int:
        return len(self.row_in_file)

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(*(file.dtype for file in self.files))

    @property
    def layout(self) -> str:
        """That of its files if they agree, and else "csr"."""
        first, *others = {file.layout for file in self.files}
        return "csr" if others else first

    @property
    def is_whole(self) -> bool:
        """Whether it is one stored matrix, just as that stands."""
        first, *others = self.files
        return not others and first.columns is None and np.array_equal(self.row_in_file, np.arange(first.shape[0]))

    def __getitem__(self, rows: slice | np.ndarray) -> "StreamedMatrix":
        used, file_of_row = np.unique(self.file_of_row[rows], return_inverse=True)
        files = tuple(self.files[number] for number in used) or self.files[:1]
        return StreamedMatrix(files, file_of_row.astype(self.file_of_row.dtype), self.row_in_file[rows])

    def row_sizes(self) -> np.ndarray:
        """How many values each row has on disk."""
        starts = np.cumsum([0, *(file.shape[0] for file in self.files)])
        return np.concatenate([file.row_sizes() for file in self.files])[starts[self.file_of_row] + self.row_in_file]

    def read(self) -> sp.csr_array | np.ndarray:
        parts = [file.read(self.row_in_file[self.file_of_row == number]) for number, file in enumerate(self.files)]
        if len(parts) == 1:
            return parts[0]
        return _stacked(parts)[np.argsort(np.argsort(self.file_of_row, kind="stable"))]

    def require_unchanged(self) -> None:
        for file in self.files:
            file.store.require_unchanged()


def backing_of(matrix: Any) -> StreamedMatrix | None:
    """What is behind the matrix of a backed AnnData, or behind an h5py or zarr array. None if it is in memory."""
    element = matrix.group if isinstance(matrix, ad.abc.CSRDataset | ad.abc.CSCDataset) else matrix
    if isinstance(element, h5py.Group | h5py.Dataset):
        path = Path(element.file.filename)
        # The open file outlives one that is put in its place, whose rows may be other cells.
        is_plain = element.file.driver == "sec2"
        if is_plain and path.exists() and not os.path.samestat(os.fstat(element.file.id.get_vfd_handle()), path.stat()):
            raise DataError(f"{path} has changed since it was opened. Open it anew, and run again.")
    elif isinstance(element, zarr.Group | zarr.Array):
        if not isinstance(element.store, zarr.storage.LocalStore):
            raise DataError("This zarr store is not a local folder. Open its matrix with anndata's read_elem_lazy.")
        path = Path(element.store.root)
    else:
        return None
    return StreamedMatrix.whole(StoredMatrix.of(Store.at(path), element))


def _stacked(parts: list[Any]) -> sp.csr_array | np.ndarray:
    if any(map(sp.issparse, parts)):
        return sp.vstack([sp.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)
