"""An AnnData whose matrices stay in its stores.

Each cell carries its store and its row there in `obsm`, and each gene its stored name in `varm`. anndata takes those
along through every subset, copy, renaming and concatenation, so a cell can always be given its own counts.
"""

import json
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.spatialdata import with_unit
from cytokey.io.store import Store, count_names, is_group, is_matrix, is_store, remember, with_one_index
from cytokey.io.stored_matrices import StoredMatrix, StreamedMatrix

SOURCE = "cytokey_source"


class StreamedData(ad.AnnData):
    """An AnnData with `X`, layers, `raw`, graphs and embeddings on disk. Its subsets and copies are such, too."""

    def __getitem__(self, index: Any) -> Any:
        return as_streamed(super().__getitem__(index))

    def copy(self, *arguments: Any, **options: Any) -> ad.AnnData:
        return as_streamed(super().copy(*arguments, **options))

    def to_memory(self, *, copy: bool = False) -> ad.AnnData:
        """An ordinary AnnData, with all matrices read."""
        on_disk, loaded = OnDisk.of(self), super().copy()
        for name, streamed in on_disk.matrices.items():
            matrix = streamed.read()
            matrix = sp.csr_matrix(matrix) if sp.issparse(matrix) else matrix
            part, _, key = name.partition("/")
            if part == "X":
                loaded.X = matrix
            elif part == "raw":
                loaded.raw = ad.AnnData(matrix, **on_disk.raw_genes)
            else:
                getattr(loaded, part)[key] = matrix
        on_disk.require_unchanged()
        for entries in (loaded.obsm, loaded.varm):
            entries.pop(SOURCE, None)
        return loaded

    # anndata's own writers would save no counts, even over the file that holds them.

    def write_h5ad(self, *arguments: Any, **options: Any) -> None:
        self.to_memory().write_h5ad(*arguments, **options)

    def write_zarr(self, *arguments: Any, **options: Any) -> None:
        self.to_memory().write_zarr(*arguments, **options)

    write = write_h5ad


@dataclass(frozen=True, eq=False)
class Contents:
    """The matrices of a store by name, such as "X", "raw/X" or "layers/counts", and its genes."""

    store: Store
    matrices: dict[str, StoredMatrix]

    @cached_property
    def genes(self) -> pd.Index:
        with self.store.opened() as root:
            return _unique(ad.io.read_elem(root["var"]).index)

    @cached_property
    def raw_genes(self) -> dict[str, Any]:
        """The `var` and `varm` of its `raw`."""
        with self.store.opened() as root:
            return {part: ad.io.read_elem(root["raw"][part]) for part in ("var", "varm") if part in root["raw"]}


@dataclass(frozen=True, eq=False)
class OnDisk:
    """What an AnnData has left in its stores, cut to the cells and genes that it has now."""

    adata: ad.AnnData
    files: list[Contents]
    file_of_cell: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, adata: ad.AnnData) -> "OnDisk":
        source = adata.obsm.get(SOURCE)
        if not isinstance(source, pd.DataFrame):
            if isinstance(adata, StreamedData) and adata.X is None:
                raise _lost(f"obsm[{SOURCE!r}], which says where each cell's counts are, was removed")
            return cls(adata, [], np.empty(0, np.intp), np.empty(0, np.intp))
        file = pd.Categorical(source["file"])
        file = file.remove_unused_categories() if len(file) else file
        if (file.codes < 0).any():
            raise _lost("some cells were joined from data that was not streamed")
        stores = [Store(Path(path), state) for path, state in map(json.loads, file.categories)]
        for store in stores:
            store.require_unchanged()
        return cls(adata, list(map(contents_of, stores)), file.codes, source["row"].to_numpy(np.int64))

    @cached_property
    def matrices(self) -> dict[str, StreamedMatrix]:
        """By name, those that the AnnData does not hold itself. Of several stores: the counts that all have."""
        found = {}
        for name in self.files[0].matrices if self.files else ():
            part, _, key = name.partition("/")
            held = getattr(self.adata, part)
            if (held is not None if part in ("X", "raw") else key in held) or not self._is_shared(name):
                continue
            files = tuple(self._cut(file, name) for file in self.files)
            if part == "varp":
                found[name] = StreamedMatrix.whole(files[0])[self._columns(self.files[0])]
            else:
                found[name] = StreamedMatrix(files, self.file_of_cell, self.rows)
        return found

    @property
    def raw_genes(self) -> dict[str, Any]:
        return self.files[0].raw_genes

    def require_unchanged(self) -> None:
        for file in self.files:
            file.store.require_unchanged()

    def _is_shared(self, name: str) -> bool:
        first, *others = self.files
        if others and not (name.startswith(("X", "layers/", "raw/")) and all(name in f.matrices for f in others)):
            return False
        return name != "raw/X" or all(set(_raw_names(file)) == set(_raw_names(first)) for file in others)

    def _cut(self, file: Contents, name: str) -> StoredMatrix:
        stored = file.matrices[name]
        if name.startswith("obsm/"):
            return stored
        if name == "raw/X":
            return stored.with_columns(_raw_names(file).get_indexer(_raw_names(self.files[0])))
        return stored.with_columns(self.rows if name.startswith("obsp/") else self._columns(file))

    def _columns(self, file: Contents) -> np.ndarray:
        stored_names = self.adata.varm.get(SOURCE)
        names = _unique(self.adata.var_names) if stored_names is None else pd.Index(stored_names["name"])
        columns = file.genes.get_indexer(names)
        if (columns < 0).any():
            raise _lost(f"{file.store.path} has no gene {names[columns.argmin()]!r}")
        return columns


