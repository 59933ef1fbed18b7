"""How the activity of modes is distributed: over all cells, between groups, and beside its genes."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey import tables
from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.pl.painting import (
    MAX_CELLS,
    SINGLE_COLOUR,
    ColouredGroups,
    colouring_of_scored,
    dot_size,
    dots,
    shuffled,
)
from cytokey.results import DEFAULT_KEY
from cytokey.steps.modes.density import N_POINTS, Distribution, smoothed
from cytokey.steps.modes.result import ModesResult
from cytokey.tables.comparisons import rank_tests
from cytokey.tables.expression import expression
from cytokey.tables.grouping import Groups
from cytokey.tables.summaries import SPECIFIC_ABOVE

_ACTIVITIES = np.linspace(0, 1, N_POINTS)
_THRESHOLD_LINE: dict[str, Any] = {"color": canvas.INK, "linewidth": 0.7, "linestyle": "--"}

_CELLS_OF_GROUP = 50
_MOST_PROGRAMS = 40


@canvas.styled
def density(
    adata: AnnData, mode: str, *, key: str = DEFAULT_KEY, step: str | None = None, ax: Axes | None = None
) -> Axes:
    """The density of a mode's activity, and the threshold from which a cell counts as active."""
    modes = ModesResult.with_modes(adata, key, step)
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
    ax.set_title(_name(modes, mode, 44), loc="left")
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
    modes = ModesResult.with_modes(adata, key, step)
    paint, _ = colouring_of_scored(modes, color, key)
    scored = np.flatnonzero(modes.is_scored)
    rows = shuffled(scored, max_cells)
    positions = np.column_stack([modes.activity(x)[rows], modes.activity(y)[rows]])
    ax = canvas.single(ax, 4 + paint.key_width, max(3.9, paint.key_height + 0.4))
    dots(ax, positions, paint.colours(rows), dot_size(2 * len(rows), canvas.inches_of(ax)))
    ax.axvline(modes.table["threshold"][x], **_THRESHOLD_LINE)
    ax.axhline(modes.table["threshold"][y], **_THRESHOLD_LINE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=_name(modes, x, 44), ylabel=_name(modes, y, 44))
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
    found = ModesResult.with_modes(adata, key, step)
    names, groups = found.named(modes), ColouredGroups.of_scored(found, groupby, key)
    table = tables.specificity(adata, _column_to_compare(groups), key=key, step=found.name)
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
        panel.set_title(_name(found, name, 22), loc="left", fontsize=8)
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

    The tests are Wilcoxon's, adjusted over the groups: `*` is p < 0.05, `**` p < 0.01 and `***` p < 0.001. They take
    cells as independent, so compare conditions with `ck.tables.compare_conditions` instead.
    """
    found = ModesResult.with_modes(adata, key, step)
    values, groups = found.activity(mode), ColouredGroups.of_scored(found, groupby, key)
    tests = rank_tests(found.activities[[mode]], Groups.of(adata, _column_to_compare(groups), found.is_scored))
    tests = tests.astype({"group": str}).set_index("group").loc[groups.ids]
    names = groups.names_with_sizes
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
    ax.set_title(_name(found, mode, 42), loc="left")
    return ax


@canvas.styled
def activity(
    adata: AnnData,
    modes: Sequence[str] | None = None,
    *,
    groupby: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The activity of modes in cells of each group. By default, the leaders of the first 40 programs.

    Those are sorted by their most active group, and any that only mark a cell type come last, in grey.
    """
    found = ModesResult.with_modes(adata, key, step)
    groups = ColouredGroups.of_scored(found, groupby, key)
    names = list(found.programs.index[:_MOST_PROGRAMS]) if modes is None else found.named(modes)
    cells = _cells_by_group(groups)
    values = found.activities[names].to_numpy()[cells].transpose(2, 0, 1)
    only_marks = (found.table["marks_type"][names] != "").to_numpy()
    if modes is None:
        order = np.lexsort((values.mean(axis=2).argmax(axis=1), only_marks))
        names, values, only_marks = [names[row] for row in order], values[order], only_marks[order]
    labels = [_row_name(found, name) for name in names]
    ax = _heatmap(ax, values, labels, groups, cells, "activity")
    for label in compress(ax.get_yticklabels(), only_marks):
        label.set_color(canvas.MUTED)
    notes = {
        f"the first {len(names)} of {len(found.programs):,} programs": modes is None
        and len(names) < len(found.programs),
        "grey: only marks a type": only_marks.any(),
    }
    ax.set_ylabel("\n".join(compress(notes, notes.values())))
    return ax


