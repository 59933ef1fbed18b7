"""Cells whose counts are of two types at once."""

from typing import NamedTuple

import numpy as np

from cytokey.engine import ops
from cytokey.engine.graph import Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.steps.typing.refined.gates import HALF_SHOWN_FROM
from cytokey.steps.typing.refined.spill import TypedSpill
from cytokey.steps.typing.refined.verdict import Verdict

NOT_MIXED = "none"
MIN_TYPE_CELLS = 5
MAX_TYPE_CELLS = 2000

SHARE_OF_GAP = 0.4
"""A signature counts as shown this far along from its level in the other type to its level in its own."""

DEVIATIONS = 3.5
"""It must also lie this far above the other type's spread, and two types that are closer are a continuum."""

MIXED_FROM = 0.25
"""The share of a cell's counts that one other type must have given it."""


class _Mixture(NamedTuple):
    """One way in which cells can be of two types. Those are numbered among `names`."""

    is_mixed: Op
    first: Op
    second: Op
    names: list[str]

    is_pair: np.ndarray
    """Firsts by seconds: whether a cell can be of these two."""


def fit_mixed(context: Context, landmarks: Landmarks, levels: tuple[Verdict, ...], spill: TypedSpill | None) -> Output:
    """A flag for cells whose own counts show two siblings at once: doublets, or a segment that took in a neighbour.

    With coordinates, so is a cell that has much of one type of neighbour, and each flagged cell names its two types.
    """
    mixtures = [] if spill is None else [_spilled(spill)]
    for level in levels:
        scores, members = level.scores(landmarks.cells), level.joint(landmarks.cells) > 0.5
        bars = _bars_of_antibodies(scores, members) if level.evidence.gates else _bars(scores, members)
        if np.isfinite(bars).any():
            likeliest = ops.summarise(level.joint, "argmax")
            shows_own = ops.pick(level.scores, likeliest) > ops.lookup(bars.T, likeliest)
            beyond = level.scores - ops.lookup(bars, likeliest)
            is_mixed = ops.summarise(shows_own & (beyond > 0), "max") & (level.parent > 0.5)
            second = ops.summarise(beyond, "argmax")
            mixtures.append(_Mixture(is_mixed, likeliest, second, list(level.status), np.isfinite(bars)))
    flags = ops.arrange((ops.constant(np.False_), *(mixture.is_mixed for mixture in mixtures)))
    obs = {"mixed": Score(ops.summarise(flags, "max"))}
    return Output(obs if spill is None else obs | {"mixed_types": _pairs(mixtures, flags)})


def _spilled(spill: TypedSpill) -> _Mixture:
    borrowed = spill.model.beside_call
    is_mixed, is_pair = ops.summarise(borrowed, "max") >= MIXED_FROM, ~np.eye(len(spill.names), dtype=bool)
    return _Mixture(is_mixed, spill.kind, ops.summarise(borrowed, "argmax"), spill.names, is_pair)


def _pairs(mixtures: list[_Mixture], flags: Op) -> Score:
    """Each cell's two types, by the first of the mixtures that flags it."""
    numbers, columns = {NOT_MIXED: 0}, [ops.constant(np.int32(0))]
    for mixture in mixtures:
        table = np.zeros(mixture.is_pair.shape, np.int32)
        for first, second in np.argwhere(mixture.is_pair):
            table[first, second] = numbers.setdefault(f"{mixture.names[first]} + {mixture.names[second]}", len(numbers))
        columns.append(ops.lookup(table.ravel(), mixture.first * np.int32(len(table)) + mixture.second))
    return Score(ops.pick(ops.arrange(tuple(columns)), ops.summarise(flags, "argmax")), list(numbers))


def _bars(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Types by types: what the column's signature must reach in a cell of the row's type."""
    n_types = members.shape[1]
    centres, spreads = np.full((2, n_types, n_types), np.nan)
    for column in np.flatnonzero(members.sum(axis=0) >= MIN_TYPE_CELLS):
        own = scores[members[:, column]]
        low, centres[column], high = np.quantile(own[:: 1 + len(own) // MAX_TYPE_CELLS], [0.16, 0.5, 0.84], axis=0)
        spreads[column] = (high - low) / 2
    gaps = np.diag(centres) - centres
    is_apart = gaps > DEVIATIONS * spreads
    bars = centres + np.maximum(SHARE_OF_GAP * gaps, DEVIATIONS * spreads)
    return np.where(is_apart & is_apart.T, bars, np.inf).astype(np.float32)


def _bars_of_antibodies(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A mere trace of an antibody stands out, so a list must be on. It is noise if more others show it than its own."""
    bars = np.maximum(_bars(scores, members), HALF_SHOWN_FROM)
    n_others = ((scores > bars[members.argmax(axis=1)]) & members.any(axis=1, keepdims=True)).sum(axis=0)
    return np.where(n_others > members.sum(axis=0), np.float32(np.inf), bars)
