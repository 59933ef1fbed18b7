"""Cells on a slide, or in an embedding."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from cytokey.engine.layout import neighbour_layout
from cytokey.errors import DataError, suggestion
from cytokey.pl import canvas
from cytokey.pl.painting import (
    MAX_CELLS,
    ColouredGroups,
    Colouring,
    colouring,
    colouring_of_scored,
    dot_size,
    dots,
    shuffled,
)
from cytokey.results import DEFAULT_KEY, require_cells
from cytokey.results.places import (
    SPATIAL,
    UMAP,
    apart_on_one_map,
    coordinates,
    is_cut,
    side_by_side,
    slides_apart,
)
from cytokey.results.units import Unit
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult

_LAYOUT_CELLS = 30_000


@canvas.styled
def spatial(
    adata: AnnData,
    color: str | None = None,
    *,
    by: str | None = None,
    basis: str = SPATIAL,
    unit: str | None = None,
    layer: str | None = None,
    max_cells: int = MAX_CELLS,
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes | list[Axes]:
    """The cells where they lie, coloured by their call, a column of `obs`, a gene, a protein, a mode or a state.

    Each slide gets a panel, and so does each value of the column `by`. The result is then a list of axes.
    """
    positions, rows = _placed(adata, basis)
    scale = _unit_of(adata, basis, unit)
    paint, title = colouring(adata, color, key, layer)
    slides = slides_apart(adata, key, positions)
    corners: dict[str, np.ndarray] = {}
    if slides is not None and slides.nunique() > canvas.MAX_PANELS:
        (positions, corners), slides = side_by_side(positions, slides), None
    if by is None and slides is None:
        rows = shuffled(rows, max_cells)
        canvas.scale_bar(ax := _one_map(ax, positions[rows], rows, paint, title, adata.n_obs), scale)
        return _name_slides(ax, corners)
    codes, names = _panels_of_cells(adata, by, key, slides)
    shown, side = shuffled(rows, max_cells), max(1.9, 5 / np.sqrt(len(names)))
    panels = canvas.Panels.wrapped(ax, len(names), (side, side + 0.2), paint.key_width)
    axes, by_slide = [], pd.DataFrame(positions).groupby(codes)
    low, high = (ends.reindex(range(len(names))).fillna(0).to_numpy() for ends in (by_slide.min(), by_slide.max()))
    # Frames of one size put all slides on one scale.
    reach = 0.52 * max((high - low).max(), 1e-6) * np.array([-1, 1])
    for number, name in enumerate(names):
        members = shown[codes[shown] == number]
        axes.append(_bare(panels.add(number), canvas.wrapped(name, int(13 * side))))
        dots(axes[-1], positions[members], paint.colours(members), dot_size(len(members), side))
        across, up = (low[number] + high[number]) / 2
        axes[-1].set(xlim=across + reach, ylim=up + reach)
        axes[-1].spines[:].set(visible=True, color=canvas.FAINT)
        canvas.scale_bar(axes[-1], scale)
    paint.add_key(panels.side())
    canvas.caption(axes[0], title, len(shown), adata.n_obs)
    return axes


@canvas.styled
def spatial_types(
    adata: AnnData,
    types: Sequence[str] | None = None,
    *,
    basis: str = SPATIAL,
    unit: str | None = None,
    max_cells: int = MAX_CELLS,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> list[Axes]:
    """A panel for each type, with its subtypes, over the other cells in grey. By default, the deepest types found."""
    typing = TypingResult.find(adata, key, step)
    positions, rows = _placed(adata, basis)
    scale = _unit_of(adata, basis, unit)
    positions, corners = apart_on_one_map(adata, key, positions)
    chosen = typing.chosen(types)
    side, quota = max(1.7, 4.5 / np.sqrt(len(chosen))), max(max_cells // len(chosen), 1)
    background, shape = shuffled(rows, quota), _shape(positions[rows])
    panels = canvas.Panels.wrapped(ax, len(chosen), (max(side * shape[0], 1.7), side * shape[1] + 0.35))
    axes, calls = [], typing.obs()
    for number, type_id in enumerate(chosen):
        members = rows[calls.isin(typing.family(type_id)).to_numpy()[rows]]
        shown = shuffled(members, quota)
        name, colour = typing.types.loc[type_id, ["name", "colour"]]
        axes.append(panel := _bare(panels.add(number), ""))
        panel.set_title(canvas.wrapped(name, int(16 * side)), fontsize=8, y=1, pad=12)
        size = f"{len(members):,} cells" + (f", {len(shown):,} shown" if len(shown) < len(members) else "")
        panel.text(0.5, 1.01, size, transform=panel.transAxes, ha="center", va="bottom", color=canvas.MUTED, size=6.5)
        dots(panel, positions[background], "#efefef", dot_size(len(background), side))
        area = dot_size(12 * len(shown), side)
        # A darker rim keeps pale colours visible on the grey.
        dots(panel, positions[shown], 0.6 * to_rgba_array(colour)[:, :3], 1.7 * area)
        dots(panel, positions[shown], colour, area)
        _name_slides(panel, corners)
    canvas.scale_bar(axes[-1], scale)
    return axes


@canvas.styled
def embedding(
    adata: AnnData,
    color: str | None = None,
    *,
    basis: str | None = None,
    max_cells: int = MAX_CELLS,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The cells in `obsm[basis]`: by default `X_umap` or, without one, a layout of their metagenes."""
    paint, title = colouring(adata, color or (step and TypingResult.find(adata, key, step).prefix), key)
    corners: dict[str, np.ndarray] = {}
    if basis is None and UMAP not in adata.obsm:
        rows = shuffled(np.arange(adata.n_obs), min(max_cells, _LAYOUT_CELLS))
        metagenes = TypingResult.find(adata, key, step).fitted_metagenes(rows)
        positions, name = neighbour_layout(metagenes), "metagene layout"
    else:
        positions, rows = _placed(adata, basis or UMAP)
        if basis == SPATIAL:
            positions, corners = apart_on_one_map(adata, key, positions)
        rows = shuffled(rows, max_cells)
        positions, name = positions[rows], canvas.literal((basis or UMAP).removeprefix("X_").upper())
    return _name_slides(_name_axes(_one_map(ax, positions, rows, paint, title, adata.n_obs), name), corners)


