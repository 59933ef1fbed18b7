"""What all plots share: sizes and fonts, panels, legends, and labels that stay text."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from inspect import signature
from math import ceil
from textwrap import fill
from typing import Any, ParamSpec, TypeVar, cast

import matplotlib as mpl
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2DBase, ScaledTranslation, Transform

from cytokey.errors import CytokeyError
from cytokey.results import DEFAULT_KEY, SHARED_PARAMETERS, without_droplets
from cytokey.results.units import Unit
from cytokey.spec.arguments import describe_parameters

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")

ROW = 0.17
"""The height of a line of labels. Sizes are in inches."""

INK, MUTED, FAINT = "#222222", "#6b6b6b", "#e6e6e6"
MAX_PANELS = 100
_LEGEND_ROWS = 26
_LONGEST_LABEL = 60
_PARAMETERS = SHARED_PARAMETERS | {
    "color": "A column of `obs`, a mode, a gene, a protein, or the id of a type or state. By default, the calls.",
    "unit": 'That of the positions, such as "um" or "0.18 um", for a scale bar. By default, `uns["spatial_unit"]`.',
    "groupby": "The column of `obs`, or the state, that groups the cells. By default, the calls.",
    "types": "Ids or labels of types. By default, the deepest that have cells.",
    "on": 'The name of one slide. By default, "all" together.',
    "slide": "The column of `obs` that tells slides apart, if it is neither the run's nor one of the usual ones.",
    "basis": "The key of the positions in `obsm`.",
    "condition": "The one to show against the reference, if there are several.",
    "max_cells": "Of more cells than this, a sample is drawn.",
    "ax": "Where to draw. By default, in a new figure.",
}
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.labelsize": 8,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 8,
    "legend.frameon": False,
    "axes.grid": False,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


def styled(plot: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw the cells, and no empty droplets, in cytokey's style. matplotlib's settings are left as they were."""

    @wraps(plot)
    def draw(*arguments: Arguments.args, **options: Arguments.kwargs) -> Drawn:
        given = signature(plot).bind(*arguments, **options)
        if "adata" in given.arguments:
            key = given.arguments.get("key", DEFAULT_KEY)
            given.arguments["adata"] = without_droplets(given.arguments["adata"], key)
        with mpl.rc_context(_STYLE):
            return plot(*given.args, **given.kwargs)

    is_several = "list" in str(plot.__annotations__["return"])
    describe_parameters(draw, _PARAMETERS, f"The axes that it drew on{', a list for panels' * is_several}.")
    return draw


def literal(text: object) -> str:
    """A user's name as a label: cut in the middle if it is very long, and never read as mathematics."""
    name = str(text)
    if len(name) > _LONGEST_LABEL:
        name = f"{name[: _LONGEST_LABEL - 15]}…{name[-14:]}"
    return name.replace("$", r"\$")


def wrapped(text: object, width: int) -> str:
    return fill(literal(text), width, break_long_words=False)


def width_of(labels: Iterable[object]) -> float:
    """About how wide the widest label is."""
    texts = [literal(label) for label in labels]
    return max((0.058 * len(text) + 0.017 * sum(map(str.isupper, text)) for text in texts), default=0)


def single(ax: Axes | None, width: float, height: float) -> Axes:
    """The user's axes, or those of a new figure of this size."""
    return _small_ticks(ax or _figure(width, height).add_subplot())


class Panels:
    """A grid in a new figure, or in the place of the user's axes, with a strip at its right for a legend."""

    def __init__(self, ax: Axes | None, n_rows: int, n_columns: int, size: tuple[float, float], margin: float = 0):
        if n_rows * n_columns > MAX_PANELS:
            raise CytokeyError(f"That would be over {MAX_PANELS} panels. Plot a part of the data, or fewer types.")
        if ax is None:
            self.figure = _figure(n_columns * size[0] + margin + 0.4, n_rows * size[1] + 0.4)
            place = self.figure.add_gridspec()[0]
        elif (own_place := ax.get_subplotspec()) is None:
            raise CytokeyError("This plot has several panels. Give it an `ax` from plt.subplots, which it divides.")
        else:
            self.figure, place = cast(Figure, ax.figure), own_place
            ax.remove()
        self._grid = place.subgridspec(n_rows, n_columns + 1, width_ratios=[*[1] * n_columns, 0.001])
        self.n_columns = n_columns

    @classmethod
    def wrapped(cls, ax: Axes | None, n_panels: int, size: tuple[float, float], margin: float = 0) -> "Panels":
        n_columns = n_panels if n_panels <= 3 else ceil(np.sqrt(n_panels))
        return cls(ax, ceil(n_panels / n_columns), n_columns, size, margin)

    def add(self, number: int) -> Axes:
        """The axes of a panel, counted row by row."""
        return _small_ticks(self.figure.add_subplot(self._grid[divmod(number, self.n_columns)]))

    def side(self) -> Axes:
        ax = self.figure.add_subplot(self._grid[:, -1])
        ax.set_axis_off()
        return ax


def legend_width(names: Sequence[object]) -> float:
    return ceil(len(names) / _LEGEND_ROWS) * (width_of(names) + 0.4)


def legend_height(names: Sequence[object]) -> float:
    return 0.15 * ceil(len(names) / ceil(len(names) / _LEGEND_ROWS)) + 0.5


