"""The annotate step: clusters of cells, named after the marker set that is most active in each."""

from typing import Any, ClassVar, Literal

from cytokey.spec.step import Builder
from cytokey.steps.modes.step import GeneSetStep


class AnnotateStep(GeneSetStep):
    do: Literal["annotate"]

    min_score: float = 0.0
    """A cluster is `unassigned` unless the mean score of its best set exceeds this."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.annotate.result import AnnotationResult

        return AnnotationResult

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.steps.annotate.nodes import fit_annotation

        modes = self.add_modes(name, builder, n_components=1, all_components=False)
        communities = self.add_communities(name, builder, modes, raw=True, umap=False)
        return builder.add(f"{name}/annotation", fit_annotation, {"min_score": self.min_score}, communities=communities)


class RefinedAnnotation(AnnotateStep):
    """Cluster the cells by the first mode of each marker set, and name the clusters."""

    # A type's markers are often few, and then two or three of them rightly carry its mode.
    default_limits: ClassVar[dict[str, Any]] = {"min_genes": 3, "max_loading": 0.8, "min_share": 0.005}

    method: Literal["refined"] = "refined"


class MayaAnnotation(AnnotateStep):
    """Cluster and name the cells as MAYA does."""

    method: Literal["published"] = "published"


METHODS = (RefinedAnnotation, MayaAnnotation)
