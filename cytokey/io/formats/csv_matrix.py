"""A matrix in a CSV or TSV file, with cells in its rows or in its columns."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.assemble import (
    TOTALS,
    assemble,
    column_named,
    coordinate_columns,
    describe_cells,
    describes_cells,
    is_coordinate,
    keep_rows,
    narrowed,
    numbers_if_all,
)
from cytokey.io.delimited import columns_of_text, first_rows, read_matrix
from cytokey.io.formats.cell_table import channels_among, read_cell_table
from cytokey.markers.names import column_names, without_prefixes
from cytokey.markers.symbols import is_symbol, key_of
from cytokey.text import NUMBER, Layout, probe_layout

# These patterns match the keys of column names. Numbers that describe a gene or a cell would pass for counts.
_NAMES_GENES = re.compile(r"(GENE|FEATURE)S?(-?(ID|NAME|SYMBOL))?|SYMBOL")
_NAMES_CELLS = re.compile(r"(CELL|BARCODE)S?(-?(ID|NAME|BARCODE))?")
_DESCRIBES_GENES = re.compile(r"ENTREZ-?ID|LENGTH|START|END|CHR|TOTAL|SUM")

_GENE_ID = re.compile(r"ENS[A-Z]*G\d{11}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}")
_BARCODE = re.compile(r"[ACGT]{8}")
_SAMPLED_NAMES = 500
_MOST_LONG_COLUMNS = 20
_MOST_TABLE_COLUMNS = 3000


def read_csv_matrix(path: Path, cells_in: str | None = None, *, antibodies: bool = False) -> ad.AnnData:
    """The counts. Columns of text, and those with names such as `batch` or `x`, describe the rows."""
    layout = probe_layout(path)
    if cells_in != "columns" and len(layout.header) <= _MOST_TABLE_COLUMNS:
        texts = columns_of_text(first_rows(path, layout))
        numeric = [name for column, name in enumerate(layout.header) if column not in texts]
        if channels := channels_among(numeric, are_declared=antibodies):
            return read_cell_table(path, layout, channels)
    guess = cells_in or ("columns" if _NAMES_GENES.fullmatch(key_of(layout.header[0])) else "rows")
    describing = _describing_columns(path, layout, guess)
    counts, about_rows, names = _split(path, layout, describing)
    cells_in = cells_in or _orientation(about_rows, names, layout.header[0], path)
    # Only now is it known whether a column such as PCT_1 describes cells, or is one.
    if (settled := _describing_columns(path, layout, cells_in)) != describing:
        counts, about_rows, names = _split(path, layout, settled)

    if cells_in == "columns":
        is_gene = np.array([not describes_cells(key_of(name)) for name in about_rows.index])
        about_cells = pd.DataFrame(counts[~is_gene].T.toarray(), columns=about_rows.index[~is_gene])
        counts = keep_rows(counts, is_gene)
        counts.data = narrowed(counts.data)  # Whole numbers again, if only the coordinates had decimals.
        adata = assemble(counts.T.tocsr(), names, _var_of_rows(about_rows[is_gene]))
    else:
        about_cells = about_rows.apply(numbers_if_all)
        adata = assemble(counts, about_rows.index, pd.DataFrame(index=names))
    if about_cells.shape[1]:
        describe_cells(adata, about_cells, path, coordinate_columns(about_cells.columns))
    return adata


def _split(path: Path, layout: Layout, describing: set[int]) -> tuple[sp.csr_matrix, pd.DataFrame, list[str]]:
    """The numbers, what describes their rows, and the names of their columns. A row of totals is left out."""
    matrix = read_matrix(path, layout, describing)
    about_rows = pd.DataFrame({layout.header[column]: cells for column, cells in matrix.texts.items()})
    about_rows = about_rows.set_axis(_take_names(about_rows, matrix.values.shape[0], path))
    is_counted = ~about_rows.index.str.upper().isin(TOTALS)
    if not is_counted.any():
        raise DataError(f"{path} has only a row of totals. Export it again.")
    return keep_rows(matrix.values, is_counted), about_rows[is_counted], matrix.names


def _var_of_rows(about_genes: pd.DataFrame) -> pd.DataFrame:
    names = column_names(about_genes)
    var = pd.DataFrame({"gene_ids": about_genes.index} if names != about_genes.index.tolist() else {}, names)
    if types := column_named(about_genes, "feature_types") or column_named(about_genes, "feature_type"):
        var["feature_types"] = about_genes[types].to_numpy()
    return var


def _describing_columns(path: Path, layout: Layout, cells_in: str) -> set[int]:
    """The columns that hold no counts."""
    header, rows, place = layout.header, first_rows(path, layout), f"{path}, line {layout.header_line}"
    if all(map(NUMBER.fullmatch, header)):
        raise DataError(f"{place}: numbers stand where names should. Add a header row.")
    for column, name in enumerate(header):
        if column and not name and any(row[column : column + 1] not in ([], [""]) for row in rows):
            raise DataError(f"{place}: column {column + 1} has no name. Name it, or delete it.")
    keys = list(map(key_of, header))
    cell, gene = ([name for name in header if ids.fullmatch(key_of(name))] for ids in (_NAMES_CELLS, _NAMES_GENES))
    if cell and gene and len(header) <= _MOST_LONG_COLUMNS:
        raise DataError(
            f"{place}: {cell[0]!r} and {gene[0]!r} are both columns, so this is a long table and not a matrix. "
            "Pivot it, to a row for each cell and a column for each gene."
        )
    describes = describes_cells if cells_in == "rows" else _DESCRIBES_GENES.fullmatch
    columns = {column for column, key in enumerate(keys) if _names_rows(key) or describes(key)}
    # Ids may be numbers, so the first column holds them unless it plainly holds counts, or the last holds ids.
    is_counts = _is_gene(without_prefixes(header[:_SAMPLED_NAMES])[0]) or [row[:1] for row in rows].count(["0"]) > 1
    if not is_counts and not _names_rows(keys[-1]):
        columns.add(0)
    return columns | columns_of_text(rows)


def _names_rows(key: str) -> bool:
    return bool(not key or _NAMES_GENES.fullmatch(key) or _NAMES_CELLS.fullmatch(key))


def _take_names(about_rows: pd.DataFrame, n_rows: int, path: Path) -> list[str]:
    """Take the rows' names out of their descriptions. Rows without any are numbered."""
    candidates = [name for name in about_rows if not describes_cells(key_of(name))]
    named = [name for name in candidates if name and _names_rows(key_of(name))]
    if named and candidates[0] == "" and about_rows[""].str.isdigit().all():  # Row numbers, from R or pandas.
        candidates = named
    if not candidates:
        return [str(row) for row in range(n_rows)]
    names = about_rows.pop(candidates[0]).tolist()
    if "" in names:
        raise DataError(f"{path}: row {names.index('') + 1:,} below the header has no name. Name it, or delete it.")
    return names


def _orientation(about_rows: pd.DataFrame, header: list[str], corner: str, path: Path) -> str:
    """Where the cells are: along the side whose names look less like genes and more like barcodes."""
    likeness = _likeness_to_genes(header)
    # Below a header of genes, a column of symbols says something about cells, such as the target of their guide.
    row_names = about_rows.index.tolist() if likeness >= 0.2 else column_names(about_rows)
    lead = likeness - _likeness_to_genes(row_names)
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
    sample = [name for name in sample if not is_coordinate(key_of(name))] or sample
    bare = without_prefixes(sample)
    if all(re.fullmatch(r"[A-Za-z]\d*", name) for name in bare):  # Cells or wells, though a, C2 and F3 are genes too.
        return 0.0
    return float(np.mean([_is_gene(name) - bool(_BARCODE.search(name)) for name in bare]))


def _is_gene(name: str) -> bool:
    return bool(_GENE_ID.search(name)) or is_symbol(name)