def legend(ax: Axes, names: Sequence[object], colours: Sequence[Any]) -> None:
    """A key of coloured dots, at the right of the axes."""
    dots = [Line2D([], [], color=colour, marker="o", linestyle="", markersize=5.5) for colour in colours]
    ax.legend(
        dots,
        list(map(literal, names)),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=ceil(len(names) / _LEGEND_ROWS),
        handletextpad=0.1,
        columnspacing=0.6,
        labelspacing=0.35,
        borderaxespad=0.2,
    )


def colour_bar(ax: Axes, image: ScalarMappable, label: str) -> None:
    """A bar of fixed size, at the upper right of the axes."""
    strip = ax.inset_axes((0.12, -1.05, 0.1, 1), transform=from_corner(ax))
    bar = ax.figure.colorbar(image, cax=_small_ticks(strip), label=label)
    bar.outline.set_visible(False)  # type: ignore[operator]


def scale_bar(ax: Axes, unit: Unit | None) -> None:
    """A round length below the lower left corner of a map, where it hides no cell."""
    if unit is not None:
        left, right = ax.get_xlim()
        length, words = unit.round_length((right - left) / 4)
        below = ax.get_xaxis_transform() + ScaledTranslation(0, -0.08, ax.figure.dpi_scale_trans)
        ax.add_artist(
            Line2D(
                [left, left + length], [0, 0], lw=2, color=INK, solid_capstyle="butt", transform=below, clip_on=False
            )
        )
        ax.annotate(words, (left + length, 0), (4, 0), below, "offset points", va="center", annotation_clip=False)


def from_corner(ax: Axes) -> Transform:
    """Inches from the upper right corner of the axes."""
    return ax.figure.dpi_scale_trans + ScaledTranslation(1, 1, cast(Affine2DBase, ax.transAxes))


def inches_of(ax: Axes) -> float:
    """The shorter side of the axes."""
    return float(min(ax.bbox.size) / ax.figure.dpi)


def heatmap(
    ax: Axes | None,
    values: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    colours: str,
    limits: tuple[float, float],
    unit: str,
) -> Axes:
    """Tiles with their labels and a colour bar. NaN is grey."""
    ax = single(ax, *grid_size(rows, columns, 0.22))
    scale = mpl.colormaps[colours].with_extremes(bad=FAINT)
    image = ax.imshow(values, scale, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="nearest")
    ax.hlines(np.arange(len(rows)) - 0.5, -0.5, len(columns), color="white", linewidth=1)
    ax.vlines(np.arange(len(columns)) - 0.5, -0.5, len(rows), color="white", linewidth=1)
    label_grid(ax, rows, columns)
    colour_bar(ax, image, unit)
    return ax


def tested_heatmap(
    ax: Axes | None,
    effects: np.ndarray,
    is_found: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    limit: float,
    unit: str,
) -> Axes:
    """A heatmap of rises and falls, with a dot on each finding."""
    ax = heatmap(ax, effects, rows, columns, "RdBu_r", (-limit, limit), unit)
    down, across = np.nonzero(is_found)
    ax.scatter(across, down, 4, np.where(np.abs(effects[is_found]) > 0.65 * limit, "white", INK), lw=0)
    return ax


def percentages(
    ax: Axes | None, shares: np.ndarray, rows: Sequence[str], columns: Sequence[str], written_from: float
) -> Axes:
    """A heatmap of shares of each row, with the larger ones in figures."""
    ax = heatmap(ax, shares, rows, columns, "Blues", (0, 100), "% of the row")
    for row, column in np.argwhere(shares >= written_from):
        ink = "white" if shares[row, column] > 55 else INK
        ax.text(column, row, f"{shares[row, column]:.0f}", ha="center", va="center", fontsize=6, color=ink)
    return ax


def label_grid(ax: Axes, rows: Sequence[object], columns: Sequence[object]) -> None:
    """Name the rows of a heatmap from the top down, and its columns."""
    ax.set_xticks(range(len(columns)), list(map(literal, columns)), rotation=90)
    ax.set_yticks(range(len(rows)), list(map(literal, rows)))
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def grid_size(rows: Sequence[object], columns: Sequence[object], step: float = ROW) -> tuple[float, float]:
    """The size of a figure for a heatmap with these labels and a colour bar."""
    return (max(step * len(columns), 1) + width_of(rows) + 1.2, max(step * len(rows), 1.3) + width_of(columns) + 0.5)


def note_sample(ax: Axes, n_shown: int, n_cells: int) -> None:
    """Say, above the axes, that they rest on a sample."""
    if n_shown < n_cells:
        ax.set_title(_sample_of(n_shown, n_cells), loc="right", fontsize=6.5, color=MUTED)


def caption(first: Axes, text: str, n_shown: int, n_cells: int) -> None:
    """A line above the first of several panels, which also says if they rest on a sample."""
    parts = [literal(text), _sample_of(n_shown, n_cells) if n_shown < n_cells else ""]
    line = first.annotate(
        "; ".join(filter(None, parts)), (0, 1), (0, 30), "axes fraction", "offset points", color=MUTED, fontsize=7
    )
    # Only its height may count in the layout, or a long line would narrow the first panel.
    line.set_in_layout(False)
    if line.get_text():
        first.annotate(" ", (0, 1), (0, 32), "axes fraction", "offset points")


def _sample_of(n_shown: int, n_cells: int) -> str:
    return f"sample: {n_shown:,} of {n_cells:,} cells"


def _figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), layout="constrained")


def _small_ticks(ax: Axes) -> Axes:
    # Ticks are made when the figure is drawn, and the style is gone by then.
    ax.tick_params(labelsize=7.5, width=0.6, length=2.5)
    return ax