@canvas.styled
def activity_embedding(
    adata: AnnData,
    color: str | None = None,
    *,
    max_cells: int = MAX_CELLS,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The cells laid out by the activities of all modes. If the step made a UMAP, that is shown."""
    modes = ModesResult.with_modes(adata, key, step)
    paint, title = colouring_of_scored(modes, color, key)
    scored = np.flatnonzero(modes.is_scored)
    if (basis := f"{modes.prefix}_modes_umap") in adata.obsm:
        rows = shuffled(scored, max_cells)
        positions, name = coordinates(adata, basis)[0][rows], "UMAP"
    else:
        rows = shuffled(scored, min(max_cells, _LAYOUT_CELLS))
        positions, name = neighbour_layout(modes.activities.to_numpy()[rows]), "activity layout"
    return _name_axes(_one_map(ax, positions, rows, paint, title, len(scored)), name)


def _placed(adata: AnnData, basis: str) -> tuple[np.ndarray, np.ndarray]:
    """All positions, and the cells that have one."""
    require_cells(adata)
    if basis not in adata.obsm:
        raise DataError(f"obsm has no coordinates {basis!r}. Name them with `basis`. {suggestion(basis, adata.obsm)}")
    positions, rows = coordinates(adata, basis)
    if not len(rows):
        raise DataError(f"obsm[{basis!r}] gives no cell a position. It needs two columns of numbers.")
    return positions, rows


def _panels_of_cells(
    adata: AnnData, by: str | None, key: str, slides: pd.Series | None
) -> tuple[np.ndarray, list[str]]:
    """Each cell's panel or -1, and their titles. A group that lies on several slides gets a panel for each."""
    if by is None and slides is not None:
        return slides.cat.codes.to_numpy(), list(slides.cat.categories)
    groups = ColouredGroups.of(adata, by, key).with_outside_apart(adata, key)
    names = [f"{by} {name}" if name.isdigit() else name for name in groups.names]
    if slides is None or not is_cut(groups.codes, slides):
        return groups.codes, names
    n_slides = len(slides.cat.categories)
    pairs = pd.Categorical(groups.codes * n_slides + slides.cat.codes.to_numpy())
    pairs = pairs.remove_categories(pairs.categories[pairs.categories < 0])
    titles = [f"{names[pair // n_slides]}, {slides.cat.categories[pair % n_slides]}" for pair in pairs.categories]
    return pairs.codes, titles


def _name_slides(ax: Axes, corners: dict[str, np.ndarray]) -> Axes:
    for name, corner in corners.items():
        if np.isfinite(corner).all():
            ax.annotate(canvas.literal(name), tuple(corner), va="bottom", size=5.5, color=canvas.MUTED)
    ax.margins(y=0.08 if corners else None)
    return ax


def _unit_of(adata: AnnData, basis: str, stated: str | None) -> Unit | None:
    if stated is not None:
        return Unit.of(stated, "`unit`")
    return Unit.stored(adata.uns) if basis == SPATIAL else None


def _one_map(
    ax: Axes | None, positions: np.ndarray, rows: np.ndarray, paint: Colouring, title: str, n_cells: int
) -> Axes:
    width, height = 4.6 * _shape(positions)
    # Anchored at the side of its key, a map leaves the key its room when it shrinks to keep its shape.
    ax = _bare(canvas.single(ax, width + paint.key_width + 0.3, max(height + 0.3, paint.key_height)), "", "NE")
    ax.set_title(canvas.literal(title), loc="left")
    dots(ax, positions, paint.colours(rows), dot_size(len(rows), canvas.inches_of(ax)))
    paint.add_key(ax)
    canvas.note_sample(ax, len(rows), n_cells)
    return ax


def _shape(positions: np.ndarray) -> np.ndarray:
    """The width and height of a frame that suits these positions, with an area of about 1."""
    width, height = np.ptp(positions, axis=0) + 1e-9
    stretch = np.sqrt(np.clip(width / height, 0.4, 2.5))
    return np.array([stretch, 1 / stretch])


def _bare(ax: Axes, title: str, anchor: str = "N") -> Axes:
    ax.set(xticks=[], yticks=[])
    ax.set_title(title)
    ax.set_aspect("equal", anchor=anchor)
    ax.margins(0.02)
    ax.spines[:].set_visible(False)
    return ax


def _name_axes(ax: Axes, name: str) -> Axes:
    ax.set(xlabel=f"{name} 1", ylabel=f"{name} 2")
    ax.spines[["left", "bottom"]].set_visible(True)
    return ax
