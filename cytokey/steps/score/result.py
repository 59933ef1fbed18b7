"""A score step's result: a signed score for each cell and gene set."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cytokey.results import Concern, Section, StepResult, SummaryLine, Tally
from cytokey.spec.base import count

_MOST_SETS = 5


class ScoresResult(StepResult):
    do, rank, scores_suffix, has_signed_scores = "score", 3, "scores", True

    def tallies(self) -> dict[str, Callable[[], Tally]]:
        return super().tallies() | {"scored": lambda: {"all": self.obsm("scores").notna().any(axis=1).sum()}}

    def summary(self) -> Section:
        scores, sets = self.obsm("scores"), self.tables["gene_sets"]
        # The mean of a few genes varies much by noise alone.
        spreads = scores.std() * np.sqrt(sets["n_used"][sets["scored"]].to_numpy())
        widest = scores[spreads.nlargest(_MOST_SETS).index].quantile([0.05, 0.95])
        rows = [
            SummaryLine(name, remark=f"nine in ten cells from {low:.2f} to {high:.2f}")
            for name, (low, high) in widest.items()
        ]
        if scores.shape[1] > len(rows):
            rows.append(SummaryLine(f"and {scores.shape[1] - len(rows):,} that vary less for their size"))
        found = f"{sets['scored'].sum():,} of {count(len(sets), 'gene set')}"
        cells = count(int(self.total("scored")["all"]), "cell")
        return Section(f"{self.name}: {found} in {cells}, in obsm['{self.prefix}_scores']", rows)

    def concerns(self, key: str) -> list[Concern]:
        sets = self.tables["gene_sets"]
        items = [(row.gene_set, f"{row.n_used} of {row.n_listed} genes") for row in sets[~sets["scored"]].itertuples()]
        return [Concern("Sets without a score", "The cells express too few of their genes.", items, is_expected=True)]

    def methods(self) -> str:
        return (
            f"{self.cells_in_words()} were scored for {count(self.tables['gene_sets']['scored'].sum(), 'gene set')} of "
            f"{self.document_in_words('gene_sets')}, as the mean log-normalised expression of a set's genes less that "
            "of all genes in the same bins of mean expression."
        )

    def further_columns(self) -> dict[str, pd.Series]:
        table = self.adata.obsm.get(f"{self.prefix}_scores", {})
        return {f"{self.prefix}_score_{name}": values for name, values in table.items()}

    def score(self, name: str) -> tuple[np.ndarray, str, str]:
        return self.obsm("scores")[name].to_numpy(), "score", name
