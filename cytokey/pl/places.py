"""Which types lie side by side, and what niches are made of."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey import tables
from cytokey.engine.significance import SIGNIFICANT
from cytokey.errors import DataError, suggestion
from cytokey.pl import canvas
from cytokey.pl.painting import ColouredGroups
from cytokey.results import DEFAULT_KEY
from cytokey.steps.niches.result import POOLED, NichesResult

_LARGEST_RATIO = 3


@canvas.styled
def neighbours(
    adata: AnnData,
    groupby: str | None = None,
    *,
    on: str = POOLED,
    slide: str | None = None,
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes:
    """How much more often than by chance two types lie side by side. A dot marks an adjusted p-value below 0.05."""
    groups = ColouredGroups.of(adata, groupby, key)
    table = tables.neighbours(adata, groups.column, slide=slide, key=key)
    if (pairs := table[table["slide"] == on]).empty:
        raise DataError(f"There is no slide {on!r}. {suggestion(str(on), table['slide'].unique())}")
    present = set(pairs["group"])
    shown = {one: name for one, name in zip(groups.ids, groups.names, strict=True) if one in present}
    ids, names = list(shown), list(shown.values())
    ratios, p_values = (
        pairs.pivot(index="group", columns="neighbour", values=value).loc[ids, ids].to_numpy()
        for value in ("log2_ratio", "p_adjusted")
    )
    limit = np.clip(np.abs(ratios).max(), 1, _LARGEST_RATIO)
    ax = canvas.tested_heatmap(ax, ratios, p_values < SIGNIFICANT, names, names, limit, "log2 observed / expected")
    ax.set_title(f"{canvas.literal(on) + '; ' if on != POOLED else ''}dot: adjusted p < {SIGNIFICANT}", loc="left")
    return ax


@canvas.styled
def niches(
    adata: AnnData,
    *,
    groupby: str | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """For each niche, the share of its cells that are of each type."""
    found = NichesResult.find(adata, key, step)
    if (table := tables.niches(adata, groupby, key=key, step=step)).empty:
        raise DataError(f"Step {found.name!r} found no niches, so there is nothing to show.")
    groups, sizes = ColouredGroups.of(adata, groupby or found.types_column, key), found.sizes[found.sizes > 0]
    shares = table.pivot(index="niche", columns="group", values="share").loc[list(sizes.index), groups.ids]
    rows = [f"{name} ({size:,})" for name, size in sizes.items()]
    return canvas.percentages(ax, 100 * shares.to_numpy(), rows, groups.names, written_from=5)
