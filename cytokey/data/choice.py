"""Which of an AnnData's matrices holds the counts, and in what form. All of it is judged on a sample of the cells."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.data.matrices import RAW, Matrix, X
from cytokey.data.normalisation import Normalisation, normalisation_of
from cytokey.engine.cells import Columns
from cytokey.engine.counts import NotCountsError
from cytokey.engine.sparse import select_columns, with_data
from cytokey.errors import DataError, suggestion
from cytokey.markers.channels import are_antibodies
from cytokey.markers.columns import impostors, is_surely_gene
from cytokey.markers.panel import Panel
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.spec.pipeline import Pipeline

N_RUNS, RUN_CELLS = 32, 32
"""The sample is spread over the data in runs of cells, since a file gives those much more quickly than single ones."""

CUT_DOWN_FROM = 2 / 3
"""If this share of the genes are markers, the others were removed."""

NARROW_BELOW = 0.75
"""Counts with less than this share of the entries of `raw` were cut to variable genes, and not just filtered."""

_MOST_ODD = 0.1


@dataclass(frozen=True)
class Purpose:
    """What the counts are wanted for."""

    genes: Collection[str] = ()
    """Those asked for by name. They are taken for genes, whatever they are called."""

    markers: Collection[str] = ()
    """Those of the hierarchies to be run."""

    matrix: str | None = None
    """The name of the matrix that an earlier run used."""

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Purpose":
        markers = {marker for step in pipeline.steps.values() for marker in step.markers}
        return cls(markers, markers)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A matrix, and what a sample of it shows."""

    matrix: Matrix
    proteins: Sequence[str]
    gene_column: str | None
    assume_counts: bool
    purpose: Purpose

    holds_antibodies: bool = False
    """Whether the user said so. Otherwise its names tell."""

    @cached_property
    def panel(self) -> Panel:
        """Its genes, followed by the protein table's columns."""
        var, markers = self.matrix.var, self.purpose.markers
        wants_proteins = not markers or any(marker.startswith(PROTEIN_PREFIX) for marker in markers)
        if self.holds_antibodies or (wants_proteins and not self.proteins and are_antibodies(var.index.astype(str))):
            var = pd.DataFrame({"feature_types": "protein"}, var.index)
        return Panel.from_var(var, proteins=self.proteins, gene_column=self.gene_column)

    @cached_property
    def not_genes(self) -> np.ndarray:
        """The features that stand among the genes and are none, such as coordinates."""
        written, features = self._written, self.panel.feature_of_column[: self._written.shape[1]]

        def by_gene(values: np.ndarray) -> np.ndarray:
            by_column = np.nan_to_num(np.ones(written.shape[0], np.float32) @ with_data(written, values))
            return np.bincount(features + 1, by_column, len(self.panel.names) + 1)[1:] * ~self.panel.is_protein

        found = impostors(self.panel.names, sums := by_gene(sizes := np.abs(written.data)))
        # Among whole numbers, a size or a position shows by its fractions, however small it is.
        if (is_odd := written.data != (sizes if sizes.dtype.kind == "i" else np.rint(sizes))).any():
            odd = np.flatnonzero(by_gene(is_odd))
            if len(odd) <= _MOST_ODD * np.count_nonzero(sums):
                found = np.union1d(found, odd[[not is_surely_gene(name) for name in self.panel.names[odd]]])
        return np.setdiff1d(found, self.panel.features(self.purpose.genes)) if len(found) else found

    @cached_property
    def feature_of_column(self) -> np.ndarray:
        features = self.panel.feature_of_column
        return np.where(np.isin(features, self.not_genes), np.int32(-1), features)

    @cached_property
    def normalisation(self) -> Normalisation | None:
        """None for counts. Raises `NotCountsError` for values that cannot be used."""
        return normalisation_of(self._written, self.columns, assume_counts=self.assume_counts)

    @cached_property
    def columns(self) -> Columns:
        """Those of the matrix alone."""
        return Columns(self.feature_of_column[: len(self.matrix.var)], self.panel.is_protein)

    @cached_property
    def sample(self) -> sp.csr_array:
        """As counts."""
        return self._written if self.normalisation is None else self.normalisation.undo(self._written)

    @cached_property
    def refusal(self) -> NotCountsError | None:
        try:
            self.normalisation  # noqa: B018
        except NotCountsError as error:
            return error
        return None

    @property
    def rank(self) -> int:
        """0 for counts, 1 for those that can be restored, 2 for other normalised values, and 3 for useless ones."""
        is_blank = self.matrix.name != X and not (self._written.data > 1).any()  # A mask, for one.
        if self.refusal or (is_blank and self.normalisation is None):
            return 3
        return 0 if self.normalisation is None else 2 - self.normalisation.is_exact

    @property
    def is_cut_down(self) -> bool:
        """Whether little but markers is left, so that a cell's total depends on its type more than on its depth."""
        n_genes = np.count_nonzero(~self.panel.is_protein)
        if not 0 < CUT_DOWN_FROM * n_genes <= len(self.purpose.markers):
            return False
        found = self.panel.features(self.purpose.markers)
        return bool(np.count_nonzero(~self.panel.is_protein[found]) >= CUT_DOWN_FROM * n_genes)

    def agrees_with(self, other: "Candidate") -> bool:
        """Whether the two hold the same counts of the genes that both have. Restored ones may be a little off."""
        own, theirs = (each._on_genes_of(both, each.sample) for each, both in ((self, other), (other, self)))
        allowed = 0.01 * own.sum() if self.rank or other.rank else 0
        return own.shape[1] > 0 and abs(own - theirs).sum() <= allowed

    def underlies(self, other: "Candidate") -> bool:
        """Whether the other's values can have come from these counts: nearly every cell has most of its genes here.

        Unspliced or ambient counts fail, and so does a layer that only some of several joined samples had.
        """
        own, theirs = (each._on_genes_of(both, each._written).sign() for each, both in ((self, other), (other, self)))
        if other.rank < 3 and theirs.nnz < 0.8 * np.prod(theirs.shape):
            return bool(np.mean(own.multiply(theirs).sum(axis=1) >= 0.8 * theirs.sum(axis=1)) >= 0.98)
        # Scaled or imputed values do not show which genes were detected.
        return bool(np.mean((np.diff(self._written.indptr) > 0) | (np.diff(theirs.indptr) == 0)) >= 0.9)

    def _on_genes_of(self, other: "Candidate", values: sp.csr_array) -> sp.csr_array:
        shared = pd.Index(self.panel.names).intersection(other.panel.names).sort_values()
        return select_columns(values, self.columns.slots(pd.Index(self.panel.names).get_indexer(shared)), len(shared))

    @cached_property
    def _written(self) -> sp.csr_array:
        n_cells = self.matrix.values.shape[0]
        starts = np.linspace(0, max(n_cells - RUN_CELLS, 0), N_RUNS).astype(np.intp)
        return self.matrix.rows(np.unique(np.minimum(starts[:, None] + np.arange(RUN_CELLS), n_cells - 1)))


