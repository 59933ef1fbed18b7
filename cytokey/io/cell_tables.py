"""Results as a table with a row per cell, under our ids or the instrument's, written block by block."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from pyarrow import csv as arrow_csv

from cytokey.errors import DataError, suggestion
from cytokey.results import StepResult, records_by_key
from cytokey.results import steps as stored_steps

BLOCK_VALUES = 2**22
"""How many values are converted at a time."""

MIN_BLOCK_ROWS = 2**14
"""Each column of each block has a fixed cost, which would dominate in a table of thousands of modes."""

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"

Columns = dict[str, pd.Series]

_XENIUM_ID = r"^(?P<before>.*[^a-z])?(?P<letters>[a-p]{8})[-.](?P<number>\d+)(?P<after>\D.*)?$"
_NUMBERED_IDS = (r"^(?P<slide>.+)[-_:](?P<id>\d+)$", r"^(?P<id>\d+)[-_:](?P<slide>.+)$")
_SLIDE_COLUMNS = ("slide", "slide_id", "library_id")
_SAMPLE_COLUMNS = ("sample", "sample_id", "section", "batch", "orig.ident")


def results(adata: AnnData, key: str) -> Columns:
    """The cell id, the columns that each step wrote to `obs`, the modes, and then the states and scores."""
    steps = _steps(adata, key)
    columns = {"cell_id": _ids(adata)}
    columns |= {name: adata.obs[name] for step in steps for name in step.record["obs"] if name in adata.obs}
    if (droplets := adata.uns[key].get("droplets")) in adata.obs:
        columns[droplets] = adata.obs[droplets]
    tables = {step.prefix: table for step in steps if (table := step.exported()) is not None}
    for prefix, table in tables.items():
        columns |= {f"{prefix}_{name}" if len(tables) > 1 else name: values for name, values in table.items()}
    return columns | {name: values for step in steps for name, values in step.further_columns().items()}


def groups(adata: AnnData, key: str, column: bool | str) -> dict[str, Columns]:
    """By slide: the instrument's cell id, and a column of `obs`; with True, the confident call or the annotation."""
    if not isinstance(column, str):
        calls = [step.calls_column for step in _steps(adata, key) if step.calls_column]
        if not calls:
            raise DataError("There are no cell types to write as groups. Run a hierarchy, or name a column of obs.")
        column = calls[0]
    if column not in adata.obs:
        raise DataError(f"cell_groups: obs has no column {column!r}. {suggestion(str(column), adata.obs.columns)}")
    group = adata.obs[column].astype("category").cat.rename_categories(str)
    return {slide: {"cell_id": ids, "group": group.iloc[ids.index]} for slide, ids in ids_by_slide(adata).items()}


