"""The types that have no cells, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytokey.results import Concern
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.steps.typing.step import Status

if TYPE_CHECKING:
    from cytokey.steps.typing.result import TypingResult

STANDS_OUT = 4
"""A marker score this many deviations above the fitted cells' mean."""

_FEWEST_CELLS = 5
_STATUS_ADVICE = {
    Status.NOT_IN_MODEL: (
        "Types not in the model",
        "It was fitted without them, and cannot name them. If cells here show their markers, run on this data.",
    ),
    Status.UNTOLD: (
        "Types that cannot be told",
        "No cell was given these, but the data has too little of their markers to rule them out.",
    ),
    Status.TOO_FEW_CELLS: ("Types with too few cells", "These were not fitted, and their cells stop at the parent."),
    Status.ABSENT: ("Absent types", "No cell was given these. If you expect them, check their markers."),
    Status.NOT_ON_PANEL: (
        "Types not on the panel",
        "The data lacks their markers, so their cells are unknown, stop at the parent or went to a sibling.",
    ),
}
_STATUS_CAUSES = {
    Status.FITTED: "some cells are most like it, but none surely enough",
    Status.NOT_IN_MODEL: "the model was fitted without it",
    Status.UNTOLD: "no cell favours it, and the data has too little of its markers to rule it out",
    Status.TOO_FEW_CELLS: "there were too few cells to fit it",
    Status.ABSENT: "the data has its markers, and no cells show them",
    Status.NOT_ON_PANEL: "the data lacks its markers",
}


@dataclass(frozen=True)
class Absences:
    typing: "TypingResult"

    def concerns(self, calls: pd.Series, sizes: pd.Series) -> Iterator[Concern]:
        """Given calls at some threshold, and their numbers. Of a branch without cells, only the top is named."""
        types, is_empty = self.typing.types, self.typing.with_subtypes(sizes.to_dict()) == 0
        doubtful = [one for one in self._with_status[Status.FITTED] if one in self._lacks and is_empty[one]]
        doubtful = [one for one in doubtful if self._n_likeliest[one]]
        missed = [one for one, share in self._shares.items() if share > 0 and is_empty[one]]
        details = self._shown_by_new_cells(calls) if self.typing.record.get("applied") else self._lacks
        details = details | self._ruled_out

        def concern(title: str, advice: str, ids: list[str], *, is_expected: bool = False) -> Concern:
            topmost = [one for one in ids if self.typing.parents[one] not in ids]
            topmost.sort(key=lambda one: (one in self._ruled_out, not details.get(one)))
            items = [(types["name"][one], details.get(one, "")) for one in topmost]
            return Concern(title, advice, items, "types", is_expected=is_expected)

        if any(self._shares.values()):
            yield concern(
                "Expected types without cells", "The priors give these a share, and no cell got them.", missed
            )
        doubtful = [one for one in doubtful if one not in missed]
        yield concern("Doubtful types", "Some cells are most like these, but none surely enough.", doubtful)
        for status, (title, advice) in _STATUS_ADVICE.items():
            if status == Status.NOT_IN_MODEL and not self.typing.record.get("applied"):
                continue
            ids = [one for one in self._with_status[status] if one not in missed]
            is_seen = status == Status.NOT_IN_MODEL and any(map(details.get, ids))
            yield concern(title, advice, ids, is_expected=not is_seen)

    def cause(self, type_id: str) -> str:
        """Why a type has no cells, if it has none."""
        types, parent = self.typing.types, self.typing.parents[type_id]
        status = types["status"][type_id]
        if type_id in self._ruled_out:
            return self._ruled_out[type_id]
        if parent and status == types["status"][parent] != Status.FITTED:
            return f"its parent, {types['name'][parent]}, has none either"
        if status == Status.FITTED and not self._n_likeliest[type_id]:
            return "no cell of this data is most like it"
        lacks = "" if self.typing.record.get("applied") else self._lacks.get(type_id)
        return "; ".join(filter(None, [_STATUS_CAUSES[status], lacks]))

    @cached_property
    def _with_status(self) -> dict[str, list[str]]:
        types = self.typing.types
        return {status: list(types.index[types["status"] == status]) for status in Status}

    @cached_property
    def _n_likeliest(self) -> pd.Series:
        return self.typing.with_subtypes(self.typing.total("best"))

    @cached_property
    def _shares(self) -> dict[str, float]:
        return self.typing.settings.get("priors", {}).get("shares", {})

    @cached_property
    def _ruled_out(self) -> dict[str, str]:
        return {type_id: "the priors rule it out" for type_id, share in self._shares.items() if share == 0}

    @cached_property
    def _lacks(self) -> dict[str, str]:
        """For each type that was looked for and got no cell, what its best candidates lack."""
        evidence, lacks = self.typing.tables["evidence"], {}
        if "cells" not in evidence:  # Stored results may be from before there were candidates.
            return {}
        for type_id, rows in evidence[evidence["cells"] == "best candidates"].groupby("type", observed=True):
            defining = rows[rows["role"] == "index"] if (rows["role"] == "index").any() else rows
            lacking = tuple(defining["marker"][defining["is_lacking"]])
            lacks[str(type_id)] = f"its best candidates lack {abridged(lacking, 3)}" if lacking else ""
        return lacks

    def _shown_by_new_cells(self, calls: pd.Series) -> dict[str, str]:
        """For each type: the cells that stop at its parent, and show its markers more than any sibling's."""
        parents, cells = self.typing.parents, self.typing.cells_at_hand
        sizes = {one: (calls.array[rows] == (parents[one] or UNKNOWN)).sum() for one, rows in self._showing.items()}
        return {one: f"{n:,} unnamed {cells} show its markers" for one, n in sizes.items() if n >= _FEWEST_CELLS}

    @cached_property
    def _showing(self) -> dict[str, np.ndarray]:
        showing: dict[str, np.ndarray] = {}
        for children in filter(None, self.typing.children.values()):
            scores = self.typing.obsm("metagenes")[children].to_numpy()
            rows = np.flatnonzero(scores.max(axis=1) > STANDS_OUT)
            best = scores[rows].argmax(axis=1)
            showing |= {child: rows[best == column] for column, child in enumerate(children)}
        return showing
