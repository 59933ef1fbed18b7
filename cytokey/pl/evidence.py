"""Whether calls agree with their markers and with other labels, and what a fit made of the markers."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from cytokey import tables
from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.pl.painting import SAMPLE_CELLS, ColouredGroups, dot_size, dots, shuffled
from cytokey.results import DEFAULT_KEY
from cytokey.results.colours import GREY
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import Status
from cytokey.tables.expression import expression

_LARGEST_DOT = 95
_MARKER_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_FEWEST_CELLS = 10

_MOST_TYPES = 6
_PAIR_CELLS = 8000


@canvas.styled
def confusion(
    adata: AnnData, labels: str, *, calls: str | None = None, key: str = DEFAULT_KEY, ax: Axes | None = None
) -> Axes:
    """For each value of `obs[labels]`, the share of its cells that got each call. `calls` names another column."""
    given, called = (ColouredGroups.of(adata, column, key).with_outside_apart(adata, key) for column in (labels, calls))
    pairs = (given.codes * len(called.ids) + called.codes)[(given.codes >= 0) & (called.codes >= 0)]
    counts = np.bincount(pairs, minlength=len(given.ids) * len(called.ids)).reshape(len(given.ids), -1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
    rows, shares = [f"{given.names[row]} ({counts[row].sum():,})" for row in order], 100 * shares[order]
    ax = canvas.percentages(ax, shares, rows, called.names, written_from=5)
    ax.set(xlabel=canvas.literal(calls or "call"), ylabel=f"{canvas.literal(labels)} (cells)")
    return ax


@canvas.styled
def states(
    adata: AnnData,
    *,
    groupby: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For each type, the share of its cells that have each state. A state that is not on the panel is grey."""
    typing = TypingResult.find(adata, key, step)
    found, groups = typing.require_states().table, ColouredGroups.of(adata, groupby or typing.prefix, key)
    table = tables.states(adata, groups.column, key=key, step=typing.name).astype({"group": str})
    shares = table.pivot(index="group", columns="state", values="share").loc[groups.ids, found.index]
    rows = groups.names_with_sizes
    columns = found["label"] + np.where(found["n_cells"].isna(), " (" + found["status"] + ")", "")
    return canvas.percentages(ax, 100 * shares.to_numpy(), rows, list(columns), written_from=1)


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
    typing = TypingResult.find(adata, key, step)
    groups = ColouredGroups.of(adata, groupby or typing.prefix, key).with_outside_apart(adata, key)
    if genes is None:
        found = typing.types.index[typing.types["n_cells"] > 0]
        n_each = int(np.clip(55 // max(len(found), 1), 1, 4))
        genes = list(dict.fromkeys(gene for type_id in found for gene in typing.index_features(type_id)[:n_each]))
    genes = [genes] if isinstance(genes, str) else list(genes)
    if not genes:
        raise DataError("There are no genes to show. Name some with `genes`.")
    rows = groups.sample(SAMPLE_CELLS)
    values = expression(typing, genes, rows, layer)
    detected, means = groups.means(values > 0, rows), groups.means(values, rows)

    names = groups.names_with_sizes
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
    typing = TypingResult.find(adata, key, step)
    chosen, best = typing.chosen(types), ColouredGroups.of(adata, f"{typing.prefix}_best", key)
    shown = {type_id: typing.index_features(type_id)[: len(_MARKER_COLOURS)] for type_id in chosen}
    genes = list(dict.fromkeys(gene for listed in shown.values() for gene in listed))
    rows = best.sample(SAMPLE_CELLS)
    is_detected, codes = expression(typing, genes, rows, layer) > 0, best.codes[rows]
    stands_for = best.sizes[codes] / np.bincount(codes)[codes]
    thresholds, probabilities = np.linspace(0, 0.99, 100), typing.obsm("probabilities")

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


@canvas.styled
def metagene_pairs(
    adata: AnnData,
    parent: str | None = None,
    *,
    types: Sequence[str] | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """The metagenes of the types below `parent` against one another, in the cells of `parent`, coloured by call.

    Without `parent` it shows the root level, and without `types` the six largest. Well separated types form an L.
    """
    typing = TypingResult.find(adata, key, step)
    parent_id, calls = typing.type_id(parent) if parent else "", typing.obs()
    siblings = typing.types[(typing.types["parent"] == parent_id) & (typing.types["status"] == Status.FITTED)]
    largest = siblings.index[siblings.index.isin(siblings["n_cells"].nlargest(_MOST_TYPES).index)]
    chosen = list(largest) if types is None else typing.chosen(types)
    if len(chosen) < 2:
        raise DataError(f"Pairs need two fitted types, and there are {len(chosen)}. Name another `parent`, or `types`.")
    members = np.flatnonzero(calls.isin(typing.family(parent_id))) if parent_id else np.arange(adata.n_obs)
    rows = shuffled(members, _PAIR_CELLS)
    colours, names = typing.types["colour"][chosen], typing.types["name"][chosen]
    colour_of = {below: colour for type_id, colour in colours.items() for below in typing.family(type_id)}
    painted = to_rgba_array([colour_of.get(call, GREY) for call in calls.iloc[rows]])
    scores = typing.obsm("metagenes")[chosen].to_numpy()[rows]

    n_sides = len(chosen) - 1
    side = max(1.35, 3 / n_sides)
    listed = [*names, "other"]
    panels, axes = canvas.Panels(ax, n_sides, n_sides, (side, side), canvas.legend_width(listed)), []
    for across, up in combinations(range(len(chosen)), 2):
        axes.append(panel := panels.add((up - 1) * n_sides + across))
        dots(panel, scores[:, [across, up]], painted, dot_size(len(rows), side))
        panel.locator_params(nbins=3)
        panel.tick_params(labelleft=across == 0, labelbottom=up == n_sides)
        panel.set_xlabel(canvas.wrapped(names.iloc[across], int(14 * side)) * (up == n_sides))
        panel.set_ylabel(canvas.wrapped(names.iloc[up], int(14 * side)) * (across == 0))
    canvas.legend(panels.side(), listed, [*colours, GREY])
    canvas.caption(axes[0], "", len(rows), len(members))
    return axes


@canvas.styled
def coefficients(
    adata: AnnData,
    cell_type: str,
    *,
    n_markers: int = 20,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The markers that weigh most in a type's metagene, in the cell itself and in its neighbours.

    A weight is a coefficient times the spread of its marker. Only the published method has neighbours' terms, and its
    weights are averaged over the type's index markers.
    """
    typing = TypingResult.find(adata, key, step)
    type_id, table = typing.type_id(cell_type), typing.tables["coefficients"]
    about, terms = typing.types.loc[type_id], table[table["type"] == type_id]
    if terms.empty:
        raise DataError(f"{cell_type!r} has no coefficients (its status is {about['status']!r}). Name another type.")
    is_own = (terms["term"] == "own marker").rename("is_own")
    weights = terms.groupby(["marker", is_own], observed=True)["weight"].sum().unstack(fill_value=0)
    weights = weights.reindex(columns=[True, False], fill_value=0) / terms["index_marker"].nunique()
    totals = weights.sum(axis=1)
    order = totals[totals.abs().nlargest(n_markers).index].sort_values(ascending=False).index
    own, lagged = weights.loc[order].to_numpy().T

    ax = canvas.single(ax, 3.4 + canvas.width_of(order), canvas.ROW * len(order) + 1.1)
    ax.use_sticky_edges = False
    ax.barh(range(len(order)), own, 0.72, color=about["colour"], label="in the cell")
    if lagged.any():
        ax.barh(range(len(order)), lagged, 0.72, own, color=about["colour"], alpha=0.4, label="in its neighbours")
        ax.legend(loc="lower right", handlelength=1)
    ax.axvline(0, color=canvas.INK, linewidth=0.6)
    ax.set_yticks(range(len(order)), list(map(canvas.literal, order)), style="italic")
    ax.set(ylim=(len(order) - 0.4, -0.6), xlabel="weight in the metagene")
    ax.set_title(canvas.wrapped(about["name"], 40), loc="left")
    return ax
