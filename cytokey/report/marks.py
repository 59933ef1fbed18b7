"""Sets of cells that no threshold changes: states, niches, and the cells that a step flagged."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cytokey.report.packing import Json
from cytokey.results import Concern, StepResult
from cytokey.results.colours import as_hex, column_colours
from cytokey.steps.niches.names import NICHE
from cytokey.steps.niches.result import NichesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.states.result import HAS_ABOVE
from cytokey.steps.typing.step import Status

_MOST_GENES = 8


def id_of(step: StepResult, kind: str, name: str = "") -> str:
    """What the page and its address call a thing of a step."""
    return f"{step.name}/{kind}/{name}".removesuffix("/")


@dataclass(frozen=True, eq=False)
class Mark:
    id: str
    name: str
    kind: str
    step: str
    rows: np.ndarray
    markers: list[str] = field(default_factory=list)

    more: Json = field(default_factory=dict)
    """A `colour`, a `meaning`, or the `status` of one that was not measured."""


def marks_of(step: StepResult, concerns: list[Concern]) -> Iterator[Mark]:
    if isinstance(step, TypingResult):
        yield from _states(step)
    if isinstance(step, NichesResult):
        yield from _niches(step)
    groups = step.tables.get("unknown_groups")
    genes = (
        {} if groups is None else dict(zip(groups["group"], groups["genes"].astype(str).str.split(", "), strict=True))
    )
    for name, rows in step.flagged().items():
        if len(rows):
            meaning = {"meaning": "These cells resemble each other and no listed type."} if name in genes else {}
            yield Mark(
                id_of(step, "cells", name), name, "flag", step.name, rows, genes.get(name, [])[:_MOST_GENES], meaning
            )
    for concern in concerns:
        for name, rows in concern.cells.items():
            yield Mark(id_of(step, "cells", name), name, "region", step.name, rows, more={"meaning": concern.advice})


def _states(typing: TypingResult) -> Iterator[Mark]:
    if typing.states is None:
        return
    genes = typing.tables["state_genes"]
    for state_id, state in typing.states.table.iterrows():
        rows = np.flatnonzero(typing.states.probabilities[state_id] > HAS_ABOVE)
        markers = list(genes["gene"][(genes["state"] == state_id) & (genes["role"] == "index")])[:_MOST_GENES]
        more = {"meaning": f"Cells whose probability of this state is above {HAS_ABOVE}."}
        if state["status"] != Status.FITTED:
            more = {"meaning": "The data has too few of this state's genes to measure it.", "status": state["status"]}
        yield Mark(id_of(typing, "state", state_id), state["label"], "state", typing.name, rows, markers, more)


def _niches(step: NichesResult) -> Iterator[Mark]:
    names = step.sizes.index
    colours = column_colours(step.adata, step.column, names)
    for name in names:
        more = {"colour": as_hex(colours[name]), "meaning": "A niche: cells with a like mix of types around them."}
        rows = np.flatnonzero(step.obs(NICHE) == name)
        yield Mark(id_of(step, "niche", name), name, "niche", step.name, rows, more=more)
