"""The annotate step: clusters of cells, each named after a marker set."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, cast

from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.step import Builder, Reliance
from cytokey.steps.modes.step import ModeFindingStep
from cytokey.steps.typing.refined import RefinedTyping
from cytokey.steps.typing.step import Siblings


class AnnotateStep(ModeFindingStep):
    do: Literal["annotate"]

    min_score: float = 0.0
    """A cluster is `unassigned` unless its set's mean score exceeds this. The refined method's is a probability."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.annotate.result import AnnotationResult

        return AnnotationResult


class RefinedAnnotation(AnnotateStep):
    """Type the cells with the marker sets, cluster them, and name the clusters."""

    default_limits: ClassVar[dict[str, Any]] = {"min_genes": 1}

    method: Literal["refined"] = "refined"

    @property
    def markers(self) -> tuple[str, ...]:
        return self.named_genes

    def idle_options(self) -> dict[str, str]:
        return dict.fromkeys(("scale", "min_cells", "max_loading", "min_share"), "method='published'")

    def relied_on(self, name: str, output: Any) -> Iterator[Reliance]:
        if "loadings" in output.tables:  # A model of release 0.1 rests on modes.
            yield from super().relied_on(name, output)
            return
        evidence = output.tables["evidence"]
        for type_id, rows in evidence[evidence["cells"] == "called"].groupby("type", sort=False):
            for what, used in (("index markers", rows[rows["role"] == "index"]), ("markers", rows)):
                description = f"the {what} of {type_id!r} in step {name!r}"
                yield Reliance(description, used["marker"], RefinedTyping.max_marker_loss)

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.importers.outline import as_kind
        from cytokey.steps.annotate.clusters import fit_cells, fit_clusters
        from cytokey.steps.annotate.refined import fit_annotation

        cells = builder.add(f"{name}/cells", fit_cells, weights=self.add_weights(name, builder))
        hierarchy = cast(Hierarchy, as_kind(self.collection, "hierarchy")[0])
        typing = _SetTyping(do="typing", hierarchy=hierarchy, cells=cells)
        inputs = {"typed": typing.compile(f"{name}/types", builder)}
        settings = {"n_neighbours": self.n_neighbours, "resolution": self.resolution, "max_cells": self.max_cells}
        graph = typing.add_graph(f"{name}/types", builder, f"{name}/types/markers")
        clusters = builder.add(f"{name}/clusters", fit_clusters, settings, graph=graph, cells=cells, **inputs)
        limits = {"sets": self.collection, "min_genes": self.limits["min_genes"], "min_score": self.min_score}
        return builder.add(f"{name}/annotation", fit_annotation, limits, clusters=clusters, **inputs)


class _SetTyping(RefinedTyping):
    """The typing inside an annotation."""

    cells: str
    """The node that gives each cell's weight."""

    def add_level(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        return super().add_level(name, builder, siblings, markers, parent if siblings.parent else self.cells)

    def add_review(self, name: str, builder: Builder, markers: str, levels: list[str]) -> tuple[list[str], list[str]]:
        return levels, []


class MayaAnnotation(AnnotateStep):
    """Cluster and name the cells as MAYA does."""

    method: Literal["published"] = "published"

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.steps.annotate.maya import fit_annotation

        modes = self.add_modes(name, builder, n_components=1, all_components=False)
        communities = self.add_communities(name, builder, modes, raw=True, umap=False)
        return builder.add(f"{name}/annotation", fit_annotation, {"min_score": self.min_score}, communities=communities)


METHODS = (RefinedAnnotation, MayaAnnotation)
