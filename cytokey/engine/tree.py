"""A tree of types as arrays, and the calls down it. Those need only the probabilities, so a threshold needs no fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytokey.engine.numerics import row_maxima


@dataclass(frozen=True, eq=False)
class Tree:
    """Types are numbered in the order of `parents`. The next number is `unknown`, which is also the root."""

    parents: dict[str, str]
    """Each type's parent, or "" at the root. Parents come first."""

    @cached_property
    def parent_of(self) -> np.ndarray:
        """By type, the number of its parent."""
        number = {type_id: position for position, type_id in enumerate([*self.parents, ""])}
        return np.array([number[parent] for parent in self.parents.values()])

    @cached_property
    def children(self) -> dict[int, np.ndarray]:
        return {int(parent): np.flatnonzero(self.parent_of == parent) for parent in dict.fromkeys(self.parent_of)}

    @cached_property
    def holds(self) -> np.ndarray:
        """Types and the root, by the same: whether the column is the row's type, or one below it."""
        holds = np.eye(len(self.parents) + 1, dtype=bool)
        for number, parent in enumerate(self.parent_of):
            holds[:, number] |= holds[:, parent]
        return holds

    @cached_property
    def paths(self) -> np.ndarray:
        """Depths by calls: the call, cut at that depth."""
        lineages: dict[str, list[int]] = {"": []}
        for number, (type_id, parent) in enumerate(self.parents.items()):
            lineages[type_id] = [*lineages[parent], number]
        paths = [*(lineages[type_id] for type_id in self.parents), [len(self.parents)]]
        depths = range(1, max(map(len, paths)) + 1)
        return np.array([[path[:depth][-1] for path in paths] for depth in depths], np.int16)

    def calls(self, joint: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
        """The best call, the confident call, and the latter's probability: for `unknown`, that of an unlisted type."""
        root = len(self.parents)
        best, confident = np.full((2, len(joint)), root, np.int16)
        probability = np.maximum(1 - joint[:, self.children[root]].sum(axis=1), 0)
        for parent, children in self.children.items():
            rows = np.flatnonzero(best == parent)
            shares = joint.take(rows, axis=0).take(children, axis=1)
            likeliest, top = children[shares.argmax(axis=1)], row_maxima(shares)
            best[rows[top > 0]] = likeliest[top > 0]
            passes = (top >= threshold) & (top > 0)
            confident[rows[passes]], probability[rows[passes]] = likeliest[passes], np.minimum(top[passes], 1)
        return {"best": best, "confident": confident, "probability": probability}
