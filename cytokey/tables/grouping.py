"""What the tables share: groups of cells from a column of `obs`, and sums over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.engine.groups import members_of, sizes_of, sums_of
from cytokey.errors import DataError, suggestion
from cytokey.results import SHARED_PARAMETERS, records_by_key, steps
from cytokey.spec.arguments import describe_parameters
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.states.result import HAS_ABOVE

Table = TypeVar("Table", bound=Callable[..., Any])

MAX_GROUPS = 5000


@dataclass(frozen=True)
class Groups:
    """The groups that have cells."""

    names: pd.Index

    codes: np.ndarray
    """Each cell's position in `names`, or -1."""

    @classmethod
    def of(cls, adata: AnnData, column: str, chosen: np.ndarray | None = None, most: int = MAX_GROUPS) -> "Groups":
        if not isinstance(column, str):
            raise DataError(f"Expected the name of a column of obs, not {type(column).__name__}. Put it in obs first.")
        values = categories_of(adata, column)
        codes = values.codes.astype(np.intp) if chosen is None else np.where(chosen, values.codes, np.intp(-1))
        has_cells = sizes_of(codes, len(values.categories)) > 0
        if not has_cells.any():
            raise DataError(f"obs[{column!r}] has no value for any of the cells in question. Name another column.")
        if has_cells.sum() > most:
            raise DataError(
                f"obs[{column!r}] has {has_cells.sum():,} distinct values, and the limit is {most:,} groups. "
                "Name a column of labels."
            )
        return cls(values.categories[has_cells], np.append(np.cumsum(has_cells) - 1, -1)[codes])

    @cached_property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.codes, len(self.names))

    def members(self, rows: slice = slice(None)) -> sp.csr_array:
        """Groups by cells, with a 1 for each member."""
        return members_of(self.codes[rows], len(self.names))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Groups by the columns of `values`."""
        return sums_of(self.codes, len(self.names), values) / self.sizes[:, None]

    def against(self, other: "Groups") -> np.ndarray:
        """The cells of each of these groups in each of the others."""
        return (self.members() @ other.members().T).toarray().astype(np.int64)


def categories_of(adata: AnnData, column: str) -> pd.Categorical:
    labels = labels_of(adata, column)
    # Cluster numbers become floats where some are missing.
    return pd.Categorical(labels.convert_dtypes() if pd.api.types.is_float_dtype(labels) else labels)


def default_column(adata: AnnData, key: str) -> str:
    calling = [step for step in steps(adata, key=key).values() if step.calls_column]
    columns = [str(step.calls_column) for step in calling if step.rank == calling[0].rank]
    if not columns:
        raise DataError(f"The data has no cell types under {key!r}. Run a typing first, or name a column of obs.")
    if len(columns) > 1 and key not in columns:
        raise DataError(f"Several steps gave cell types. Name the column to use: {', '.join(map(repr, columns))}.")
    return key if key in columns else columns[0]


def labels_of(adata: AnnData, name: str) -> pd.Series:
    """A column of `obs` or, for a state, whether each cell has it."""
    if name in adata.obs:
        return adata.obs[name]
    typings = (typing for key in records_by_key(adata) for typing in TypingResult.all(adata, key).values())
    found = [typing.states for typing in typings if typing.states and name in typing.states.probabilities]
    if not found:
        raise DataError(f"obs has no {name!r}. {suggestion(name, adata.obs)}")
    if len(found) > 1:
        raise DataError(f"Several typings have the state {name!r}. Put the one that you mean in a column of obs.")
    codes = (found[0].measured(name) > HAS_ABOVE).astype(np.int8)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index([f"not {name}", name])), adata.obs_names)


def documented(table: Table) -> Table:
    columns = dict.fromkeys(("groups", "clusters", "samples", "labels", "batch", "condition"), "A column of `obs`.")
    columns["groups"] = "A column of `obs`, or a state for the cells with and without it."
    describe_parameters(table, SHARED_PARAMETERS | columns)
    return table


def long_table(rows: pd.Index, columns: pd.Index, names: tuple[str, str], **values: np.ndarray) -> pd.DataFrame:
    """One line for each cell of some matrices, which broadcast to `rows` by `columns`."""
    labels = {names[0]: np.repeat(np.asarray(rows), len(columns)), names[1]: np.tile(np.asarray(columns), len(rows))}
    shape = len(rows), len(columns)
    return pd.DataFrame(labels | {name: np.broadcast_to(matrix, shape).ravel() for name, matrix in values.items()})


def diversity(counts: np.ndarray) -> np.ndarray:
    """Each row's Shannon entropy, over the largest that so many columns allow."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return (shares * np.log(1 / np.maximum(shares, 1e-300))).sum(axis=1) / np.log(max(counts.shape[1], 2))
