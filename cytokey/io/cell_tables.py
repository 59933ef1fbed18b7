"""Results as a table with a row per cell, written block by block."""

import csv
import io
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from pyarrow import csv as arrow_csv

from cytokey.errors import DataError, suggestion
from cytokey.io.instrument_ids import ids_by_slide

BLOCK_VALUES = 2**22
"""How many values are converted at a time."""

MIN_BLOCK_ROWS = 2**14
"""Each column of each block has a fixed cost, which would dominate in a table of thousands of modes."""

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"

Columns = dict[str, pd.Series]


def results(adata: AnnData, key: str) -> Columns:
    """The cell id, the columns that each step wrote to `obs`, and then the modes."""
    steps = _steps(adata, key)
    columns = {"cell_id": _ids(adata)}
    columns |= {name: adata.obs[name] for step in steps for name in step.get("obs", ()) if name in adata.obs}
    if (droplets := adata.uns[key].get("droplets")) in adata.obs:
        columns[droplets] = adata.obs[droplets]
    tables = {step["prefix"]: adata.obsm.get(f"{step['prefix']}_modes") for step in steps if step["do"] == "modes"}
    for prefix, modes in tables.items():
        for name in () if modes is None else modes.columns:
            columns[f"{prefix}_{name}" if len(tables) > 1 else name] = modes[name]
    return columns


def groups(adata: AnnData, key: str, column: bool | str) -> dict[str, Columns]:
    """By slide: the instrument's cell id, and a column of `obs`; with True, the confident call or the annotation."""
    if not isinstance(column, str):
        steps = _steps(adata, key)
        calls = [step["prefix"] for step in steps if step["do"] == "typing"]
        calls += [f"{step['prefix']}_annotation" for step in steps if step["do"] == "annotate"]
        if not calls:
            raise DataError("There are no cell types to write as groups. Run a hierarchy, or name a column of obs.")
        column = calls[0]
    if column not in adata.obs:
        raise DataError(f"cell_groups: obs has no column {column!r}. {suggestion(str(column), adata.obs.columns)}")
    group = adata.obs[column].astype("category").cat.rename_categories(str)
    return {slide: {"cell_id": ids, "group": group.iloc[ids.index]} for slide, ids in ids_by_slide(adata).items()}


def write_parquet(columns: Columns, path: Path) -> None:
    """Write the columns with their types."""
    from pyarrow import parquet

    blocks = _blocks(columns)
    first = next(blocks)
    schema = first.schema
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with parquet.ParquetWriter(path, schema, use_dictionary=labels) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def write_text(columns: Columns, path: Path, separator: str, *, gzipped: bool) -> None:
    """Write delimited text. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(_as_text(pa.array(list(columns))).to_pylist())
    with pa.output_stream(path, compression="gzip" if gzipped else None) as file:
        file.write(header.getvalue().encode())
        for block in _blocks(columns):
            arrays = [_as_text(column.combine_chunks()) for column in block.columns]
            # Arrow quotes either all text or none, so quotes are used only in blocks that need them.
            quoting = "needed" if any(_needs_quotes(array, separator) for array in arrays) else "none"
            options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
            arrow_csv.write_csv(pa.table(arrays, block.column_names), file, options)


def _steps(adata: AnnData, key: str) -> list[Mapping[str, Any]]:
    keys = [name for name, record in adata.uns.items() if isinstance(record, Mapping) and "steps" in record]
    if key not in keys:
        remedy = f"Set key. {suggestion(key, keys)}" if keys else "Run ck.run first, or write .h5ad or .zarr."
        raise DataError(f"There are no results under {key!r} to write as a table. {remedy}")
    # Saved files list the steps by name, so the order is fixed here: types, annotations, modes.
    steps = sorted(adata.uns[key]["steps"].items(), key=lambda item: (item[1]["do"] != "typing", item[0]))
    return [step for _, step in steps]


def _ids(adata: AnnData) -> pd.Series:
    return pd.Series(adata.obs_names, copy=False)


def _blocks(columns: Columns) -> Iterator[pa.Table]:
    n_rows = max(BLOCK_VALUES // len(columns), MIN_BLOCK_ROWS)
    # Given a Series, Arrow probes its attributes, and pandas answers by hashing all its cell ids.
    values = {name: column.values for name, column in columns.items()}
    for start in range(0, max(len(columns["cell_id"]), 1), n_rows):
        yield pa.table(
            {name: pa.array(part[start : start + n_rows], from_pandas=True) for name, part in values.items()}
        )


def _is_text(array: pa.Array) -> bool:
    return pa.types.is_string(array.type) or pa.types.is_large_string(array.type)


def _as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, _as_text(array.dictionary))
    if _is_text(array) and pc.any(pc.match_substring_regex(array, _FORMULA)).as_py():
        return pc.replace_substring_regex(array, _FORMULA, r"'\1", max_replacements=1)
    return array


def _needs_quotes(array: pa.Array, separator: str) -> bool:
    values = array.dictionary if pa.types.is_dictionary(array.type) else array
    return _is_text(values) and bool(pc.any(pc.match_substring_regex(values, f'["\r\n{separator}]')).as_py())
