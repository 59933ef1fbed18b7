"""A kind of step for cytokey: the share of each cell's counts that some genes make, and whether it is unusual."""

from typing import Literal

from pydantic import Field

from cytokey.spec import Builder, Step


class ShareStep(Step):
    """Flag the cells in which some genes, such as those of mitochondria, make an unusual share of the counts."""

    do: Literal["share"]

    genes: tuple[str, ...] = Field(min_length=1)
    """Their symbols."""

    quantile: float = Field(default=0.95, gt=0, lt=1)
    """A share is high above this quantile of the fitted cells."""

    def compile(self, name: str, builder: Builder) -> str:
        # Imported here, so that documents validate without numpy.
        from cytokey.engine.graph import add_landmarks
        from cytokey_share.nodes import fit_share

        settings = {"genes": self.genes, "quantile": self.quantile}
        return builder.add(f"{name}/share", fit_share, settings, landmarks=add_landmarks(builder))
