"""The normalised counts of a hierarchy's markers, and which of them each type has on the panel."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.counts import Counts
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.sparse import scale_rows
from cytokey.engine.typing.level import Status
from cytokey.spec.steps.typing_nodes import LevelNode, MarkersNode


@dataclass(frozen=True, eq=False)
class Markers(Fitted[sp.csr_array], kind="markers"):
    """Scores cells by markers: RNA counts scaled to the mean total, and proteins as they are."""

    counts: Counts
    features: np.ndarray
    names: tuple[str, ...]

    column_of: dict[str, int]
    """For each marker on the panel, as the hierarchy spells it."""

    matches: pd.DataFrame

    @classmethod
    def fit(cls, node: MarkersNode, context: Context, counts: Counts) -> "Markers":
        panel = context.panel
        panel.require(node.markers, what=f"the markers of {node.hierarchy!r}")
        feature_of = {name: int(f) for name, f in zip(node.markers, panel.find(node.markers), strict=True) if f >= 0}
        # Parents' markers come first, so that editing a level leaves the sums above it in their order.
        position = {feature: column for column, feature in enumerate(dict.fromkeys(feature_of.values()))}
        return cls(
            counts,
            np.array(list(position), np.intp),
            tuple(str(panel.names[feature]) for feature in position),
            {name: position[feature] for name, feature in feature_of.items()},
            panel.matches(node.markers),
        )

    @property
    def needed_features(self) -> np.ndarray:
        return self.features

    @property
    def is_protein(self) -> np.ndarray:
        return self.counts.is_protein[self.features]

    def score(self, cells: Cells) -> sp.csr_array:
        raw = cells.select(self.features)
        scaled = scale_rows(raw, self.counts.mean_total / np.maximum(cells.totals, 1e-9))
        if self.is_protein.any():
            np.copyto(scaled.data, raw.data, where=self.is_protein[raw.indices])
        return scaled

    def columns(self, names: Iterable[str]) -> list[int]:
        """The distinct columns of those names that are on the panel."""
        return list(dict.fromkeys(self.column_of[name] for name in names if name in self.column_of))


@dataclass(frozen=True, eq=False)
class Roles:
    """What each marker means to each type of a level that can be fitted."""

    status: dict[str, str]

    columns: np.ndarray
    """The columns of `Markers` that the level uses. The matrices below have one row for each."""

    is_index: np.ndarray

    signs: np.ndarray
    """By type that can be fitted: 1 for its own markers, -1 for those that speak against it, else 0."""

    @classmethod
    def of(cls, node: LevelNode, markers: Markers) -> "Roles":
        is_seen = markers.counts.sums[-1, markers.features] != 0
        status: dict[str, str] = {}
        for type_id, cell_type in node.types.items():
            index = markers.columns(cell_type.index)
            if node.shares.get(type_id) == 0 or (index and not is_seen[index].any()):
                status[type_id] = Status.ABSENT
            else:
                status[type_id] = Status.FITTED if index else Status.NOT_ON_PANEL
        fitted = [node.types[type_id] for type_id in node.types if status[type_id] == Status.FITTED]
        listed = markers.columns(gene for t in node.types.values() for gene in (*t.index, *t.predictors))
        signs = np.zeros((len(markers.features), len(fitted)), np.int8)
        is_index = np.zeros(signs.shape, bool)
        for column, cell_type in enumerate(fitted):
            signs[listed, column] = -1 if cell_type.siblings_negative else 0
            signs[markers.columns(cell_type.negative), column] = -1
            signs[markers.columns((*cell_type.index, *cell_type.predictors)), column] = 1
            is_index[markers.columns(cell_type.index), column] = True
        columns = np.flatnonzero(signs.any(axis=1) & is_seen)
        return cls(
            {type_id: str(value) for type_id, value in status.items()}, columns, is_index[columns], signs[columns]
        )

    @property
    def fitted(self) -> list[str]:
        return [type_id for type_id, status in self.status.items() if status == Status.FITTED]
