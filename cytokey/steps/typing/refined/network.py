"""The two small networks that weigh signs. scripts/fit_typing fits them, and a run only reads them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cytokey.engine import ops
from cytokey.engine.op import Op

FILE = Path(__file__).with_name("networks.json")


@dataclass(frozen=True, eq=False)
class Network:
    """Log-odds as a weighted sum of signs, plus a weighted sum of a few saturating ones."""

    names: tuple[str, ...]

    weights: np.ndarray
    """Signs by sums. The first sum is the one that does not saturate."""

    offsets: np.ndarray

    gains: np.ndarray
    """For each sum, the weight of its tanh. The first is 0."""

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Network":
        arrays = list(data["weights"].values()), data["offsets"], data["gains"]
        return cls(tuple(data["weights"]), *(np.array(values, np.float32) for values in arrays))

    def log_odds(self, signs: np.ndarray) -> np.ndarray:
        """The last axis has the signs, in the order of `names`."""
        sums = signs.reshape(-1, len(self.names)) @ self.weights + self.offsets
        return (sums[:, 0] + np.tanh(sums) @ self.gains).reshape(signs.shape[:-1])

    def as_op(self, signs: Mapping[str, Op]) -> Op:
        """`log_odds` of signs that are operations, with a value for each cell."""
        sums = ops.linear(ops.arrange(tuple(signs[name] for name in self.names)), self.weights, self.offsets)
        return ops.pick(sums, 0) + ops.linear(np.tanh(sums), self.gains)


@cache
def fitted(name: str) -> Network:
    """The network for `evidence`, or that for `verdict`."""
    return Network.from_data(json.loads(FILE.read_text(encoding="utf-8"))[name])
