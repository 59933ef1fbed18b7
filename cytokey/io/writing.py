"""Writing a data set with its results, or the results alone as a table of cells."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, is_zarr, require_writable

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData

    from cytokey.io.cell_tables import Columns

STORES = (".h5ad", ".zarr")
_TABLES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz")


def write(
    adata: AnnData, path: StrPath, *, force: bool = False, key: str = "cytokey", cell_groups: bool | str = False
) -> None:
    """Write by the path's suffix: everything to .h5ad or .zarr, or a row per cell to .parquet, .csv or .tsv.

    Parameters
    ----------
    adata
        The data set. A table needs results in it, but no `X`.
    path
        Where to write. Nothing is left there if writing fails.
    force
        Replace what is at `path`.
    key
        The `key_added` of the run whose results go into a table.
    cell_groups
        Write the two columns `cell_id,group` that Xenium Explorer imports. True takes the confident call; a name takes
        that column of `obs`. Several slides get a file each, with their names added to `path`.
    """
    suffix = require_output(path, force=force)
    if cell_groups and suffix != ".csv":
        raise CytokeyError(f"{path}: Xenium Explorer imports cell groups from a CSV file. End the name in .csv.")
    if suffix in STORES:
        from cytokey.io.spatialdata import table_at
        from cytokey.io.store_writing import write_store

        write_store(adata, table_at(Path(path).expanduser()), as_zarr=suffix == ".zarr", force=force)
        return
    from cytokey.io import cell_tables

    if cell_groups:
        _write_groups(cell_tables.groups(adata, key, cell_groups), Path(path), force)
        return
    columns = cell_tables.results(adata, key)
    with atomic_path(path, force=force) as draft:
        write_rows([columns], draft, suffix)


def table_paths(path: StrPath, names: Sequence[str]) -> dict[str, Path]:
    """Where tables of these names go: the first to `path`, and the others beside it, with their names added."""
    target, suffix = Path(path).expanduser(), table_suffix(path)
    stem = target.name[: -len(suffix)]
    return {name: target.with_name(f"{stem}_{name}{suffix}") if at else target for at, name in enumerate(names)}


def write_tables(tables: Mapping[str, pd.DataFrame], path: StrPath, *, force: bool) -> list[Path]:
    """Write all to their `table_paths`, or none. One without rows is written only in the place of an older one."""
    paths = {name: to for name, to in table_paths(path, list(tables)).items() if len(tables[name]) or to.exists()}
    with ExitStack() as drafts:
        for name, target in paths.items():
            columns: Columns = {}
            for title, values in tables[name].items():
                columns[f"{title}_{len(columns)}" if title in columns else title] = values
            write_rows([columns], drafts.enter_context(atomic_path(target, force=force)), table_suffix(path))
    return list(paths.values())


def require_output(path: StrPath, *, force: bool = False) -> str:
    """Refuse a path that `write` would refuse, before long work. Returns the suffix of its format."""
    target = Path(path).expanduser()
    if is_zarr(target):
        from cytokey.io.spatialdata import table_at

        require_writable(table_at(target), force=force)
        return ".zarr"
    for suffix in (*STORES, *_TABLES):
        if target.name.lower().endswith(suffix):
            require_writable(target, force=force)
            return suffix
    raise CytokeyError(f"{path}: the suffix names no format to write. Use one of {', '.join((*STORES, *_TABLES))}.")


def table_suffix(path: StrPath) -> str:
    for suffix in filter(str(path).lower().endswith, _TABLES):
        return suffix
    raise CytokeyError(f"{path}: the suffix names no format of tables. Use one of {', '.join(_TABLES)}.")


def write_rows(parts: Iterable[Columns], path: Path, suffix: str) -> None:
    """Write parts with the same columns as one table, each as soon as it comes."""
    from cytokey.io.cell_tables import write_parquet, write_text

    if suffix == ".parquet":
        write_parquet(parts, path)
    else:
        write_text(parts, path, "\t" if ".tsv" in suffix else ",", gzipped=suffix.endswith(".gz"))


def _write_groups(by_slide: dict[str, Columns], path: Path, force: bool) -> None:
    from cytokey.io.cell_tables import file_names, write_text

    paths = [path.with_stem(f"{path.stem}_{name}") if name else path for name in file_names(list(by_slide))]
    with ExitStack() as drafts:
        for target, columns in zip(paths, by_slide.values(), strict=True):
            write_text([columns], drafts.enter_context(atomic_path(target, force=force)), ",", gzipped=False)
    if len(paths) > 1:
        warnings.warn(f"Each slide's groups are in a file of its own: {', '.join(map(str, paths))}.", stacklevel=3)
