"""A compare step's result: its tables, and what they say in a few lines."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.significance import SIGNIFICANT
from cytokey.errors import DataError, suggestion
from cytokey.files import StrPath
from cytokey.results import Section, StepResult, SummaryLine, is_cell, joined_key
from cytokey.spec.base import UNKNOWN, abridged, count
from cytokey.spec.hierarchy import lineage
from cytokey.steps.compare.cells import Types
from cytokey.steps.compare.design import PER_UNIT, contrast_in_words

WRITTEN = ("shares", "pathways", "genes", "states", "composition")
"""The tables that `write` gives a file each."""

_MOST_ROWS = 8


class Shown(NamedTuple):
    """A contrast in words, and the names of its two sides."""

    title: str
    condition: str
    reference: str

    span: float
    """What its effects are multiplied by."""


@dataclass(frozen=True, repr=False)
class CompareResult(StepResult):
    """How conditions differ. Print it for a summary.

    Every `effect` is a log2 fold change, positive where there is more than in the `reference`, with a 95% interval from
    `low` to `high`. `p_adjusted` is Benjamini-Hochberg's, over the whole table.
    """

    do, rank = "compare", 2

    @property
    def shares(self) -> pd.DataFrame:
        """A row for each contrast and `type`, and then for each state. `starts_at` names the branch that changed."""
        return self.tables["shares"]

    @property
    def states(self) -> pd.DataFrame:
        """A row for each contrast, `type` and `state`."""
        return self.tables["states"]

    @property
    def pathways(self) -> pd.DataFrame:
        """A row for each `type`, contrast and `gene_set`. Without gene sets it has none."""
        return self.tables["pathways"]

    @property
    def genes(self) -> pd.DataFrame:
        """A row for each `type`, contrast and `gene`. Without gene sets it has none."""
        return self.tables["genes"]

    @property
    def samples(self) -> pd.DataFrame:
        """By sample: its condition, pair and covariates."""
        return self.tables["samples"]

    @property
    def cells(self) -> pd.DataFrame:
        """Samples by types: the sums of the probabilities. A type counts its subtypes, and the last column all."""
        return self.tables["cells"]

    @property
    def types(self) -> pd.DataFrame:
        """By type, each before its subtypes: `parent`, `label`, `depth` and `colour`."""
        return self.tables["types"]

    def composition(self, depth: int | None = None) -> pd.DataFrame:
        """Samples by types: shares that add up to 1, since a type here has only the cells that are of no subtype.

        With `depth`, the subtypes below it are counted with their parents.
        """
        if depth is not None and not (isinstance(depth, Integral) and depth >= 1):
            raise DataError(f"depth={depth!r} is no depth of the tree. Give 1 for the broadest types, or more.")
        types = self.types[self.types["depth"] <= (depth or np.inf)]
        cells = self.cells.to_numpy()[:, [*self.types.index.get_indexer(types.index), -1]]
        shares = pd.DataFrame(Types(types).exclusive(cells) / cells[:, -1:], self.cells.index, [*types.index, UNKNOWN])
        return shares if self.record["typing"] else shares.iloc[:, :-1]

    def with_parents(self, type_ids: Iterable[str]) -> set[str]:
        parents = self.types["parent"].to_dict()
        return {above for one in type_ids if one in parents for above in lineage(one, parents)}

    def write(self, path: StrPath, *, force: bool = False) -> list[Path]:
        """Write the shares to a .csv, .tsv or .parquet file, and each further table beside it. Returns their paths."""
        from cytokey.io.writing import write_tables

        by_sample = pd.concat([self.samples, self.cells.iloc[:, -1].rename("n_cells"), self.composition()], axis=1)
        tables = {**self.tables, "composition": by_sample.reset_index(names="sample", allow_duplicates=True)}
        return write_tables({name: tables[name] for name in WRITTEN}, path, force=force)

    def genes_of(self, gene_set: str, type: str | None = None) -> pd.DataFrame:
        """The rows of `genes` behind a set, in one type or in all, the largest rise first."""
        members, genes = self.tables["members"], self.genes
        if gene_set not in (names := members["gene_set"].unique()):
            raise DataError(f"The comparison has no gene set {gene_set!r}. {suggestion(gene_set, names)}")
        if type is not None and type not in self.types.index:
            raise DataError(f"The comparison has no type {type!r}. {suggestion(type, self.types.index)}")
        is_wanted = genes["gene"].isin(members["gene"][members["gene_set"] == gene_set])
        return genes[is_wanted & ((genes["type"] == type) | (type is None))].sort_values("effect", ascending=False)

    @property
    def grouping_columns(self) -> list[str]:
        return [self.settings[field] for field in ("condition", "samples") if field in self.settings]

    @property
    def caveats(self) -> list[str]:
        """What a reader has to know, such as why there are no p-values."""
        stale = "The cells, their types or their conditions have changed since this comparison was made. Compare again."
        return [stale] * self.is_stale + str(self.record["caveats"]).splitlines()

    @property
    def is_stale(self) -> bool:
        """Whether the data is now a part of what was compared, or was typed or described again."""
        return fingerprint(self.adata, self.prefix, self.record["typing"], self.settings) != self.record["fingerprint"]

    @property
    def contrasts(self) -> list[tuple[str, str]]:
        """Each condition, with its reference."""
        return list(dict.fromkeys(zip(self.shares["condition"], self.shares["reference"], strict=True)))

    def contrast(self, condition: object = None) -> tuple[str, str]:
        """That of this condition, or else the only one."""
        references = dict(self.contrasts)
        if condition is None and len(references) > 1:
            raise DataError(f"There are several conditions. Name one in `condition`: {abridged(tuple(references))}.")
        if (name := next(iter(references)) if condition is None else str(condition)) not in references:
            raise DataError(f"No condition {name!r} was compared with the reference. {suggestion(name, references)}")
        return name, references[name]

    def as_shown(self, condition: str, reference: str) -> Shown:
        """A scale is shown from its one end to the other, since the effect of one unit may be next to nothing."""
        if reference != PER_UNIT:
            return Shown(contrast_in_words(condition, reference), condition, reference, 1)
        low, high = self.samples.iloc[:, 0].agg(["min", "max"])
        return Shown(f"{condition}, from {low:g} to {high:g}", f"high {condition}", f"low {condition}", high - low)

    def summary(self) -> Section:
        rows = [SummaryLine(remark=line, name="Note:") for line in self.caveats]
        for condition, reference in self.contrasts:
            rows.append(SummaryLine(self.as_shown(condition, reference).title))
            rows += self._share_lines(self.shares[self.shares["condition"] == condition])
            if "gene_sets" in self.settings:
                rows += self._pathway_lines(self.pathways[self.pathways["condition"] == condition])
        paired = f", paired by {self.record['pairs']!r}" * bool(self.record["pairs"])
        return Section(
            f"{self.name}: {self.settings['condition']!r} in {count(len(self.samples), 'sample')}{paired}", rows
        )

    def methods(self) -> str:
        settings, pairs = self.settings, self.record["pairs"]
        terms = [f"{pairs!r} as pairs"] * bool(pairs) + list(map(repr, settings.get("covariates", ())))
        text = (
            f"{count(len(self.samples), 'sample')} were compared by {settings['condition']!r} "
            f"({'; '.join(contrast_in_words(*contrast) for contrast in self.contrasts)})"
            f"{', allowing for ' * bool(terms)}{', '.join(terms)}, in weighted linear models with moderated variances. "
            "The cells of each type were counted in each sample, and their log ratio to the types that did not change "
            "was tested."
        )
        if "gene_sets" in settings:
            spill = ", less the spill-over expected from neighbouring cells" * bool(self.record["spill"])
            text += (
                f" Counts were summed by sample and type{spill}, and each set of {self.document_in_words('gene_sets')} "
                "was tested by the mean log expression of its genes, relative to the median gene."
            )
        return f"{text} {self._p_in_words}"

    @property
    def _p_in_words(self) -> str:
        has_p = self.shares["p"].notna().any()
        return "P-values were adjusted by the Benjamini-Hochberg method." if has_p else "No p-value could be computed."

    def _share_lines(self, table: pd.DataFrame) -> list[SummaryLine]:
        is_start = (table["kind"] == "state") | (table["starts_at"] == table["type"]) | table["p"].isna()
        shown, heading = _findings(table[is_start], table, "Shares")
        halves = ", from the low samples to the high" * bool((table["reference"] == PER_UNIT).any())
        remarks = [f"{row.reference_share:.1%} to {row.share:.1%} of cells{halves}" for row in shown.itertuples()]
        return [heading, *map(self._line, shown["label"], shown.itertuples(), remarks)]

    def _pathway_lines(self, table: pd.DataFrame) -> list[SummaryLine]:
        shown, heading = _findings(table, table, "Pathways", by="gene_set")
        n_types = table["gene_set"][table["p_adjusted"] < SIGNIFICANT].value_counts().reindex(shown["gene_set"])
        others = [f" and {count(int(n) - 1, 'more type')}" if n > 1 else "" for n in n_types]
        remarks = [
            f"in {row.label}{more}: {row.top_genes}" for row, more in zip(shown.itertuples(), others, strict=True)
        ]
        return [heading, *map(self._line, shown["gene_set"], shown.itertuples(), remarks)]

    def _line(self, name: str, row: Any, remark: str) -> SummaryLine:
        p = "" if np.isnan(row.p) else f"p {row.p_adjusted:.2g}"
        span = self.as_shown(row.condition, row.reference).span
        return SummaryLine(name, (f"{2 ** (row.effect * span):.3g} times", p), remark, 2)

    def __repr__(self) -> str:
        from cytokey.results.summary import as_text

        return as_text([self], self.prefix)

    def _repr_html_(self) -> str:
        from cytokey.results.summary import as_html

        return as_html([self], self.prefix)


def fingerprint(adata: AnnData, key: str, typing: str, settings: Mapping[str, Any]) -> str:
    """Of the cells, and for a thousand of them of the columns compared and the probabilities under `typing`."""
    cells = np.flatnonzero(is_cell(adata, key))
    rows, named = cells[:: 1 + len(cells) // 1000], map(settings.get, ("condition", "samples", "pairs", "groups"))
    columns = [name for name in dict.fromkeys([*named, *settings.get("covariates", ())]) if name in adata.obs]
    text = "".join(f"{value}\n" for name in columns for value in adata.obs[name].iloc[rows].dropna())
    table = adata.obsm.get(joined_key(typing, "probabilities")) if typing else None
    total = 0 if table is None else table.iloc[rows].to_numpy(np.float64).sum()
    return f"{len(cells)} {total:.6g} {zlib.crc32(text.encode())}"


def _findings(rows: pd.DataFrame, table: pd.DataFrame, what: str, by: str = "type") -> tuple[pd.DataFrame, SummaryLine]:
    """The largest of those `rows` of a table that are significant or, where none was tested, of all. And a heading."""
    is_tested = table["p"].notna().any()
    rows = rows[rows["p_adjusted"] < SIGNIFICANT] if is_tested else rows.dropna(subset="effect")
    rows = rows.sort_values("effect", key=np.abs, ascending=False).drop_duplicates(by)
    remark = f"{len(rows) or 'none'} at an adjusted p below {SIGNIFICANT}" if is_tested else "not tested"
    remark += f"; the {_MOST_ROWS} largest:" * (len(rows) > _MOST_ROWS)
    return rows[:_MOST_ROWS], SummaryLine(what, remark=remark, indent=1)
