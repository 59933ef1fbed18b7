"""What a level's fit made of the markers."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from cytokey.errors import DataError
from cytokey.pl import canvas
from cytokey.pl.groups import shuffled
from cytokey.pl.scatter import dot_size, dots
from cytokey.results import DEFAULT_KEY
from cytokey.results.colours import GREY
from cytokey.results.typing import FITTED, Typing

_MOST_TYPES = 6
_PAIR_CELLS = 8000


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
    typing = Typing.find(adata, key, step)
    parent_id, calls = typing.type_id(parent) if parent else "", typing.step.obs()
    siblings = typing.types[(typing.types["parent"] == parent_id) & (typing.types["status"] == FITTED)]
    largest = siblings.index[siblings.index.isin(siblings["n_cells"].nlargest(_MOST_TYPES).index)]
    chosen = list(largest) if types is None else typing.chosen(types)
    if len(chosen) < 2:
        raise DataError(f"Pairs need two fitted types, and there are {len(chosen)}. Name another `parent`, or `types`.")
    members = np.flatnonzero(calls.isin(typing.family(parent_id))) if parent_id else np.arange(adata.n_obs)
    rows = shuffled(members, _PAIR_CELLS)
    colours, names = typing.types["colour"][chosen], typing.types["name"][chosen]
    colour_of = {below: colour for type_id, colour in colours.items() for below in typing.family(type_id)}
    painted = to_rgba_array([colour_of.get(call, GREY) for call in calls.iloc[rows]])
    scores = typing.step.obsm("metagenes")[chosen].to_numpy()[rows]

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
    typing = Typing.find(adata, key, step)
    type_id, table = typing.type_id(cell_type), typing.step.tables["coefficients"]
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
