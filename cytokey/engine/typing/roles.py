"""What each marker on the panel means to each type of a level."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.typing.level import Status
from cytokey.engine.typing.markers import Markers
from cytokey.spec.steps.typing_nodes import LevelNode


@dataclass(frozen=True, eq=False)
class Roles:
    """The matrices have a row for each of `columns`, and a column for each type."""

    status: dict[str, str]
    """What the panel and the priors alone say of each type."""

    columns: np.ndarray
    """The columns of `Markers` that the level uses."""

    is_index: np.ndarray

    is_own: np.ndarray
    """Index markers and predictors."""

    is_negative: np.ndarray

    is_seen: np.ndarray
    """By row: whether any cell has a count."""

    @classmethod
    def of(cls, node: LevelNode, markers: Markers) -> "Roles":
        is_index, is_own, is_negative = np.zeros((3, len(markers.features), len(node.types)), bool)
        is_seen = markers.counts.sums[-1, markers.features] != 0
        status = {}
        for column, (type_id, cell_type) in enumerate(node.types.items()):
            index = markers.columns(cell_type.index)
            is_index[index, column] = True
            is_own[index + markers.columns(cell_type.predictors), column] = True
            is_negative[markers.columns(cell_type.negative), column] = True
            if node.shares.get(type_id) == 0 or (index and not is_seen[index].any()):
                status[type_id] = Status.ABSENT.value
            else:
                status[type_id] = (Status.FITTED if index else Status.NOT_ON_PANEL).value
        used = np.flatnonzero((is_own | is_negative).any(axis=1))
        return cls(status, used, is_index[used], is_own[used], (is_negative & ~is_own)[used], is_seen[used])

    def has(self, status: Status) -> np.ndarray:
        """By type."""
        return np.array(list(self.status.values())) == status

    @property
    def is_fitted(self) -> np.ndarray:
        return self.has(Status.FITTED)

    @property
    def fitted(self) -> list[str]:
        return [type_id for type_id, status in self.status.items() if status == Status.FITTED]


def yields(node: LevelNode) -> np.ndarray:
    """Types by types: whether the column's type yields to the row's."""
    return np.array([[rival in own.yields_to for own in node.types.values()] for rival in node.types], bool)
