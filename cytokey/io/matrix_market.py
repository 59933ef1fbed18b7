"""Sparse Matrix Market files. scipy's reader is not used, because a damaged file can make it abort the process."""

import re
from pathlib import Path

import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv

from cytokey.errors import DataError
from cytokey.io.sparse import as_counts
from cytokey.text import open_bytes

_BANNER = re.compile(rb"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general", re.IGNORECASE)
_SIZES = re.compile(rb"\s*(\d{1,10})(\s)\s*(\d{1,10})\s+(\d{1,18})\s*")
_COLUMNS = {"row": pa.int32(), "column": pa.int32(), "value": pa.float32()}


def read_matrix_market(path: Path) -> sp.coo_matrix:
    """A file in coordinate format, plain or gzipped."""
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
                csv.ReadOptions(column_names=list(_COLUMNS), use_threads=False),
                csv.ParseOptions(delimiter=sizes[2].decode()),
                csv.ConvertOptions(column_types=_COLUMNS, null_values=[]),
            )
            if len(entries) != int(sizes[4]):
                raise ValueError(f"it has {len(entries):,} of {int(sizes[4]):,} entries")
            rows, columns, values = (column.to_numpy() for column in entries.columns)
            del entries
            return sp.coo_matrix((as_counts(values), (rows - 1, columns - 1)), (int(sizes[1]), int(sizes[3])))
        except ValueError as error:
            raise DataError(f"{path} is cut short or damaged: {str(error)[:160]!r}. Copy or export it again.") from None
