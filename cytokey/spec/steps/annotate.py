"""The annotate step: clusters of cells, named after the marker set that is most active in each."""

from typing import ClassVar, Literal

from cytokey.spec.nodes import Builder
from cytokey.spec.steps import modes_nodes as nodes
from cytokey.spec.steps.modes import GeneSetStep


class AnnotateStep(GeneSetStep):
    """Cluster the cells by the first mode of each marker set, and name the clusters."""

    # A type's markers are often few, and then two or three of them rightly carry its mode.
    refined_limits: ClassVar[dict[str, float]] = GeneSetStep.refined_limits | {"min_genes": 3, "max_loading": 0.8}

    do: Literal["annotate"]

    min_score: float = 0.0
    """A cluster is `unassigned` unless the mean score of its best set exceeds this."""

    def compile(self, name: str, builder: Builder) -> str:
        modes = self._compile_modes(name, builder, n_components=1, all_components=False)
        communities = builder.add(
            f"{name}/communities", nodes.CommunitiesNode(self.n_neighbours, self.resolution, raw=True), modes=modes
        )
        return builder.add(f"{name}/annotation", nodes.AnnotationNode(self.min_score), communities=communities)
