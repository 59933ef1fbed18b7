"""MERSCOPE output: cell_by_gene.csv and cell_metadata.csv. The first column of each holds the cell's id."""

import re
from pathlib import Path

import anndata as ad
import pandas as pd

from cytokey.io.assemble import assemble, attach_metadata, companion
from cytokey.io.delimited import columns_of_text, first_rows, read_matrix, read_metadata
from cytokey.text import probe_layout

_ID_NAMES = ("cell", "entityid")


def read(path: Path) -> ad.AnnData:
    """The counts, with the cells' centres in µm."""
    layout = probe_layout(path)
    id_column = _id_column(layout.header)
    text_columns = {id_column if layout.header[0] else 0, id_column, *columns_of_text(first_rows(path, layout))}
    matrix = read_matrix(path, layout, text_columns)
    adata = assemble(matrix.values, matrix.texts[id_column], pd.DataFrame(index=matrix.names))
    segmentation = re.sub(r".*cell_by_gene|\.csv(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    if source := companion(path, "cell_by_gene", rf"cell_metadata{re.escape(segmentation)}\.csv"):
        layout = probe_layout(source)
        id_name = layout.header[_id_column(layout.header)]
        cells = read_metadata(source, layout, [id_name])
        attach_metadata(adata, cells.set_axis(cells.pop(id_name)), source, xy=("center_x", "center_y"))
    return adata


def _id_column(header: list[str]) -> int:
    """The first column, unless R or pandas put row numbers before the ids."""
    return next((column for column, name in enumerate(header) if name.lower() in _ID_NAMES), 0)
