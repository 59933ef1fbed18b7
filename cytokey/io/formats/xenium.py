"""Xenium output: a 10x matrix, and a table of cells."""

from pathlib import Path

import anndata as ad

from cytokey.errors import DataError
from cytokey.io.assemble import attach_metadata, column_named, companion
from cytokey.io.delimited import read_metadata, read_parquet
from cytokey.io.formats import tenx
from cytokey.text import probe_layout


def read(path: Path) -> ad.AnnData:
    """The counts, with the cells' centroids in µm."""
    adata = tenx.read_counts(path)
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
    attach_metadata(adata, cells.set_axis(ids), source, xy=("x_centroid", "y_centroid"))
    return adata
