"""The nodes that a typing step compiles to."""

from dataclasses import dataclass

from cytokey.spec.markers import CellType
from cytokey.spec.nodes import Node


@dataclass(frozen=True)
class PopulationNode(Node):
    """The weight of each cell at the root: 1, or else what a column of `obs` says."""

    kind = "population"
    column: str | None
    values: tuple[str, ...]

    @property
    def obs_columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else ()


@dataclass(frozen=True)
class MembershipNode(Node):
    """The probability of being any of these types, none of which lies below another."""

    kind = "membership"
    types: tuple[str, ...]


@dataclass(frozen=True)
class MarkersNode(Node):
    """The normalised counts of every marker of a hierarchy, read once for all its levels."""

    kind = "markers"
    hierarchy: str
    markers: tuple[str, ...]


@dataclass(frozen=True)
class LevelNode(Node):
    """A stage of one level."""

    level: str
    types: dict[str, CellType]

    shares: dict[str, float]
    """The expected shares of those types that have one."""


@dataclass(frozen=True)
class MetagenesNode(LevelNode):
    """One score for each type: its index markers, as predicted from all markers in the cell and its neighbours."""

    kind = "metagenes"
    lag_index: bool
    lag_predictors: bool


@dataclass(frozen=True)
class MixtureNode(LevelNode):
    """Joint probabilities, from a Gaussian mixture over the metagenes of each type's anchors."""

    kind = "mixture"
    n_components: int


@dataclass(frozen=True)
class CallsNode(Node):
    """The best and the confident call of each cell."""

    kind = "calls"
    types: dict[str, CellType]
    parents: dict[str, str]
    threshold: float
