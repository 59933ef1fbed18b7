"""The normalised counts of a hierarchy's markers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.counts import Counts
from cytokey.engine.embedding import scaled_counts
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.sparse import with_data
from cytokey.spec.steps.typing_nodes import MarkersNode


@dataclass(frozen=True, eq=False)
class Markers(Fitted[sp.csr_array], kind="markers"):
    """Scores cells by markers: RNA counts scaled to the mean total, and proteins as they are."""

    counts: Counts
    features: np.ndarray
    names: tuple[str, ...]

    column_of: dict[str, int]
    """For each marker on the panel, as the hierarchy spells it."""

    matches: pd.DataFrame

    @classmethod
    def fit(cls, node: MarkersNode, context: Context, counts: Counts) -> "Markers":
        panel = context.panel
        panel.require(node.markers, what=f"the markers of {node.hierarchy!r}")
        feature_of = {name: int(f) for name, f in zip(node.markers, panel.find(node.markers), strict=True) if f >= 0}
        # Parents' markers come first, so that editing a level leaves the sums above it in their order.
        position = {feature: column for column, feature in enumerate(dict.fromkeys(feature_of.values()))}
        return cls(
            counts,
            np.array(list(position), np.intp),
            tuple(str(panel.names[feature]) for feature in position),
            {name: position[feature] for name, feature in feature_of.items()},
            panel.matches(node.markers),
        )

    @property
    def needed_features(self) -> np.ndarray:
        return self.features

    @property
    def is_protein(self) -> np.ndarray:
        return self.counts.is_protein[self.features]

    def score(self, cells: Cells) -> sp.csr_array:
        return scaled_counts(cells, self.features, self.counts.mean_total)

    def logs(self, cells: Cells) -> sp.csr_array:
        """log(1 + score)."""
        if (self, "logs") not in cells.scores:
            cells.scores[self, "logs"] = with_data(self(cells), np.log1p(self(cells).data))
        return cells.scores[self, "logs"]

    def columns(self, names: Iterable[str]) -> list[int]:
        """The distinct columns of those names that are on the panel."""
        return list(dict.fromkeys(self.column_of[name] for name in names if name in self.column_of))
