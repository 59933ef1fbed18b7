"""How the activity of modes is distributed, over all cells and between groups."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey.engine.modes.density import N_POINTS, Distribution, smoothed
from cytokey.pl import canvas
from cytokey.pl.groups import SINGLE_COLOUR, Groups, shuffled
from cytokey.pl.scatter import MAX_CELLS, ByGroup, colouring, dot_size, dots
from cytokey.results import DEFAULT_KEY
from cytokey.results.modes import Modes

_ACTIVITIES = np.linspace(0, 1, N_POINTS)
_THRESHOLD_LINE: dict[str, Any] = {"color": canvas.INK, "linewidth": 0.7, "linestyle": "--"}


@canvas.styled
def density(
    adata: AnnData, mode: str, *, key: str = DEFAULT_KEY, step: str | None = None, ax: Axes | None = None
) -> Axes:
    """The density of a mode's activity, and the threshold from which a cell counts as active."""
    modes = Modes.find(adata, key, step)
    values, threshold = modes.activity(mode)[modes.is_scored], modes.table["threshold"][mode]
    heights, is_active = _density(values), threshold <= _ACTIVITIES
    ax = canvas.single(ax, 3.6, 2.4)
    ax.fill_between(_ACTIVITIES, heights, color=canvas.FAINT, linewidth=0)
    ax.fill_between(_ACTIVITIES, heights, where=is_active, color=SINGLE_COLOUR, linewidth=0)
    ax.plot(_ACTIVITIES, heights, color=canvas.INK, linewidth=0.8)
    ax.axvline(threshold, **_THRESHOLD_LINE)
    is_right = threshold < 0.65
    ax.annotate(
        f"threshold {threshold:.2f}\n{np.mean(values >= threshold):.1%} active",
        (threshold, 1),
        (4 if is_right else -4, 0),
        ("data", "axes fraction"),
        "offset points",
        ha="left" if is_right else "right",
        va="top",
    )
    ax.set(xlim=(0, 1), ylim=(0, 1.22 * heights.max()), xlabel="activity", ylabel="density")
    ax.set_title(_name(mode, 44), loc="left")
    return ax


@canvas.styled
def mode_pair(
    adata: AnnData,
    x: str,
    y: str,
    color: str | None = None,
    *,
    max_cells: int = MAX_CELLS,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The activity of one mode against that of another, with their thresholds."""
    modes = Modes.find(adata, key, step)
    paint, _ = colouring(adata, color, key) if color else (ByGroup(Groups.of_scored(modes, None, key)), "")
    scored = np.flatnonzero(modes.is_scored)
    rows = shuffled(scored, max_cells)
    positions = np.column_stack([modes.activity(x)[rows], modes.activity(y)[rows]])
    ax = canvas.single(ax, 4 + paint.key_width, max(3.9, paint.key_height + 0.4))
    dots(ax, positions, paint.colours(rows), dot_size(2 * len(rows), canvas.inches_of(ax)))
    ax.axvline(modes.table["threshold"][x], **_THRESHOLD_LINE)
    ax.axhline(modes.table["threshold"][y], **_THRESHOLD_LINE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=_name(x, 44), ylabel=_name(y, 44))
    paint.add_key(ax)
    canvas.note_sample(ax, len(rows), len(scored))
    return ax


def _name(mode: str, width: int) -> str:
    return canvas.wrapped(mode.replace("_", " "), width)


def _density(values: np.ndarray) -> np.ndarray:
    """At each of `_ACTIVITIES`."""
    distribution = Distribution(values, np.ones(len(values)))
    heights = smoothed(distribution.histogram(0, 1), max(distribution.bandwidth, 0.006) * (N_POINTS - 1))
    return heights / heights.mean()
