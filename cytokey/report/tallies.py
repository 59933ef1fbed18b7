"""Sums over all cells, in a form from which `counts.js` gets those of any call, part and threshold by adding up."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.report.labellings import Labelling
from cytokey.report.packing import Json
from cytokey.results.places import joint_numbers, one_of_each

ONE = 10_000
"""Fractions are summed as whole numbers of this many, so that gains and losses cancel exactly."""


@dataclass(frozen=True)
class Tally:
    """A row says what a call gains or loses in one part as the threshold rises to a value. The first has it all."""

    rows: Json

    stratum_of_cell: np.ndarray
    """A stratum is the cells of one course in one part."""

    changes: sp.csr_array
    """Rows by strata: 1 where the stratum comes to the call, and -1 where it leaves."""

    @classmethod
    def of(cls, labelling: Labelling, part_of_cell: np.ndarray) -> "Tally":
        strata = joint_numbers([part_of_cell, labelling.course_of_cell])
        a_cell = one_of_each(strata)
        calls, parts = labelling.calls[labelling.course_of_cell[a_cell]], part_of_cell[a_cell]
        stratum, threshold = np.nonzero(np.diff(calls, prepend=-1))
        leaves = threshold > 0
        signs = np.repeat([1, -1], [len(stratum), leaves.sum()])
        call = np.concatenate([calls[stratum, threshold], calls[stratum[leaves], threshold[leaves] - 1]])
        stratum, threshold = (np.concatenate([values, values[leaves]]) for values in (stratum, threshold))

        shape = calls.shape[1], len(labelling.names), parts.max() + 1
        keys, row = np.unique(np.ravel_multi_index((threshold, call, parts[stratum]), shape), return_inverse=True)
        rows = dict(zip(("threshold", "call", "part"), np.unravel_index(keys, shape), strict=True))
        return cls(rows, strata, sp.csr_array((signs, (row, stratum)), (len(keys), len(calls))))

    def count(self, cells: np.ndarray | slice) -> np.ndarray:
        return self.changes @ np.bincount(self.stratum_of_cell[cells], minlength=self.changes.shape[1])

    def add_up(self, fractions: np.ndarray) -> np.ndarray:
        return self.changes @ np.rint(ONE * np.bincount(self.stratum_of_cell, np.nan_to_num(fractions))).astype(
            np.int64
        )
