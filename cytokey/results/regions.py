"""Where cells lie: their positions, and the columns of `obs` that name their slide or field of view."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.results.records import steps

SPATIAL, UMAP = "spatial", "X_umap"
_SLIDE_COLUMNS = ("slide", "slide_id", "library_id", "section", "sample", "sample_id", "batch")
_FIELD_COLUMNS = ("fov", "fov_name")


def coordinates(adata: AnnData, basis: str) -> tuple[np.ndarray, np.ndarray]:
    """The first two columns of `obsm[basis]`, and the cells that have a number in both."""
    table = pd.DataFrame(adata.obsm.get(basis, np.empty((adata.n_obs, 0)))).select_dtypes("number")
    if table.shape[1] < 2:
        return np.full((adata.n_obs, 2), np.nan), np.empty(0, np.intp)
    positions = table.iloc[:, :2].to_numpy(np.float64, na_value=np.nan)
    return positions, np.flatnonzero(np.isfinite(positions).all(axis=1))


def slide_columns(adata: AnnData, key: str) -> list[str]:
    """The run's batch, and the columns that usually name slides or samples, if they have several values."""
    batches = [step.pipeline.get("batch") for step in steps(adata, key=key).values()]
    return _varying(adata, [*filter(None, batches), *_SLIDE_COLUMNS])


def field_columns(adata: AnnData) -> list[str]:
    return _varying(adata, list(_FIELD_COLUMNS))


def overlapping_slides(adata: AnnData, key: str, positions: np.ndarray) -> str | None:
    """The column that names slides, if their coordinates overlap, so that one map would pile them up."""
    for column in slide_columns(adata, key):
        slides = pd.DataFrame(positions).groupby(pd.Categorical(adata.obs[column]), observed=True)
        low, high = slides.min(), slides.max()
        if (high - low).prod(axis=1).sum() > 1.1 * (high.max() - low.min()).prod():
            return column
    return None


def side_by_side(positions: np.ndarray, slides: pd.Series) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The positions with each slide moved to its own square of a grid, and the upper left corner of each slide."""
    codes, names = pd.factorize(slides, sort=True, use_na_sentinel=False)
    by_slide = pd.DataFrame(positions).groupby(codes)
    low, high = by_slide.min().to_numpy(), by_slide.max().to_numpy()
    down, across = np.divmod(np.arange(len(names)), np.ceil(np.sqrt(len(names))))
    corners = np.column_stack([across, -down]) * 1.15 * np.nanmax(high - low, axis=0)
    shifts = corners - np.column_stack([low[:, 0], high[:, 1]])
    return positions + shifts[codes], dict(zip(map(str, names), corners, strict=True))


def _varying(adata: AnnData, wanted: list[str]) -> list[str]:
    by_folded = {str(column).casefold(): column for column in adata.obs.columns}
    found = dict.fromkeys(name if name in adata.obs else by_folded.get(name) for name in wanted)
    return [column for column in found if column is not None and adata.obs[column].nunique() > 1]
