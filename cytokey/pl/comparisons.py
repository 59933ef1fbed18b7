"""What `ck.compare` found: each sample's types, the tree by its changes, and the pathways of each type."""

import warnings
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from cytokey.engine.significance import SIGNIFICANT
from cytokey.errors import DataError, suggestion
from cytokey.pl import canvas
from cytokey.pl.trees import INDENT, draw_branches
from cytokey.results import DEFAULT_KEY
from cytokey.results.colours import GREY
from cytokey.spec.base import UNKNOWN
from cytokey.steps.compare.design import contrast_in_words
from cytokey.steps.compare.result import CompareResult

_EFFECT = "log2 fold change"
_MOST_SETS, _MOST_NAMED_SAMPLES = 20, 60
_LARGEST_EFFECT = 3
_INTERVALS_WIDTH = 2.2


@canvas.styled
def composition(
    adata: AnnData | CompareResult,
    *,
    depth: int | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A stacked bar for each sample, by condition. With `depth`, subtypes below it are counted with their parents."""
    found = _comparison(adata, key, step)
    shares, conditions = found.composition(depth), found.samples.iloc[:, 0]
    shares = shares.loc[conditions.sort_values(kind="stable").index, shares.max() > 0.001]
    conditions, is_scale = conditions[shares.index], not isinstance(conditions.dtype, pd.CategoricalDtype)
    places = np.arange(len(shares)) + (0 if is_scale else 0.6 * conditions.cat.codes.to_numpy())
    parents = set(found.types["parent"][found.types.index.isin(found.with_parents(shares.columns))])
    names = [found.types["label"].get(one, UNKNOWN) + ", no subtype" * (one in parents) for one in shares]
    colours = [found.types["colour"].get(one, GREY) for one in shares]
    width = min(max(0.2 * places[-1], 1.6), 9) + canvas.legend_width(names) + 0.8
    ax = canvas.single(ax, width, max(3.2, canvas.legend_height(names) + 0.5))
    for (_, values), bottoms, colour in zip(
        shares.items(), (shares.cumsum(axis=1) - shares).T.values, colours, strict=True
    ):
        ax.bar(places, 100 * values, 0.86, 100 * bottoms, color=colour, linewidth=0)
    ticks = [f"{name} ({value:g})" if is_scale else name for name, value in conditions.items()]
    is_named = len(ticks) <= _MOST_NAMED_SAMPLES
    ax.set_xticks(places[: len(ticks) * is_named], list(map(canvas.literal, ticks)) * is_named, rotation=90)
    for name, middle in () if is_scale else pd.Series(places).groupby(conditions.to_numpy()).mean().items():
        ax.text(middle, 101, canvas.literal(name), ha="center", va="bottom")
    ax.set(ylim=(0, 100), xlim=(-0.7, places[-1] + 0.7), ylabel="% of the sample's cells")
    canvas.legend(ax, names[::-1], colours[::-1])
    return ax


@canvas.styled
def shares(
    adata: AnnData | CompareResult,
    condition: object = None,
    *,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The tree of types, coloured by how their numbers change, with intervals. Findings are in bold."""
    found = _comparison(adata, key, step)
    condition, reference = found.contrast(condition)
    rows = found.shares.query("condition == @condition and kind == 'type'").set_index("type").dropna(subset="effect")
    if rows.empty:
        raise DataError("No type has enough cells on both sides, so there is nothing to show.")
    types = found.types[found.types.index.isin(found.with_parents(rows.index))]
    rows, lefts = rows.reindex(types.index), (types["depth"] - 1) * INDENT
    limit, widest = _limit(rows["effect"]), _limit(rows["effect"], most=np.inf)
    scale = mpl.cm.ScalarMappable(
        mpl.colors.Normalize(-limit, limit), mpl.colormaps["RdBu_r"].with_extremes(bad="white")
    )
    names_width = (
        max(left + 1.1 * canvas.width_of([name]) for left, name in zip(lefts, types["label"], strict=True)) + 0.3
    )
    ax = canvas.single(ax, names_width + _INTERVALS_WIDTH + 1.3, max(1.15 * canvas.ROW * len(types), 1.2) + 0.8)
    draw_branches(ax, types)
    colours, places = scale.to_rgba(rows["effect"].to_numpy()), np.arange(len(types))
    ax.scatter(lefts, places, 46, colours, edgecolors=canvas.MUTED, linewidths=0.5, zorder=3)

    def across(effects: pd.Series | np.ndarray) -> np.ndarray:
        return names_width + _INTERVALS_WIDTH * (np.clip(np.asarray(effects) / (1.5 * widest), -1, 1) + 1) / 2

    ax.axvline(across(np.zeros(1))[0], color=canvas.FAINT, linewidth=1, zorder=0)
    ax.hlines(places, across(rows["low"]), across(rows["high"]), color=canvas.MUTED, linewidth=0.8)
    ax.scatter(across(rows["effect"]), places, 18, colours, edgecolors=canvas.INK, linewidths=0.5, zorder=3)
    for place, (left, label, row) in enumerate(zip(lefts, types["label"], rows.itertuples(), strict=True)):
        weight = "bold" if row.p_adjusted < SIGNIFICANT else "normal"
        ax.text(left + 0.1, place, canvas.literal(label), va="center", weight=weight)
        if row.starts_at == row.Index:
            ax.text(names_width + _INTERVALS_WIDTH + 0.05, place, "starts here", va="center", fontsize=6.5)
    ticks = np.array([-widest, 0, widest])
    ax.set_xticks(across(ticks), [f"{tick:.2g}" for tick in ticks])
    ax.set(xlim=(-0.1, names_width + _INTERVALS_WIDTH + 0.6), ylim=(len(types) - 0.4, -0.6), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.spines["bottom"].set_bounds(*across(ticks[::2]))
    ax.set_title(_title(condition, reference, rows, "bold"), loc="left")
    canvas.colour_bar(ax, scale, _EFFECT)
    return ax


@canvas.styled
def pathways(
    adata: AnnData | CompareResult,
    condition: object = None,
    *,
    gene_sets: str | Sequence[str] | None = None,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heatmap of gene sets by types: by default the 20 clearest. Grey is not tested, and a dot marks a finding."""
    found = _comparison(adata, key, step)
    condition, reference = found.contrast(condition)
    if (rows := found.pathways[found.pathways["condition"] == condition]).empty:
        raise DataError("The comparison has no pathways. Give it `gene_sets`, and types with cells on both sides.")
    if gene_sets is None:
        clearest = rows.assign(size=-rows["effect"].abs()).sort_values(["p", "size"])["gene_set"].unique()[:_MOST_SETS]
        names = list(rows.groupby("gene_set")["effect"].mean()[clearest].sort_values(ascending=False).index)
    else:
        names = list(dict.fromkeys([gene_sets] if isinstance(gene_sets, str) else gene_sets))
        for name in set(names).difference(rows["gene_set"]):
            raise DataError(f"No set {name!r} was tested. {suggestion(str(name), rows['gene_set'].unique())}")
    types = found.types[found.types.index.isin(rows["type"])]
    effects, p_values = (
        rows.pivot(index="gene_set", columns="type", values=column).loc[names, types.index].to_numpy()
        for column in ("effect", "p_adjusted")
    )
    ax = canvas.tested_heatmap(
        ax, effects, p_values < SIGNIFICANT, names, list(types["label"]), _limit(effects), _EFFECT
    )
    ax.set_title(_title(condition, reference, rows, "dot"), loc="right")
    return ax


def _comparison(source: AnnData | CompareResult, key: str, step: str | None) -> CompareResult:
    found = source if isinstance(source, CompareResult) else CompareResult.find(source, key, step)
    if found is not source and found.is_stale:
        warnings.warn(found.caveats[0], stacklevel=4)
    return found


def _limit(effects: pd.Series | np.ndarray, most: float = _LARGEST_EFFECT) -> float:
    """The largest effect to one digit, which is at least two thirds of it."""
    return min(float(f"{np.nanmax(np.abs(effects)):.1g}"), most) or 1


def _title(condition: str, reference: str, rows: pd.DataFrame, mark: str) -> str:
    key = f"{mark}: adjusted p < {SIGNIFICANT}" if rows["p"].notna().any() else "no replicates, so not tested"
    return f"{canvas.wrapped(contrast_in_words(condition, reference), 34)}\n{key}"
