"""The states of a typing, as a run stored them. Counts are of the cells now in the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytokey.results import Concern, SummaryLine, Tally
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.steps.typing.states.thresholds import HIGHEST
from cytokey.steps.typing.step import STATES, Status, not_measured

if TYPE_CHECKING:
    from cytokey.steps.typing.result import TypingResult

HAS_ABOVE = 0.5
"""The probability above which a cell is counted as having a state."""

_MOST_STATES = 10
_NOTABLE_CELLS, _NOTABLE_THRESHOLD = 20, 2 * HIGHEST


@dataclass(frozen=True)
class StoredStates:
    typing: "TypingResult"

    @property
    def probabilities(self) -> pd.DataFrame:
        return self.typing.obsm(STATES)

    def tallies(self) -> dict[str, Callable[[], Tally]]:
        """The cells that have each state: in all, and by call."""

        def by_call(state_id: str) -> Tally:
            return self.typing.obs()[self.probabilities[state_id].to_numpy() > HAS_ABOVE].value_counts().to_dict()

        by_state = {f"{STATES}/{state_id}": partial(by_call, state_id) for state_id in self.probabilities}
        return {STATES: lambda: (self.probabilities > HAS_ABOVE).sum().to_dict(), **by_state}

    @cached_property
    def table(self) -> pd.DataFrame:
        """By state: `label`, `within`, `status` and `n_cells`, which is NaN for one that was not measured."""
        is_measured = self.probabilities.notna().any()
        status = is_measured.map({True: Status.FITTED.value, False: Status.NOT_ON_PANEL.value})
        n_cells = pd.Series(self.typing.total(STATES), dtype=float).where(is_measured)
        return self.typing.uns[STATES].assign(status=status, n_cells=n_cells)

    @cached_property
    def by_type(self) -> pd.DataFrame:
        """Types, and then `unknown`, by states: the cells that have the state and are called the type or a subtype."""
        typing = self.typing
        counts = {one: typing.with_subtypes(typing.total(f"{STATES}/{one}")) for one in self.probabilities}
        return pd.DataFrame(counts) + 0 * self.table["n_cells"]  # NaN stays NaN.

    def measured(self, state_id: str) -> np.ndarray:
        """One state's probabilities."""
        if self.table["status"][state_id] != Status.FITTED:
            raise not_measured(state_id)
        return self.probabilities[state_id].to_numpy()

    def summary(self) -> list[SummaryLine]:
        sizes, names = self.table["n_cells"], self.typing.types["name"]
        found = sizes[sizes > 0].sort_values(ascending=False, kind="stable")
        rows = [SummaryLine("States", remark=f"in obsm['{self.typing.prefix}_{STATES}']")]
        for state_id, n_cells in found[:_MOST_STATES].items():
            # Subtypes come after their parents, so the last is the narrowest.
            holders = self.by_type.index[self.by_type[state_id] > n_cells / 2]
            remark = f"mostly {names.get(holders[-1], UNKNOWN)}" if len(holders) else "across types"
            rows.append(SummaryLine(self.table["label"][state_id], self.typing.size(int(n_cells)), remark, 1))
        others = {
            "in fewer cells": found.index[_MOST_STATES:],
            "in no cell": sizes.index[sizes == 0],
            Status.NOT_ON_PANEL.value: sizes.index[sizes.isna()],
        }
        return rows + [
            SummaryLine(f"{what}:", remark=abridged(tuple(ids)), indent=1) for what, ids in others.items() if len(ids)
        ]

    def concern(self, sizes: pd.Series) -> Concern:
        """`sizes` is the number of cells with each call."""
        thresholds = self.typing.tables["state_thresholds"]
        is_raised = thresholds[thresholds.index.isin(sizes.index[sizes >= _NOTABLE_CELLS])] > _NOTABLE_THRESHOLD
        names, labels = self.typing.types["name"], self.table["label"]
        return Concern(
            "States taken for traits",
            "Nearly all cells of these types have the state's genes on, so only those that stand out were given it. "
            "If the whole type may be in the state, look at the genes themselves.",
            [
                (labels[state_id], f"its genes are on throughout {abridged(tuple(names.get(t, t) for t in types), 3)}")
                for state_id, column in is_raised.items()
                if len(types := column.index[column])
            ],
            "states",
        )

    def methods(self) -> str:
        labels = self.table["label"][self.table["status"] == Status.FITTED]
        return (
            f" States ({', '.join(labels)}) were scored by the pooled counts of their genes, relative to those genes' "
            "usual levels across cell types, and judged against the resting cells of each type."
        ) * bool(len(labels))
