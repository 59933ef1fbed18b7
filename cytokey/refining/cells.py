"""A typing's cells in groups: one for each call, and one for each of its unknown groups."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytokey.data import Dataset
from cytokey.refining.profiles import MIN_CELLS, Profiles
from cytokey.spec.base import UNKNOWN
from cytokey.spec.hierarchy import lineage
from cytokey.steps.typing.result import TypingResult


class Unexplained(NamedTuple):
    """Cells that are of a level's parent, and of none of its types."""

    group: str
    """The run's unknown group, or "" for the cells that are in none."""

    population: list[int]


@dataclass(frozen=True)
class CellsByCall:
    typing: TypingResult
    profiles: Profiles

    groups: pd.DataFrame
    """For each group of `profiles`: the `call` at which its cells stop, or "" at the root, and its unknown `group`."""

    @classmethod
    def of(cls, typing: TypingResult, data: Dataset) -> "CellsByCall":
        call, group = typing.obs().to_numpy(object), np.full(data.adata.n_obs, "", object)
        for found in typing.tables.get("unknown_groups", pd.DataFrame()).itertuples():
            is_member = (typing.obs("unknown_group") == found.group).to_numpy()
            call, group[is_member] = np.where(is_member, found.parent, call), found.group
        # Without even a best call, a cell is empty or was not looked at.
        is_used = ((typing.obs("best") != UNKNOWN).to_numpy() | (group != "")) & pd.notna(call)
        cells = pd.DataFrame({"call": np.where(call == UNKNOWN, "", call), "group": group})
        grouped, group_of_cell = cells[is_used].groupby(["call", "group"]), np.full(len(cells), -1)
        group_of_cell[is_used] = grouped.ngroup()
        groups = grouped.size().index.to_frame(index=False)
        return cls(typing, Profiles.of(data, group_of_cell, len(groups)), groups)

    def of_type(self, type_id: str) -> list[int]:
        """Its population, subtypes included. That of "" is all cells."""
        return np.flatnonzero(self.groups["call"].isin(self.typing.family(type_id))).tolist()

    def of_types(self, type_ids: list[str]) -> dict[str, list[int]]:
        """The populations that have enough cells to say anything."""
        return {one: rows for one in type_ids if self.profiles.size(rows := self.of_type(one)) >= MIN_CELLS}

    def unexplained(self, parent: str) -> list[Unexplained]:
        """The largest group first, and the cells in none last."""
        found = [Unexplained(name, [row]) for row, name in self.groups["group"][self.groups["call"] == parent].items()]
        found.sort(key=lambda one: (not one.group, -self.profiles.size(one.population)))
        return [one for one in found if self.profiles.size(one.population) >= MIN_CELLS]

    def lineage(self, type_id: str) -> list[str]:
        """A type, those above it, and "" for the root."""
        return [*reversed(lineage(type_id, self.typing.parents)), ""]