def write_parquet(parts: Iterable[Columns], path: Path) -> None:
    """Write the columns with their types, one part below the other."""
    from pyarrow import parquet

    blocks = chain.from_iterable(map(_blocks, parts))
    first = next(blocks)
    schema = first.schema
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    # Fractions hardly shrink, and nearly every block of them spans their whole range.
    others = [field.name for field in schema if not pa.types.is_floating(field.type)]
    options = {"use_dictionary": labels, "compression": dict.fromkeys(others, "snappy"), "write_statistics": others}
    with parquet.ParquetWriter(path, schema, **options) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def write_text(parts: Iterable[Columns], path: Path, separator: str, *, gzipped: bool) -> None:
    """Write delimited text. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    blocks = chain.from_iterable(map(_blocks, parts))
    first, header = next(blocks), io.StringIO()
    titles = _as_text(pa.array(first.column_names)).to_pylist()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(titles)
    with pa.output_stream(path, compression="gzip" if gzipped else None) as file:
        file.write(header.getvalue().encode())
        for block in chain([first], blocks):
            arrays = [_as_text(column.combine_chunks()) for column in block.columns]
            # Arrow quotes either all text or none, so quotes are used only in blocks that need them.
            quoting = "needed" if any(_needs_quotes(array, separator) for array in arrays) else "none"
            options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
            arrow_csv.write_csv(pa.table(arrays, block.column_names), file, options)


def ids_by_slide(adata: AnnData) -> dict[str, pd.Series]:
    """For each slide, the instrument's ids by the cells' positions. A single slide has the name ""."""
    obs = adata.obs.reset_index(drop=True)
    ids = _spelled(obs["cell_id"] if "cell_id" in obs else pd.Series(adata.obs_names))
    region = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    slides = [obs[name] for name in (*_SLIDE_COLUMNS, region) if name in obs and obs[name].nunique() > 1]
    # One slide may carry several samples, so these part the cells only if their ids repeat.
    samples = [obs[name] for name in _SAMPLE_COLUMNS if name in obs]
    if (parts := ids.str.extract(_XENIUM_ID))["letters"].notna().all():
        ids, added = parts["letters"] + "-" + parts["number"], parts["before"].fillna("") + parts["after"].fillna("")
        if added.nunique() > 1:
            slides += [*(column for column in samples if _is_alike(column, added)), added.str.strip("_-.: ")]
    else:  # The first outputs number their cells.
        for pattern in _NUMBERED_IDS:
            if (parts := ids.str.extract(pattern)).notna().all(axis=None):
                named = [column for column in (*slides, *samples) if _is_alike(column, parts["slide"])]
                if named or (pattern == _NUMBERED_IDS[-1] and 1 < parts["slide"].nunique() < parts["id"].nunique()):
                    ids, slides = parts["id"], named or [parts["slide"]]
                    break
    for slide in (*slides, pd.Series("", obs.index), *samples):
        if not pd.MultiIndex.from_arrays([slide, ids]).has_duplicates:
            groups = ids.groupby(_spelled(slide), sort=False)
            return {"": ids} if groups.ngroups == 1 else {str(name): own for name, own in groups}
    raise DataError(
        f"The cell id {ids[ids.duplicated()].iloc[0]!r} stands twice, so these are several slides. "
        'Name each cell\'s in obs["slide"], and each slide gets a file of its own.'
    )


def file_names(slides: list[str]) -> list[str]:
    """The slides' names as distinct parts of file names."""
    names = [re.sub(r"[^\w.-]+", "-", slide)[:80] for slide in slides]
    is_distinct = len({name.casefold() for name in names}) == len(names)
    return names if is_distinct else [f"{number}_{name}" for number, name in enumerate(names, 1)]


def _steps(adata: AnnData, key: str) -> list[StepResult]:
    if key not in (keys := records_by_key(adata)):
        remedy = f"Set key. {suggestion(key, keys)}" if keys else "Run ck.run first, or write .h5ad or .zarr."
        raise DataError(f"There are no results under {key!r} to write as a table. {remedy}")
    return list(stored_steps(adata, key=key).values())


def _ids(adata: AnnData) -> pd.Series:
    return pd.Series(adata.obs_names, copy=False)


def _blocks(columns: Columns) -> Iterator[pa.Table]:
    n_rows = max(BLOCK_VALUES // len(columns), MIN_BLOCK_ROWS)
    # Given a Series, Arrow probes its attributes, and pandas answers by hashing all its cell ids.
    values = {name: column.values for name, column in columns.items()}
    for start in range(0, max(len(next(iter(values.values()))), 1), n_rows):
        yield pa.table({name: _as_arrow(part[start : start + n_rows]) for name, part in values.items()})


def _as_arrow(values: Any) -> pa.Array:
    """NaN becomes null. Arrow looks for it far more slowly than numpy."""
    is_whole = isinstance(values, np.ndarray) and values.dtype.kind == "f" and not np.isnan(values).any()
    return pa.array(values, from_pandas=not is_whole)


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


def _spelled(column: pd.Series) -> pd.Series:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    texts = [value.decode() if isinstance(value, bytes) else str(value) for value in values]
    if pd.api.types.is_float_dtype(values):
        texts = [text.removesuffix(".0") for text in texts]
    return pd.Series(np.array(texts, object)[codes], dtype=object)


def _is_alike(one: pd.Series, other: pd.Series) -> bool:
    """Whether the two part the cells in the same way."""
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])
