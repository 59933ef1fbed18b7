"""Modes and their genes in single cells. Every group gets a column of the same width, however rare it is."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey.pl import canvas
from cytokey.pl.expression import expression
from cytokey.pl.groups import Groups, shuffled
from cytokey.results import DEFAULT_KEY
from cytokey.results.modes import Modes

_CELLS_OF_GROUP = 50
_MOST_MODES = 40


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
    """The activity of modes in cells of each group. By default, the 40 strongest, sorted by their most active group."""
    found = Modes.find(adata, key, step)
    groups = Groups.of_scored(found, groupby, key)
    names = list(found.table.index[:_MOST_MODES]) if modes is None else found.named(modes)
    cells = _cells_by_group(groups)
    values = found.activities[names].to_numpy()[cells].transpose(2, 0, 1)
    if modes is None:
        order = np.argsort(values.mean(axis=2).argmax(axis=1), kind="stable")
        names, values = [names[row] for row in order], values[order]
    ax = _heatmap(ax, values, names, groups, cells, "activity")
    if modes is None and len(names) < len(found.table):
        ax.set_ylabel(f"the {len(names)} strongest of {len(found.table):,} modes")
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
    found = Modes.find(adata, key, step)
    groups, names = Groups.of_scored(found, groupby, key), found.named(mode)
    cells = _cells_by_group(groups)
    cells = np.take_along_axis(cells, found.activity(names[0])[cells].argsort(axis=1), axis=1)
    rows, place = np.unique(cells, return_inverse=True)
    loadings = found.top_genes(n_genes)
    genes = list(dict.fromkeys(gene for name in names for gene in loadings[name].index))
    logs = np.log1p(np.maximum(expression(found.step, genes, rows, layer), 0))
    scaled = dict(zip(genes, (logs / np.maximum(logs.max(axis=0), 1e-9)).T, strict=True))

    labels: list[str] = []
    values, headings = [], []
    for name in names:
        headings.append(len(labels))
        labels += [f"mode {found.table['component'][name]}"]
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


def _cells_by_group(groups: Groups) -> np.ndarray:
    """Groups by slots. The cells of a small group fill several slots each."""
    drawn = (shuffled(np.flatnonzero(groups.codes == code), _CELLS_OF_GROUP) for code in range(len(groups.ids)))
    return np.array([cells[np.arange(_CELLS_OF_GROUP) * len(cells) // _CELLS_OF_GROUP] for cells in drawn])


def _heatmap(
    ax: Axes | None, values: np.ndarray, rows: list[str], groups: Groups, cells: np.ndarray, quantity: str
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
