"""How the activity of modes is distributed, over all cells and between groups."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey import tables
from cytokey.engine.modes.density import N_POINTS, Distribution, smoothed
from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.pl.groups import SINGLE_COLOUR, Groups, shuffled
from cytokey.pl.scatter import MAX_CELLS, ByGroup, colouring, dot_size, dots
from cytokey.results import DEFAULT_KEY
from cytokey.results.modes import Modes
from cytokey.tables.summaries import SPECIFIC_ABOVE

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


@canvas.styled
def specificity(
    adata: AnnData,
    modes: str | Sequence[str],
    *,
    groupby: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """A panel for each mode, with its specificity for each group. Bars that pass the dashed line are significant."""
    found = Modes.find(adata, key, step)
    names, groups = found.named(modes), Groups.of_scored(found, groupby, key)
    table = tables.specificity(adata, _column_to_compare(groups), key=key, step=found.step.name)
    shares = table.astype({"group": str}).pivot(index="group", columns="mode", values="specificity").loc[groups.ids]
    level, rows = SPECIFIC_ABOVE / len(groups.ids), range(len(groups.ids))
    size = 1.9, canvas.ROW * len(rows) + 0.7
    panels, axes = canvas.Panels(ax, 1, len(names), size, canvas.width_of(groups.names)), []
    for number, name in enumerate(names):
        axes.append(panel := panels.add(number))
        panel.barh(rows, shares[name], 0.72, color=groups.colours)
        panel.axvline(level, **_THRESHOLD_LINE)
        panel.set_yticks(rows, [canvas.literal(group) * (number == 0) for group in groups.names])
        widest = 1.08 * max(shares[names].max(axis=None), level)
        panel.set(xlim=(0, widest), ylim=(len(rows) - 0.4, -0.6), xlabel="specificity")
        panel.locator_params(axis="x", nbins=4)
        panel.set_title(_name(name, 22), loc="left", fontsize=8)
    return axes


@canvas.styled
def violins(
    adata: AnnData,
    mode: str,
    *,
    groupby: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A mode's activity in each group, with its quartiles, and whether it is higher or lower than in all other cells.

    The tests are Wilcoxon's, adjusted over the groups: * is p < 0.05, ** p < 0.01 and *** p < 0.001. They take cells
    as independent, so compare conditions with `ck.tables.compare_conditions` instead.
    """
    found = Modes.find(adata, key, step)
    values, groups = found.activity(mode), Groups.of_scored(found, groupby, key)
    tests = _tests_of_one(found, mode, _column_to_compare(groups), key).loc[groups.ids]
    names = [f"{name} ({size:,})" for name, size in zip(groups.names, groups.sizes, strict=True)]
    ax = canvas.single(ax, 3.9 + canvas.width_of(names), 0.24 * len(names) + 1)
    for row, (colour, test) in enumerate(zip(groups.colours, tests.itertuples(), strict=True)):
        members = values[groups.codes == row]
        low, *quartiles, high = np.quantile(members, [0, 0.25, 0.5, 0.75, 1])
        heights, has_cells = _density(members), (low <= _ACTIVITIES) & (high >= _ACTIVITIES)
        half = 0.44 * heights / heights.max()
        ax.fill_between(_ACTIVITIES, row - half, row + half, where=has_cells, color=colour, linewidth=0.3)
        ax.plot(
            quartiles, [row] * 3, "-o", color=canvas.INK, linewidth=1, markevery=[1], markersize=3, mfc="w", mew=0.6
        )
        stars = "*" * sum(test.p_adjusted < level for level in (0.05, 0.01, 0.001))
        ax.text(1.03, row, f"{'↑' if test.auc > 0.5 else '↓'} {stars}" if stars else "n.s.", va="center", fontsize=7)
    ax.axvline(found.table["threshold"][mode], **_THRESHOLD_LINE)
    ax.set_yticks(range(len(names)), list(map(canvas.literal, names)))
    ax.set(xlim=(-0.02, 1.02), ylim=(len(names) - 0.4, -0.6), xlabel="activity")
    ax.set_title(_name(mode, 42), loc="left")
    return ax


def _column_to_compare(groups: Groups) -> str:
    if groups.column is None or len(groups.ids) < 2:
        raise DataError("This plot compares groups, and the cells are all in one. Name a column of obs with `groupby`.")
    return groups.column


def _tests_of_one(modes: Modes, mode: str, column: str, key: str) -> pd.DataFrame:
    """By group. Ranking the cells for every other mode too would take most of the time."""
    step = modes.step
    name, obs = f"{step.prefix}_modes", step.adata.obs[[column]][modes.is_scored]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Observation names are not unique")
        alone = AnnData(obs=obs.set_axis(obs.index.astype(object)))
    alone.uns[key] = {"steps": {step.name: {**step.record, "obsm": [name]}}}
    alone.obsm[name] = modes.activities.loc[modes.is_scored, [mode]].set_axis(alone.obs_names)
    return tables.wilcoxon(alone, column, key=key, step=step.name).astype({"group": str}).set_index("group")


def _name(mode: str, width: int) -> str:
    return canvas.wrapped(mode.replace("_", " "), width)


def _density(values: np.ndarray) -> np.ndarray:
    """At each of `_ACTIVITIES`."""
    distribution = Distribution(values, np.ones(len(values)))
    heights = smoothed(distribution.histogram(0, 1), max(distribution.bandwidth, 0.006) * (N_POINTS - 1))
    return heights / heights.mean()
