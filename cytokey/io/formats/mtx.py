"""A Matrix Market file with its lists of features and barcodes, as pipelines write them and as people deposit them."""

import re
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv

from cytokey.errors import CytokeyError, DataError
from cytokey.io.assemble import assemble, coordinate_columns, describe_cells, narrowed, numbers_if_all
from cytokey.io.formats import companion, sample_words, words_of
from cytokey.markers.columns import is_feature_type
from cytokey.markers.names import are_identifiers, column_names
from cytokey.markers.symbols import is_symbol, key_of
from cytokey.text import NUMBER, find_layout, open_bytes, read_text, split_rows

# The words that name each list's file, the surer first.
_FEATURES, _BARCODES = ("feature", "gene"), ("barcode", "cell")
_LIST_FILE = re.compile(r"[^.].*\.(tsv|txt|csv)(\.gz)?", re.IGNORECASE)
_HEADING = re.compile(r"((GENE|FEATURE|CELL|BARCODE|SYMBOL|NAME|ID|INDEX|ENSEMBL|SHORT)S?-?)+")
_HEADING_BY_DEFAULT = ("", "0", "x", "X", "V1")  # From pandas and R.
_PLAIN_WORDS = re.compile(r"(?![ACGTN]{6})[A-Za-z_. ]+")
_JUDGED_NAMES = 200

_BANNER = re.compile(rb"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general", re.IGNORECASE)
_SIZES = re.compile(rb"\s*(\d{1,10})(\s)\s*(\d{1,10})\s+(\d{1,18})\s*")
_ENTRY_TYPES = {"row": pa.int32(), "column": pa.int32(), "value": pa.float32()}


def read_mtx(path: Path) -> ad.AnnData:
    """The counts, whichever way round they are. A square matrix has its features in rows, as 10x writes it."""
    features, barcodes = _List.read(_list_beside(path, _FEATURES)), _List.read(_list_beside(path, _BARCODES))
    matrix = _read_matrix_market(path)
    fitting = (one for one in (matrix.T, matrix) if barcodes.fits(one.shape[0]) and features.fits(one.shape[1]))
    if (counts := next(fitting, None)) is None:
        raise DataError(
            f"{path} has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns, but {features.path.name} has "
            f"{features.n_rows:,} rows and {barcodes.path.name} {barcodes.n_rows:,}, with any header. "
            "The three files must be whole and of one run."
        )
    ids, about_cells = _ids_and_metadata(barcodes, counts.shape[0])
    adata = assemble(counts.tocsr(), ids, _var_of_features(features.table(counts.shape[1]), features.path))
    if about_cells.shape[1]:
        describe_cells(adata, about_cells, barcodes.path, coordinate_columns(about_cells.columns))
    return adata


class _List(NamedTuple):
    """A list of features or cells, by columns. Its first row may be a header."""

    path: Path
    columns: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> "_List":
        text = read_text(path).strip("\r\n")
        start = [line for line in text[:2000].splitlines() if line.strip("\t;, ")][:2]
        # Names hold bars and spaces, so only R's quoted cells are split at a space.
        separators = "\t;, " if '" "' in "".join(start) else "\t;,"
        try:
            layout = find_layout(start, path, is_header=lambda cells: len(cells) > 1, separators=separators)
        except CytokeyError:  # One column, which in an unfiltered matrix has millions of barcodes.
            return cls(path, [[name for line in text.splitlines() if (name := line.strip('" \t;,'))]])
        rows = [cells for _, cells in split_rows(text, layout.separator, path)]
        if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1:  # R gives its row names no heading.
            rows[0].insert(0, "")
        return cls(path, [list(column) for column in zip_longest(*rows, fillvalue="")] or [[]])

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def fits(self, size: int) -> bool:
        """Whether it lists that many. A row too many must look like a header, or every name might be shifted."""
        first = [column[0] for column in self.columns[:2] if column]
        if any(_HEADING.fullmatch(key_of(cell)) for cell in first):
            return self.n_rows == size + 1
        if self.n_rows != size + 1:
            return self.n_rows == size
        return first[0] in _HEADING_BY_DEFAULT or bool(_PLAIN_WORDS.fullmatch(first[0]) and not is_symbol(first[0]))

    def table(self, size: int) -> pd.DataFrame:
        """Its rows, without their numbers. Without a header, the columns are numbered."""
        has_header = self.n_rows > size
        table = pd.DataFrame(dict(enumerate(column[has_header:] for column in self.columns)), dtype=object)
        if has_header:
            table.columns = [column[0] for column in self.columns]
        if table.shape[1] < 2 or (has_header and table.columns[0] not in _HEADING_BY_DEFAULT):
            return table
        numbers, names = (column[has_header:][:_JUDGED_NAMES] for column in self.columns[:2])
        is_numbered = any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
        # Numbers before a few labels, or before other numbers, are the ids themselves.
        has_names = 2 * len({name for name in names if not NUMBER.fullmatch(name)}) > len(names)
        return table.iloc[:, 1:] if is_numbered and has_names else table


