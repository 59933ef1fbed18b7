"""The exports of imaging instruments, each a matrix and a table of cells: CosMx, MERSCOPE and Xenium."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, attach_metadata, column_named, keep_rows
from cytokey.io.delimited import columns_of_text, first_rows, read_matrix, read_metadata, read_parquet
from cytokey.io.formats import companion
from cytokey.io.formats.tenx import read_tenx_matrix
from cytokey.markers.symbols import key_of
from cytokey.results.units import MICRON, PIXEL, Unit
from cytokey.text import Layout, probe_layout

_COSMX_ID_COLUMNS = {"", "fov", "cell_id", "cell", "slide", "slide_id"}
_ISOTYPE_CONTROLS = {"MS-IGG1", "RB-IGG"}
_ATOMX_PIXEL = Unit(0.12028, MICRON)

_MERSCOPE_ID_COLUMNS = ("cell", "entityid")


def read_cosmx(path: Path) -> ad.AnnData:
    """Flat files of RNA or protein, with centres in pixels. Cells are named `c_<slide_ID>_<fov>_<cell_ID>`."""
    layout = _cosmx_layout(path)
    id_columns = {column: name for column, name in enumerate(layout.header) if name.lower() in _COSMX_ID_COLUMNS}
    matrix = read_matrix(path, layout, {*id_columns, *columns_of_text(first_rows(path, layout))})
    ids = _cosmx_ids(pd.DataFrame({name: matrix.texts[column] for column, name in id_columns.items()}), path)
    in_cell = ids["cell_ID"].to_numpy() != 0  # Cell 0 collects the transcripts outside cells.
    if not in_cell.any():
        raise DataError(f"{path} has no cells, only the transcripts outside them (cell_ID 0). Export it again.")
    counts, names = keep_rows(matrix.values, in_cell), matrix.names
    ids = ids[in_cell]

    is_protein = counts.dtype.kind == "f" and not _ISOTYPE_CONTROLS.isdisjoint(map(key_of, names))
    if source := companion(path, "exprMat_file", r"metadata_file\.csv"):
        metadata = read_metadata(source, _cosmx_layout(source), ())
        metadata_ids = _cosmx_ids(metadata, source)
        if "slide_ID" not in ids and "slide_ID" in metadata_ids:
            ids = ids.assign(slide_ID=_only_slide(metadata_ids["slide_ID"], source))
        elif "slide_ID" in ids and "slide_ID" not in metadata_ids:
            metadata_ids = metadata_ids.assign(slide_ID=_only_slide(ids["slide_ID"], path))
        metadata = metadata.set_axis(_cosmx_names(metadata_ids))[metadata_ids["cell_ID"].to_numpy() != 0]
        if assay := column_named(metadata.columns, "assay_type"):
            is_protein = set(map(key_of, map(str, metadata[assay].unique()))) == {"PROTEIN"}

    var = pd.DataFrame({"feature_types": "Protein Expression"} if is_protein else {}, index=names)
    adata = assemble(counts, _cosmx_names(ids), var)
    for name in ids:
        adata.obs[name] = ids[name].to_numpy()
    if source:
        # The study-wide ids repeat the index, and cell_id would collide with cell_ID on Windows and macOS.
        repeated = [name for name in metadata if name.lower() in ("fov", "cell_id", "cell")]
        xy, unit = ("CenterX_global_px", "CenterY_global_px"), _cosmx_pixel(metadata)
        attach_metadata(adata, metadata.drop(columns=repeated), source, xy=xy, unit=unit)
    return adata


def read_merscope(path: Path) -> ad.AnnData:
    """cell_by_gene.csv and cell_metadata.csv, with centres in µm."""
    layout = probe_layout(path)
    id_column = _merscope_id_column(layout.header)
    text_columns = {id_column if layout.header[0] else 0, id_column, *columns_of_text(first_rows(path, layout))}
    matrix = read_matrix(path, layout, text_columns)
    adata = assemble(matrix.values, matrix.texts[id_column], pd.DataFrame(index=matrix.names))
    segmentation = re.sub(r".*cell_by_gene|\.csv(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    if source := companion(path, "cell_by_gene", rf"cell_metadata{re.escape(segmentation)}\.csv"):
        layout = probe_layout(source)
        id_name = layout.header[_merscope_id_column(layout.header)]
        cells = read_metadata(source, layout, [id_name])
        attach_metadata(adata, cells.set_axis(cells.pop(id_name)), source, xy=("center_x", "center_y"), unit=MICRON)
    return adata


def read_xenium(path: Path) -> ad.AnnData:
    """A 10x matrix and a table of cells, with centroids in µm."""
    adata = read_tenx_matrix(path)
    matrix = path if path.suffix.lower() == ".h5" else path.absolute().parent
    if source := companion(matrix, "cell_feature_matrix", r"cells\.csv"):
        layout = probe_layout(
            source, is_header=lambda row: bool(column_named(row, "cell_id")), expected="a column cell_id"
        )
        cells = read_metadata(source, layout, [name for name in layout.header if name.lower() == "cell_id"])
    elif source := companion(matrix, "cell_feature_matrix", r"cells\.parquet"):
        cells = read_parquet(source)
    else:
        return adata
    if not (id_name := column_named(cells.columns, "cell_id")):
        raise DataError(f"{source} has no cell ids. Copy it again from the instrument's output.")
    ids = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells.pop(id_name)]
    attach_metadata(adata, cells.set_axis(ids), source, xy=("x_centroid", "y_centroid"), unit=MICRON)
    return adata


def _cosmx_layout(path: Path) -> Layout:
    def is_header(cells: list[str]) -> bool:
        return {"fov", "cell_id"} <= {cell.lower() for cell in cells}

    return probe_layout(path, is_header=is_header, expected="the columns fov and cell_ID")


def _cosmx_pixel(metadata: pd.DataFrame) -> str:
    """Its size, where the export shows it. The oldest exports do not, and their instruments differed."""
    if {"Area", "Area.um2"} <= set(metadata.columns):
        pixels, microns = metadata[["Area", "Area.um2"]].apply(pd.to_numeric, errors="coerce").dropna().sum()
        if pixels > 0 and microns > 0:
            return str(Unit(np.sqrt(microns / pixels), MICRON))
    return str(_ATOMX_PIXEL) if {"slide_ID", "assay_type"} <= set(metadata.columns) else PIXEL


def _cosmx_ids(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The numbers that together identify a cell. `cell_ID` alone is unique only within a field of view."""
    ids = {}
    for name in ("slide_ID", "fov", "cell_ID"):
        if (column := column_named(table.columns, name)) is None:
            if name == "slide_ID":
                continue
            raise DataError(f"{path}: the column {name} is empty. Export the file again.")
        written = table[column]
        if name == "cell_ID" and str(written.iloc[0]).startswith("c_"):  # Only the study-wide id is there.
            written = written.str.rpartition("_")[2]
        numbers = pd.to_numeric(written, errors="coerce").to_numpy(np.float64)
        if not (is_whole := (np.abs(numbers) < 2**53) & (numbers == numbers.round())).all():
            wrong = written.to_numpy()[~is_whole][0]
            raise DataError(f"{path}: {column} holds {wrong!r}, which is not a whole number. Export the file again.")
        ids[name] = numbers.astype(np.int64)
    return pd.DataFrame(ids)


def _only_slide(slides: pd.Series, path: Path) -> int:
    if slides.nunique() > 1:
        raise DataError(f"{path} lists several slides, but the file beside it has no slide_ID. Export each by itself.")
    return slides.iloc[0]


def _cosmx_names(ids: pd.DataFrame) -> list[str]:
    slides = ids["slide_ID"].tolist() if "slide_ID" in ids else [1] * len(ids)
    parts = zip(slides, ids["fov"].tolist(), ids["cell_ID"].tolist(), strict=True)
    return [f"c_{slide}_{fov}_{cell}" for slide, fov, cell in parts]


def _merscope_id_column(header: list[str]) -> int:
    """The first column, unless R or pandas put row numbers before the ids."""
    return next((column for column, name in enumerate(header) if name.lower() in _MERSCOPE_ID_COLUMNS), 0)
