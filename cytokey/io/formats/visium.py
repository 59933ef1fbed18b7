"""The coordinates that Space Ranger puts beside a 10x matrix: of spots or bins, or the outlines of segmented cells."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.io.assemble import attach_metadata, column_named
from cytokey.io.delimited import read_metadata, read_parquet
from cytokey.io.file_names import sample_words
from cytokey.text import NUMBER, Layout, open_text, probe_layout

_COLUMNS = ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]
_POSITIONS = re.compile(r"tissue_positions(?:_list)?(.*)\.(?:csv|parquet)(?:\.gz)?$", re.IGNORECASE)
_OUTLINES = re.compile(r"(?<!annotated_)cell_segmentations(.*)\.geojson(?:\.gz)?$", re.IGNORECASE)
_MATRIX = re.compile(r"_(bc|cell)_matri|\.mtx", re.IGNORECASE)


def attach_coordinates(adata: ad.AnnData, path: Path) -> None:
    """Add the coordinates of the matrix at `path`, in pixels of the full image, if there are any."""
    path = path.absolute()
    # A matrix.mtx stands in a folder that is named like the h5 file beside it.
    matrix = path.parent if path.name.startswith("matrix.mtx") and _MATRIX.search(path.parent.name) else path
    if adata.n_obs and adata.obs_names[0].startswith("cellid_"):
        if source := _beside(matrix, _OUTLINES):
            _attach_centroids(adata, source)
    elif source := _beside(matrix, _POSITIONS):
        spots = read_parquet(source) if ".parquet" in source.suffixes else _read_positions(source)
        if not (barcode := column_named(spots.columns, "barcode")):
            raise DataError(f"{source} has no barcodes. Copy it again from Space Ranger's output.")
        spots = spots.set_axis(spots.pop(barcode))
        attach_metadata(adata, spots, source, xy=("pxl_col_in_fullres", "pxl_row_in_fullres"), lists_more=True)


def _beside(matrix: Path, wanted: re.Pattern[str]) -> Path | None:
    """The sample's own file. All slides have the same barcodes, so another's would join without a fault."""
    sample, beside = _sample(matrix.name), [file for file in sorted(matrix.parent.glob("*")) if file.name[0] != "."]
    files = dict.fromkeys(beside, "")
    for folder in beside:
        if folder.name.lower().endswith("spatial"):
            files |= {file: folder.name[: -len("spatial")] for file in sorted(folder.glob("[!.]*"))}
    owners = {
        file: _sample(f"{prefix}_" + wanted.sub(r"_\1", file.name))
        for file, prefix in files.items()
        if wanted.search(file.name)
    }
    if own := [file for file, owner in owners.items() if owner == sample]:
        return own[0]
    # 10x's downloads put the sample's name before the matrix, but not before the folder.
    is_alone = bool(owners) and {tuple(_sample(file.name)) for file in beside if _MATRIX.search(file.name)} == {
        tuple(sample)
    }
    return next((file for file, owner in owners.items() if is_alone and not owner), None)


def _sample(name: str) -> list[str]:
    return [word for word in sample_words(name) if word not in ("filtered", "raw")]


def _read_positions(path: Path) -> pd.DataFrame:
    """Before version 2, the file has no header."""

    def is_spot(cells: list[str]) -> bool:
        return len(cells) == len(_COLUMNS) and all(map(NUMBER.fullmatch, cells[1:]))

    layout = probe_layout(
        path,
        is_header=lambda cells: is_spot(cells) or bool(column_named(cells, "in_tissue")),
        expected=f"the columns {', '.join(_COLUMNS)}",
    )
    if is_spot(layout.header):
        layout = Layout(layout.separator, _COLUMNS, layout.header_line - 1)
    return read_metadata(path, layout, ["barcode"])


def _attach_centroids(adata: ad.AnnData, path: Path) -> None:
    with open_text(path) as file:
        try:
            cells = json.load(file, object_hook=_outline_as_centroid)["features"]
            centroids = {f"cellid_{int(cell['properties']['cell_id']):09d}-1": cell["geometry"] for cell in cells}
            places = np.array([centroids.get(cell) or (np.nan, np.nan) for cell in adata.obs_names], np.float64)
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise DataError(
                f"{path} cannot be read as outlines of cells: it is cut short or something else ({error!r}). "
                "Copy it again from Space Ranger's output."
            ) from None
    unplaced = adata.obs_names[np.isnan(places[:, 0])]
    if len(unplaced) == adata.n_obs:
        raise DataError(f"{path} has none of the cells that have counts. Copy both files again, from one run.")
    if len(unplaced):
        message = f"{path} has no outline for {len(unplaced):,} cells, such as {unplaced[0]!r}. Their place is NaN."
        warnings.warn(message, stacklevel=2)
    adata.obsm["spatial"] = places


def _outline_as_centroid(entry: dict[str, Any]) -> Any:
    """Reduce each outline as it is parsed, since all of them together take gigabytes."""
    if "coordinates" not in entry:
        return entry
    polygons = entry["coordinates"] if entry["type"] == "MultiPolygon" else [entry["coordinates"]]
    x0, y0 = polygons[0][0][0]
    area = moment_x = moment_y = 0.0
    for ring, *_holes in polygons:
        for (ax, ay), (bx, by) in zip(ring, ring[1:] + ring[:1], strict=True):
            triangle = (ax - x0) * (by - y0) - (bx - x0) * (ay - y0)
            area += triangle
            moment_x += triangle * (x0 + ax + bx)
            moment_y += triangle * (y0 + ay + by)
    return (moment_x / (3 * area), moment_y / (3 * area)) if area else (x0, y0)
