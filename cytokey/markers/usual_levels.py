"""How strongly each gene is expressed across the cell types of the body: a scale that no one sample can give."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytokey.markers.columns import keys_of
from cytokey.markers.symbols import TABLES

TABLE = TABLES / "usual_levels.tsv"


class UsualLevels(NamedTuple):
    """Counts in a cell, by feature. NaN for a protein, and for a gene that the table lacks."""

    off: np.ndarray
    """What three quarters of all cell types stay below."""

    on: np.ndarray
    """The level in the few types that express it most."""


def usual_levels(names: np.ndarray, listed_as: Mapping[int, str], mean_counts: np.ndarray) -> UsualLevels:
    """Scaled to data in which these features have these means, so that it suits a panel as it does a transcriptome.

    A feature that a list calls by a known name is looked up under that, since the data's own may be old or mangled.
    """
    table = _table()
    rows, listed = (
        table.index.get_indexer(pd.Index(keys_of(list(spelled)), dtype=object))
        for spelled in (names, listed_as.values())
    )
    rows[np.array(list(listed_as), np.intp)[listed >= 0]] = listed[listed >= 0]
    mean, off, on = np.where(rows >= 0, table.to_numpy()[rows].T, np.nan)
    is_shared = (rows >= 0) & (mean_counts > 0)
    scale = mean_counts[is_shared].sum() / mean[is_shared].sum() if is_shared.any() else np.nan
    return UsualLevels(off * scale, on * scale)


@cache
def _table() -> pd.DataFrame:
    return pd.read_csv(TABLE, sep="\t", index_col="key", dtype={"key": object}, keep_default_na=False)
