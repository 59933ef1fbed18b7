"""Where cells are drawn: on their slides and fields of view."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results import steps

SPATIAL, UMAP = "spatial", "X_umap"
SOURCE_FILE = "source_file"

_GLASS_COLUMNS = ("slide", "run_tissue_name", "slide_id", "library_id", "section", SOURCE_FILE)
"""These name slides for sure. Several samples or batches may lie on one."""

_SLIDE_COLUMNS = (*_GLASS_COLUMNS, "sample", "sample_id", "batch")
_SOURCE_COLUMNS = ("patient", "patient_id", "donor", "donor_id", "orig.ident", "core")
"""Cells that differ in one of these are no neighbours either."""

_FIELD_COLUMNS = ("fov", "fov_name")
_SLIGHT_OVERLAP = 0.02
"""The share of a sample's frame that a neighbour on its slide may reach into."""

_FEW_VALUES = 256
"""pandas would make room for as many values as there are cells, which takes longer than to number them."""

_GAP = 0.12
"""Between two slides, as a share of the largest."""

_MAP_SHAPE = 1.3
"""The width over the height that a grid of slides comes nearest to."""


def coordinates(adata: AnnData, basis: str, *, with_depth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The columns x and y of `obsm[basis]`, or else its first two, and the cells that have a number in each.

    `with_depth` adds z, or the third of three, if it has a number wherever those have.
    """
    table = pd.DataFrame(adata.obsm.get(basis, np.empty((adata.n_obs, 0)))).select_dtypes("number")
    x, y, z = (table.filter(regex=f"(?i)(?<![a-z]){axis}(?![a-z])").iloc[:, :1] for axis in "xyz")
    if x.shape[1] and y.shape[1]:
        table = pd.concat([x, y, z], axis=1)
    if table.shape[1] < 2:
        return np.full((adata.n_obs, 2), np.nan), np.empty(0, np.intp)
    positions = table.iloc[:, :2].to_numpy(np.float64, na_value=np.nan)
    placed = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if with_depth and table.shape[1] == 3:
        solid = table.to_numpy(np.float64, na_value=np.nan)
        positions = solid if np.isfinite(solid[placed, 2]).all() else positions
    return positions, placed


def slide_numbers(adata: AnnData, positions: np.ndarray, batch: str | None = None) -> np.ndarray:
    """Each cell's slide, from 0 up. Cells of one slide agree in the batch and in all the usual columns.

    Fields of view are parts of a slide, even if they are the batch, unless each has coordinates of its own.
    """
    fields = [joint_numbers([adata.obs[column]]) for column in field_columns(adata)]
    slides = [
        joint_numbers([adata.obs[column]])
        for column in varying_columns(adata, [*filter(None, [batch]), *_SLIDE_COLUMNS, *_SOURCE_COLUMNS])
    ]
    slides = [slide for slide in slides if not any(np.array_equal(slide, field) for field in fields)]
    numbers = joint_numbers([np.zeros(adata.n_obs, np.int8), *slides])
    for field in fields:
        parts = joint_numbers([numbers, field])
        numbers = parts if _overlap(positions[:, :2], parts, numbers) else numbers
    return numbers


def joint_numbers(columns: Sequence[Any]) -> np.ndarray:
    """A number for each combination of values, in the order in which they first occur. A missing value is one, too."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, values = pd.factorize(column, size_hint=_FEW_VALUES)
        numbers = pd.factorize(numbers * (len(values) + 1) + codes, size_hint=_FEW_VALUES)[0]
    return numbers.astype(np.int32)


def one_of_each(numbers: np.ndarray) -> np.ndarray:
    """For each number from 0 up, the first position that has it."""
    positions = np.full(numbers.max() + 1, len(numbers))
    np.minimum.at(positions, numbers, np.arange(len(numbers)))
    return positions


def slide_columns(adata: AnnData, key: str) -> list[str]:
    """The run's batch, and the columns that usually name slides or samples, if they have several values."""
    batches = [step.pipeline.get("batch") for step in steps(adata, key=key).values()]
    return varying_columns(adata, [*filter(None, batches), *_SLIDE_COLUMNS, *_SOURCE_COLUMNS])


def usual_slide_columns(adata: AnnData) -> list[str]:
    """The columns with the usual names for slides and samples, if they have several values."""
    return varying_columns(adata, _SLIDE_COLUMNS)


def field_columns(adata: AnnData) -> list[str]:
    return varying_columns(adata, _FIELD_COLUMNS)


def slides_of(adata: AnnData, key: str, positions: np.ndarray, column: str | None = None) -> pd.Series:
    """Each cell's slide, by name: from this column, or else as the runs under `key` told slides apart."""
    runs = steps(adata, key=key).values()
    column = column or _stated_column(adata, key)
    if column is None:
        batch = next(filter(None, (run.pipeline.get("batch") for run in runs)), None)
        return named_slides(adata, key, slide_numbers(adata, positions, batch))
    if column not in adata.obs:
        raise DataError(f"obs has no column {column!r} of slides. {suggestion(str(column), adata.obs)}")
    return named_slides(adata, key, joint_numbers([adata.obs[column]]), column)


def named_slides(adata: AnnData, key: str, numbers: np.ndarray, column: str | None = None) -> pd.Series:
    """Slide numbers as categories, named by the first columns of `obs` that together tell them apart."""
    firsts = one_of_each(numbers := joint_numbers([numbers]))
    names = pd.Index([""] * len(firsts))
    for candidate in [*filter(None, [column]), *slide_columns(adata, key), *field_columns(adata)]:
        values = adata.obs[candidate]
        words = [f"{candidate} {word}" if word.isdigit() else word for word in map(str, values.iloc[firsts])]
        longer = pd.Index([f"{name}, {word}".removeprefix(", ") for name, word in zip(names, words, strict=True)])
        if longer.nunique() > names.nunique() and not is_cut(numbers, values):
            names = longer
    names = names if names.is_unique and all(names) else pd.Index([f"slide {n + 1}" for n in range(len(names))])
    order = sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(12), name))
    return pd.Series(pd.Categorical.from_codes(numbers, names).reorder_categories(order), adata.obs_names)


