"""Cells as dots, coloured by a label or a number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array

from cytokey.errors import DataError, suggestion
from cytokey.pl import canvas
from cytokey.pl.groups import Groups
from cytokey.results import StepResult, steps
from cytokey.results.modes import Modes
from cytokey.results.records import require_cells
from cytokey.results.typing import Typing

MAX_CELLS = 100_000


@dataclass(frozen=True)
class ByGroup:
    groups: Groups

    def colours(self, rows: np.ndarray) -> np.ndarray:
        return to_rgba_array([*self.groups.colours, canvas.FAINT])[self.groups.codes[rows]]

    @property
    def key_width(self) -> float:
        return canvas.legend_width(self.groups.names)

    @property
    def key_height(self) -> float:
        return canvas.legend_height(self.groups.names)

    def add_key(self, ax: Axes) -> None:
        canvas.legend(ax, self.groups.names, self.groups.colours)


@dataclass(frozen=True)
class ByValue:
    values: np.ndarray
    label: str
    scale: ScalarMappable
    key_width, key_height = 0.8, 1.5

    @classmethod
    def of(cls, values: pd.Series, label: str, limits: Sequence[float] | None = None) -> "ByValue":
        numbers = values.to_numpy(np.float32, na_value=np.nan)
        finite = numbers[np.isfinite(numbers)]
        low, high = limits or ((finite.min(), finite.max()) if len(finite) else (0, 1))
        return cls(
            numbers, label, ScalarMappable(Normalize(low, high), colormaps["viridis"].with_extremes(bad=canvas.FAINT))
        )

    def colours(self, rows: np.ndarray) -> np.ndarray:
        return self.scale.to_rgba(self.values[rows])

    def add_key(self, ax: Axes) -> None:
        canvas.colour_bar(ax, self.scale, self.label)


Colouring = ByGroup | ByValue


def colouring(adata: AnnData, color: str | None, key: str) -> tuple[Colouring, str]:
    """What `color` names, and a title: a column of `obs`, a mode, or a type's probability. None is the calls."""
    require_cells(adata)
    if color is None:
        return ByGroup(Groups.of(adata, None, key)), ""
    if color in adata.obs:
        column = adata.obs[color]
        is_number = column.dtype.kind == "f" or (column.dtype.kind in "iu" and column.nunique() > 40)
        return ByValue.of(column, "") if is_number else ByGroup(Groups.of(adata, color, key)), color
    # A step's name in front tells apart what two steps both have.
    meanings: dict[str, list[tuple[StepResult, str]]] = {}
    for step in steps(adata, key=key).values():
        suffix = {"modes": "modes", "typing": "probabilities"}.get(step.record["do"])
        for name in step.obsm(suffix) if suffix else ():
            for spelling in (name, f"{step.name}/{name}"):
                meanings.setdefault(spelling, []).append((step, name))
    if color not in meanings:
        remedy = suggestion(str(color), [*adata.obs.columns, *meanings])
        raise DataError(f"{color!r} is not a column of obs, a mode or a type's id. {remedy}")
    (step, name), *others = meanings[color]
    if others:
        spellings = " or ".join(repr(f"{step.name}/{name}") for step, name in meanings[color])
        raise DataError(f"Several steps have {color!r}. Write {spellings}.")
    if step.record["do"] == "modes":
        return ByValue.of(pd.Series(Modes(step).activity(name)), "activity", (0, 1)), name
    return ByValue.of(step.obsm("probabilities")[name], "probability", (0, 1)), Typing(step).types["name"][name]


def dots(ax: Axes, positions: np.ndarray, colours: np.ndarray | str, size: float) -> None:
    """One raster layer, so that a PDF stays small."""
    ax.scatter(positions[:, 0], positions[:, 1], s=size, color=colours, linewidths=0, rasterized=True)


def dot_size(n_cells: int, inches: float) -> float:
    """An area in points, at which this many dots cover about half of a square of this side."""
    return float(np.clip(0.6 * (72 * inches) ** 2 / max(n_cells, 1), 1.2, max(3 * inches, 1.2)))
