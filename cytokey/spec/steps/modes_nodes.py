"""The nodes that the modes and annotate steps compile to."""

from dataclasses import dataclass, field

from cytokey.spec.nodes import Node


@dataclass(frozen=True)
class SeedNode(Node):
    """One seed for every step's modes, so that they depend on neither a step's name nor how its cells were chosen."""

    kind = "seed"


@dataclass(frozen=True)
class SampleNode(Node):
    """Draws the cells that modes are fitted on, in proportion to their weights."""

    kind = "sample"
    size: int


@dataclass(frozen=True)
class ModesNode(Node):
    """The informative principal components of each gene set."""

    kind = "modes"
    collection: str
    sets: dict[str, tuple[str, ...]] = field(repr=False)
    refined: bool
    scale: bool
    min_cells: int
    min_genes: int
    max_loading: float
    min_share: float
    n_components: int
    all_components: bool


@dataclass(frozen=True)
class CommunitiesNode(Node):
    """Leiden clusters of the cells by their modes, and optionally a UMAP."""

    kind = "communities"
    n_neighbours: int
    resolution: float
    raw: bool = False
    umap: bool = False


@dataclass(frozen=True)
class ActivityNode(Node):
    """The activity matrix and its tables."""

    kind = "activity"


@dataclass(frozen=True)
class AnnotationNode(Node):
    """Names each cluster after the gene set that scores highest in it."""

    kind = "annotation"
    min_score: float
