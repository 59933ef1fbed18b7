"""An h5ad file or a zarr store of one AnnData, as it was when it was opened."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import zarr

from cytokey.errors import CytokeyError, DataError
from cytokey.files import is_zarr, state_of

PARTS = ("X", "raw", "obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns")
"""What anndata keeps at the top of a store."""


@dataclass(frozen=True)
class Store:
    """It holds no open file, so it can be sent to another process."""

    path: Path
    state: str

    @classmethod
    def at(cls, path: Path) -> "Store":
        return cls(path.resolve(), state_of(path))

    def require_unchanged(self) -> None:
        """Refuse to go on, where cells that were read earlier may no longer be those in the store."""
        if not self.path.exists():
            raise DataError(f"{self.path} is not there any more. Dask workers must all see it under this same path.")
        if state_of(self.path) != self.state:
            raise DataError(f"{self.path} has changed since it was opened. Open it anew, and run again.")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """The root group, for reading. Whatever goes wrong meanwhile is taken for a fault of the store."""
        try:
            if not self.path.is_dir():  # Looking at every file of a folder for every block would take too long.
                self.require_unchanged()
            with root_of(self.path) as root:
                yield root
        except (CytokeyError, MemoryError):
            raise
        except Exception as error:  # Damage surfaces as almost any error of h5py, zarr or their codecs.
            self.require_unchanged()
            raise DataError(
                f"{self.path} cannot be read: it is damaged, cut short or being written ({error}). "
                "Copy or save it again."
            ) from error


def is_store(path: Path) -> bool:
    """Whether the path looks like an h5ad file or a zarr store."""
    return is_zarr(path) or (path.is_file() and path.suffix.lower() == ".h5ad")


def root_of(path: Path) -> AbstractContextManager[Any]:
    """The root group of a store, for reading."""
    return nullcontext(zarr.open_group(path, mode="r")) if path.is_dir() else h5py.File(path, "r")


def is_group(element: Any) -> bool:
    return isinstance(element, h5py.Group | zarr.Group)


def is_matrix(element: Any) -> bool:
    """Whether an element of a store is a dense or sparse matrix."""
    return element.attrs.get("encoding-type") in ("array", "csr_matrix", "csc_matrix")
