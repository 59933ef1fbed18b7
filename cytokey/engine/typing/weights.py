"""Nodes that give each cell a weight: how much it belongs to a level, or to the cells that a step looks at."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.typing.level import Level
from cytokey.errors import DataError, suggestion
from cytokey.spec.steps.typing_nodes import MembershipNode, PopulationNode

Weights = Fitted[np.ndarray]


@dataclass(frozen=True, eq=False)
class Population(Weights, kind="population"):
    """The weight at the root. An empty cell has none."""

    column: str | None
    values: tuple[str, ...]

    @classmethod
    def fit(cls, node: PopulationNode, context: Context) -> "Population":
        if node.values:
            labels = set(_as_labels(context.study.obs[node.column].drop_duplicates()))
            for value in node.values:
                if value not in labels:
                    raise DataError(
                        f"No cell has {value!r} in obs[{node.column!r}]. {suggestion(value, sorted(labels))}"
                    )
        return cls(node.column, node.values)

    def score(self, cells: Cells) -> np.ndarray:
        weights = (~cells.is_empty).astype(np.float32)
        if self.column is None:
            return weights
        column = cells.obs[self.column]
        if self.values:
            return weights * _as_labels(column).isin(self.values).to_numpy()
        if not pd.api.types.is_numeric_dtype(column) or not column.astype(float).between(0, 1).all():
            raise DataError(
                f"obs[{self.column!r}] must hold a probability from 0 to 1 for every cell. "
                "If it holds labels, name the ones to type in the step's `start.values`."
            )
        return weights * column.to_numpy(np.float32)


def _as_labels(column: pd.Series) -> pd.Series:
    """As text. Cluster numbers become floats where some are missing, and 6.0 should still match "6"."""
    return column.astype(str).str.removesuffix(".0") if pd.api.types.is_float_dtype(column) else column.astype(str)


@dataclass(frozen=True, eq=False)
class Membership(Weights, kind="membership"):
    """The probability of being any of some types."""

    types: tuple[str, ...]
    levels: tuple[Level, ...]

    @classmethod
    def fit(cls, node: MembershipNode, context: Context, levels: tuple[Level, ...]) -> "Membership":
        return cls(node.types, levels)

    def score(self, cells: Cells) -> np.ndarray:
        total = np.zeros(len(cells), np.float32)
        for level in self.levels:
            for column, type_id in enumerate(level.status):
                if type_id in self.types:
                    total += level(cells)[:, column]
        return np.minimum(total, 1)
