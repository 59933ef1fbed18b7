"""Where a page draws its cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from cytokey.engine.layout import neighbour_layout
from cytokey.report.packing import Json
from cytokey.results import StepResult
from cytokey.results.places import SPATIAL, UMAP, coordinates, side_by_side
from cytokey.results.units import Unit
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult

_SPACED_CELLS = 2000

_BAR_SHARES = np.geomspace(1e-4, 10, 40)
"""Of a map's extent: what a scale bar may be at most, at one zoom or another."""


@dataclass(frozen=True, eq=False)
class Map:
    name: str

    positions: np.ndarray
    """Of the sample's cells."""

    unplaced: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """All cells that have none."""

    corners: dict[str, np.ndarray] = field(default_factory=dict)

    slides: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """For each of the sample's cells, its position among the `corners`."""

    unit: Unit | None = None
    remark: str = ""

    def for_scripts(self) -> Json:
        # Single precision would round away the detail of coordinates that are far from 0.
        placed = self.positions[np.isfinite(self.positions).all(axis=1)]
        origin, extent = placed.min(axis=0), np.ptp(placed, axis=0).max() or 1
        across, up = np.where(np.isfinite(self.positions).all(axis=1), (self.positions - origin).T, np.nan)
        gaps = KDTree(placed, balanced_tree=False, compact_nodes=False).query(placed[:_SPACED_CELLS], [2])[0]
        return {
            "name": self.name,
            "x": across,
            "y": up,
            "spacing": min(np.median(gaps), extent),
            "slides": [
                {"name": name, "corner": np.nan_to_num(at - origin).tolist()} for name, at in self.corners.items()
            ],
            "slideOfCell": self.slides,
            "bars": list(dict.fromkeys(map(self.unit.round_length, extent * _BAR_SHARES))) if self.unit else [],
            "remark": self.remark,
        }


def maps_of(
    adata: AnnData, steps: Sequence[StepResult], slides: pd.Series | None, rows: np.ndarray, markers: Json
) -> list[Map]:
    """Those that the data has or, without any, a layout of the scores, or else of the page's markers."""
    modes = [step for step in steps if isinstance(step, ModesResult)]
    if maps := list(_stored(adata, modes, slides, rows)):
        return maps
    if typing := next((step for step in steps if isinstance(step, TypingResult)), None):
        return [_layout("marker scores", neighbour_layout(typing.fitted_metagenes(rows)))]
    if activities := [step.activities.iloc[rows] for step in modes if len(step.table)]:
        return [_layout("activities", neighbour_layout(np.hstack(activities)))]
    if not markers["layers"]:
        return []
    levels, order = np.column_stack([layer["levels"] for layer in markers["layers"]]), np.argsort(markers["cells"])
    positions = np.full((len(rows), 2), np.nan)
    positions[markers["cells"][order]] = neighbour_layout(np.sqrt(levels[order], dtype=np.float32))
    return [_layout("markers", positions)]


def _layout(what: str, positions: np.ndarray) -> Map:
    return Map(
        "Layout", positions, remark=f"The data has no coordinates, so cells with like {what} are placed together."
    )


def _stored(adata: AnnData, modes: list[ModesResult], slides: pd.Series | None, rows: np.ndarray) -> Iterator[Map]:
    bases = {SPATIAL: "Tissue", UMAP: "UMAP"} | {f"{step.prefix}_modes_umap": f"UMAP of {step.name}" for step in modes}
    for basis, name in bases.items():
        positions, placed = coordinates(adata, basis)
        if not np.isfinite(positions[rows]).all(axis=1).any():
            continue
        unplaced = np.delete(np.arange(adata.n_obs), placed)
        if basis != SPATIAL:
            yield Map(name, positions[rows], unplaced)
            continue
        unit = Unit.stored(adata.uns) or Unit(1, "units")
        if slides is None:
            yield Map(name, positions[rows], unplaced, unit=unit)
        else:
            moved, corners = side_by_side(positions, slides)
            yield Map(name, moved[rows], unplaced, corners, slides.cat.codes.to_numpy()[rows], unit)