@canvas.styled
def top_genes(
    adata: AnnData,
    mode: str,
    *,
    n_genes: int = 10,
    groupby: str | None = None,
    layer: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A mode's activity above the log counts of its main genes. A gene set's name shows all its modes."""
    found = ModesResult.with_modes(adata, key, step)
    groups, names = ColouredGroups.of_scored(found, groupby, key), found.named(mode)
    cells = _cells_by_group(groups)
    cells = np.take_along_axis(cells, found.activity(names[0])[cells].argsort(axis=1), axis=1)
    rows, place = np.unique(cells, return_inverse=True)
    loadings = found.top_genes(n_genes)
    genes = list(dict.fromkeys(gene for name in names for gene in loadings[name].index))
    logs = np.log1p(np.maximum(expression(found, genes, rows, layer), 0))
    scaled = dict(zip(genes, (logs / np.maximum(logs.max(axis=0), 1e-9)).T, strict=True))

    labels: list[str] = []
    values, headings = [], []
    for name in names:
        headings.append(len(labels))
        labels += [f"mode {found.table['component'][name]}" + ", marks a type" * bool(found.table["marks_type"][name])]
        labels += [gene if loading > 0 else f"{gene} (\N{MINUS SIGN})" for gene, loading in loadings[name].items()]
        values += [found.activity(name)[rows], *(scaled[gene] for gene in loadings[name].index)]
    title = found.table["gene_set"][names[0]]
    ax = _heatmap(
        ax, np.array(values)[:, place.reshape(cells.shape)], labels, groups, cells, "activity, or log\ncount / maximum"
    )
    ax.set_ylabel(canvas.wrapped(title.replace("_", " "), max(2 * len(labels), 22)))
    ax.hlines([row + edge for row in headings for edge in (-0.5, 0.5)], *ax.get_xlim(), color="white", linewidth=1.5)
    for row, label in enumerate(ax.get_yticklabels()):
        label.set(**{"fontweight": "bold"} if row in headings else {"fontstyle": "italic"})
    return ax


def _column_to_compare(groups: ColouredGroups) -> str:
    if groups.column is None or len(groups.ids) < 2:
        raise DataError("This plot compares groups, and the cells are all in one. Name a column of obs with `groupby`.")
    return groups.column


def _name(modes: ModesResult, mode: str, width: int) -> str:
    return "\n".join(canvas.wrapped(line.replace("_", " "), width) for line in (mode, *modes.caveats(mode)))


def _row_name(modes: ModesResult, mode: str) -> str:
    """With the number of modes that follow it, and its direction unless that is up."""
    n_others, direction = modes.programs["n_modes"].get(mode, 1) - 1, modes.table["direction"][mode]
    return mode + f" +{n_others}" * int(n_others > 0) + f" ({direction})" * (direction != "up")


def _density(values: np.ndarray) -> np.ndarray:
    """At each of `_ACTIVITIES`."""
    distribution = Distribution(values, np.ones(len(values)))
    heights = smoothed(distribution.histogram(0, 1), max(distribution.bandwidth, 0.006) * (N_POINTS - 1))
    return heights / heights.mean()


def _cells_by_group(groups: ColouredGroups) -> np.ndarray:
    """Groups by slots. The cells of a small group fill several slots each."""
    drawn = (shuffled(np.flatnonzero(groups.codes == code), _CELLS_OF_GROUP) for code in range(len(groups.ids)))
    return np.array([cells[np.arange(_CELLS_OF_GROUP) * len(cells) // _CELLS_OF_GROUP] for cells in drawn])


def _heatmap(
    ax: Axes | None, values: np.ndarray, rows: list[str], groups: ColouredGroups, cells: np.ndarray, quantity: str
) -> Axes:
    """`values` is rows by groups by slots."""
    n_groups = len(groups.ids)
    width, height = canvas.grid_size(rows, groups.names, 0.15)
    ax = canvas.single(ax, width + max(3.6 - 0.15 * n_groups, 0.03 * n_groups) + 0.3, height + 0.3)
    extent = (-0.5, n_groups - 0.5, len(rows) - 0.5, -0.5)
    image = ax.imshow(values.reshape(len(rows), -1), "viridis", vmin=0, vmax=1, extent=extent, interpolation="none")
    ax.set_aspect("auto")
    ax.bar(range(n_groups), 0.6, 1, len(rows) - 0.35, color=groups.colours)
    ax.vlines(np.arange(1, n_groups) - 0.5, -0.5, len(rows) + 0.25, color="white", linewidth=0.8)
    canvas.label_grid(ax, rows, groups.names)
    ax.set_ylim(len(rows) + 0.25, -0.5)
    ax.tick_params(axis="y", labelsize=7)
    canvas.colour_bar(ax, image, quantity)
    canvas.note_sample(ax, len(np.unique(cells)), int(groups.sizes.sum()))
    return ax
