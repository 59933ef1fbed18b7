"""The cells of a comparison, as a typing stored them or as a column of labels has them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.groups import pieces_of, sizes_of, sums_of
from cytokey.engine.numerics import as_labels
from cytokey.engine.tree import Tree
from cytokey.errors import DataError
from cytokey.results.colours import column_colours
from cytokey.spec.base import UNKNOWN
from cytokey.steps.compare.design import categories_of
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL, SPILL_TYPE, STATES

MAX_GROUPS = 500


@dataclass(frozen=True, eq=False)
class Types:
    """A tree of types, numbered with parents first. The number after the last is the root's: all cells."""

    table: pd.DataFrame
    """By id: `parent`, `label`, `depth` and `colour`."""

    @property
    def root(self) -> str:
        """What stands for all cells in the place of a type's id."""
        return next(name for n in count() if (name := "all" + "_" * n) not in self.table.index)

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self.table["parent"].to_dict())

    @property
    def holds(self) -> np.ndarray:
        return self._tree.holds

    @property
    def parent(self) -> np.ndarray:
        return self._tree.parent_of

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
            ((piece > 0.5) * (numbers + 1).astype(np.int16)).max(axis=1) - 1 for _, piece in pieces_of(probabilities)
        ]) % (root + 1)  # fmt: skip
        kind[typing.is_outside | probabilities.iloc[:, 0].isna().to_numpy()] = -1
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
        colours = list(column_colours(adata, column, names).values())
        table = pd.DataFrame({"parent": "", "label": names, "depth": 1, "colour": colours}, names)
        return cls(Types(table), labels.codes.astype(np.int16))

    def group(self, sample: np.ndarray) -> np.ndarray:
        """Each cell's sample and `kind` as one number, or -1."""
        return np.where((sample >= 0) & (self.kind >= 0), sample * len(self.types.holds) + self.kind, -1)

    def sums_by_kind(self, sample: np.ndarray, table: pd.DataFrame | None = None) -> np.ndarray:
        """Samples by kinds by the columns of a table of cells. Without one, samples by kinds: the numbers of cells."""
        shape = sample.max() + 1, len(self.types.holds)
        if table is None:
            return sizes_of(self.group(sample), np.prod(shape)).reshape(shape)
        return sums_of(self.group(sample), np.prod(shape), table, np.float32).reshape(*shape, table.shape[1])

    def expected_cells(self, sample: np.ndarray) -> np.ndarray:
        """Samples by types, and then the root: the sums of the probabilities."""
        cells = (self.sums_by_kind(sample) @ self.types.holds.T).astype(np.float64)
        if self.probabilities is not None:
            numbers = self.types.table.index.get_indexer(self.probabilities.columns)
            cells[:, numbers] = sums_of(sample, len(cells), self.probabilities, np.float32)
        return cells


def _spill_of(typing: TypingResult, types: Types) -> tuple[np.ndarray, np.ndarray]:
    groups, source = typing.tables["unknown_groups"], pd.Categorical(typing.obs(SPILL_TYPE))
    numbers = {name: number for number, name in enumerate([*types.table.index, UNKNOWN])}
    numbers |= {group.group: numbers[group.parent or UNKNOWN] for group in groups.itertuples()}
    source = np.array([*(numbers.get(name, -1) for name in source.categories), -1])[source.codes]
    return np.where(source >= 0, typing.obs(SPILL).fillna(0), 0), source % len(types.holds)