@lru_cache(maxsize=256)
def contents_of(store: Store) -> Contents:
    """A store of anndata before 0.8 has no matrices that can be streamed."""
    with store.opened() as root:
        if root.attrs.get("encoding-type") != "anndata":
            return Contents(store, {})
        names = [*count_names(root), *(f"{part}/{key}" for part in ("obsp", "varp") for key in root.get(part, ()))]
        names += [f"obsm/{key}" for key in root.get("obsm", ()) if _is_embedding(key, root["obsm"][key])]
        elements = {name: root[name] for name in names}
        return Contents(store, {name: StoredMatrix.of(store, e) for name, e in elements.items() if is_matrix(e)})


def stored_matrices(path: Path) -> dict[str, StoredMatrix]:
    """The matrices at a path that can be streamed, if any."""
    return contents_of(Store.at(path)).matrices if is_store(path) else {}


def read_streamed(path: Path, *, compact_ids: bool = False) -> ad.AnnData:
    """All of a store but its matrices. Compact ids are quicker to read, but not a type that every anndata can save."""
    seen = remember(path)
    store = Store(seen.path, seen.state)
    read = _read_with_compact_ids if compact_ids else ad.io.read_elem
    with store.opened() as root:
        parts = {part: ad.io.read_elem(root[part]) for part in ("var", "varm", "uns") if part in root}
        keys = [key for key in root.get("obsm", ()) if f"obsm/{key}" not in contents_of(store).matrices]
        adata = StreamedData(obs=read(root["obs"]), **parts, obsm={key: read(root["obsm"][key]) for key in keys})
    point_to(adata, store)
    return seen.hand_to(with_unit(with_one_index(adata), path))


def _read_with_compact_ids(table: Any) -> Any:
    """anndata makes a Python string of every id in an h5ad file, in several steps."""
    ids = f"{table.name}/{table.attrs.get('_index')}"

    def read(read_as_usual: Any, name: str, element: Any, iospec: Any) -> Any:
        if element.name == ids and isinstance(element, h5py.Dataset) and iospec.encoding_type == "string-array":
            return pd.arrays.ArrowStringArray(pa.array(element[:], pa.large_binary()).cast(pa.large_string()))
        return read_as_usual(element)

    value = ad.experimental.read_dispatched(table, read)
    if isinstance(value, pd.DataFrame) and (name := value.index.name) in value:  # The ids are a column too.
        value[name] = value[name].astype(object)
    return value


def point_to(adata: ad.AnnData, store: Store) -> None:
    """Note that the store holds just these cells and genes, in this order."""
    file = pd.Categorical.from_codes(np.zeros(adata.n_obs, np.int8), [json.dumps([str(store.path), store.state])])
    rows = np.arange(adata.n_obs, dtype=np.min_scalar_type(adata.n_obs))
    adata.obsm[SOURCE] = pd.DataFrame({"file": file, "row": rows}, adata.obs_names)
    adata.varm[SOURCE] = pd.DataFrame({"name": _unique(adata.var_names).to_numpy()}, adata.var_names)


def as_streamed(value: Any) -> Any:
    """anndata makes a plain AnnData of every subset, copy and concatenation. The subclass has no state to restore."""
    if isinstance(value, ad.AnnData):
        value.__class__ = StreamedData
    return value


def _is_embedding(key: str, element: Any) -> bool:
    """Whether an entry of `obsm` is one like `X_pca`, which nothing here reads."""
    return key.startswith("X_") and not is_group(element) and element.ndim > 1 and element.shape[1] > 3


def _unique(names: pd.Index) -> pd.Index:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return ad.utils.make_index_unique(names.astype(str))


def _raw_names(file: Contents) -> pd.Index:
    return _unique(file.raw_genes["var"].index)


def _lost(cause: str) -> DataError:
    return DataError(f"The counts of this streamed data cannot be found: {cause}. Run on its files again.")
