"""The modes step: the ways in which each gene set is active, over all cells or within some types."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, cast

from pydantic import Field

from cytokey.errors import suggestion
from cytokey.spec.base import Id, Line
from cytokey.spec.gene_sets import GeneSets, GeneSetsRef
from cytokey.spec.nodes import Builder
from cytokey.spec.steps import modes_nodes as nodes
from cytokey.spec.steps.base import Step, StepProblem
from cytokey.spec.steps.typing import Start, TypingStep
from cytokey.spec.steps.typing_nodes import PopulationNode

PUBLISHED_LIMITS = {"min_genes": 10, "max_loading": 0.5, "min_share": 0.05}


class GeneSetStep(Step):
    """What finding modes and annotating clusters have in common."""

    refined_limits: ClassVar[dict[str, float]] = PUBLISHED_LIMITS | {"min_share": 0.005}

    gene_sets: GeneSetsRef
    """Gene sets: inline, or a name, path or URL."""

    within: tuple[Line, ...] = ()
    """Look only at these types of a typing step. Each cell counts by its probability of being any of them."""

    of: Id | None = None
    """The typing step that `within` refers to, if there are several."""

    start: Start | None = None
    """Look only at some cells, or weight them all, by a column of `obs`."""

    scale: bool = True
    """Whether genes are scaled to unit variance before the PCA."""

    min_cells: int = Field(default=10, ge=1)
    """A gene is used if it is detected in this many cells."""

    min_genes: int | None = Field(default=None, ge=2)
    """A set is tested if it has this many usable genes: by default 10, or 3 in refined annotation."""

    max_loading: float | None = Field(default=None, gt=0, le=1)
    """A component is dropped if one absolute loading reaches this: 0.5, or 0.8 in refined annotation."""

    min_share: float | None = Field(default=None, ge=0, le=0.5)
    """The share of cells that must be active: by default 0.005, or 0.05 for the published method."""

    max_cells: int = Field(default=20_000, ge=100)
    """With more cells than this, the fit uses a random sample of this size. All cells are scored."""

    n_neighbours: int = Field(default=20, ge=2, le=100)
    """The neighbours of each cell in the graph that is clustered."""

    resolution: float = Field(default=1.0, gt=0)
    """Leiden's resolution. More gives more clusters."""

    def problems(self, steps: Mapping[str, Step]) -> Iterator[StepProblem]:
        typings = _typing_steps(steps)
        if not self.within:
            if self.of is not None:
                yield ("of",), "This has no effect without `within`. Name the types there, or leave it out."
        elif not typings:
            yield ("within",), "The pipeline has no typing step. Add one, or choose cells from `obs` with `start`."
        elif self.of is None and len(typings) > 1:
            yield ("within",), f"There are several typing steps. Name one in `of`: {', '.join(map(repr, typings))}."
        elif self.of is not None and self.of not in typings:
            yield ("of",), f"There is no such typing step. {suggestion(self.of, typings)}"
        else:
            known = typings[self.of or next(iter(typings))].parents
            for position, type_id in enumerate(self.within):
                if type_id not in known:
                    yield ("within", position), f"The hierarchy has no type {type_id!r}. {suggestion(type_id, known)}"

    def _compile_modes(self, name: str, builder: Builder, n_components: int, all_components: bool) -> str:
        weights = []
        if self.within:
            typings = _typing_steps(builder.steps)
            of = self.of or next(iter(typings))
            weights.append(typings[of].membership(of, builder, self.within))
        if self.start:
            population = PopulationNode(self.start.column, tuple(map(str, self.start.values)))
            weights.append(builder.add(f"{name}/population", population))
        sample = builder.add(
            f"{name}/sample",
            nodes.SampleNode(self.max_cells),
            counts=builder.counts(),
            seed=builder.add("seed", nodes.SeedNode()),
            weights=weights,
        )
        gene_sets = cast(GeneSets, self.gene_sets)
        defaults = self.refined_limits if self.method == "refined" else PUBLISHED_LIMITS
        limits: dict[str, Any] = defaults | {key: value for key, value in self if key in defaults and value is not None}
        modes = nodes.ModesNode(
            collection=gene_sets.name,
            sets=gene_sets.sets,
            refined=self.method == "refined",
            scale=self.scale,
            min_cells=self.min_cells,
            n_components=n_components,
            all_components=all_components,
            **limits,
        )
        return builder.add(f"{name}/modes", modes, sample=sample)


class ModesStep(GeneSetStep):
    """Find each gene set's modes of activity."""

    do: Literal["modes"]

    n_components: int = Field(default=5, ge=1, le=20)
    """The principal components of each set that may become modes."""

    all_components: bool = False
    """Whether the published method tests them all, instead of stopping at a failure. The refined one always does."""

    cluster: bool = False
    """Whether to cluster the cells by their activities."""

    umap: bool = False
    """Whether to cluster them and also lay them out by UMAP, which needs the `umap` extra."""

    def idle_options(self) -> dict[str, str]:
        idle = {"all_components": "method='published'"} if self.method == "refined" else {}
        if not (self.cluster or self.umap):
            idle |= dict.fromkeys(("n_neighbours", "resolution"), "cluster=True")
        return idle

    def compile(self, name: str, builder: Builder) -> str:
        modes = self._compile_modes(name, builder, self.n_components, self.all_components)
        inputs = {"modes": modes}
        if self.cluster or self.umap:
            communities = nodes.CommunitiesNode(self.n_neighbours, self.resolution, umap=self.umap)
            inputs["communities"] = builder.add(f"{name}/communities", communities, modes=modes)
        return builder.add(f"{name}/activity", nodes.ActivityNode(), **inputs)


def _typing_steps(steps: Mapping[str, Step]) -> dict[str, TypingStep]:
    return {name: step for name, step in steps.items() if isinstance(step, TypingStep)}