def _ids_and_metadata(barcodes: _List, n_cells: int) -> tuple[list[str], pd.DataFrame]:
    """The ids, in the first column that tells the cells apart, and the other columns that have a heading."""
    if len(barcodes.columns) == 1:
        return barcodes.columns[0][barcodes.n_rows - n_cells :], pd.DataFrame()
    table = barcodes.table(n_cells)
    positions = range(table.shape[1])
    ids = next((at for at in positions if table.iloc[:, at].is_unique), 0)
    others = [at for at in positions if at != ids and isinstance(table.columns[at], str)]
    return table.iloc[:, ids].tolist(), table.iloc[:, others].apply(numbers_if_all)


def _var_of_features(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """From rows of id, name and type. Version 2 has no types, and other tools write names alone, or more columns."""
    columns = [column.tolist() for _, column in table.items()]
    has_header = isinstance(table.columns[0], str)
    types = next((column for column in columns[1:] if is_feature_type(column[0])), None)
    if types is None and not has_header and len(columns) > 2:
        types = columns[2]
    if has_header:
        names = column_names(table.iloc[:, 1:].set_axis(columns[0]))
    elif len(columns) > 1 and columns[1] is not types and not are_identifiers(columns[1][:_JUDGED_NAMES]):
        names = columns[1]
    else:
        names = columns[0]
    ids = next((column for column in columns[:2] if are_identifiers(column[:_JUDGED_NAMES])), columns[0])
    var = pd.DataFrame({"gene_ids": ids}, index=[name or own for name, own in zip(names, ids, strict=True)])
    if types is not None:
        if "" in types:
            short = ids[types.index("")]
            raise DataError(f"{path}: the row of {short!r} has no feature type. It is cut short. Copy it again.")
        var["feature_types"] = types
    return var


def _list_beside(matrix: Path, kinds: tuple[str, str]) -> Path:
    """The list that is named like the matrix, or else one that all matrices of the folder share."""
    names = "features|genes" if kinds == _FEATURES else "barcodes"
    if found := companion(matrix, r"(matrix)?\.mtx", rf"[._-]?({names})\.(tsv|txt)"):
        return found
    sample, ranks = sample_words(matrix.name), {}
    for file in sorted(matrix.parent.iterdir(), reverse=True):
        words, own = [word.removesuffix("s") for word in words_of(file.name)], sample_words(file.name)
        kind = next((word for word in reversed(words) if word in (*_FEATURES, *_BARCODES)), None)
        if _LIST_FILE.fullmatch(file.name) and kind in kinds and Counter(own) <= Counter(sample):
            ranks[file.with_name(file.name.removesuffix(".gz"))] = (
                (own != sample, -len(own), kinds.index(kind), len(words)),
                file,
            )
    if not ranks:
        raise DataError(
            f"{matrix}: {kinds[0]}s.tsv is missing. Put it into the same folder, gzipped or not, "
            "under that name or under the matrix's with that word in it."
        )
    (best, found), *others = sorted(ranks.values())
    if others and others[0][0] == best:
        raise DataError(f"{matrix}: both {found.name} and {others[0][1].name} may list its {kinds[0]}s. Move one away.")
    return found


def _read_matrix_market(path: Path) -> sp.coo_matrix:
    """A file in coordinate format, plain or gzipped. scipy's reader can abort the process on a damaged one."""
    with open_bytes(path) as file:
        if not _BANNER.search(file.readline()):
            raise DataError(
                f'{path} is empty, or does not start with "%%MatrixMarket matrix coordinate integer general". '
                "Copy or export it again."
            )
        first = next((line for line in iter(file.readline, b"") if line.strip() and line[:1] != b"%"), b"")
        try:
            if not (sizes := _SIZES.fullmatch(first)):
                raise ValueError("the line with its size is missing")
            entries = csv.read_csv(
                file,
                csv.ReadOptions(column_names=list(_ENTRY_TYPES), use_threads=False),
                csv.ParseOptions(delimiter=sizes[2].decode()),
                csv.ConvertOptions(column_types=_ENTRY_TYPES, null_values=[]),
            )
            if len(entries) != int(sizes[4]):
                raise ValueError(f"it has {len(entries):,} of {int(sizes[4]):,} entries")
            rows, columns, values = (column.to_numpy() for column in entries.columns)
            del entries
            return sp.coo_matrix((narrowed(values), (rows - 1, columns - 1)), (int(sizes[1]), int(sizes[3])))
        except ValueError as error:
            raise DataError(f"{path} is cut short or damaged: {str(error)[:160]!r}. Copy or export it again.") from None
