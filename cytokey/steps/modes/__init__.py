"""The modes step: the ways in which each gene set is active, over all cells or within some types."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from cytokey.spec.base import Document
from cytokey.spec.lists import GeneSets
from cytokey.spec.step import Builder, Step
from cytokey.steps.modes.step import MAYA_LIMITS, ModeFindingStep


class ModesStep(ModeFindingStep):
    """Find each gene set's modes of activity."""

    always_stored = frozenset({"method", "scale", "min_cells", "max_cells", "n_components", "all_components", "umap"})

    do: Literal["modes"]

    n_components: int = Field(default=5, ge=1, le=20)
    """The principal components of each set that may become modes."""

    cluster: bool = False
    """Whether to cluster the cells by their activities."""

    umap: bool = False
    """Whether to cluster them and also lay them out by UMAP, which needs the `umap` extra."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.modes.result import ModesResult

        return ModesResult

    @classmethod
    def standing_for(cls, document: Document) -> Step | None:
        return cls(do="modes", gene_sets=document) if isinstance(document, GeneSets) else None  # type: ignore[call-arg]

    def idle_options(self) -> dict[str, str]:
        return {} if self.cluster or self.umap else dict.fromkeys(("n_neighbours", "resolution"), "cluster=True")

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.steps.modes.nodes import fit_activity

        inputs = {"modes": self.add_modes(name, builder, self.n_components, getattr(self, "all_components", True))}
        if self.cluster or self.umap:
            inputs["communities"] = self.add_communities(name, builder, inputs["modes"], raw=False, umap=self.umap)
        return builder.add(f"{name}/activity", fit_activity, **inputs)


class RefinedModes(ModesStep):
    """Find each gene set's modes of activity, beyond noise and sequencing depth."""

    default_limits: ClassVar[dict[str, Any]] = MAYA_LIMITS | {"min_share": 0.005}

    method: Literal["refined"] = "refined"


class MayaModes(ModesStep):
    """Find each gene set's modes of activity, as MAYA does."""

    method: Literal["published"] = "published"

    all_components: bool = False
    """Whether to test every component, instead of stopping at a failure."""


METHODS = (RefinedModes, MayaModes)
