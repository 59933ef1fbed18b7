"""An annotate step's result: named clusters."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.results import OUTSIDE, Section, StepResult, SummaryLine, Tally
from cytokey.spec.base import count
from cytokey.steps.modes.result import MAYA_VARIANTS
from cytokey.steps.typing import IN_WORDS

UNASSIGNED = "unassigned"

_MOST_TYPES = 30


class AnnotationResult(StepResult):
    do, calls_suffix = "annotate", "annotation"

    @classmethod
    def leftovers(cls, adata: AnnData, prefix: str) -> dict[str, list[str]]:
        suffixes = ["annotation", "cluster"]
        return {"obs": suffixes} if all(f"{prefix}_{suffix}" in adata.obs for suffix in suffixes) else {}

    def count_cells(self) -> None:
        self.record["tables"]["clusters"] = self.clusters

    @property
    def clusters(self) -> pd.DataFrame:
        """The stored table, with the numbers of cells now in the data."""
        clusters = self.tables["clusters"]
        sizes = self.obs("cluster").value_counts().reindex(clusters["cluster"], fill_value=0)
        return clusters.assign(n_cells=sizes.to_numpy())

    @cached_property
    def is_outside(self) -> np.ndarray:
        return ~self.obs("cluster").isin(self.tables["clusters"]["cluster"]).to_numpy()

    @property
    def calls(self) -> pd.Series:
        """The annotation, in which cells outside the step's `start` or `within` are not among the unassigned."""
        calls = self.obs("annotation").astype("category")
        return calls.cat.add_categories(OUTSIDE).mask(self.is_outside, OUTSIDE) if self.is_outside.any() else calls

    def tallies(self) -> dict[str, Callable[[], Tally]]:
        return super().tallies() | {"calls": lambda: self.calls.value_counts().to_dict()}

    def summary(self) -> Section:
        sizes = pd.Series(self.total("calls")).sort_values(ascending=False, kind="stable")
        rows = [SummaryLine(str(name), self.size(n_cells)) for name, n_cells in sizes.head(_MOST_TYPES).items()]
        if len(sizes) > _MOST_TYPES:
            rows.append(SummaryLine(f"and {count(len(sizes) - _MOST_TYPES, 'smaller type')}"))
        clusters = count(len(self.tables["clusters"]), "cluster")
        return Section(f"{self.name}: {clusters}, named in obs['{self.prefix}_annotation']", rows)

    def methods(self) -> str:
        clusters, sets = count(len(self.tables["clusters"]), "cluster"), self.document_in_words("gene_sets")
        if "modes" not in self.tables:  # Results of release 0.1 have modes under either method.
            name, fit = IN_WORDS["refined"]
            return (
                f"{self.cells_in_words()} were typed by {name}, using the marker sets of {sets}: {fit}. Leiden "
                f"communities in that embedding, divided by the cells' types, gave {clusters}. Each was named after "
                "the set with its highest mean probability, weighed by the enrichment of the set's genes in the "
                f"cluster, or left unassigned.{self.batches_in_words()}"
            )
        return (
            f"{self.cells_in_words()} were annotated by the MAYA method, {MAYA_VARIANTS[self.settings['method']]}: "
            f"Leiden clustering of their scores for the marker sets of {sets} gave "
            f"{clusters}, each named after the set with its highest mean score."
        )
