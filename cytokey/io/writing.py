"""Writing a data set with its results, or the results alone as a table of cells."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path, require_writable

if TYPE_CHECKING:
    from anndata import AnnData

_STORES = (".h5ad", ".zarr")
_TABLES = (".parquet", ".csv", ".csv.gz", ".tsv", ".tsv.gz")


def write(
    adata: AnnData, path: StrPath, *, force: bool = False, key: str = "cytokey", cell_groups: bool | str = False
) -> None:
    """Write by the path's suffix: everything to .h5ad or .zarr, or a row per cell to .parquet, .csv or .tsv.

    Args:
        adata: the data set. A table needs results in it, but no `X`.
        path: where to write. Nothing is left there if writing fails.
        force: replace what is at `path`.
        key: the `key_added` of the run whose results go into a table.
        cell_groups: write the two columns `cell_id,group` that Xenium Explorer imports. True takes the confident
            call; a name takes that column of `obs`.
    """
    suffix = require_output(path, force=force)
    if cell_groups and suffix != ".csv":
        raise CytokeyError(f"{path}: Xenium Explorer imports cell groups from a CSV file. End the name in .csv.")
    if suffix in _STORES:
        with atomic_path(path, force=force) as draft:
            _write_store(adata, draft, path)
        return
    from cytokey.io import cell_tables

    columns = cell_tables.groups(adata, key, cell_groups) if cell_groups else cell_tables.results(adata, key)
    with atomic_path(path, force=force) as draft:
        if suffix == ".parquet":
            cell_tables.write_parquet(columns, draft)
        else:
            cell_tables.write_text(columns, draft, "\t" if ".tsv" in suffix else ",", gzipped=suffix.endswith(".gz"))


def require_output(path: StrPath, *, force: bool = False) -> str:
    """Refuse a path that `write` would refuse, before long work. Returns its suffix."""
    for suffix in (*_STORES, *_TABLES):
        if Path(path).name.lower().endswith(suffix):
            require_writable(path, force=force)
            return suffix
    raise CytokeyError(f"{path}: the suffix names no format to write. Use one of {', '.join((*_STORES, *_TABLES))}.")


def _write_store(adata: AnnData, draft: Path, path: StrPath) -> None:
    import anndata as ad

    from cytokey.io.assemble import with_storable_names
    from cytokey.io.streaming_copy import copy_matrices

    write_store = ad.io.write_zarr if Path(path).name.lower().endswith(".zarr") else ad.io.write_h5ad
    try:
        with ad.settings.override(allow_write_nullable_strings=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Writing zarr v2")  # Either version opens in every supported anndata.
            write_store(draft, with_storable_names(adata))
            copy_matrices(adata, draft)
    except (OSError, CytokeyError):
        raise
    except Exception as error:  # anndata raises errors of many kinds, and adds the key at fault as a note.
        cause = " ".join([str(error), *getattr(error, "__notes__", ())])
        raise CytokeyError(f"{path} was not written: {cause}. Convert or remove that part of the data.") from error
