"""What a run returns."""

from dataclasses import dataclass

from anndata import AnnData

from cytokey.engine.model import Model
from cytokey.results import StepResult, steps, summary


@dataclass(frozen=True, repr=False)
class Result:
    """The fitted model, and the AnnData that now holds the results under `key`."""

    model: Model
    adata: AnnData
    key: str

    @property
    def steps(self) -> dict[str, StepResult]:
        """This run's steps by name. Each has its `tables`, `obs(suffix)` and `obsm(suffix)`."""
        stored = steps(self.adata, key=self.key)
        return {name: stored[name] for name in self.model.outputs if name in stored}

    def __repr__(self) -> str:
        return f"<cytokey result: {', '.join(self.steps)} on {self.adata.n_obs:,} cells>"

    def __str__(self) -> str:
        return summary.as_text(self.steps.values(), self.key)

    def _repr_html_(self) -> str:
        return summary.as_html(self.steps.values(), self.key)
