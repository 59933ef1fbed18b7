"""The tables of a SpatialData store. Each is an AnnData store of its own, in the folder `tables`."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import zarr
from anndata import AnnData

from cytokey.errors import DataError
from cytokey.files import is_zarr
from cytokey.results.units import MICRON, PIXEL, UNIT_KEY

ATTRS = "spatialdata_attrs"

_FOLDERS = ("tables", "table")
_UNIT_OF_READER = {"xenium": MICRON, "merscope": MICRON, **dict.fromkeys(("cosmx", "visium", "visium_hd"), PIXEL)}
_NAMED_PARTS = ("obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns")


def tables_in(path: Path) -> list[Path]:
    """The tables of a SpatialData store. Any other path has none."""
    if not is_zarr(path) or (path / "obs").is_dir():
        return []
    return sorted(table for folder in _FOLDERS for table in path.glob(f"{folder}/[!.]*") if is_zarr(table))


def table_at(path: Path) -> Path:
    """The only table of a SpatialData store, or any other path as it is."""
    first, *others = tables_in(path) or [path]
    if others:
        listed = ", ".join(map(str, (first, *others)))
        raise DataError(f"{path} is a SpatialData store with several tables. Name one of them: {listed}.")
    return first


def is_table(path: Path) -> bool:
    return path.resolve() in tables_in(path.resolve().parent.parent)


def with_unit(adata: AnnData, path: Path) -> AnnData:
    """What was read from a path. If that is a table, its store may name the instrument, and so the unit of length."""
    if "spatial" in adata.obsm and is_table(path):
        reader = zarr.open_group(path.resolve().parent.parent, mode="r").attrs.get("spatialdata_io_reader")
        if unit := _UNIT_OF_READER.get(str(reader)):
            adata.uns.setdefault(UNIT_KEY, unit)
    return adata


def fit_to_table(adata: AnnData, table: Path) -> dict[str, Any]:
    """Refuse data with which spatialdata could not open the store any more. Returns the attributes that change.

    `adata` is a copy for saving. Its `uns` is told which regions still have cells.
    """
    for part in _NAMED_PARTS:
        names = [name for name in getattr(adata, part) if name is not None]
        uses = Counter(map(str.lower, names))
        for name in names:
            if not re.fullmatch(r"(?!__)[\w.-]+", name) or uses[name.lower()] > 1:
                raise DataError(
                    f"{table} was not written: SpatialData does not allow {part}[{name!r}]. Rename it, or its step, "
                    "with letters, digits, _, - and dots, and so that it differs from others beyond case."
                )
    old = zarr.open_group(table, mode="r").attrs
    if not old.get("region_key"):
        return {}
    links = dict(adata.uns.get(ATTRS, {}))
    known = {old["region"]} if isinstance(old["region"], str) else set(old["region"])
    has_links = all(links.get(key) == old[key] and old[key] in adata.obs for key in ("region_key", "instance_key"))
    regions = adata.obs[old["region_key"]].unique().tolist() if has_links else []
    if not regions or not known.issuperset(regions):
        raise DataError(f"{table} was not written: these cells do not belong to its shapes. Choose another path.")
    if set(regions) == known:
        return {}
    adata.uns[ATTRS] = links | {"region": regions}
    return {"region": regions}


def refresh_index(table: Path) -> None:
    """The store keeps a copy of all its metadata at the top, which a new table has made stale."""
    root = table.resolve().parent.parent
    if zarr.open_group(root, mode="r").metadata.consolidated_metadata is not None:
        modes = {file: file.stat().st_mode for file in root.iterdir() if file.is_file()}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Its Parquet files are no zarr nodes.
            zarr.consolidate_metadata(root)
        for file, mode in modes.items():
            file.chmod(mode)
