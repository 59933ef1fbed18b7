"""CosMx flat files, of RNA or protein, as the instrument or AtoMx exports them."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, attach_metadata, column_named, companion
from cytokey.io.delimited import columns_of_text, first_rows, read_matrix, read_metadata
from cytokey.io.sparse import keep_rows
from cytokey.markers.symbols import key_of
from cytokey.text import Layout, probe_layout

_NOT_TARGETS = {"", "fov", "cell_id", "cell", "slide", "slide_id"}
_ISOTYPE_CONTROLS = {"MS-IGG1", "RB-IGG"}


def read(path: Path) -> ad.AnnData:
    """The counts, with the cells' centres in pixels. Cells are named `c_<slide_ID>_<fov>_<cell_ID>`."""
    layout = _layout(path)
    id_columns = {column: name for column, name in enumerate(layout.header) if name.lower() in _NOT_TARGETS}
    matrix = read_matrix(path, layout, {*id_columns, *columns_of_text(first_rows(path, layout))})
    ids = _ids(pd.DataFrame({name: matrix.texts[column] for column, name in id_columns.items()}), path)
    in_cell = ids["cell_ID"].to_numpy() != 0  # Cell 0 collects the transcripts outside cells.
    if not in_cell.any():
        raise DataError(f"{path} has no cells, only the transcripts outside them (cell_ID 0). Export it again.")
    counts, names = keep_rows(matrix.values, in_cell), matrix.names
    ids = ids[in_cell]

    is_protein = counts.dtype.kind == "f" and not _ISOTYPE_CONTROLS.isdisjoint(map(key_of, names))
    if source := companion(path, "exprMat_file", r"metadata_file\.csv"):
        metadata = read_metadata(source, _layout(source), ())
        metadata_ids = _ids(metadata, source)
        if "slide_ID" not in ids and "slide_ID" in metadata_ids:
            ids = ids.assign(slide_ID=_only_slide(metadata_ids["slide_ID"], source))
        elif "slide_ID" in ids and "slide_ID" not in metadata_ids:
            metadata_ids = metadata_ids.assign(slide_ID=_only_slide(ids["slide_ID"], path))
        metadata = metadata.set_axis(_names(metadata_ids))[metadata_ids["cell_ID"].to_numpy() != 0]
        if assay := column_named(metadata.columns, "assay_type"):
            is_protein = set(map(key_of, map(str, metadata[assay].unique()))) == {"PROTEIN"}

    var = pd.DataFrame({"feature_types": "Protein Expression"} if is_protein else {}, index=names)
    adata = assemble(counts, _names(ids), var)
    for name in ids:
        adata.obs[name] = ids[name].to_numpy()
    if source:
        # The study-wide ids repeat the index, and cell_id would collide with cell_ID on Windows and macOS.
        repeated = [name for name in metadata if name.lower() in ("fov", "cell_id", "cell")]
        attach_metadata(adata, metadata.drop(columns=repeated), source, xy=("CenterX_global_px", "CenterY_global_px"))
    return adata


def _layout(path: Path) -> Layout:
    def is_header(cells: list[str]) -> bool:
        return {"fov", "cell_id"} <= {cell.lower() for cell in cells}

    return probe_layout(path, is_header=is_header, expected="the columns fov and cell_ID")


def _ids(table: pd.DataFrame, path: Path) -> pd.DataFrame:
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


def _names(ids: pd.DataFrame) -> list[str]:
    slides = ids["slide_ID"].tolist() if "slide_ID" in ids else [1] * len(ids)
    parts = zip(slides, ids["fov"].tolist(), ids["cell_ID"].tolist(), strict=True)
    return [f"c_{slide}_{fov}_{cell}" for slide, fov, cell in parts]
