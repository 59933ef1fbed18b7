"""A modes step's result: its modes, the cells that it scored, and each mode's genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results.records import StepResult, find_step


@dataclass(frozen=True)
class Modes:
    step: StepResult

    @classmethod
    def find(cls, adata: AnnData, key: str, step: str | None = None) -> "Modes":
        """The step, which must have found a mode."""
        modes = cls(find_step(adata, "modes", key=key, step=step))
        if modes.table.empty:
            raise DataError(
                f"Step {modes.step.name!r} found no modes, so there is nothing to show. Try other gene sets."
            )
        return modes

    @cached_property
    def table(self) -> pd.DataFrame:
        """By mode, the strongest first."""
        return self.step.tables["modes"].set_index("mode").sort_values("strength", ascending=False, kind="stable")

    @property
    def activities(self) -> pd.DataFrame:
        return self.step.obsm("modes")

    @cached_property
    def is_scored(self) -> np.ndarray:
        """False for the cells outside the step's `within` or `start`. Their activity of 0 is no measurement."""
        if f"{self.step.prefix}_modes_scored" not in list(self.step.record["obsm"]):
            return np.ones(self.step.adata.n_obs, bool)
        return np.asarray(self.step.obsm("modes_scored"), bool).ravel()

    def activity(self, mode: str) -> np.ndarray:
        """NaN where a cell was not scored."""
        if mode not in self.table.index:
            raise DataError(f"Step {self.step.name!r} has no mode {mode!r}. {suggestion(str(mode), self.table.index)}")
        return np.where(self.is_scored, self.activities[mode], np.nan)

    def named(self, names: str | Sequence[str]) -> list[str]:
        """The modes with these names. The name of a gene set stands for all its modes."""
        table = self.step.tables["modes"]
        meanings = table.groupby("gene_set")["mode"].agg(list).to_dict() | {mode: [mode] for mode in table["mode"]}
        names = [names] if isinstance(names, str) else list(names)
        for name in names or [""]:
            if name not in meanings:
                raise DataError(f"Step {self.step.name!r} has no mode {name!r}. {suggestion(str(name), meanings)}")
        return list(dict.fromkeys(mode for name in names for mode in meanings[name]))

    def top_genes(self, most: int) -> dict[str, pd.Series]:
        """For each mode, the loadings of the genes that contribute more than an even share, the largest first."""
        table = self.step.tables["loadings"]
        set_sizes = table.groupby("mode")["gene"].transform("size")
        contributing = table[table["loading"] ** 2 * set_sizes > 0.999]
        contributing = contributing[~contributing["gene"].isin(self.step.missing_genes)]
        ranked = contributing.sort_values("loading", key=abs, ascending=False, kind="stable").set_index("gene")
        found = {str(mode): loadings.iloc[:most] for mode, loadings in ranked.groupby("mode")["loading"]}
        return dict.fromkeys(self.table.index, ranked["loading"].iloc[:0]) | found

    def signed_genes(self, most: int) -> dict[str, list[str]]:
        """The names of `top_genes`. One that falls as the mode rises has a minus sign."""
        return {
            mode: [f"{'-' * (loading < 0)}{gene}" for gene, loading in loadings.items()]
            for mode, loadings in self.top_genes(most).items()
        }
