"""A modes step's result: its modes and their programs, the cells that it scored, and each mode's genes."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results import Concern, Section, StepResult, SummaryLine, records_by_key
from cytokey.spec.base import count
from cytokey.steps.modes.marking import untyped, with_marks
from cytokey.steps.modes.programs import signal_to_noise, spread_over, with_programs
from cytokey.steps.typing.result import TypingResult

_MOST_PROGRAMS, _MOST_GENES = 8, 4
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

    def relate(self) -> None:
        if "program" in self.tables["modes"]:  # A model of release 0.1 writes the table that it has always written.
            self.record["tables"]["modes"] = self._described

    def summary(self) -> Section:
        genes, sets = self.signed_genes(_MOST_GENES), self.tables["gene_sets"]
        rows = [
            SummaryLine(
                leader,
                (count(program["n_modes"], "mode"), f"{program['active_share']:.0%} active"),
                "; ".join(filter(None, [", ".join(genes[leader]), *self.caveats(leader)])),
            )
            for leader, program in self.programs.head(_MOST_PROGRAMS).iterrows()
        ]
        if len(rest := self.programs[_MOST_PROGRAMS:]):
            n_marking = (rest["marks_type"] != "").sum()
            remark = f"of which {n_marking:,} only mark{'s' * int(n_marking == 1)} a type" if n_marking else ""
            rows.append(SummaryLine(f"and {count(len(rest), 'more program')}", remark=remark))
        found = f"{count(len(self.programs), 'program')} of {count(len(self.table), 'mode')}"
        tested = f"{sets['tested'].sum():,} of {count(len(sets), 'gene set')} had enough genes"
        return Section(f"{self.name}: {found} in obsm['{self.prefix}_modes']; {tested}", rows)

    def caveats(self, mode: str) -> list[str]:
        """In a few words each, why a mode's activity may not be what the name of its set suggests."""
        row = self.table.loc[mode]
        found = {
            f"{'follows' if row['program_correlation'] > 0 else 'mirrors'} {row['program']}": row["program"] != mode,
            f"only marks {row['marks_type']}": row["marks_type"],
            "the set's genes go both ways": row["direction"] == "mixed",
            "most of the set's genes fall": row["direction"] == "down",
        }
        return [words for words, applies in found.items() if applies]

    def concerns(self, key: str) -> list[Concern]:
        correlations = self.tables["modes"].set_index("mode")["depth_correlation"]
        strong = correlations[correlations.abs() > _DEPTH_CORRELATION].sort_values(key=abs, ascending=False)
        return [
            Concern(
                "Modes that follow depth",
                "These go with a cell's total counts, which may be biology or may be technical.",
                [(mode, f"r = {correlation:.2f}") for mode, correlation in strong.items()],
                "modes",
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
            f"{count(len(self.table), 'mode')}.{spill} Modes that were nearly the same across cells were grouped into "
            f"{count(len(self.programs), 'program')}, each named after the mode whose set's genes moved most as one."
        )

    def exported(self) -> pd.DataFrame | None:
        return self.adata.obsm.get(f"{self.prefix}_modes")

    def score(self, name: str) -> tuple[np.ndarray, str, str]:
        caveats = "; ".join(self.caveats(name))
        return self.activity(name), "activity", f"{name} ({caveats})" if caveats else name

    @cached_property
    def table(self) -> pd.DataFrame:
        """By mode, program after program, each with its leader first. Results of any release have all the columns.

        program
            The mode that leads the group of modes which are one signal. A leader names itself.
        program_correlation
            Of the mode's activity with the leader's. It is negative for a mode that mirrors it.
        fit
            The sum of the correlations of the set's genes with the mode, over the root of their number. The mode with
            the largest, of either sign, leads.
        direction, rising_share
            `up`, `down` or `mixed`: what the set's genes do as the activity rises, by the rising ones' share of the
            absolute loadings.
        type_share, marks_type
            The share of the mode's variance beyond noise that lies between cell types, or NaN without a typing. If that
            is nearly all, the ids of the types that it only marks, joined by commas. Otherwise "".

        Programs that only mark a type come last, and otherwise the best fits come first.
        """
        table = self._described.set_index("mode")
        ranked = table.sort_values("fit", key=abs, ascending=False, kind="stable")
        leaders = ranked[ranked["program"] == ranked.index]
        leaders = leaders.sort_values("marks_type", key=lambda marks: marks != "", kind="stable")
        return ranked.iloc[np.argsort(leaders.index.get_indexer(ranked["program"]), kind="stable")]

    @cached_property
    def programs(self) -> pd.DataFrame:
        """The leaders' rows of `table`, each with the `n_modes` of its program."""
        leaders = self.table[self.table["program"] == self.table.index]
        return leaders.assign(n_modes=self.table["program"].value_counts().reindex(leaders.index))

    def by_program(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows about a `mode` each, in the order of `table`, and with what a reader must know of the mode."""
        ordered = rows.iloc[np.argsort(self.table.index.get_indexer(rows["mode"]), kind="stable")]
        return ordered.join(self.table[["program", "direction", "marks_type"]], on="mode").reset_index(drop=True)

    @cached_property
    def typing(self) -> TypingResult | None:
        """The typing that `within` referred to, or else that of the same run, or else any that the data has."""
        found = [typing for key in records_by_key(self.adata) for typing in TypingResult.all(self.adata, key).values()]
        whole = [
            one
            for one in found
            if f"{one.prefix}_best" in self.adata.obs and "types" in self.adata.uns.get(one.prefix, {})
        ]

        def closeness(typing: TypingResult) -> tuple[bool, ...]:
            is_of_run = typing.record.get("hash") == self.record.get("hash")
            is_named = self.settings.get("of") == (typing.name if is_of_run else typing.prefix)
            return is_named, is_of_run, self.prefix.startswith(typing.prefix)

        return max(whole, key=closeness, default=None)

    @cached_property
    def _described(self) -> pd.DataFrame:
        """The stored table, with what it lacks: programs if it is from release 0.1, and marks if typing came later."""
        table, loadings = self.tables["modes"], self.tables["loadings"]
        if "program" in table and (self.typing is None or table["type_share"].notna().all()):
            return table
        rows = spread_over(self.is_scored)
        activities = self.activities.iloc[rows][table["mode"]].to_numpy()
        if "program" not in table:
            table = untyped(with_programs(table, loadings, activities))
        if self.typing is None:
            return table
        calls = self.typing.obs("best").iloc[rows].to_numpy(str)
        return with_marks(table, signal_to_noise(table, loadings), activities, calls, self.typing.parents)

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
