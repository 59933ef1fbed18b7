"""The cells of a plot: their groups, their colours and counts, and their dots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array

from cytokey.data import Dataset
from cytokey.engine.groups import sizes_of
from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import Panel
from cytokey.pl import canvas
from cytokey.results import OUTSIDE, StepResult, require_cells, steps
from cytokey.results.colours import NO_CALL, OUTSIDE_COLOUR, column_colours
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.tables.expression import colour_limits
from cytokey.tables.grouping import Groups, default_column

MAX_PLOTTED_GROUPS = 300
SINGLE_COLOUR = "#4c78a8"
SAMPLE_CELLS = 20_000
MAX_CELLS = 100_000

_NOT_A_RESULT = "is not a column of obs, a mode, a state or a type's id"
_GREY_TO_DARK = ListedColormap([to_rgba_array(canvas.FAINT)[0], *colormaps["magma_r"](np.linspace(0.1, 0.95, 255))])


@dataclass(frozen=True)
class ColouredGroups:
    """The groups that have cells. Types are in the order of their tree, and go by their labels."""

    codes: np.ndarray
    """Each cell's group, or -1."""

    ids: list[str]
    names: list[str]
    colours: list[str]

    column: str | None
    """The column of `obs` that they come from."""

    @classmethod
    def of(cls, adata: AnnData, column: str | None, key: str, among: np.ndarray | None = None) -> "ColouredGroups":
        """The groups in a column of `obs`: by default the confident calls, or else the annotation."""
        require_cells(adata)
        column = column or default_column(adata, key)
        groups = Groups.of(adata, column, among, most=MAX_PLOTTED_GROUPS)
        ids = list(map(str, groups.names))
        colours = column_colours(adata, column, ids)
        names = dict(zip(ids, ids, strict=True))
        if typing := TypingResult.that_wrote(adata, key, column):
            known = typing.types[typing.types.index.isin(ids)]
            stops_above = known.index.isin(known["parent"]) & (column != f"{typing.prefix}_best")
            labels = known["name"] + np.where(stops_above, " (no subtype)", "")
            names = labels.to_dict() | {name: name for name in ids if name not in known.index}
            colours |= known["colour"].to_dict()
        codes = np.append(pd.Index(list(names)).get_indexer(ids), -1)[groups.codes]
        return cls(codes, list(names), list(names.values()), [colours[name] for name in names], column)

    @classmethod
    def of_scored(cls, modes: ModesResult, column: str | None, key: str) -> "ColouredGroups":
        """The groups of the cells that a modes step scored. Without types, they are its clusters, or all one group."""
        adata = modes.adata
        if column is None and not any(step.calls_column for step in steps(adata, key=key).values()):
            column = f"{modes.prefix}_modes_cluster"
            if column not in adata.obs:
                return cls(modes.is_scored - 1, ["all"], ["all cells"], [SINGLE_COLOUR], None)
        return cls.of(adata, column, key, modes.is_scored)

    def with_outside_apart(self, adata: AnnData, key: str) -> "ColouredGroups":
        """With a last group for the cells that a step did not look at, which have no call in `obs` and in tables."""
        step = StepResult.that_wrote(adata, key, self.column)
        has_no_call = np.append(np.isin(self.ids, NO_CALL), False)[self.codes]
        if step is None or not has_no_call.any():
            return self
        codes = np.where(step.is_outside & has_no_call, len(self.ids), self.codes)
        has_cells = sizes_of(codes, len(self.ids) + 1) > 0
        ids, names, colours = (
            list(compress(values, has_cells))
            for values in ([*self.ids, OUTSIDE], [*self.names, OUTSIDE], [*self.colours, OUTSIDE_COLOUR])
        )
        return ColouredGroups(np.append(np.cumsum(has_cells) - 1, -1)[codes], ids, names, colours, self.column)

    @property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.codes, len(self.ids))

    @property
    def names_with_sizes(self) -> list[str]:
        return [f"{name} ({size:,})" for name, size in zip(self.names, self.sizes, strict=True)]

    def sample(self, size: int) -> np.ndarray:
        """About `size` cells or fewer, in ascending order. Small groups are kept whole, and large ones thinned."""
        sizes = self.sizes
        quota = size if sizes.sum() <= size else size / len(sizes)
        chances = np.append(quota / sizes, 0)[self.codes]
        return np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)

    def means(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Groups by columns: the means of `values`, which holds these rows."""
        return pd.DataFrame(values).groupby(self.codes[rows]).mean().reindex(range(len(self.ids))).to_numpy()


def shuffled(rows: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` of these rows in random order, so that no group is drawn on top of another."""
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)


@dataclass(frozen=True)
class ByGroup:
    groups: ColouredGroups

    def colours(self, rows: np.ndarray) -> np.ndarray:
        return to_rgba_array([*self.groups.colours, canvas.FAINT])[self.groups.codes[rows]]

    @property
    def key_width(self) -> float:
        return canvas.legend_width(self.groups.names)

    @property
    def key_height(self) -> float:
        return canvas.legend_height(self.groups.names)

    def add_key(self, ax: Axes) -> None:
        canvas.legend(ax, self.groups.names, self.groups.colours)


