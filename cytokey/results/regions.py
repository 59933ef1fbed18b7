"""Where cells lie: their positions, and the columns of `obs` that name their slide or field of view."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.results.records import steps

SPATIAL = "spatial"
_SLIDE_COLUMNS = ("slide", "slide_id", "library_id", "section", "sample", "sample_id", "batch")
_FIELD_COLUMNS = ("fov", "fov_name")


def slide_columns(adata: AnnData, key: str) -> list[str]:
    """The run's batch, and the columns that usually name slides or samples, if they have several values."""
    batches = [step.pipeline.get("batch") for step in steps(adata, key=key).values()]
    return _varying(adata, [*filter(None, batches), *_SLIDE_COLUMNS])


def field_columns(adata: AnnData) -> list[str]:
    return _varying(adata, list(_FIELD_COLUMNS))


def overlapping_slides(adata: AnnData, key: str, positions: np.ndarray) -> str | None:
    """The column that names slides, if their coordinates overlap, so that one map would pile them up."""
    for column in slide_columns(adata, key):
        slides = pd.DataFrame(positions).groupby(adata.obs[column].array, observed=True)
        low, high = slides.min(), slides.max()
        if (high - low).prod(axis=1).sum() > 1.1 * (high.max() - low.min()).prod():
            return column
    return None


def _varying(adata: AnnData, wanted: list[str]) -> list[str]:
    by_folded = {str(column).casefold(): column for column in adata.obs.columns}
    found = dict.fromkeys(name if name in adata.obs else by_folded.get(name) for name in wanted)
    return [column for column in found if column is not None and adata.obs[column].nunique() > 1]
