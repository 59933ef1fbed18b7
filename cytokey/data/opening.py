"""From what a user passes as data, be it an AnnData, a path or several paths, to one AnnData."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from pandas.api.types import union_categoricals

from cytokey.data.matrices import X
from cytokey.errors import DataError
from cytokey.files import StrPath
from cytokey.io import read
from cytokey.io.assemble import join_slides
from cytokey.io.origin import with_origin
from cytokey.io.spatialdata import table_at
from cytokey.io.store import Store, is_store
from cytokey.io.streaming import as_streamed, read_streamed, stored_matrices
from cytokey.results.places import SOURCE_FILE

Data: TypeAlias = AnnData | StrPath | Sequence[StrPath]

STREAM_ABOVE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class StudyFile:
    """One of the stores of a study, to be opened without the others."""

    number: int
    path: Path
    name: str
    store: Store
    n_barcodes: int

    is_alone: bool
    """Whether it is the whole study."""

    def open(self) -> AnnData:
        """Its cells as the joined study has them, but for their ids."""
        self.store.require_unchanged()
        with allowing_repeated_names():
            adata = read_streamed(self.store.path, compact_ids=True)
            if not self.is_alone:
                adata.var_names_make_unique()
                adata.obs["slide"], adata.uns = _slides(adata, self.name), _without_records(adata.uns)
        return adata


def study_files(data: StrPath | Sequence[StrPath]) -> list[StudyFile]:
    """The stores at these paths, less those without cells. No cell is read."""
    _require_streamable(paths := _paths(data))
    named = list(zip(paths, _file_names(paths), strict=True))
    with_cells = [(path, name) for path, name in named if _n_rows(path)]
    return [
        StudyFile(number, path, name, Store.at(table_at(path)), _n_rows(path), len(paths) == 1)
        for number, (path, name) in enumerate(with_cells or named)
    ]


def can_stream(path: Path) -> bool:
    return bool(stored_matrices(table_at(path)))


def open_data(
    data: Data,
    *,
    stream: bool | None = None,
    cells_in: Literal["rows", "columns"] | None = None,
    proteins: str | None = None,
) -> AnnData:
    """An AnnData as it is, or that of some files. By default, stores that are large or several are streamed."""
    if isinstance(data, AnnData):
        return data
    paths = _paths(data)
    stores = {path: table_at(path) for path in paths}
    matrices = {path: stored_matrices(store) for path, store in stores.items()}
    if stream:
        _require_streamable(paths)
    if stream is None and all(matrices.values()):
        stream = len(paths) > 1 or sum(matrix.n_bytes for matrix in matrices[paths[0]].values()) > STREAM_ABOVE_BYTES
    with allowing_repeated_names():
        if not stream:
            files = {path: read(path, cells_in=cells_in, antibodies=proteins == X) for path in paths}
            return with_origin(_joined(files), paths)
        return with_origin(as_streamed(_joined({path: read_streamed(stores[path]) for path in paths})), paths)


def open_result(result: AnnData | StrPath) -> AnnData:
    """What a run wrote, with its counts left on disk."""
    if not isinstance(result, str | PathLike):
        return result
    if (path := Path(result).expanduser()).exists() and not is_store(path):
        raise DataError(f"{path}: only .h5ad and .zarr hold a whole result. Have the run write one.")
    return open_data(path, stream=can_stream(path))


def _paths(data: Any) -> list[Path]:
    listed = list(data) if isinstance(data, list | tuple) else [data]
    if strangers := [item for item in listed if not isinstance(item, str | PathLike)]:
        raise DataError(
            f"Expected an AnnData, a path or a list of paths, not {type(strangers[0]).__name__}. "
            "Wrap a matrix in an AnnData, and join several AnnData with anndata.concat."
        )
    if not listed:
        raise DataError("The list of files is empty. Check the pattern that made it.")
    paths = [Path(item).expanduser() for item in listed]
    for path in paths:
        if not path.exists():
            read(path)  # Says so, and suggests a name, before any other file is read.
    for path, times in Counter(path.absolute() for path in paths).items():
        if times > 1:
            raise DataError(f"{path} is named {times} times. Name each file once.")
    return paths


def _require_streamable(paths: list[Path]) -> None:
    if unfit := [path for path in paths if not can_stream(path)]:
        raise DataError(
            f"{unfit[0]} cannot be streamed: only the h5ad files and zarr stores of anndata 0.8 or later can. "
            "Convert it with ck.write(ck.read(...), 'name.h5ad'), or leave out --stream and --scheduler."
        )


def _n_rows(path: Path) -> int:
    return next(iter(stored_matrices(table_at(path)).values())).shape[0]


@contextmanager
def allowing_repeated_names() -> Iterator[None]:
    """Gene matching sums the columns of one name, so anndata need not warn of them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique|Suffix used")
        yield


def _joined(files: dict[Path, AnnData]) -> AnnData:
    """One study. `obs["slide"]` names each cell's file, unless that file has such a column of its own.

    Where those repeat between files, `SOURCE_FILE` tells them apart, and names that a reader gave get the file's too.
    """
    first, *others = files.values()
    if not others:
        return first
    for file in files.values():
        file.var_names_make_unique()  # Joining needs it, and gene matching still sums such columns.
    named = dict(zip(_file_names(list(files)), files.values(), strict=True))
    has_own = any("slide" in file.obs for file in files.values())
    slides = [_slides(file, name) for name, file in named.items()]
    joined = join_slides(named, Path("DATA"))
    if has_own:
        if len({name for own in slides for name in own.categories}) < sum(len(own.categories) for own in slides):
            joined.obs[SOURCE_FILE] = joined.obs["slide"]
            slides = [
                own if is_store(path) else own.rename_categories(f"{name}_" + own.categories)
                for own, path, name in zip(slides, files, named, strict=True)
            ]
        joined.obs["slide"] = union_categoricals(slides, sort_categories=True)
    joined.uns = _without_records(joined.uns)
    return joined


def _slides(file: AnnData, name: str) -> pd.Categorical:
    if "slide" in file.obs:
        return pd.Categorical(file.obs["slide"].astype(str))
    return pd.Categorical.from_codes(np.zeros(file.n_obs, np.int8), [name])


def _without_records(uns: Mapping[str, Any]) -> dict[str, Any]:
    """One file's records and colours do not describe the cells of the others."""
    return {key: value for key, value in uns.items() if np.isscalar(value)}


def _file_names(paths: list[Path]) -> list[str]:
    """Each file's name without its suffix, and with as many folders in front as tell the files apart."""
    whole = [path.absolute() for path in paths]
    for n_folders in range(max(len(path.parts) for path in whole)):
        names = ["_".join([*path.parts[-n_folders - 1 : -1], path.stem]) for path in whole]
        if len(set(names)) == len(names):
            return names
    return [str(path) for path in paths]
