"""What the engine's nodes have in common: each is fitted once, and then scores any cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.study import Study
from cytokey.markers.panel import Panel

Value = TypeVar("Value")


@dataclass(frozen=True)
class Context:
    """What a node may use while it is fitted."""

    study: Study
    panel: Panel

    rng: np.random.Generator
    """Seeded from the run's seed and the node's id."""

    samples: dict[Any, Cells]
    """Cells already fetched in this run, by the node that drew them."""


class Fitted(ABC, Generic[Value]):
    """A fitted node. Calling it on cells scores them, once however many other nodes ask.

    A subclass is a `dataclass(frozen=True, eq=False)` that names the `kind` of node that it runs, and has a classmethod
    `fit(node, context, **inputs)`, whose inputs are the fitted nodes upstream. Its fields are all that a saved model
    keeps: arrays, DataFrames, JSON values, tuples and dicts of those, other dataclasses, and fitted nodes.
    """

    kinds: ClassVar[dict[str, type["Fitted[Any]"]]] = {}
    fit: ClassVar[Callable[..., "Fitted[Any]"]]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind is not None:
            Fitted.kinds[kind] = cls

    def __call__(self, cells: Cells) -> Value:
        if self not in cells.scores:
            cells.scores[self] = self.score(cells)
        return cells.scores[self]

    @abstractmethod
    def score(self, cells: Cells) -> Value:
        """One value, or row of values, for each cell. It may not depend on which other cells are there."""

    @property
    def needed_features(self) -> np.ndarray:
        """The features that `score` reads, and that other data must have for the model to apply."""
        return np.empty(0, np.intp)

    @property
    def portable(self) -> "Fitted[Value]":
        """This node as a saved model keeps it: with any work that it put off done, and without counts."""
        return self


@dataclass(frozen=True)
class Outcome:
    """A step's results. Keys are suffixes of the step's prefix; "" is the prefix itself."""

    obs: dict[str, np.ndarray | pd.Categorical] = field(default_factory=dict)

    obsm: dict[str, tuple[np.ndarray, Sequence[str] | None]] = field(default_factory=dict)
    """Each a matrix and its column names. Without names it is stored as a plain array."""

    uns: dict[str, Any] = field(default_factory=dict)
    """Stored in `uns[prefix]`."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Stored in the step's record."""


class Output(Fitted[dict[str, np.ndarray]]):
    """The last node of a step. Its scores are gathered over all blocks, and then turned into results."""

    @abstractmethod
    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        """The step's results, from the scores of all cells. It may reuse their memory."""
