"""What the last stage of any level offers to the nodes below it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Fitted

NEGLIGIBLE = 1e-3
"""A cell with less probability than this of reaching a level is not looked at there."""

MIN_LEVEL_CELLS = 10


class Status(StrEnum):
    FITTED = "fitted"
    ABSENT = "absent"
    NOT_ON_PANEL = "not on the panel"
    TOO_FEW_CELLS = "too few cells"


@dataclass(frozen=True, eq=False)
class Level(Fitted[np.ndarray]):
    """Scores joint probabilities, cells by types. What a row leaves of its parent's belongs to unlisted types."""

    status: dict[str, str]
    """By type id, in the order of the columns."""

    def metagene_scores(self, cells: Cells) -> np.ndarray:
        """Cells by types: the evidence that the probabilities start from."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """What was fitted, for the user to inspect. Tables of the same name are joined across levels."""
        raise NotImplementedError


def expected_shares(sizes: np.ndarray, given: Sequence[float | None]) -> np.ndarray:
    """Priors for types of these sizes: a share that the user gave, else a part of the rest in proportion to size.

    `sizes` may go on past `given`, with classes that are not types. A type of size 0 gets nothing.
    """
    stated = np.full(len(sizes), np.nan)
    stated[: len(given)] = [np.nan if share is None else share for share in given]
    is_free = np.isnan(stated)
    stated = np.where(is_free | (sizes == 0), 0, stated)
    shares = stated + max(1 - stated.sum(), 1e-3) * sizes * is_free / max(sizes @ is_free, 1e-30)
    return shares / max(shares.sum(), 1e-30)
