"""Our own method of typing, and the default."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from cytokey.spec.hierarchy import lineage
from cytokey.spec.step import Builder
from cytokey.steps.typing.refined.inheritance import with_inheritance
from cytokey.steps.typing.step import Siblings, TypingStep


class RefinedTyping(TypingStep):
    """Give each cell a type, or none, with a probability at every level."""

    in_words = (
        "cytokey's own method",
        "each type's markers were weighed against the chance of no listed type, by coefficients fitted on other "
        "studies; a discriminant over the marker scores and an embedding of the counts chose among the types that had "
        "support; and each cell's probabilities were averaged with those of similar cells, and lowered where it was "
        "unlike its type",
    )
    last_stage: ClassVar[str] = "verdict"
    reviewed_stage: ClassVar[str | None] = "trust"
    max_marker_loss: ClassVar[float] = 0.3
    has_adaptive_graph: ClassVar[bool] = True

    method: Literal["refined"] = "refined"

    test_presence: bool = True
    """Whether a type that no cells have evidence for gets none."""

    allow_unknown: bool = True
    """Whether a cell that is unlike its likeliest type is called unknown, or stops at its parent."""

    smoothing: float = Field(default=0.6, ge=0, le=1)
    """The neighbours' share in a cell's probabilities."""

    @property
    def levels(self) -> tuple[Siblings, ...]:
        return with_inheritance(super().levels)

    def add_level(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        from cytokey.steps.typing.refined import classifier, evidence, expression, verdict

        level, graph = f"{name}/{siblings.level}", self.add_graph(name, builder, markers)
        inputs: dict[str, Any] = {"graph": graph, "parent": parent}
        inputs["expression"] = builder.add(
            f"{name}/expression", expression.fit_expression, markers=markers, graph=graph
        )
        parents = self.parents
        below = tuple(lower for lower in self.levels if siblings.types.keys() & lineage(lower.parent, parents))
        settings = {"siblings": siblings, "below": below, "test_presence": self.test_presence}
        inputs["evidence"] = builder.add(
            f"{level}/evidence", evidence.fit_evidence, settings, markers=markers, **inputs
        )
        smoothing = {"smoothing": self.smoothing}
        inputs["classifier"] = builder.add(f"{level}/classifier", classifier.fit_classifier, smoothing, **inputs)
        return builder.add(f"{level}/verdict", verdict.fit_verdict, {"allow_unknown": self.allow_unknown}, **inputs)

    def add_review(self, name: str, builder: Builder, markers: str, levels: list[str]) -> tuple[list[str], list[str]]:
        from cytokey.engine.graph import add_landmarks
        from cytokey.steps.typing.refined import mixed, remarks, spill

        graph = self.add_graph(name, builder, markers)
        discovery = builder.add(f"{name}/discovery", remarks.fit_discovery, graph=graph, levels=levels)
        inputs: dict[str, Any] = {"landmarks": add_landmarks(builder), "levels": levels}
        settings = {"name": name, "only_markers": self.genes == "listed"}
        fitted = builder.add(self.spill_node(name), spill.fit_spill, settings, discovery=discovery, **inputs)
        reviewed = [
            builder.add(f"{name}/{siblings.level}/{self.reviewed_stage}", spill.fit_trust, level=level, spill=fitted)
            for siblings, level in zip(self.levels, levels, strict=True)
        ]
        return reviewed, [
            discovery,
            builder.add(f"{name}/mixed", mixed.fit_mixed, spill=fitted, **inputs),
            builder.add(f"{name}/spill columns", spill.fit_spill_columns, spill=fitted),
        ]

    def spill_node(self, name: str) -> str:
        return f"{name}/spill"
