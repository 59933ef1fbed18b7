"""A fitted pipeline, which can score other cells."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cytokey.engine.cells import Depth
from cytokey.engine.op import Op
from cytokey.files import StrPath
from cytokey.spec.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Score:
    """Something that a step writes for each cell."""

    op: Op

    names: Sequence[str] | None = None
    """In `obs`, the categories that its values are the numbers of; -1 is the last. In `obsm`, its columns."""

    unless_all: bool = False
    """Whether to leave it out if it is true of every cell."""

    def __post_init__(self) -> None:
        self.op.n_users += 1

    def as_column(self, values: np.ndarray) -> np.ndarray | pd.Categorical:
        """Only the names that occur become categories."""
        if self.names is None:
            return values
        codes = values % len(self.names) if values.min(initial=0) < 0 or values.dtype == bool else values
        occurs = np.bincount(codes, minlength=len(self.names)) > 0
        renumbered = (np.cumsum(occurs) - 1).astype(np.min_scalar_type(-len(self.names)))[codes]
        return pd.Categorical.from_codes(renumbered, np.array(self.names, object)[occurs], validate=False)


@dataclass(frozen=True, eq=False)
class Output:
    """What the last node of a step gives. Keys are suffixes of the step's prefix; "" is the prefix itself."""

    obs: dict[str, Score] = field(default_factory=dict)
    obsm: dict[str, Score] = field(default_factory=dict)

    uns: dict[str, Any] = field(default_factory=dict)
    """Stored in `uns[prefix]`: tables, arrays and JSON values."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Stored in the step's record."""

    @property
    def ops(self) -> list[Op]:
        return [score.op for score in (*self.obs.values(), *self.obsm.values())]

    def __or__(self, other: "Output") -> "Output":
        return Output(*(mine | theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What a run learned: for each step, the operations that score cells. Pass it to `apply`.

    Attributes
    ----------
    pipeline
        The resolved pipeline, as JSON.
    features
        The genes and proteins of the data that it was fitted on. Operations refer to them by position.
    is_protein, mean_counts
        For each feature, its kind and its mean in the fitted cells.
    batches
        The names of the fitted batches.
    depth
        What stood in for the cells' totals, if anything did.
    outputs
        By step, what it writes.
    """

    pipeline: str
    features: tuple[str, ...]
    is_protein: np.ndarray
    mean_counts: np.ndarray
    batches: tuple[str, ...]
    depth: Depth | None
    outputs: dict[str, Output]

    @cached_property
    def document(self) -> Pipeline:
        """`pipeline`, validated."""
        return Pipeline(**json.loads(self.pipeline))

    @property
    def ops(self) -> list[Op]:
        """The operations whose values are written."""
        return list(dict.fromkeys(op for output in self.outputs.values() for op in output.ops))

    def save(self, path: StrPath, force: bool = False) -> None:
        """Write one file of JSON and arrays. It holds no counts of single cells, and no cell ids.

        Parameters
        ----------
        path
            Where to write.
        force
            Replace a file that is there.
        """
        from cytokey.engine.model_file import write_model

        write_model(self, path, force=force)

    @classmethod
    def load(cls, path: StrPath) -> "Model":
        """Read a file that `save` wrote, in this or an earlier release.

        Returns
        -------
        The model, which gives the calls that it gave when it was saved.
        """
        from cytokey.engine.model_file import read_model

        return read_model(path)

    def __repr__(self) -> str:
        return f"<cytokey model: steps {', '.join(self.outputs)}; {len(self.features):,} features>"
