"""Cells in named and coloured groups, and bounded samples of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results import steps
from cytokey.results.colours import category_colours
from cytokey.results.modes import Modes
from cytokey.results.records import require_cells
from cytokey.results.typing import Typing, stored_colours

MAX_GROUPS = 300
SINGLE_COLOUR = "#4c78a8"


@dataclass(frozen=True)
class Groups:
    """The groups that have cells. Types are in the order of their tree, and go by their labels."""

    codes: np.ndarray
    """Each cell's group, or -1."""

    ids: list[str]
    names: list[str]
    colours: list[str]

    column: str | None
    """The column of `obs` that they come from."""

    @classmethod
    def of(cls, adata: AnnData, column: str | None, key: str, among: np.ndarray | None = None) -> "Groups":
        """The groups in a column of `obs`: by default the confident calls, or else the annotation."""
        require_cells(adata)
        column = column or default_column(adata, key)
        values = obs_column(adata, column).astype("category").array
        codes = np.where(True if among is None else among, values.codes, -1).astype(np.intp)
        present = np.flatnonzero(np.bincount(codes + 1)[1:])
        if not 0 < len(present) <= MAX_GROUPS:
            raise DataError(
                f"obs[{column!r}] has {len(present):,} distinct values, and a plot takes 1 to {MAX_GROUPS} groups. "
                "Name a column of labels."
            )
        ids = list(map(str, values.categories[present]))
        colours = dict(zip(ids, category_colours(ids), strict=True)) | stored_colours(adata, column)
        names = dict(zip(ids, ids, strict=True))
        for step in steps(adata, "typing", key=key).values():
            if column in step.record["obs"]:
                types = Typing(step).types
                known = types[types.index.isin(ids)]
                stops_above = known.index.isin(known["parent"]) & (column != f"{step.prefix}_best")
                labels = known["name"] + np.where(stops_above, " (no subtype)", "")
                names = labels.to_dict() | {name: name for name in ids if name not in known.index}
                colours |= known["colour"].to_dict()
        position = np.full(len(values.categories) + 1, -1)
        position[present] = pd.Index(list(names)).get_indexer(ids)
        return cls(position[codes], list(names), list(names.values()), [colours[name] for name in names], column)

    @classmethod
    def of_scored(cls, modes: Modes, column: str | None, key: str) -> "Groups":
        """The groups of the cells that a modes step scored. Without types, they are its clusters, or all one group."""
        adata = modes.step.adata
        if column is None and all(step.record["do"] == "modes" for step in steps(adata, key=key).values()):
            column = f"{modes.step.prefix}_modes_cluster"
            if column not in adata.obs:
                return cls(modes.is_scored - 1, ["all"], ["all cells"], [SINGLE_COLOUR], None)
        return cls.of(adata, column, key, modes.is_scored)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.ids) + 1)[1:]

    def sample(self, size: int) -> np.ndarray:
        """About `size` cells or fewer, in ascending order. Small groups are kept whole, and large ones thinned."""
        sizes = self.sizes
        quota = size if sizes.sum() <= size else size / len(sizes)
        chances = np.append(quota / sizes, 0)[self.codes]
        return np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)

    def means(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Groups by columns: the means of `values`, which holds these rows."""
        return pd.DataFrame(values).groupby(self.codes[rows]).mean().reindex(range(len(self.ids))).to_numpy()


def default_column(adata: AnnData, key: str) -> str:
    columns = [step.prefix for step in steps(adata, "typing", key=key).values()]
    columns = columns or [f"{step.prefix}_annotation" for step in steps(adata, "annotate", key=key).values()]
    if not columns:
        raise DataError(f"The data has no cell types under {key!r}. Run a typing first, or name a column of obs.")
    if len(columns) > 1 and key not in columns:
        raise DataError(f"Several steps gave cell types. Name the column to use: {', '.join(map(repr, columns))}.")
    return key if key in columns else columns[0]


def obs_column(adata: AnnData, column: str) -> pd.Series:
    if column not in adata.obs:
        raise DataError(f"obs has no column {column!r}. {suggestion(str(column), adata.obs.columns)}")
    return adata.obs[column]


def shuffled(rows: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` of these rows in random order, so that no group is drawn on top of another."""
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)