def choose(candidates: dict[str, Candidate], layer: str | None) -> Candidate:
    """The one that is named; else `X` if it holds counts; else the one that is nearest to counts."""
    if not candidates:
        raise DataError("The data holds no counts: X is empty, and it has no layer. Give the data that has them.")
    first = next(iter(candidates.values()))
    if layer is not None:
        # A layer that is called "raw" goes before `.raw`.
        by_layer = {each.matrix.layer: each for each in candidates.values()}
        by_layer |= {each.matrix.layer: each for name, each in candidates.items() if name not in (X, RAW)}
        if not isinstance(layer, str) or layer not in by_layer:
            raise DataError(f"layers has no {layer!r}. {suggestion(str(layer)[:100], by_layer)}")
        if by_layer[layer].refusal:
            raise _refusal(by_layer[layer], candidates)
        return by_layer[layer]
    if (earlier := candidates.get(first.purpose.matrix or "")) and earlier.rank < 2:
        return earlier
    if first.matrix.name == X and first.rank == 0:
        raw = _widest(first, candidates)
        return raw if first.is_cut_down or first.sample.nnz < NARROW_BELOW * raw.sample.nnz else first
    usable = [each for each in candidates.values() if each.rank < 3]
    # What the analysis went on with says which counts are the cells' own.
    analysed = next((each for each in usable if each.rank > 0 and each.matrix.name in (X, RAW)), candidates.get(X))
    strangers = [each for each in usable if each.rank == 0 and analysed and not each.underlies(analysed)]
    if not (usable := [each for each in usable if each not in strangers]):
        if strangers:
            raise DataError(
                f"X does not hold raw counts, and {strangers[0].matrix.name} has none for many of the cells. Start "
                f"again from the raw counts, or pass layer={strangers[0].matrix.layer!r} if it is right."
            )
        raise _refusal(first, candidates)
    best = min(each.rank for each in usable)
    chosen, *rivals = (each for each in usable if each.rank == best)
    if best == 0 and (differing := [rival for rival in rivals if not chosen.agrees_with(rival)]):
        names = " or ".join(f"layer={each.matrix.layer!r}" for each in (chosen, *differing))
        raise DataError(
            f"X does not hold raw counts, and {chosen.matrix.name} and {differing[0].matrix.name} hold different "
            f"ones. Choose with {names} (--layer on the command line)."
        )
    return _widest(chosen, candidates)


def _widest(chosen: Candidate, candidates: dict[str, Candidate]) -> Candidate:
    """`raw` often has the same counts from before most genes, and with them markers, were dropped."""
    raw = candidates.get(RAW)
    if raw is None or len(raw.matrix.var) <= len(chosen.matrix.var):
        return chosen
    return raw if 0 < raw.rank <= chosen.rank or (raw.rank < 2 and chosen.agrees_with(raw)) else chosen


def _refusal(refused: Candidate, candidates: dict[str, Candidate]) -> DataError:
    def remedies() -> Iterator[str]:
        if usable := [each.matrix for each in candidates.values() if each.rank < 3]:
            yield f"{usable[0].name} can be used: leave out `layer`, or pass layer={usable[0].layer!r}."
        else:
            yield "No layer does either. Start again from the raw or the log-normalised counts."
        if any(each.refusal and each.refusal.fractional for each in candidates.values()):
            yield "If these are counts after ambient correction, pass assume_counts=True (--assume-counts)."
        if any(marker.startswith(PROTEIN_PREFIX) for marker in refused.purpose.markers):
            yield 'If they are antibodies, pass proteins="X" (--proteins X).'

    cause = refused.refusal or "it holds nothing above 1"
    return DataError(f"{refused.matrix.name} does not hold raw counts: {cause}. {' '.join(remedies())}")
