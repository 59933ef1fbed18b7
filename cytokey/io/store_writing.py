"""Writing an AnnData to a store, with whatever it left on disk, and in the manner of the store that it replaces."""

import math
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import CytokeyError, DataError
from cytokey.files import atomic_path
from cytokey.io import spatialdata, stored_matrices
from cytokey.io.assemble import storable
from cytokey.io.drafts import Draft, usual_zarr_format
from cytokey.io.store import (
    PARTS,
    Store,
    count_names,
    is_group,
    is_remembered,
    is_store,
    remember,
    require_no_loss,
    root_of,
)
from cytokey.io.stored_matrices import StreamedMatrix
from cytokey.io.streaming import SOURCE, OnDisk, point_to

_ENCODING = ("encoding-type", "encoding-version")


def write_store(adata: ad.AnnData, path: Path, *, as_zarr: bool, force: bool) -> None:
    """Write all of `adata`, or leave the path as it was."""
    is_table = spatialdata.is_table(path)
    with atomic_path(path, force=force) as scratch:
        on_disk = OnDisk.of(adata)
        has_matrix = adata.raw is not None or any(name is not None for name in adata.layers) or _has_x(adata)
        require_no_loss(path, adata, has_counts=has_matrix or bool(on_disk.matrices))
        examples = [path, *(file.store.path for file in on_disk.files)]
        style = next(
            (_Style.of(store) for store in examples if is_store(store) and store.is_dir() == as_zarr), _Style()
        )
        draft = Draft(scratch, (style.zarr_format or usual_zarr_format()) if as_zarr else None)
        try:
            copy = storable_copy(adata)
            attributes = spatialdata.fit_to_table(copy, path) if is_table else {}
            with ad.settings.override(allow_write_nullable_strings=True):
                draft.write(_Writer(draft, style.compression, copy, on_disk, path, attributes).fill)
        except (OSError, CytokeyError):
            raise
        except Exception as error:  # anndata raises errors of many kinds, and adds the key at fault as a note.
            cause = " ".join([str(error), *getattr(error, "__notes__", ())])
            raise CytokeyError(f"{path} was not written: {cause}. Convert or remove that part of the data.") from error
        on_disk.require_unchanged()
    if is_table:
        spatialdata.refresh_index(path)
    if is_remembered(path):
        remember(path).hand_to(adata)
    if not adata.is_view and any(file.store.path == path.resolve() for file in on_disk.files):
        point_to(adata, Store.at(path))


def _has_x(adata: ad.AnnData) -> bool:
    return "X" in adata.file if adata.isbacked else adata.X is not None


@dataclass(frozen=True)
class _Style:
    """How a store is laid out."""

    zarr_format: Literal[2, 3] | None = None

    compression: dict[str, Any] = field(default_factory=dict)
    """As arguments for making an array."""

    @classmethod
    def of(cls, path: Path) -> "_Style":
        with suppress(DataError), Store.at(path).opened() as root:
            matrices = [root[name] for name in count_names(root)]
            arrays = [matrix["data"] if is_group(matrix) else matrix for matrix in matrices]
            arrays = [array for array in arrays if array.shape]
            if not isinstance(root, h5py.Group):
                return cls(root.metadata.zarr_format, {"compressors": arrays[0].compressors or None} if arrays else {})
            for array in arrays:
                if array.compression in ("gzip", "lzf"):
                    options = ("compression", "compression_opts", "shuffle")
                    return cls(None, {option: getattr(array, option) for option in options})
                if array.id.get_create_plist().get_nfilters():  # A plug-in's, which other readers may lack.
                    return cls(None, {"compression": "gzip"})
        return cls()


