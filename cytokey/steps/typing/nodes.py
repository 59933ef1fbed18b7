"""The nodes that both methods share: the markers' counts, what a level gives, and the calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.counts import Counts
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.engine.tree import Tree
from cytokey.markers.panel import features_by_marker, foreign_markers
from cytokey.markers.spares import spares_needed
from cytokey.results.frames import joined
from cytokey.spec.base import UNKNOWN
from cytokey.spec.lists import CellType
from cytokey.steps.typing.step import Siblings, Status

NEGLIGIBLE = 1e-3
"""A cell with less probability than this of reaching a level is not looked at there."""

MIN_LEVEL_CELLS = 10


@dataclass(frozen=True, eq=False)
class MarkerCounts:
    """Every marker of a hierarchy, read once for all its levels."""

    counts: Counts
    features: np.ndarray
    names: np.ndarray

    column_of: dict[str, int]
    """For each marker on the panel, as the hierarchy spells it: its first column."""

    spares: dict[str, tuple[str, ...]]
    """By type: the spare predictors that it needs on this panel."""

    matches: pd.DataFrame

    values: Op
    """Cells by markers: RNA counts scaled to the mean total, and proteins as they are."""

    logs: Op

    @property
    def is_protein(self) -> np.ndarray:
        return self.counts.is_protein[self.features]

    def columns(self, names: Iterable[str], unless: Iterable[str] = ()) -> list[int]:
        """The distinct columns of those names that are on the panel. A name of several genes leaves out `unless`."""
        barred = set(self.columns(unless)) if unless else set()
        groups = [self._columns_of.get(name, []) for name in names]
        return list(dict.fromkeys(one for group in groups for one in group if len(group) == 1 or one not in barred))

    def share_found(self, names: Iterable[str]) -> float:
        """The share of these markers that the panel has. Those meant for the other species do not count."""
        found = [name in self.column_of for name in names if name not in self._foreign]
        return sum(found) / max(len(found), 1)

    @cached_property
    def _columns_of(self) -> dict[str, list[int]]:
        column = {name: position for position, name in enumerate(self.names)}
        return {name: [column[one] for one in found] for name, found in features_by_marker(self.matches).items()}

    @cached_property
    def _foreign(self) -> set[str]:
        return foreign_markers(self.matches)


@dataclass(frozen=True, eq=False)
class Roles:
    """The matrices have a row for each of `columns`, and a column for each type."""

    siblings: Siblings

    status: dict[str, str]
    """What the panel and the priors alone say of each type."""

    columns: np.ndarray
    """The columns of `MarkerCounts` that the level uses."""

    is_index: np.ndarray

    is_own: np.ndarray
    """Index markers and predictors."""

    is_negative: np.ndarray

    is_seen: np.ndarray
    """By row: whether any cell has a count."""

    @classmethod
    def of(cls, siblings: Siblings, markers: MarkerCounts) -> "Roles":
        is_index, is_own, is_negative = np.zeros((3, len(markers.features), len(siblings.types)), bool)
        is_seen = markers.counts.sums[-1, markers.features] != 0
        status = {}
        for column, (type_id, cell_type) in enumerate(siblings.types.items()):
            inherited = set(siblings.inherited.get(type_id, ()))
            index, predictors = (
                markers.columns([gene for gene in genes if gene not in inherited], cell_type.negative)
                for genes in (cell_type.index, cell_type.predictors + markers.spares.get(type_id, ()))
            )
            is_index[index, column] = is_own[index + predictors, column] = True
            is_negative[markers.columns(cell_type.negative), column] = True
            if siblings.shares.get(type_id) == 0 or (index and not is_seen[index].any()):
                status[type_id] = Status.ABSENT.value
            else:
                status[type_id] = (Status.FITTED if index else Status.NOT_ON_PANEL).value
        used = np.flatnonzero((is_own | is_negative).any(axis=1))
        return cls(siblings, status, used, is_index[used], is_own[used], (is_negative & ~is_own)[used], is_seen[used])

    def has(self, status: Status) -> np.ndarray:
        """By type."""
        return np.array(list(self.status.values())) == status

    @property
    def is_fitted(self) -> np.ndarray:
        return self.has(Status.FITTED)

    @property
    def is_default(self) -> np.ndarray:
        """By type: whether it has no positive markers, and takes what its siblings leave."""
        return np.array([not cell_type.index for cell_type in self.siblings.types.values()])

    @property
    def fitted(self) -> list[str]:
        return [type_id for type_id, status in self.status.items() if status == Status.FITTED]

    @property
    def yields(self) -> np.ndarray:
        """Types by types: whether the column's type yields to the row's."""
        types = self.siblings.types
        return np.array([[rival in own.yields_to for own in types.values()] for rival in types], bool)


@dataclass(frozen=True, eq=False)
class FittedLevel:
    """What the last stage of any level offers to the nodes below it."""

    roles: Roles

    status: dict[str, str]
    """By type id, in the order of the columns."""

    joint: Op
    """Cells by types: joint probabilities. What a row leaves of its parent's belongs to unlisted types."""

    scores: Op
    """Cells by types: the evidence that the probabilities start from."""

    coefficients: pd.DataFrame

    @property
    def candidates(self) -> dict[str, np.ndarray]:
        """For each type that was looked for, the few landmarks that are most like it."""
        return {}


