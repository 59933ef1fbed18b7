"""The cells of a comparison, as a typing stored them or as a column of labels has them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.engine.numerics import as_labels
from cytokey.errors import DataError
from cytokey.results.colours import category_colours, stored_colours
from cytokey.spec.base import UNKNOWN
from cytokey.spec.hierarchy import lineage
from cytokey.steps.compare.design import categories_of
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL, SPILL_TYPE, STATES

MAX_GROUPS = 500

_CELLS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Types:
    """A tree of types, numbered with parents first. The number after the last is the root's: all cells."""

    table: pd.DataFrame
    """By id: `parent`, `label`, `depth` and `colour`."""

    @cached_property
    def holds(self) -> np.ndarray:
        """Types and the root, by the same: whether the column is the row's type, or one below it."""
        ids, parents = self.table.index, self.table["parent"].to_dict()
        holds = np.eye(len(ids) + 1, dtype=bool)
        for number, type_id in enumerate(ids):
            holds[[*ids.get_indexer(lineage(type_id, parents)), -1], number] = True
        return holds

    @cached_property
    def parent(self) -> np.ndarray:
        return self.table.index.get_indexer(self.table["parent"]) % (len(self.table) + 1)

    def exclusive(self, inclusive: np.ndarray) -> np.ndarray:
        """From numbers that count a type's subtypes too, along the last axis, those that do not."""
        below = inclusive[..., :-1] @ (self.parent[:, None] == np.arange(len(self.table) + 1))
        return np.maximum(inclusive - below, 0)


@dataclass(frozen=True, eq=False)
class TypedCells:
    """All but `types` and `state_labels` is by cell."""

    types: Types

    kind: np.ndarray
    """The number of the deepest type that it more likely is than not, which may be the root; or -1 if it has none."""

    probabilities: pd.DataFrame | None = None
    states: pd.DataFrame = field(default_factory=pd.DataFrame)
    state_labels: pd.Series = field(default_factory=pd.Series)

    spill: tuple[np.ndarray, np.ndarray] | None = None
    """The share of its counts that came from neighbours, and the number of the type that gave most."""

    @classmethod
    def of_typing(cls, typing: TypingResult) -> "TypedCells":
        types = Types(typing.types[["parent", "name", "depth", "colour"]].rename(columns={"name": "label"}))
        probabilities = typing.obsm("probabilities")
        root, numbers = len(types.table), types.table.index.get_indexer(probabilities.columns)
        kind = np.concatenate([
            ((piece > 0.5) * (numbers + 1).astype(np.int16)).max(axis=1) - 1 for _, piece in _pieces(probabilities)
        ]) % (root + 1)  # fmt: skip
        kind[typing.is_outside] = -1
        cells = cls(types, kind, probabilities, spill=_spill_of(typing, types) if typing.has_spill else None)
        if typing.states is None:
            return cells
        states = typing.states.probabilities.dropna(axis=1, how="all")
        return replace(cells, states=states, state_labels=typing.uns[STATES]["label"])

    @classmethod
    def of_labels(cls, adata: AnnData, column: str) -> "TypedCells":
        labels = categories_of(adata.obs, column).remove_unused_categories()
        if not 1 <= len(labels.categories) <= MAX_GROUPS:
            raise DataError(
                f"A comparison takes 1 to {MAX_GROUPS} labels, and obs[{column!r}] has {len(labels.categories):,}. "
                "Name a column of cell types in `groups`."
            )
        names = as_labels(pd.Series(labels.categories)).to_numpy(object)
        colours = list(map(stored_colours(adata, column).get, names, category_colours(names)))
        table = pd.DataFrame({"parent": "", "label": names, "depth": 1, "colour": colours}, names)
        return cls(Types(table), labels.codes.astype(np.int16))

    def group(self, sample: np.ndarray) -> np.ndarray:
        """Each cell's sample and `kind` as one number, or -1."""
        return np.where((sample >= 0) & (self.kind >= 0), sample * len(self.types.holds) + self.kind, -1)

    def sums_by_kind(self, sample: np.ndarray, table: pd.DataFrame | None = None) -> np.ndarray:
        """Samples by kinds by the columns of a table of cells. Without one, samples by kinds: the numbers of cells."""
        shape = sample.max() + 1, len(self.types.holds)
        if table is None:
            return np.bincount(self.group(sample) + 1, minlength=np.prod(shape) + 1)[1:].reshape(shape)
        return _sums(self.group(sample), table, np.prod(shape)).reshape(*shape, table.shape[1])

    def expected_cells(self, sample: np.ndarray) -> np.ndarray:
        """Samples by types, and then the root: the sums of the probabilities."""
        cells = (self.sums_by_kind(sample) @ self.types.holds.T).astype(np.float64)
        if self.probabilities is not None:
            numbers = self.types.table.index.get_indexer(self.probabilities.columns)
            cells[:, numbers] = _sums(sample, self.probabilities, len(cells))
        return cells


def members_of(group: np.ndarray, n_groups: int) -> sp.csr_array:
    """Groups by cells, with a 1 for each member. A cell of group -1 is in none."""
    cells = np.flatnonzero(group >= 0).astype(np.int32)
    return sp.csr_array(
        (np.ones(len(cells), np.float32), (group[cells].astype(np.int32), cells)), (n_groups, len(group))
    )


def _sums(group: np.ndarray, table: pd.DataFrame, n_groups: int) -> np.ndarray:
    sums = np.zeros((n_groups, table.shape[1]))
    for rows, piece in _pieces(table):
        sums += members_of(group[rows], n_groups) @ piece
    return sums


def _pieces(table: pd.DataFrame) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(table), _CELLS_AT_ONCE):
        yield (rows := slice(start, start + _CELLS_AT_ONCE)), table.iloc[rows].to_numpy()


def _spill_of(typing: TypingResult, types: Types) -> tuple[np.ndarray, np.ndarray]:
    groups, source = typing.tables["unknown_groups"], pd.Categorical(typing.obs(SPILL_TYPE))
    numbers = {name: number for number, name in enumerate([*types.table.index, UNKNOWN])}
    numbers |= {group.group: numbers[group.parent or UNKNOWN] for group in groups.itertuples()}
    source = np.array([*(numbers.get(name, -1) for name in source.categories), -1])[source.codes]
    return np.where(source >= 0, typing.obs(SPILL).fillna(0), 0), source % len(types.holds)
