"""An AnnData under names that h5ad and zarr can hold."""

import warnings
from collections.abc import Mapping
from typing import Any

import anndata as ad
import pandas as pd

from cytokey.io.assemble import storable
from cytokey.io.streaming import SOURCE


def storable_copy(adata: ad.AnnData) -> ad.AnnData:
    """The same arrays under copies of the tables, so that saving changes nothing that the user holds."""
    parts = {
        part: with_storable_names(
            {key: value for key, value in getattr(adata, part).items() if key not in (None, SOURCE)}
        )
        for part in ("obsm", "varm", "obsp", "varp", "layers", "uns")  # anndata 0.14 lists X as the layer None.
    }
    raw = adata.raw and {"X": adata.raw.X, **with_storable_names({"var": adata.raw.var, "varm": adata.raw.varm})}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        copy = ad.AnnData(adata.X, with_storable_names(adata.obs), with_storable_names(adata.var), raw=raw, **parts)
    copy.strings_to_categoricals()
    if copy.raw is not None:
        copy.strings_to_categoricals(copy.raw.var)
    return copy


def with_storable_names(value: Any) -> Any:
    """A table or a mapping with its names mended, and those of the tables and mappings in it."""
    if isinstance(value, Mapping):
        return dict(zip(storable(map(str, value)), map(with_storable_names, value.values()), strict=True))
    if not isinstance(value, pd.DataFrame):
        return value
    table = value.copy(deep=False)
    # anndata keeps the name _index for itself, and Seurat's converter gives it to a column.
    table.columns = storable("index" if name == "_index" else str(name) for name in value.columns)
    name = table.index.name
    if name is not None and not _may_name_index(name, table):
        table.index = table.index.rename(None)
    return table


def _may_name_index(name: object, table: pd.DataFrame) -> bool:
    """The index is stored under its name, beside the columns."""
    if not isinstance(name, str) or storable([name])[0] != name or not name:
        return False
    return name not in table or table[name].equals(table.index.to_series())