def slides_apart(adata: AnnData, key: str, positions: np.ndarray) -> pd.Series | None:
    """Each cell's slide, unless one map can show all cells where they lie.

    Slides are always apart. Samples are so only if their coordinates overlap, since several may lie on one slide.
    """
    slides = slides_of(adata, key, positions)
    if _stated_column(adata, key):
        return slides if slides.nunique() > 1 else None
    glass = joint_numbers([np.zeros(adata.n_obs, np.int8), *map(adata.obs.get, varying_columns(adata, _GLASS_COLUMNS))])
    if not glass.any() and not _piled_up(positions, slides):
        return None
    for column in slide_columns(adata, key):
        coarser = named_slides(adata, key, joint_numbers([glass, adata.obs[column]]), column)
        if not _piled_up(side_by_side(positions, coarser)[0], slides) and not is_cut(slides, coarser):
            return coarser
    return slides


def side_by_side(positions: np.ndarray, slides: pd.Series) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The positions with each slide moved to its own place in a grid, and the upper left corner of each slide."""
    codes, names = pd.factorize(slides, sort=True, use_na_sentinel=False)
    by_slide = pd.DataFrame(positions).groupby(codes)
    low, high = by_slide.min().to_numpy(), by_slide.max().to_numpy()
    spans = np.nan_to_num(high - low)
    gap = _GAP * (spans.max() or 1)
    width, height = spans.max(axis=0) + gap
    n_columns = int(np.clip(np.rint(np.sqrt(len(names) * height / width * _MAP_SHAPE)), 1, len(names)))
    down, across = np.divmod(np.arange(len(names)), n_columns)

    def starts(lines: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        room = pd.Series(sizes).groupby(lines).max().to_numpy() + gap
        return (room.cumsum() - room)[lines]

    corners = np.column_stack([starts(across, spans[:, 0]), -starts(down, spans[:, 1])])
    shifts = corners - np.column_stack([low[:, 0], high[:, 1]])
    return positions + shifts[codes], dict(zip(map(str, names), corners, strict=True))


def apart_on_one_map(adata: AnnData, key: str, positions: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """`side_by_side`, where there are slides to keep apart."""
    slides = slides_apart(adata, key, positions)
    return (positions, {}) if slides is None else side_by_side(positions, slides)


def is_cut(groups: Any, by: Any) -> bool:
    """Whether the cells of some group differ in `by`."""
    groups, by = (pd.factorize(one, size_hint=_FEW_VALUES)[0] + 1 for one in (groups, by))
    return bool((by[one_of_each(groups)[groups]] != by).any())


def _stated_column(adata: AnnData, key: str) -> str | None:
    """The `slide` that a run was given."""
    stated = (run.record.get("slide") for run in steps(adata, key=key).values())
    return next((str(column) for column in stated if column in adata.obs), None)


def _overlap(positions: np.ndarray, parts: Any, wholes: np.ndarray) -> bool:
    """Whether the rectangles around some groups of cells cover clearly more than those around the groups above them."""

    def area(groups: Any) -> float:
        grouped = pd.DataFrame(positions).groupby(groups, observed=True)
        return float((grouped.max() - grouped.min()).prod(axis=1, min_count=2).sum())

    return area(parts) > 1.1 * area(wholes)


def _piled_up(positions: np.ndarray, slides: pd.Series) -> bool:
    frames = pd.DataFrame(positions).groupby(slides.array, observed=True)
    lows, highs = frames.min().to_numpy(), frames.max().to_numpy()
    for number, (low, high) in enumerate(zip(lows, highs, strict=True)):
        shared = (np.minimum(highs, high) - np.maximum(lows, low)).clip(0).prod(axis=1)
        if (np.delete(shared, number) > _SLIGHT_OVERLAP * (high - low).prod()).any():
            return True
    return False


def varying_columns(adata: AnnData, wanted: Sequence[str]) -> list[str]:
    by_folded = {str(column).casefold().replace(" ", "_"): column for column in adata.obs.columns}
    found = dict.fromkeys(name if name in adata.obs else by_folded.get(name) for name in wanted)
    return [column for column in found if column is not None and adata.obs[column].nunique() > 1]
