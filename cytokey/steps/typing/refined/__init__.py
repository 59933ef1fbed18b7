"""Our own method of typing, and the default."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from cytokey.spec.step import Builder
from cytokey.steps.typing.step import Siblings, TypingStep


class RefinedTyping(TypingStep):
    """Give each cell a type, or none, with a probability at every level."""

    in_words = (
        "the HieraType method, with cytokey's refinements",
        "cells were scored for the markers of each type, types without support were set aside as absent, and a "
        "discriminant over the scores and an embedding of the counts gave probabilities, which were averaged with "
        "those of similar cells",
    )
    last_stage: ClassVar[str] = "refinement"
    max_marker_loss: ClassVar[float] = 0.3

    method: Literal["refined"] = "refined"

    test_presence: bool = True
    """Whether a type whose markers are not expressed is reported absent, and gets no cells."""

    allow_unknown: bool = True
    """Whether a group of cells that no type explains is called unknown, or stops at its parent."""

    smoothing: float = Field(default=0.6, ge=0, le=1)
    """The neighbours' largest share in a cell's probabilities."""

    def add_level(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        from cytokey.engine.graph import add_landmarks
        from cytokey.steps.typing.refined import refinement, signatures

        level, landmarks = f"{name}/{siblings.level}", add_landmarks(builder)
        inputs: dict[str, Any] = {"graph": self.add_graph(name, builder, markers), "parent": parent}
        sources = {"landmarks": landmarks, "markers": markers, "parent": parent}
        settings = {"siblings": siblings}
        inputs["signatures"] = builder.add(f"{level}/signatures", signatures.fit_signatures, settings, **sources)
        tests = {"test_presence": self.test_presence, "allow_unknown": self.allow_unknown}
        inputs["presence"] = builder.add(f"{level}/presence", signatures.fit_presence, tests, **inputs)
        return builder.add(f"{level}/refinement", refinement.fit_refinement, {"smoothing": self.smoothing}, **inputs)

    def add_remarks(self, name: str, builder: Builder, markers: str, levels: list[str]) -> list[str]:
        from cytokey.engine.graph import add_landmarks
        from cytokey.steps.typing.refined import remarks

        graph = self.add_graph(name, builder, markers)
        return [
            builder.add(f"{name}/discovery", remarks.fit_discovery, graph=graph, levels=levels),
            builder.add(f"{name}/mixed", remarks.fit_mixed, landmarks=add_landmarks(builder), levels=levels),
        ]
