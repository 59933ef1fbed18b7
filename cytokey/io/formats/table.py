"""A matrix in a CSV or TSV file, with cells in its rows or in its columns."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, attach_metadata, column_named
from cytokey.io.delimited import first_rows, read_matrix
from cytokey.markers.columns import column_names
from cytokey.markers.symbols import SPECIES, approved, key_of
from cytokey.text import NUMBER, probe_layout

_COORDINATES = (("x", "y"), ("x_centroid", "y_centroid"), ("center_x", "center_y"))
# Columns that describe a cell or a gene in numbers, and so would pass for counts.
_DESCRIPTION = re.compile(
    r"|[XYZ](-CENTROID)?|CENTER-[XYZ]|FOV|SLIDE|BATCH|SAMPLE|DONOR|LABEL|AREA|VOLUME|LEIDEN|LOUVAIN|(SEURAT-)?CLUSTERS?"
    r"|(CELL|GENE|ENTREZ|SAMPLE)-?ID|CELL-(AREA|TYPE)|CELL|BARCODE|TOTAL(-COUNTS)?|N-(COUNTS|GENES)|N(COUNT|FEATURE)-.+"
    r"|PERCENT-.+|PCT-.+|LENGTH|START|END|CHR"
)
_MISSING = ("", "NA", "NAN", "N/A", "NULL")
_ENSEMBL_ID = re.compile(r"ENS[A-Z]*G\d{11}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}")
_BARCODE = re.compile(r"[ACGT]{8}")
_SAMPLED_NAMES = 500


def read(path: Path, cells_in: str | None = None) -> ad.AnnData:
    """The counts. Columns of text, and those with names such as `batch` or `x`, describe the rows."""
    layout = probe_layout(path)
    header, rows = layout.header, first_rows(path, layout)
    if all(map(NUMBER.fullmatch, header)):
        raise DataError(f"{path}, line {layout.header_line}: numbers stand where names should. Add a header row.")
    described = {
        column
        for column, name in enumerate(header)
        if _holds_text([row[column] for row in rows if column < len(row)]) or _DESCRIPTION.fullmatch(key_of(name))
    }
    if unnamed := [column + 1 for column, name in enumerate(header) if column and not name and _is_used(column, rows)]:
        raise DataError(f"{path}, line {layout.header_line}: column {unnamed[0]} has no name. Name it, or delete it.")
    if not described and not _is_gene(header[0]):
        described = {0}
    matrix = read_matrix(path, layout, described)
    about_rows = pd.DataFrame({header[column]: matrix.texts[column] for column in sorted(described)})
    about_rows = about_rows.set_axis(_row_names(about_rows, matrix.values.shape[0]))
    as_var = about_rows.set_axis(column_names(about_rows))

    if (cells_in or _orientation(as_var.index.tolist(), matrix.names, header[0], path)) == "columns":
        var = as_var.loc[:, [bool(name) and as_var[name].tolist() != as_var.index.tolist() for name in as_var]]
        return assemble(matrix.values.T.tocsr(), matrix.names, var)
    adata = assemble(matrix.values, about_rows.index, pd.DataFrame(index=matrix.names))
    if about_rows.shape[1]:
        xy = next((xy for xy in _COORDINATES if column_named(about_rows.columns, xy[0])), _COORDINATES[0])
        attach_metadata(adata, about_rows.apply(_numbers_if_all), path, xy=xy)
    return adata


def _holds_text(cells: list[str]) -> bool:
    """Mostly text: a stray word among counts is a fault, to be reported with its line."""
    filled = [cell for cell in cells if cell.upper() not in _MISSING]
    return 2 * sum(not NUMBER.fullmatch(cell) for cell in filled) > len(filled)


def _is_used(column: int, rows: list[list[str]]) -> bool:
    return any(row[column] for row in rows if column < len(row))


def _row_names(about_rows: pd.DataFrame, n_rows: int) -> list[str]:
    """Take the rows' names out of their descriptions: the first column that is meant for them."""
    names = list(about_rows.columns)
    if names[:1] == [""] and names[1:] and about_rows[""].str.isdigit().all() and about_rows[names[1]].is_unique:
        names.pop(0)  # R and pandas write row numbers before the ids.
    for name in names:
        is_id = re.search(r"^$|ID$|CELL$|BARCODE", key_of(name)) or not _DESCRIPTION.fullmatch(key_of(name))
        if is_id and (about_rows[name].is_unique or name == names[0]):
            return about_rows.pop(name).tolist()
    return [str(row) for row in range(n_rows)]


def _orientation(row_names: list[str], header: list[str], corner: str, path: Path) -> str:
    """Where the cells are: along the side whose names look less like genes and more like barcodes."""
    lead = _likeness_to_genes(header) - _likeness_to_genes(row_names)
    if abs(lead) >= 0.1:
        return "rows" if lead > 0 else "columns"
    if re.search("cell|barcode", corner, re.IGNORECASE):
        return "rows"
    if re.search("gene|feature|symbol", corner, re.IGNORECASE):
        return "columns"
    raise DataError(
        f"{path}: it is unclear whether the rows ({row_names[0]!r}, ...) or the columns ({header[0]!r}, ...) "
        'are the genes. Call the first column "cell" or "gene", or pass cells_in="rows" or "columns" to ck.read.'
    )


def _likeness_to_genes(names: list[str]) -> float:
    sample = names[:: 1 + len(names) // _SAMPLED_NAMES]
    # Cells called C1, C2, ... bear the symbols of the complement genes.
    if len({name.rstrip("0123456789") for name in sample}) == 1 and len(sample[0]) <= 3 and len(sample) > 1:
        return 0.0
    return float(np.mean([_is_gene(name) - bool(_BARCODE.search(name)) for name in sample]))


def _is_gene(name: str) -> bool:
    return bool(_ENSEMBL_ID.search(name)) or any(approved(key_of(name), species) for species in SPECIES)


def _numbers_if_all(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column.str.replace(",", "."), errors="coerce")
    return numbers if numbers.notna().all() else column
