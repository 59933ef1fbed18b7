"""Counts without their spill-over, from what a typing stored. It needs no neighbours, so it serves any subset."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.profiles import own_fractions
from cytokey.results import joined_key
from cytokey.spec.base import UNKNOWN
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL, SPILL_PROFILES, SPILL_TYPE

MAIN_SOURCE = 0.7
"""The part of a cell's spill-over that goes to its named source. The rest is that of the usual cell of its type."""


def corrected_layer(typing: TypingResult) -> str:
    return joined_key(typing.prefix, "corrected")


@dataclass(frozen=True, eq=False)
class Correction:
    """The arrays are by cell, and kinds are numbered as in `profiles`."""

    profiles: np.ndarray
    """Features by kinds, and a last row for columns that are no feature."""

    own: np.ndarray
    source: np.ndarray
    share: np.ndarray

    usual: np.ndarray
    """Kinds by kinds: where the spill-over in the row's cells comes from."""

    @classmethod
    def of(cls, typing: TypingResult, features: pd.Index) -> "Correction":
        table = typing.tables[SPILL_PROFILES]
        kinds, own = table.columns, _own_kinds(typing, table.columns)
        source = pd.Categorical(typing.obs(SPILL_TYPE)).set_categories(kinds).codes
        share = np.where((own >= 0) & (source >= 0), typing.obs(SPILL).fillna(0), 0)
        usual = np.zeros((len(kinds), len(kinds)))
        np.add.at(usual, (own, source), share)
        usual /= np.maximum(usual.sum(axis=1, keepdims=True), 1e-30)
        return cls(table.reindex([*features, None], fill_value=0).to_numpy(), own, source, share, usual)

    def fractions(self, rows: slice, counts: sp.csr_array, features: np.ndarray) -> np.ndarray:
        """For each entry of these cells' counts, whose columns are `features`, the part that is the cell's own."""
        own, share = self.own[rows], self.share[rows]
        origins = MAIN_SOURCE * np.eye(len(self.usual))[self.source[rows]] + (1 - MAIN_SOURCE) * self.usual[own]
        return own_fractions(counts, own, 1 - share, origins * share[:, None], self.profiles[features])

    def counts(self, rows: slice, cells: Cells) -> sp.csr_array:
        """These cells' own counts, in the columns that they came in."""
        counts = cells.counts.astype(np.float32)
        counts.data *= self.fractions(rows, counts, cells.columns.feature_of_column)
        return counts


def _own_kinds(typing: TypingResult, kinds: pd.Index) -> np.ndarray:
    """Each cell's unknown group or else its best type, or the nearest type above that has a profile, or -1."""
    groups = typing.tables["unknown_groups"]
    parents = typing.parents | dict(zip(groups["group"], groups["parent"], strict=True))

    def kind_of(name: str) -> int:
        if name in kinds:
            return int(kinds.get_indexer([name])[0])
        return kind_of(parents[name] or UNKNOWN) if name in parents else -1

    best, group = (pd.Categorical(typing.obs(suffix)) for suffix in ("best", "unknown_group"))
    best, group = (np.array([*map(kind_of, column.categories), -1])[column.codes] for column in (best, group))
    return np.where(group >= 0, group, best)
