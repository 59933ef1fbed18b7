"""What a step calls each cell, at every threshold that a page offers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from cytokey.engine.tree import Tree
from cytokey.results import OUTSIDE, StepResult
from cytokey.results.places import joint_numbers, one_of_each
from cytokey.spec.base import UNKNOWN
from cytokey.steps.typing.result import TypingResult

THRESHOLDS = (*np.arange(21) / 20, 0.99)


@dataclass(frozen=True, eq=False)
class Labelling:
    """Cells that have the same call at every threshold are of one course. There are few, however many cells."""

    step: StepResult

    names: list[str]
    """The calls that there can be."""

    course_of_cell: np.ndarray

    calls: np.ndarray
    """Courses by thresholds: positions in `names`."""

    thresholds: list[float] = field(default_factory=list)
    """Empty for labels that have none."""

    saved: int = 0
    """The position of the result's own threshold."""

    probabilities: list[np.ndarray] = field(default_factory=list)
    """For each depth, each cell's probability of the type there on its likeliest path."""

    @classmethod
    def of_labels(cls, step: StepResult, labels: pd.Series) -> "Labelling":
        codes, names = pd.factorize(labels, use_na_sentinel=False)
        return cls(step, list(map(str, names)), codes, np.arange(len(names))[:, None])

    @classmethod
    def of_typing(cls, typing: TypingResult) -> "Labelling":
        typing.require_own_calls()
        tree, names = Tree(typing.parents), [*typing.parents, UNKNOWN, OUTSIDE]
        thresholds = np.union1d(THRESHOLDS, [typing.threshold])
        joint = typing.obsm("probabilities")[list(typing.parents)].to_numpy()
        best = typing.obs("best").astype("category").cat.set_categories(names[:-1]).fillna(UNKNOWN).cat.codes.to_numpy()
        on_path = [joint[np.arange(len(joint)), path.clip(max=joint.shape[1] - 1)[best]] for path in tree.paths]
        n_passed = (np.searchsorted(thresholds.astype(joint.dtype), values, side="right") for values in on_path)
        courses = joint_numbers([best, typing.is_outside, *n_passed])

        a_cell = one_of_each(courses)
        calls = np.column_stack(
            [tree.calls(joint[a_cell], threshold)["confident"] for threshold in thresholds.tolist()]
        )
        calls[typing.is_outside[a_cell, None] & (calls == names.index(UNKNOWN))] = names.index(OUTSIDE)
        saved = int(np.searchsorted(thresholds, typing.threshold))
        return cls(typing, names, courses, calls, thresholds.tolist(), saved, on_path)

    def at(self, threshold: int) -> pd.Series:
        """Each cell's call at the threshold with this position."""
        codes = self.calls[:, threshold].take(self.course_of_cell)
        return pd.Series(pd.Categorical.from_codes(codes, self.names, validate=False))

    def cells_of_calls(self) -> Iterator[np.ndarray]:
        calls = self.at(self.saved)
        yield from calls.groupby(calls, observed=True).indices.values()

    @cached_property
    def n_edited(self) -> int:
        """The cells whose stored call is not the one that their probabilities give."""
        return int((self.at(self.saved).array != cast(TypingResult, self.step).calls.array).sum())

    @cached_property
    def ever_called(self) -> set[str]:
        return {self.names[call] for call in np.unique(self.calls)}