def fit_markers(
    context: Context, hierarchy: str, names: tuple[str, ...], with_spares: dict[str, CellType], counts: Counts
) -> MarkerCounts:
    panel = context.panel
    spares = {type_id: spares_needed(cell_type, panel) for type_id, cell_type in with_spares.items()}
    names = tuple(dict.fromkeys(chain(names, *spares.values())))
    panel.require(names, what=f"the markers of {hierarchy!r}")
    feature_of = {name: int(feature) for name, feature in zip(names, panel.find(names), strict=True) if feature >= 0}
    # Parents' markers come first, so that editing a level leaves the sums above it in their order.
    position = {feature: column for column, feature in enumerate(panel.features(names))}
    features, column_of = np.array(list(position), np.intp), {name: position[f] for name, f in feature_of.items()}
    values = ops.select(features, counts.mean_total)
    found = np.asarray(panel.names[features], object)
    return MarkerCounts(counts, features, found, column_of, spares, panel.matches(names), values, np.log1p(values))


def fit_membership(context: Context, types: tuple[str, ...], levels: tuple[FittedLevel, ...]) -> Op:
    """The probability of being any of some types, none of which lies below another."""
    chosen = np.flatnonzero([type_id in types for level in levels for type_id in level.status])
    return ops.summarise(ops.arrange(tuple(level.joint for level in levels), chosen), "sum").at_most(1)


def fit_calls(
    context: Context,
    threshold: float,
    levels: tuple[FittedLevel, ...],
    markers: MarkerCounts,
    remarks: tuple[Output, ...],
) -> Output:
    """Joins the levels, makes the calls and gathers the tables."""
    siblings = [level.roles.siblings for level in levels]
    parents = {type_id: level.parent for level in siblings for type_id in level.types}
    cell_types = {type_id: cell_type for level in siblings for type_id, cell_type in level.types.items()}
    status = {type_id: status for level in levels for type_id, status in level.status.items()}
    for type_id, parent in parents.items():
        if parent and status[parent] != Status.FITTED and status[type_id] != Status.NOT_ON_PANEL:
            status[type_id] = status[parent]
    types = {
        "parent": parents,
        "label": {type_id: cell_type.label or type_id for type_id, cell_type in cell_types.items()},
        "ontology": {type_id: cell_type.ontology or "" for type_id, cell_type in cell_types.items()},
        "status": status,
    }
    joint = ops.arrange(tuple(level.joint for level in levels))
    scores = ops.arrange(tuple(level.scores for level in levels))
    output = Output(
        call_columns(joint, parents, threshold),
        {"probabilities": Score(joint, list(parents)), "metagenes": Score(scores, list(parents))},
        {"types": pd.DataFrame(types), "threshold": threshold},
        {"coefficients": joined([level.coefficients for level in levels]), "matches": markers.matches},
    )
    for remark in remarks:
        output |= remark
    return output


def call_columns(joint: Op, parents: dict[str, str], threshold: float) -> dict[str, Score]:
    """The calls as columns of `obs`, by suffix."""
    calls, names = ops.descend(joint, parents, threshold), [*parents, UNKNOWN]
    confident, paths = ops.pick(calls, "confident"), enumerate(Tree(parents).paths, 1)
    return {
        "": Score(confident, names),
        "probability": Score(ops.pick(calls, "probability")),
        "best": Score(ops.pick(calls, "best"), names),
        **{f"depth{depth}": Score(ops.lookup(path, confident), names) for depth, path in paths},
    }


def spread(values: Op, has_column: np.ndarray) -> Op:
    """A column for every type, from values with one for some. The others have zeros."""
    return values if has_column.all() else ops.arrange((values,), np.where(has_column, np.cumsum(has_column) - 1, -1))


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
