"""h5ad files and zarr stores whose matrices stay on disk, and are read a few rows at a time."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
import zarr

from cytokey.errors import CytokeyError, DataError
from cytokey.files import is_zarr

_MATRIX_GROUPS = ("layers", "obsp", "varp")


def is_store(path: Path) -> bool:
    """Whether the path looks like an h5ad file or a zarr store."""
    return is_zarr(path) or (path.is_file() and path.suffix.lower() == ".h5ad")


def root_of(path: Path) -> AbstractContextManager[Any]:
    """The root group of a store, for reading."""
    return nullcontext(zarr.open_group(path, mode="r")) if path.is_dir() else h5py.File(path, "r")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Like `root_of`, but whatever goes wrong meanwhile is taken for a fault of the store."""
    try:
        with root_of(path) as root:
            yield root
    except (CytokeyError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise DataError(f"{path} is not there any more. Dask workers must all see it under this same path.") from error
    except Exception as error:  # Damage surfaces as almost any error of h5py, zarr or their codecs.
        raise DataError(
            f"{path} cannot be read: it is damaged, cut short or being written ({error}). Copy or save it again."
        ) from error


@dataclass(frozen=True, eq=False)
class StoredMatrix:
    """A matrix in a store. It holds no open file, so it can be sent to another process."""

    path: Path
    name: str
    shape: tuple[int, int]
    dtype: np.dtype

    layout: str
    """"csr", "csc" or "dense"."""

    n_bytes: int
    """Roughly what it would take in memory."""

    column_order: np.ndarray | None = None
    """Where each of its columns goes, if another file of the study sets their order."""

    @classmethod
    def of(cls, path: Path, element: Any) -> "StoredMatrix":
        if not _is_group(element):
            return cls(path, element.name, element.shape, element.dtype, "dense", element.nbytes)
        matrix, n_bytes = ad.io.sparse_dataset(element), element["data"].nbytes + element["indices"].nbytes
        return cls(path, element.name, matrix.shape, matrix.dtype, matrix.format, n_bytes)

    def row_pointers(self) -> np.ndarray | None:
        """Those of a CSR matrix. They are checked, since compiled loops follow them blindly."""
        if self.layout == "dense":
            return None
        with opened(self.path) as root:
            group = self._element(root)
            indptr, n_entries = group["indptr"][:], min(group["data"].shape[0], group["indices"].shape[0])
            is_sorted = indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all()
            if len(indptr) != self.shape[0] + 1 or not is_sorted or indptr[-1] > n_entries:
                raise ValueError(f"the row pointers of {self.name} do not fit its entries")
        return indptr

    def read(self, rows: slice) -> sp.csr_array | np.ndarray:
        """Consecutive rows. A CSC matrix has no such thing, and is read whole for them."""
        with opened(self.path) as root:
            element = self._element(root)
            if self.layout == "dense":
                block = element[rows]
            elif self.layout == "csc":
                block = sp.csr_array(ad.io.read_elem(element))[rows]
            else:
                indptr = element["indptr"][rows.start : rows.stop + 1].astype(np.int64)
                entries = slice(int(indptr[0]), int(indptr[-1]))
                arrays = element["data"][entries], element["indices"][entries], (indptr - indptr[0]).astype(np.int32)
                block = sp.csr_array(arrays, (len(indptr) - 1, self.shape[1]))
            if self.column_order is None:
                return block
            if self.layout == "dense":
                return block[:, np.argsort(self.column_order)]
            return sp.csr_array((block.data, self.column_order[block.indices], block.indptr), block.shape)

    def _element(self, root: Any) -> Any:
        element = root[self.name]
        if tuple(element.attrs["shape"] if _is_group(element) else element.shape) != self.shape:
            raise DataError(f"{self.path} has changed since it was opened. Run again.")
        return element


@dataclass(frozen=True)
class StoredRows:
    """Consecutive rows of a stored matrix."""

    matrix: StoredMatrix
    rows: slice

    @property
    def n_cells(self) -> int:
        return self.rows.stop - self.rows.start

    def read(self) -> sp.csr_array | np.ndarray:
        return self.matrix.read(self.rows)


class StreamedData(ad.AnnData):
    """The annotations of one or more stores. `X`, layers and graphs stay on disk, and `ck.write` copies them."""

    stored: dict[str, list[StoredMatrix]]
    """By name in the store, such as "X" or "layers/counts": the matrix in each file."""

    left_in: Path | None
    """The one store that this came from, or None if there are several."""

    @classmethod
    def of(cls, adata: ad.AnnData, stored: dict[str, list[StoredMatrix]], left_in: Path | None) -> "StreamedData":
        parts = {part: dict(getattr(adata, part)) for part in ("obsm", "varm", "uns")}
        streamed = cls(obs=adata.obs, var=adata.var, **parts)
        streamed.stored, streamed.left_in = stored, left_in
        return streamed

    def matrices(self, name: str) -> list[StoredMatrix]:
        """The files' parts of one matrix, provided that they still line up with the cells and genes here."""
        parts = self.stored[name]
        if (sum(part.shape[0] for part in parts), parts[0].shape[1]) != self.shape:
            raise DataError(
                f"{name} in {parts[0].path} does not have a row for each cell and a column for each gene. "
                "If you filtered them in place, load the file with ck.read instead."
            )
        return parts


def stored_matrices(path: Path) -> dict[str, StoredMatrix]:
    """The matrices of a store by name. There are none in a path that holds no AnnData of version 0.8 or later."""
    if not is_store(path):
        return {}
    with opened(path) as root:
        if root.attrs.get("encoding-type") != "anndata":
            return {}
        names = ["X", "raw/X", *(f"{group}/{name}" for group in _MATRIX_GROUPS for name in root.get(group, ()))]
        elements = {name: root[name] for name in names if name in root}
        return {name: StoredMatrix.of(path.resolve(), e) for name, e in elements.items() if is_matrix(e)}


def read_annotations(path: Path) -> ad.AnnData:
    """All of a store but its matrices, and embeddings of more than three dimensions."""
    with opened(path) as root:
        parts = {part: ad.io.read_elem(root[part]) for part in ("obs", "var", "varm", "uns") if part in root}
        obsm = {name: root["obsm"][name] for name in root.get("obsm", ())}
        loaded = {name: ad.io.read_elem(entry) for name, entry in obsm.items() if not is_embedding(name, entry)}
        return ad.AnnData(**parts, obsm=loaded)


def is_embedding(name: str, element: Any) -> bool:
    """Whether an entry of `obsm` is one like `X_pca`, which nothing here reads."""
    return name.startswith("X_") and not _is_group(element) and element.ndim > 1 and element.shape[1] > 3


def is_matrix(element: Any) -> bool:
    """Whether an element of a store is a dense or sparse matrix."""
    return element.attrs.get("encoding-type") in ("array", "csr_matrix", "csc_matrix")


def lined_up(
    matrices: Mapping[Path, dict[str, StoredMatrix]], genes: Mapping[Path, pd.Index], order: pd.Index
) -> dict[str, list[StoredMatrix]]:
    """`X` and the layers that all the files have, with their columns in this order."""
    orders = {
        path: None if own.equals(order) else order.get_indexer(own).astype(np.int32) for path, own in genes.items()
    }
    first, *others = matrices.values()
    return {
        name: [replace(matrices[path][name], column_order=orders[path]) for path in matrices]
        for name in first
        if name.startswith(("X", "layers/")) and all(name in other for other in others)
    }


def backing_of(matrix: Any) -> StoredMatrix | None:
    """The stored matrix behind that of a backed AnnData, or behind an h5py or zarr array. None if it is in memory."""
    element = matrix.group if isinstance(matrix, ad.abc.CSRDataset | ad.abc.CSCDataset) else matrix
    if isinstance(element, h5py.Group | h5py.Dataset):
        return StoredMatrix.of(Path(element.file.filename).resolve(), element)
    if isinstance(element, zarr.Group | zarr.Array):
        if not isinstance(element.store, zarr.storage.LocalStore):
            raise DataError("This zarr store is not a local folder. Open its matrix with anndata's read_elem_lazy.")
        return StoredMatrix.of(Path(element.store.root).resolve(), element)
    return None


def _is_group(element: Any) -> bool:
    return isinstance(element, h5py.Group | zarr.Group)
