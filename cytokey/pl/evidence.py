"""Whether calls agree with the counts of their markers, and with other labels."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.pl.expression import SAMPLE_CELLS, expression
from cytokey.pl.groups import Groups
from cytokey.results import DEFAULT_KEY
from cytokey.results.typing import Typing

_LARGEST_DOT = 95
_MARKER_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_FEWEST_CELLS = 10


@canvas.styled
def confusion(
    adata: AnnData, labels: str, *, calls: str | None = None, key: str = DEFAULT_KEY, ax: Axes | None = None
) -> Axes:
    """For each value of `obs[labels]`, the share of its cells that got each call. `calls` names another column."""
    given, called = Groups.of(adata, labels, key), Groups.of(adata, calls, key)
    pairs = (given.codes * len(called.ids) + called.codes)[(given.codes >= 0) & (called.codes >= 0)]
    counts = np.bincount(pairs, minlength=len(given.ids) * len(called.ids)).reshape(len(given.ids), -1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
    rows, shares = [f"{given.names[row]} ({counts[row].sum():,})" for row in order], 100 * shares[order]
    ax = canvas.single(ax, *canvas.grid_size(rows, called.names, 0.22))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="nearest")
    for row, column in np.argwhere(shares >= 5):
        ink = "white" if shares[row, column] > 55 else canvas.INK
        ax.text(column, row, f"{shares[row, column]:.0f}", ha="center", va="center", fontsize=6, color=ink)
    ax.hlines(np.arange(len(rows)) - 0.5, -0.5, len(called.ids), color="white", linewidth=1)
    ax.vlines(np.arange(len(called.ids)) - 0.5, -0.5, len(rows), color="white", linewidth=1)
    canvas.label_grid(ax, rows, called.names)
    ax.set(xlabel=canvas.literal(calls or "call"), ylabel=f"{canvas.literal(labels)} (cells)")
    canvas.colour_bar(ax, image, "% of the row")
    return ax


@canvas.styled
def markers(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each call and gene: its size is the share of cells that have the gene, its colour their mean count.

    The default genes are the first index markers of each type, as listed, however well they turned out.
    """
    typing = Typing.find(adata, key, step)
    groups = Groups.of(adata, groupby or typing.step.prefix, key)
    if genes is None:
        found = typing.types.index[typing.types["n_cells"] > 0]
        n_each = int(np.clip(55 // max(len(found), 1), 1, 4))
        genes = list(dict.fromkeys(gene for type_id in found for gene in typing.index_features(type_id)[:n_each]))
    genes = [genes] if isinstance(genes, str) else list(genes)
    if not genes:
        raise DataError("There are no genes to show. Name some with `genes`.")
    rows = groups.sample(SAMPLE_CELLS)
    values = expression(typing.step, genes, rows, layer)
    detected, means = groups.means(values > 0, rows), groups.means(values, rows)

    names = [f"{name} ({size:,})" for name, size in zip(groups.names, groups.sizes, strict=True)]
    width, height = canvas.grid_size(names, genes)
    ax = canvas.single(ax, width, max(height, 2.4 + canvas.width_of(genes)))
    down, across = np.indices(means.shape).reshape(2, -1)
    # The mean of a handful of cells is noise, and must not set the scale.
    is_steady = groups.sizes >= min(_FEWEST_CELLS, groups.sizes.max())
    relative = np.minimum(means / np.maximum(means[is_steady].max(axis=0), 1e-12), 1)
    drawn = ax.scatter(
        across, down, _LARGEST_DOT * detected.ravel(), relative.ravel(), cmap="Reds", vmin=0, vmax=1, linewidths=0.2
    )
    drawn.set_edgecolor(canvas.MUTED)
    canvas.label_grid(ax, names, genes)
    ax.tick_params(axis="x", labelsize=7)
    for label in ax.get_xticklabels():
        label.set_fontstyle("italic")
    ax.grid(color="#f0f0f0", linewidth=0.5)
    ax.set_axisbelow(True)
    canvas.colour_bar(ax, drawn, "relative mean")
    sizes = {
        f"{share:.0%}": Line2D([], [], marker="o", linestyle="", color=canvas.MUTED, markersize=np.sqrt(area), mew=0)
        for share, area in ((share, _LARGEST_DOT * share) for share in (0.1, 0.5, 1))
    }
    ax.legend(sizes.values(), sizes, title="detected", loc="upper left", handletextpad=0.2).set_bbox_to_anchor(
        (0, -1.2), canvas.from_corner(ax)
    )
    canvas.note_sample(ax, len(rows), int(groups.sizes.sum()))
    return ax


@canvas.styled
def detection(
    adata: AnnData,
    types: Sequence[str] | None = None,
    *,
    layer: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """For each type, how often its first index markers are detected in the cells that pass each threshold.

    The grey area is the share of the type's best calls that pass. Lines that rise show that a stricter threshold
    buys purer calls.
    """
    typing = Typing.find(adata, key, step)
    chosen, best = typing.chosen(types), Groups.of(adata, f"{typing.step.prefix}_best", key)
    shown = {type_id: typing.index_features(type_id)[: len(_MARKER_COLOURS)] for type_id in chosen}
    genes = list(dict.fromkeys(gene for listed in shown.values() for gene in listed))
    rows = best.sample(SAMPLE_CELLS)
    is_detected, codes = expression(typing.step, genes, rows, layer) > 0, best.codes[rows]
    stands_for = best.sizes[codes] / np.bincount(codes)[codes]
    thresholds, probabilities = np.linspace(0, 0.99, 100), typing.step.obsm("probabilities")

    panels, axes = canvas.Panels.wrapped(ax, len(chosen), (2.05, 1.45)), []
    for number, type_id in enumerate(chosen):
        members = np.flatnonzero(np.isin(best.ids, typing.family(type_id))[codes])
        passes = probabilities[type_id].to_numpy()[rows[members]] >= thresholds[:, None]
        weights = passes * stands_for[members]
        kept = weights.sum(axis=1)
        axes.append(panel := panels.add(number))
        panel.fill_between(thresholds, 100 * kept / max(kept[0], 1), color="#ededed", linewidth=0)
        panel.axvline(typing.threshold, color=canvas.MUTED, linewidth=0.6, linestyle=":")
        divisor = np.where(passes.sum(axis=1) >= _FEWEST_CELLS, kept, np.nan)
        detected = weights @ is_detected[members][:, [genes.index(gene) for gene in shown[type_id]]]
        for place, line in enumerate(np.argsort(-detected[0], kind="stable")):
            gene, colour = shown[type_id][line], _MARKER_COLOURS[line]
            panel.plot(thresholds, 100 * detected[:, line] / divisor, color=colour, linewidth=1.1, label=gene)
            panel.text(1.02, 98 - 13 * place, canvas.literal(gene), color=colour, size=6.5, style="italic", va="top")
        is_left, is_bottom = number % panels.n_columns == 0, number + panels.n_columns >= len(chosen)
        panel.set(xlim=(0, 1), ylim=(0, 103), xticks=[0, 0.5, 1] * is_bottom, yticks=[0, 50, 100] * is_left)
        panel.set(
            xlabel="threshold" * (number // panels.n_columns == (len(chosen) - 1) // panels.n_columns),
            ylabel="% detected" * is_left,
        )
        panel.set_title(canvas.wrapped(typing.types["name"][type_id], 27), loc="left", y=1)
    canvas.caption(axes[0], "Grey: % of best calls that pass", len(rows), adata.n_obs)
    return axes
