"""10x Genomics matrices, versions 2 and 3, in HDF5 or Matrix Market, and the coordinates that Space Ranger adds."""

import json
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, attach_metadata, column_named, narrowed
from cytokey.io.delimited import read_metadata, read_parquet
from cytokey.io.formats import sample_words, stores
from cytokey.io.formats.mtx import read_mtx
from cytokey.results.units import MICRON, PIXEL, UNIT_KEY, Unit
from cytokey.text import NUMBER, Layout, open_text, probe_layout

_SPOT_COLUMNS = ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"]
_POSITIONS = re.compile(r"tissue_positions(?:_list)?(.*)\.(?:csv|parquet)(?:\.gz)?$", re.IGNORECASE)
_OUTLINES = re.compile(r"(?<!annotated_)cell_segmentations(.*)\.geojson(?:\.gz)?$", re.IGNORECASE)
_SCALES = re.compile(r"scalefactors_json(.*)\.json(?:\.gz)?$", re.IGNORECASE)
_MATRIX = re.compile(r"_(bc|cell)_matri|\.mtx", re.IGNORECASE)


def read_tenx(path: Path) -> ad.AnnData:
    """Genes in `X`, antibodies in `obsm["protein"]`, and Visium's coordinates in `obsm["spatial"]`."""
    adata = read_tenx_matrix(path)
    if "spatial" not in adata.obsm:
        _attach_coordinates(adata, path)
    return adata


def read_tenx_matrix(path: Path) -> ad.AnnData:
    """The matrix and its lists alone."""
    if ".mtx" in map(str.lower, path.suffixes[-2:]):
        return read_mtx(path)
    try:
        with h5py.File(path) as file:
            return stores.read(path) if "obs" in file and "var" in file else _read_h5(file)
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise DataError(
            f"{path} cannot be read as a 10x matrix: it is empty, cut short or something else ({error}). "
            "Copy it again, or name the file called filtered_feature_bc_matrix.h5."
        ) from error


def _read_h5(file: h5py.File) -> ad.AnnData:
    if "matrix" in file:
        features = file["matrix/features"]
        fields = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
        columns = {name: _h5_texts(features[field]) for name, field in fields.items() if field in features}
        var = pd.DataFrame(columns, index=_h5_texts(features["name"]))
        adata = assemble(_h5_counts(file["matrix"]), _h5_texts(file["matrix/barcodes"]), var)
        if "protein" in adata.obsm and "protein_scaling_factor" in file.attrs:  # Xenium stores intensities as integers.
            adata.obsm["protein"] /= np.asarray(file.attrs["protein_scaling_factor"], dtype=np.float32).item()
        return adata
    genomes = [
        ad.AnnData(
            _h5_counts(group),
            obs=pd.DataFrame(index=_h5_texts(group["barcodes"])),
            var=pd.DataFrame(
                {"gene_ids": _h5_texts(group["genes"]), "genome": name}, index=_h5_texts(group["gene_names"])
            ),
        )
        for name, group in file.items()
        if isinstance(group, h5py.Group)
    ]
    whole = genomes[0] if len(genomes) == 1 else ad.concat(genomes, axis=1, join="outer")
    return assemble(whole.X.tocsr(), whole.obs_names, whole.var)


def _h5_counts(group: h5py.Group) -> sp.csr_matrix:
    # Features by cells in CSC is cells by features in CSR.
    n_features, n_cells = map(int, group["shape"][:])
    counts = sp.csr_matrix((narrowed(group["data"][:]), group["indices"][:], group["indptr"][:]), (n_cells, n_features))
    counts.check_format()
    counts.sum_duplicates()
    return counts


def _h5_texts(dataset: h5py.Dataset) -> np.ndarray:
    return dataset.asstr("utf-8")[:] if h5py.check_string_dtype(dataset.dtype) else dataset[:].astype(str)