@dataclass(frozen=True)
class ByValue:
    values: np.ndarray
    label: str
    scale: ScalarMappable
    key_width, key_height = 0.8, 1.5

    @classmethod
    def of(cls, values: pd.Series, label: str, limits: Sequence[float] | None = None) -> "ByValue":
        numbers = values.to_numpy(np.float32, na_value=np.nan)
        finite = numbers[np.isfinite(numbers)]
        low, high = limits or ((finite.min(), finite.max()) if len(finite) else (0, 1))
        return cls(
            numbers, label, ScalarMappable(Normalize(low, high), colormaps["viridis"].with_extremes(bad=canvas.FAINT))
        )

    @classmethod
    def of_amounts(cls, values: np.ndarray, label: str) -> "ByValue":
        """Grey for none."""
        return cls(values, label, ScalarMappable(Normalize(*colour_limits(values)), _GREY_TO_DARK))

    @classmethod
    def of_signed(cls, values: np.ndarray, label: str) -> "ByValue":
        """Blue below 0 and red above. The scale leaves out the extreme hundredth."""
        reach = float(np.quantile(np.abs(values[np.isfinite(values)]), 0.99)) if np.isfinite(values).any() else 1
        colours = colormaps["RdBu_r"].with_extremes(bad=canvas.FAINT)
        return cls(values, label, ScalarMappable(Normalize(-reach, reach), colours))

    def colours(self, rows: np.ndarray) -> np.ndarray:
        return self.scale.to_rgba(self.values[rows])

    def add_key(self, ax: Axes) -> None:
        canvas.colour_bar(ax, self.scale, self.label)


Colouring = ByGroup | ByValue


def colouring(adata: AnnData, color: str | None, key: str, layer: str | None = None) -> tuple[Colouring, str]:
    """What `color` names, and a title: a column of `obs`, a mode, a state, a type, a gene or a protein, in that order.

    None is the calls.
    """
    require_cells(adata)
    if color is None:
        return ByGroup(ColouredGroups.of(adata, None, key).with_outside_apart(adata, key)), ""
    if not isinstance(color, str):
        raise DataError(f"`color` must be one name, not {type(color).__name__}. Draw a plot for each.")
    if color in adata.obs:
        column = adata.obs[color]
        if column.dtype.kind == "f" or (column.dtype.kind in "iu" and column.nunique() > 40):
            return ByValue.of(column, ""), color
        return ByGroup(ColouredGroups.of(adata, color, key).with_outside_apart(adata, key)), color
    # A step's name in front tells apart what two steps both have.
    meanings: dict[str, list[tuple[StepResult, str]]] = {}
    for step in steps(adata, key=key).values():
        for name in step.score_names:
            for spelling in (name, f"{step.name}/{name}"):
                meanings.setdefault(spelling, []).append((step, name))
    if color not in meanings:
        return _by_feature(adata, color, key, layer, [*adata.obs.columns, *meanings])
    (step, name), *others = meanings[color]
    if others:
        spellings = " or ".join(repr(f"{step.name}/{name}") for step, name in meanings[color])
        raise DataError(f"Several steps have {color!r}. Write {spellings}.")
    values, unit, title = step.score(name)
    if isinstance(step, TypingResult):  # Most cells have no chance of a state or a type, and must not hide the few.
        return ByValue(np.asarray(values), unit, ScalarMappable(Normalize(0, 1), _GREY_TO_DARK)), title
    if step.has_signed_scores:
        return ByValue.of_signed(values, unit), title
    return ByValue.of(pd.Series(values), unit, (0, 1)), title


def colouring_of_scored(modes: ModesResult, color: str | None, key: str) -> tuple[Colouring, str]:
    """As `colouring`, but None is the groups of the cells that a modes step scored."""
    if color:
        return colouring(modes.adata, color, key)
    return ByGroup(ColouredGroups.of_scored(modes, None, key).with_outside_apart(modes.adata, key)), ""


def _by_feature(adata: AnnData, name: str, key: str, layer: str | None, others: list[str]) -> tuple[ByValue, str]:
    """A protein as it is, or a gene's counts scaled to the median total. The genes of a name such as CD3 add up."""
    record = next((step.record for step in steps(adata, key=key).values()), {})
    try:
        data = Dataset.as_recorded(adata, record, [name, PROTEIN_PREFIX + name], layer=layer)
    except DataError as error:
        raise DataError(f"{name!r} {_NOT_A_RESULT}. {suggestion(name, others)} For a gene: {error}") from None
    if not (features := _features_named(data.panel, name)):
        remedy = suggestion(name, [*others, *data.panel.names])
        raise DataError(f"{name!r} {_NOT_A_RESULT}, nor a gene or protein of the data. {remedy}")
    blocks = [(cells.select(features).sum(axis=1), cells.totals) for _, cells in data.blocks()]
    values, totals = map(np.concatenate, zip(*blocks, strict=True))
    found = " + ".join(data.panel.names[features])
    title = found if found.removeprefix(PROTEIN_PREFIX) == name.removeprefix(PROTEIN_PREFIX) else f"{name} ({found})"
    if data.panel.is_protein[features[0]]:
        return ByValue.of_amounts(values, "as measured"), title
    return ByValue.of_amounts(values * max(np.median(totals), 1) / np.maximum(totals, 1), "scaled counts"), title


def _features_named(panel: Panel, name: str) -> list[int]:
    """The gene that bears this very name, or else the protein, or else the genes that the name may stand for."""
    genes = panel.features([name])
    is_literal = name.casefold() in map(str.casefold, panel.names[genes])
    return genes if is_literal else panel.features([PROTEIN_PREFIX + name]) or genes


def dots(ax: Axes, positions: np.ndarray, colours: np.ndarray | str, size: float) -> None:
    """One raster layer, so that a PDF stays small."""
    ax.scatter(positions[:, 0], positions[:, 1], s=size, color=colours, linewidths=0, rasterized=True)


def dot_size(n_cells: int, inches: float) -> float:
    """An area in points, at which this many dots cover about half of a square of this side."""
    return float(np.clip(0.6 * (72 * inches) ** 2 / max(n_cells, 1), 1.2, max(3 * inches, 1.2)))