@dataclass(frozen=True)
class _Writer:
    draft: Draft
    compression: dict[str, Any]
    adata: ad.AnnData
    on_disk: OnDisk

    replaced: Path
    attributes: dict[str, Any]

    def fill(self, root: Any) -> None:
        for part in PARTS:
            if (value := getattr(self.adata, part)) is not None:
                is_mapping = part not in ("X", "raw", "obs", "var")
                self._write(root, part, {k: v for k, v in value.items() if k is not None} if is_mapping else value)
        for name, matrix in self.on_disk.matrices.items():
            part, _, key = name.partition("/")
            if part == "raw":
                self._write(root, "raw", with_storable_names(self.on_disk.raw_genes))
                root["raw"].attrs.update(dict(zip(_ENCODING, ("raw", "0.1.0"), strict=True)))
            self._copy(matrix, root[part] if key else root, key or part)
        if is_store(self.replaced) and self.replaced.is_dir() == (self.draft.zarr_format is not None):
            self._keep_extras(root)
        root.attrs.update(self.attributes | dict(zip(_ENCODING, ("anndata", "0.1.0"), strict=True)))

    def _write(self, group: Any, name: str, value: Any, **options: Any) -> None:
        def write_element(write: Any, *arguments: Any, dataset_kwargs: Any, iospec: Any) -> None:
            self.draft.check()
            is_scalar = isinstance(arguments[-1], np.ndarray) and not arguments[-1].ndim  # These cannot be compressed.
            write(*arguments, dataset_kwargs={} if is_scalar else dataset_kwargs)

        ad.experimental.write_dispatched(group, name, value, write_element, dataset_kwargs=self.compression | options)

    def _copy(self, matrix: StreamedMatrix, group: Any, name: str) -> None:
        source = matrix.files[0]
        with source.store.opened() as root:
            zarr_format = None if isinstance(root, h5py.Group) else root.metadata.zarr_format
        if matrix.is_whole and zarr_format == self.draft.zarr_format:
            self._copy_as_it_is(source.store.path, source.name, group, name)
        elif matrix.layout == "csc":
            self._write(group, name, sp.csc_matrix(matrix.read()))
        elif matrix.layout == "csr":
            empty = sp.csr_matrix((0, matrix.shape[1]), dtype=matrix.dtype)
            self._write(group, name, empty, indptr_dtype=np.int64, chunks=(2**18,))
            written = ad.io.sparse_dataset(group[name])
            for _, piece in self._pieces(matrix):
                written.append(sp.csr_matrix(piece, dtype=matrix.dtype).sorted_indices())
        else:
            chunks = tuple(max(size, 1) for size in matrix.shape)
            chunks = (min(chunks[0], 1 + 2**18 // math.prod(chunks[1:])), *chunks[1:])
            create = (
                group.create_array
                if self.draft.zarr_format
                else partial(group.create_dataset, maxshape=(None,) * len(chunks))
            )
            array = create(name, shape=matrix.shape, dtype=matrix.dtype, chunks=chunks, **self.compression)
            array.attrs.update(dict(zip(_ENCODING, ("array", "0.2.0"), strict=True)))
            for rows, piece in self._pieces(matrix):
                array[rows] = piece

    def _pieces(self, matrix: StreamedMatrix) -> Iterator[tuple[slice, Any]]:
        piece_of_row = np.cumsum(matrix.row_sizes()) // stored_matrices.PIECE_VALUES
        starts = np.flatnonzero(np.diff(piece_of_row, prepend=-1)).tolist()
        for rows in map(slice, starts, [*starts[1:], None]):
            self.draft.check()
            yield rows, matrix[rows].read()

    def _copy_as_it_is(self, store: Path, element: str, group: Any, name: str) -> None:
        if self.draft.zarr_format is None:
            with root_of(store) as root:
                group.copy(root[element], name)
            return
        source, target = store / element.strip("/"), self.draft.path / group.path / name
        for file in [source] if source.is_file() else filter(Path.is_file, source.rglob("*")):
            self.draft.check()
            (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

    def _keep_extras(self, root: Any) -> None:
        """Other tools put attributes and groups beside anndata's. They stay, unless other cells take the store over."""
        names: list[str] = []
        with suppress(DataError), Store.at(self.replaced).opened() as old:
            attributes = {key: value for key, value in old.attrs.items() if key not in _ENCODING}
            listed = [entry.name for entry in self.replaced.iterdir()] if self.replaced.is_dir() else list(old)
            extras = [
                name for name in listed if name not in (*PARTS, "zarr.json") and not name.startswith((".z", "raw."))
            ]
            if (attributes or extras) and self._is_same_data(old):
                root.attrs.update(attributes)
                names = extras
        for name in names:
            self._copy_as_it_is(self.replaced, name, root, name)

    def _is_same_data(self, old: Any) -> bool:
        if is_remembered(self.replaced) or spatialdata.is_table(self.replaced):
            return True
        return bool(self.adata.obs_names.isin(ad.io.read_elem(old["obs"]).index).any())


def storable_copy(adata: ad.AnnData) -> ad.AnnData:
    """The same arrays under copies of the tables, so that saving changes nothing that the user holds."""
    parts = {
        part: with_storable_names(
            {key: value for key, value in getattr(adata, part).items() if key not in (None, SOURCE)}
        )
        for part in ("obsm", "varm", "obsp", "varp", "layers", "uns")  # anndata 0.14 lists X as the layer None.
    }
    raw = adata.raw and {"X": adata.raw.X, **with_storable_names({"var": adata.raw.var, "varm": adata.raw.varm})}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        copy = ad.AnnData(adata.X, with_storable_names(adata.obs), with_storable_names(adata.var), raw=raw, **parts)
    copy.strings_to_categoricals()
    if copy.raw is not None:
        copy.strings_to_categoricals(copy.raw.var)
    return copy


def with_storable_names(value: Any) -> Any:
    """A table or a mapping with its names mended, and those of the tables and mappings in it."""
    if isinstance(value, Mapping):
        return dict(zip(storable(map(str, value)), map(with_storable_names, value.values()), strict=True))
    if not isinstance(value, pd.DataFrame):
        return value
    table = value.copy(deep=False)
    # anndata keeps the name _index for itself, and Seurat's converter gives it to a column.
    table.columns = storable("index" if name == "_index" else str(name) for name in value.columns)
    name = table.index.name
    if name is not None and not _may_name_index(name, table):
        table.index = table.index.rename(None)
    return table


def _may_name_index(name: object, table: pd.DataFrame) -> bool:
    """The index is stored under its name, beside the columns."""
    if not isinstance(name, str) or storable([name])[0] != name or not name:
        return False
    return name not in table or table[name].equals(table.index.to_series())