def _attach_coordinates(adata: ad.AnnData, path: Path) -> None:
    """Add the coordinates of the matrix at `path`, in pixels of the full image, if there are any."""
    path = path.absolute()
    # A matrix.mtx stands in a folder that is named like the h5 file beside it.
    matrix = path.parent if path.name.startswith("matrix.mtx") and _MATRIX.search(path.parent.name) else path
    if adata.n_obs and adata.obs_names[0].startswith("cellid_"):
        if source := _spatial_file(matrix, _OUTLINES):
            _attach_centroids(adata, source)
    elif source := _spatial_file(matrix, _POSITIONS):
        spots = read_parquet(source) if ".parquet" in source.suffixes else _read_positions(source)
        if not (barcode := column_named(spots.columns, "barcode")):
            raise DataError(f"{source} has no barcodes. Copy it again from Space Ranger's output.")
        spots = spots.set_axis(spots.pop(barcode))
        attach_metadata(adata, spots, source, xy=("pxl_col_in_fullres", "pxl_row_in_fullres"), lists_more=True)
    if adata.uns.get(UNIT_KEY) == PIXEL and (size := _stated_pixel(matrix) or _pixel_of_spots(adata)):
        adata.uns[UNIT_KEY] = str(Unit(size, MICRON))


def _stated_pixel(matrix: Path) -> float | None:
    """The microns in a pixel, which Visium HD writes down. A damaged file is passed over."""
    if source := _spatial_file(matrix, _SCALES):
        with suppress(DataError, ValueError, LookupError, TypeError), open_text(source) as file:
            size = float(json.load(file)["microns_per_pixel"])
            return size if 0 < size < np.inf else None
    return None


def _pixel_of_spots(adata: ad.AnnData) -> float | None:
    """The microns in a pixel, if the spots lie on Visium's honeycomb, where they are 100 µm apart."""
    from scipy.spatial.distance import pdist

    grid = adata.obs.filter(["array_col", "array_row"]).select_dtypes("integer").to_numpy()
    if grid.shape[1] < 2 or len(grid) < 10:
        return None
    microns, pixels = pdist(grid[:200] * [50, 50 * np.sqrt(3)]), pdist(adata.obsm["spatial"][:200])
    size = microns.sum() / max(pixels.sum(), 1e-9)
    return size if np.allclose(size * pixels, microns, rtol=0.02, atol=10) else None


def _spatial_file(matrix: Path, wanted: re.Pattern[str]) -> Path | None:
    """The sample's own file. All slides have the same barcodes, so another's would join without a fault."""
    sample, beside = (
        _sample_without_stage(matrix.name),
        [file for file in sorted(matrix.parent.glob("*")) if file.name[0] != "."],
    )
    files = dict.fromkeys(beside, "")
    for folder in beside:
        if folder.name.lower().endswith("spatial"):
            files |= {file: folder.name[: -len("spatial")] for file in sorted(folder.glob("[!.]*"))}
    owners = {
        file: _sample_without_stage(f"{prefix}_" + wanted.sub(r"_\1", file.name))
        for file, prefix in files.items()
        if wanted.search(file.name)
    }
    if own := [file for file, owner in owners.items() if owner == sample]:
        return own[0]
    # 10x's downloads put the sample's name before the matrix, but not before the folder.
    is_alone = bool(owners) and {
        tuple(_sample_without_stage(file.name)) for file in beside if _MATRIX.search(file.name)
    } == {tuple(sample)}
    return next((file for file, owner in owners.items() if is_alone and not owner), None)


def _sample_without_stage(name: str) -> list[str]:
    return [word for word in sample_words(name) if word not in ("filtered", "raw")]


def _read_positions(path: Path) -> pd.DataFrame:
    """Before version 2, the file has no header."""

    def is_spot(cells: list[str]) -> bool:
        return len(cells) == len(_SPOT_COLUMNS) and all(map(NUMBER.fullmatch, cells[1:]))

    layout = probe_layout(
        path,
        is_header=lambda cells: is_spot(cells) or bool(column_named(cells, "in_tissue")),
        expected=f"the columns {', '.join(_SPOT_COLUMNS)}",
    )
    if is_spot(layout.header):
        layout = Layout(layout.separator, _SPOT_COLUMNS, layout.header_line - 1)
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
    adata.obsm["spatial"], adata.uns[UNIT_KEY] = places, PIXEL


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
