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
class SignaturesNode(LevelNode):
    """One score for each type, from a cell's own markers."""

    kind = "signatures"


@dataclass(frozen=True)
class PresenceNode(LevelNode):
    """Which types are in the sample, a first guess at their cells, and the cells that none of them explains."""

    kind = "presence"
    test_presence: bool
    allow_unknown: bool


@dataclass(frozen=True)
class RefinementNode(LevelNode):
    """Joint probabilities, from a discriminant that learns from the first guess."""

    kind = "refinement"
    smoothing: float


@dataclass(frozen=True)
class EvidenceNode(Node):
    """Tables of each type's markers in its cells, and of how sure its calls are."""

    kind = "evidence"
    levels: tuple[LevelNode, ...]


@dataclass(frozen=True)
class DiscoveryNode(Node):
    """Genes beyond the lists that go with each type, and coherent groups of unknown cells."""

    kind = "discovery"
    levels: tuple[str, ...]
    parents: tuple[str, ...]


@dataclass(frozen=True)
class MixedNode(Node):
    """A flag for cells that show two types at once."""

    kind = "mixed"


@dataclass(frozen=True)
class CallsNode(Node):
    """The best and the confident call of each cell."""

    kind = "calls"
    types: dict[str, CellType]
    parents: dict[str, str]
    threshold: float
