"""A modes step's result: its modes, the cells that it scored, and each mode's genes."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results import Concern, Section, StepResult, SummaryLine
from cytokey.spec.base import count

_MOST_MODES, _MOST_GENES = 5, 4
_DEPTH_CORRELATION = 0.5

MAYA_VARIANTS = {"published": "as published", "refined": "with cytokey's refinements"}


class ModesResult(StepResult):
    do, rank, scores_suffix = "modes", 2, "modes"

    @classmethod
    def with_modes(cls, adata: AnnData, key: str, step: str | None = None) -> "ModesResult":
        """The step, which must have found a mode."""
        if (modes := cls.find(adata, key, step)).table.empty:
            raise DataError(f"Step {modes.name!r} found no modes, so there is nothing to show. Try other gene sets.")
        return modes

    @classmethod
    def leftovers(cls, adata: AnnData, prefix: str) -> dict[str, list[str]]:
        table = adata.obsm.get(f"{prefix}_modes")
        if isinstance(table, pd.DataFrame) and all(re.search(r"_mode\d+$", str(name)) for name in table.columns):
            return {"obs": ["modes_cluster"], "obsm": ["modes", "modes_scored", "modes_umap"]}
        return {}

    def summary(self) -> Section:
        genes, sets = self.signed_genes(_MOST_GENES), self.tables["gene_sets"]
        rows = [
            SummaryLine(mode, (f"{share:.0%} active",), ", ".join(genes[mode]))
            for mode, share in self.table["active_share"].head(_MOST_MODES).items()
        ]
        if len(self.table) > _MOST_MODES:
            rows.append(SummaryLine(f"and {count(len(self.table) - _MOST_MODES, 'weaker mode')}"))
        tested = f"{sets['tested'].sum():,} of {count(len(sets), 'gene set')} had enough genes"
        return Section(f"{self.name}: {count(len(self.table), 'mode')} in obsm['{self.prefix}_modes']; {tested}", rows)

    def concerns(self, key: str) -> list[Concern]:
        correlations = self.tables["modes"].set_index("mode")["depth_correlation"]
        strong = correlations[correlations.abs() > _DEPTH_CORRELATION].sort_values(key=abs, ascending=False)
        return [
            Concern(
                "Modes that follow depth",
                "These go with a cell's total counts, which may be biology or may be technical.",
                [(mode, f"r = {correlation:.2f}") for mode, correlation in strong.items()],
            )
        ]

    def methods(self) -> str:
        sets, spill = self.tables["gene_sets"], ""
        if "left_out" in self.tables:
            spill = (
                f" To allow for spill-over, {count(len(self.tables['left_out']), 'gene')} that came mostly from "
                "neighbouring cells or background were left out, as were components that spill-over explained."
            )
        return (
            f"{self.cells_in_words()} were searched for modes of pathway activity by the MAYA method, "
            f"{MAYA_VARIANTS[self.settings['method']]}. Of {count(len(sets), 'gene set')} in "
            f"{self.document_in_words('gene_sets')}, {sets['tested'].sum():,} had enough usable genes. Principal "
            "components of a set that separated active from inactive cells were kept, which gave "
            f"{count(len(self.table), 'mode')}.{spill}"
        )

    def exported(self) -> pd.DataFrame | None:
        return self.adata.obsm.get(f"{self.prefix}_modes")

    def score(self, name: str) -> tuple[np.ndarray, str, str]:
        return self.activity(name), "activity", name

    @cached_property
    def table(self) -> pd.DataFrame:
        """By mode, the strongest first."""
        return self.tables["modes"].set_index("mode").sort_values("strength", ascending=False, kind="stable")

    @property
    def activities(self) -> pd.DataFrame:
        return self.obsm("modes")

    @cached_property
    def is_scored(self) -> np.ndarray:
        """False for the cells outside the step's `within` or `start`. Their activity of 0 is no measurement."""
        if f"{self.prefix}_modes_scored" not in list(self.record["obsm"]):
            return np.ones(self.adata.n_obs, bool)
        return np.asarray(self.obsm("modes_scored"), bool).ravel()

    def activity(self, mode: str) -> np.ndarray:
        """NaN where a cell was not scored."""
        if mode not in self.table.index:
            raise DataError(f"Step {self.name!r} has no mode {mode!r}. {suggestion(str(mode), self.table.index)}")
        return np.where(self.is_scored, self.activities[mode], np.nan)

    def named(self, names: str | Sequence[str]) -> list[str]:
        """The modes with these names. The name of a gene set stands for all its modes."""
        table = self.tables["modes"]
        meanings = table.groupby("gene_set")["mode"].agg(list).to_dict() | {mode: [mode] for mode in table["mode"]}
        names = [names] if isinstance(names, str) else list(names)
        for name in names or [""]:
            if name not in meanings:
                raise DataError(f"Step {self.name!r} has no mode {name!r}. {suggestion(str(name), meanings)}")
        return list(dict.fromkeys(mode for name in names for mode in meanings[name]))

    def top_genes(self, most: int) -> dict[str, pd.Series]:
        """For each mode, the loadings of the genes that contribute more than an even share, the largest first."""
        table = self.tables["loadings"]
        set_sizes = table.groupby("mode")["gene"].transform("size")
        contributing = table[table["loading"] ** 2 * set_sizes > 0.999]
        contributing = contributing[~contributing["gene"].isin(self.missing_genes)]
        ranked = contributing.sort_values("loading", key=abs, ascending=False, kind="stable").set_index("gene")
        found = {str(mode): loadings.iloc[:most] for mode, loadings in ranked.groupby("mode")["loading"]}
        return dict.fromkeys(self.table.index, ranked["loading"].iloc[:0]) | found

    def signed_genes(self, most: int) -> dict[str, list[str]]:
        """The names of `top_genes`. One that falls as the mode rises has a minus sign."""
        return {
            mode: [f"{'-' * (loading < 0)}{gene}" for gene, loading in loadings.items()]
            for mode, loadings in self.top_genes(most).items()
        }
