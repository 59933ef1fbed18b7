"""What finding modes and annotating clusters have in common: their options, and the nodes that find the modes."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from cytokey.spec.step import Builder, Reliance, Step
from cytokey.steps.modes.within import GeneSetStep

MAYA_LIMITS: dict[str, Any] = {"min_genes": 10, "max_loading": 0.5, "min_share": 0.05}

MAX_LOSS_OF_LOADINGS = 0.2
"""The share of a mode's squared loadings that data may lack, for a model to apply to it."""


class Criteria(NamedTuple):
    """What a component must be, to be a mode."""

    refined: bool
    scale: bool
    min_cells: int
    n_components: int
    all_components: bool
    min_genes: int
    max_loading: float
    min_share: float


class _WithMethod(Step):
    """A base of its own puts `method` before the sets in a pipeline's text, whose hash results keep."""

    method: str


class ModeFindingStep(GeneSetStep, _WithMethod):
    default_limits: ClassVar[dict[str, Any]] = MAYA_LIMITS

    scale: bool = True
    """Whether genes are scaled to unit variance before the PCA."""

    min_cells: int = Field(default=10, ge=1)
    """A gene is used if it is detected in this many cells."""

    min_genes: int | None = Field(default=None, ge=2)
    """A set is tested if it has this many usable genes: by default 10. Refined annotation needs only one."""

    max_loading: float | None = Field(default=None, gt=0, le=1)
    """A component is dropped if one absolute loading reaches this: by default 0.5."""

    min_share: float | None = Field(default=None, ge=0, le=0.5)
    """The share of cells that must be active: by default 0.005, or 0.05 for the published method."""

    max_cells: int = Field(default=20_000, ge=100)
    """With more cells than this, the fit uses a random sample of this size. All cells are scored."""

    n_neighbours: int = Field(default=20, ge=2, le=100)
    """The neighbours of each cell in the graph that is clustered."""

    resolution: float = Field(default=1.0, gt=0)
    """Leiden's resolution. More gives more clusters."""

    @property
    def limits(self) -> dict[str, Any]:
        """With the method's defaults filled in."""
        return self.default_limits | {key: value for key, value in self if key in MAYA_LIMITS and value is not None}

    def has_enough(self, n_found: Any, n_listed: Any) -> Any:
        return n_found >= self.limits["min_genes"]

    def relied_on(self, name: str, output: Any) -> Iterator[Reliance]:
        for mode, rows in output.tables["loadings"].groupby("mode", sort=False):
            weights = rows["loading"].to_numpy() ** 2
            yield Reliance(f"the squared loadings of {mode!r}", rows["gene"], MAX_LOSS_OF_LOADINGS, weights)

    def add_modes(self, name: str, builder: Builder, n_components: int, all_components: bool) -> str:
        """Add the nodes up to the one that gives `FittedModes`."""
        from cytokey.steps.modes.nodes import fit_modes

        is_refined = self.method == "refined"
        sample = self.add_sample(name, builder, self.max_cells, with_spill=is_refined)
        criteria = Criteria(is_refined, self.scale, self.min_cells, n_components, all_components, **self.limits)
        settings = {"sets": self.collection, "criteria": criteria}
        return builder.add(f"{name}/modes", fit_modes, settings, sample=sample)

    def add_communities(self, name: str, builder: Builder, modes: str, *, raw: bool, umap: bool) -> str:
        """Add the node that clusters the cells by their activities or, if `raw`, by their scores."""
        from cytokey.steps.modes.nodes import fit_communities

        settings = {"n_neighbours": self.n_neighbours, "resolution": self.resolution, "raw": raw, "umap": umap}
        return builder.add(f"{name}/communities", fit_communities, settings, modes=modes)
