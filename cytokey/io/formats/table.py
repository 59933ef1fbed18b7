"""A matrix in a CSV or TSV file, with cells in its rows or in its columns."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, column_named, describe_cells
from cytokey.io.delimited import columns_of_text, first_rows, read_matrix
from cytokey.io.sparse import keep_rows
from cytokey.markers.columns import column_names
from cytokey.markers.symbols import SPECIES, approved, key_of
from cytokey.text import NUMBER, Layout, probe_layout

_COORDINATES = (("x", "y"), ("x_centroid", "y_centroid"), ("center_x", "center_y"))
_TOTALS = ("TOTAL", "SUM")

# These patterns match the keys of column names. Numbers that describe a gene or a cell would pass for counts.
_NAMES_GENES = re.compile(r"(GENE|FEATURE)S?(-?(ID|NAME|SYMBOL))?|SYMBOL")
_NAMES_CELLS = re.compile(r"(CELL|BARCODE)S?(-?(ID|NAME|BARCODE))?")
_DESCRIBES_GENES = re.compile(r"ENTREZ-?ID|LENGTH|START|END|CHR|TOTAL|SUM")
_DESCRIBES_CELLS = re.compile(
    r"[XYZ](-CENTROID)?|CENTER-[XYZ]|FOV|(SLIDE|BATCH|SAMPLE|DONOR)(-?ID)?|LABEL|(CELL-)?(AREA|TYPE|VOLUME)|LEIDEN|LOUVAIN"
    r"|(SEURAT-)?CLUSTERS?|TOTAL(-COUNTS)?|SUM|N-(COUNTS|GENES).*|N(COUNT|FEATURE)-.+|PERCENT-.+|PCT-.+"
)

_GENE_ID = re.compile(r"ENS[A-Z]*G\d{11}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}")
_BARCODE = re.compile(r"[ACGT]{8}")
_SAMPLED_NAMES = 500


def read(path: Path, cells_in: str | None = None) -> ad.AnnData:
    """The counts. Columns of text, and those with names such as `batch` or `x`, describe the rows."""
    layout = probe_layout(path)
    matrix = read_matrix(path, layout, _describing_columns(path, layout))
    about_rows = pd.DataFrame({layout.header[column]: cells for column, cells in matrix.texts.items()})
    about_rows = about_rows.set_axis(_take_names(about_rows, matrix.values.shape[0], path))
    is_counted = ~about_rows.index.str.upper().isin(_TOTALS)
    if not is_counted.any():
        raise DataError(f"{path} has only a row of totals. Export it again.")
    counts, about_rows = keep_rows(matrix.values, is_counted), about_rows[is_counted]

    as_genes = column_names(about_rows)
    if (cells_in or _orientation(as_genes, matrix.names, layout.header[0], path)) == "columns":
        var = pd.DataFrame({"gene_ids": about_rows.index} if as_genes != about_rows.index.tolist() else {}, as_genes)
        if types := column_named(about_rows.columns, "feature_types") or column_named(about_rows, "feature_type"):
            var["feature_types"] = about_rows[types].to_numpy()
        return assemble(counts.T.tocsr(), matrix.names, var)
    adata = assemble(counts, about_rows.index, pd.DataFrame(index=matrix.names))
    if about_rows.shape[1]:
        xy = next((xy for xy in _COORDINATES if all(column_named(about_rows.columns, name) for name in xy)), None)
        describe_cells(adata, about_rows.apply(_numbers_if_all), path, xy)
    return adata


def _describing_columns(path: Path, layout: Layout) -> set[int]:
    """The columns that hold no counts."""
    header, rows, place = layout.header, first_rows(path, layout), f"{path}, line {layout.header_line}"
    if all(map(NUMBER.fullmatch, header)):
        raise DataError(f"{place}: numbers stand where names should. Add a header row.")
    for column, name in enumerate(header):
        if column and not name and any(row[column : column + 1] not in ([], [""]) for row in rows):
            raise DataError(f"{place}: column {column + 1} has no name. Name it, or delete it.")
    keys = list(map(key_of, header))
    description = _DESCRIBES_GENES if _NAMES_GENES.fullmatch(keys[0]) else _DESCRIBES_CELLS
    columns = {column for column, key in enumerate(keys) if _names_rows(key) or description.fullmatch(key)}
    # Ids may be numbers, so the first column holds them unless they are plainly in the last.
    if not _is_gene(header[0]) and not _names_rows(keys[-1]):
        columns.add(0)
    return columns | columns_of_text(rows)


def _names_rows(key: str) -> bool:
    return bool(not key or _NAMES_GENES.fullmatch(key) or _NAMES_CELLS.fullmatch(key))


def _take_names(about_rows: pd.DataFrame, n_rows: int, path: Path) -> list[str]:
    """Take the rows' names out of their descriptions. Rows without any are numbered."""
    candidates = [name for name in about_rows if not _DESCRIBES_CELLS.fullmatch(key_of(name))]
    named = [name for name in candidates if name and _names_rows(key_of(name))]
    if named and candidates[0] == "" and about_rows[""].str.isdigit().all():  # Row numbers, from R or pandas.
        candidates = named
    if not candidates:
        return [str(row) for row in range(n_rows)]
    names = about_rows.pop(candidates[0]).tolist()
    if "" in names:
        raise DataError(f"{path}: row {names.index('') + 1:,} below the header has no name. Name it, or delete it.")
    return names


def _orientation(row_names: list[str], header: list[str], corner: str, path: Path) -> str:
    """Where the cells are: along the side whose names look less like genes and more like barcodes."""
    lead = _likeness_to_genes(header) - _likeness_to_genes(row_names)
    if abs(lead) >= 0.1:
        return "rows" if lead > 0 else "columns"
    if corner and _names_rows(key_of(corner)):
        return "rows" if _NAMES_CELLS.fullmatch(key_of(corner)) else "columns"
    raise DataError(
        f"{path}: it is unclear whether the rows ({row_names[0]!r}, ...) or the columns ({header[0]!r}, ...) are the "
        'genes. Call the first column "cell" or "gene", or pass cells_in (--cells-in) as "rows" or "columns".'
    )


def _likeness_to_genes(names: list[str]) -> float:
    sample = names[:: 1 + len(names) // _SAMPLED_NAMES]
    if all(re.fullmatch(r"[A-Za-z]\d+", name) for name in sample):  # Cells or wells, though C2 and F3 are genes too.
        return 0.0
    return float(np.mean([_is_gene(name) - bool(_BARCODE.search(name)) for name in sample]))


def _is_gene(name: str) -> bool:
    return bool(_GENE_ID.search(name)) or any(approved(key_of(name), species) for species in SPECIES)


def _numbers_if_all(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().all() else column
