"""HieraType's method of typing, as it was published."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from cytokey.spec.problems import Fault
from cytokey.spec.step import Builder, Step
from cytokey.steps.typing.step import Siblings, TypingStep


class HieraTypeTyping(TypingStep):
    """Give each cell a type by HieraType's metagenes and mixtures."""

    in_words = (
        "the HieraType method, as published",
        "a metagene was fitted to the markers of each type, and Gaussian mixtures over the metagenes gave each cell's "
        "probabilities",
    )
    last_stage: ClassVar[str] = "mixture"
    max_marker_loss: ClassVar[float] = 0.05  # It leans on single markers.

    method: Literal["published"] = "published"

    lag_index: bool = True
    """Whether the index markers of a cell's neighbours help to predict its own."""

    lag_predictors: bool = True
    """Whether the predictors of a cell's neighbours do. With both off, no graph is built."""

    n_components: int = Field(default=6, ge=1, le=32)
    """The most Gaussians in each type's mixture."""

    @property
    def uses_graph(self) -> bool:
        return self.lag_index or self.lag_predictors

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        yield from super().problems(steps)
        for type_id in (type_id for type_id, cell_type in self.tree.types.items() if not cell_type.index):
            yield ("method",), f"This needs index markers, and {type_id!r} has none. Give it some, or use 'refined'."

    def add_level(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        from cytokey.steps.typing.hieratype.mixture import fit_mixture

        metagenes = self.add_metagenes(name, builder, siblings, markers, parent)
        level, settings = f"{name}/{siblings.level}", {"n_components": self.n_components}
        return builder.add(f"{level}/mixture", fit_mixture, settings, metagenes=metagenes, parent=parent)

    def add_metagenes(self, name: str, builder: Builder, siblings: Siblings, markers: str, parent: str) -> str:
        from cytokey.engine.graph import add_landmarks
        from cytokey.steps.typing.hieratype.metagenes import fit_metagenes

        inputs = {"landmarks": add_landmarks(builder), "markers": markers, "parent": parent}
        if self.uses_graph:
            inputs["graph"] = self.add_graph(name, builder, markers)
        settings = {"siblings": siblings, "lag_index": self.lag_index, "lag_predictors": self.lag_predictors}
        return builder.add(f"{name}/{siblings.level}/metagenes", fit_metagenes, settings, **inputs)
