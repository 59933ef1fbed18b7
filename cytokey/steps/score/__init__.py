"""The score step: how high each gene set's genes are in each cell, against genes of like expression."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from cytokey.spec.step import Builder, Reliance
from cytokey.steps.modes.within import GeneSetStep

ENOUGH_GENES = 5
"""A set is scored if the cells express this many of its genes, or half of them."""

MAX_LOSS_OF_SET = 0.2
"""The share of a set's expression that data may lack, for a model to apply to it."""


class ScoreStep(GeneSetStep):
    """Give each cell a signed score for each gene set."""

    do: Literal["score"]

    max_cells: int = Field(default=20_000, ge=100)
    """With more cells than this, the genes' levels come from a random sample of this size. All cells are scored."""

    @classmethod
    def result_type(cls) -> Any:
        from cytokey.steps.score.result import ScoresResult

        return ScoresResult

    def has_enough(self, n_found: Any, n_listed: Any) -> Any:
        return (n_found >= ENOUGH_GENES) | (2 * n_found >= n_listed)

    def relied_on(self, name: str, output: Any) -> Iterator[Reliance]:
        for gene_set, rows in output.tables["genes"].groupby("gene_set", sort=False):
            yield Reliance(f"the expression of {gene_set!r}", rows["gene"], MAX_LOSS_OF_SET, rows["mean"].to_numpy())

    def compile(self, name: str, builder: Builder) -> str:
        from cytokey.steps.score.nodes import fit_scores

        sample = self.add_sample(name, builder, self.max_cells, with_spill=True)
        return builder.add(f"{name}/scores", fit_scores, {"step": self}, sample=sample)


METHODS = (ScoreStep,)
