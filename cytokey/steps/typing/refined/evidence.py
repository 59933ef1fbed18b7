"""Each type of a level is weighed against "none of these" by itself, and takes part only if some cells favour it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.numerics import moments
from cytokey.engine.op import Op
from cytokey.engine.sparse import dot, weighted_moments
from cytokey.engine.study import Context
from cytokey.engine.threads import map_slices
from cytokey.errors import DataError
from cytokey.steps.typing.nodes import MIN_LEVEL_CELLS, MarkerCounts, Roles
from cytokey.steps.typing.refined import network
from cytokey.steps.typing.refined.expression import CHUNK, ON_FROM, Expression, high_values
from cytokey.steps.typing.refined.gates import Gates
from cytokey.steps.typing.refined.lists import NEGATIVE_SHARE, Lists
from cytokey.steps.typing.refined.members import Members
from cytokey.steps.typing.refined.signs import signs_of_types
from cytokey.steps.typing.step import Siblings, Status

MAX_TYPES = 500

MIN_CELLS = 3
"""With fewer in a level, nothing is weighed."""

PRESENT_FROM = 0.25
"""The probability that a type must reach in two cells, or in one of a sample of up to `FEW_CELLS`."""

FEW_CELLS = 150

POPULATION_CELLS, POPULATION_SHARE = 15, 0.005
"""A weak list is never sure. Half that probability will do in this many cells, if they are this share of the sample."""

USUAL_SHARE = 0.1
"""The prior share at which the evidence stands as it is."""

PRIOR_WEIGHT = 0.5
"""Log-odds from markers stay within about 8 of zero, so a prior at full weight would overrule any of them."""

RULED_OUT = -40.0
VARIANCE_FLOOR = 0.05


@dataclass(frozen=True, eq=False)
class Evidence:
    markers: MarkerCounts
    roles: Roles
    members: Members
    lists: Lists

    scores: Op
    """Cells by types: the weighted sum of a cell's own log counts of each list, z-scored over the level's cells."""

    coefficients: pd.DataFrame

    log_odds: np.ndarray
    """Members by types: for the type, against no listed type."""

    child_lead: np.ndarray
    """Members by types: how much further a child's markers are on than the type's own."""

    status: dict[str, str]

    gates: Gates | None = None
    """What stands in for the networks, if all markers are antibodies."""

    @property
    def was_weighed(self) -> bool:
        """Whether the level had the cells and the markers to tell anything."""
        return bool((self.log_odds > RULED_OUT).any())

    @property
    def is_present(self) -> np.ndarray:
        """By type: whether it competes for cells with its markers."""
        return (np.array(list(self.status.values())) == Status.FITTED) & ~self.roles.is_default


def fit_evidence(
    context: Context,
    siblings: Siblings,
    below: tuple[Siblings, ...],
    test_presence: bool,
    markers: MarkerCounts,
    expression: Expression,
    graph: Graph,
    parent: Op,
) -> Evidence:
    """`below` has all levels under the siblings, parents first."""
    if len(siblings.types) > MAX_TYPES:
        raise DataError(
            f"Level {siblings.level!r} has {len(siblings.types):,} types, and the limit is {MAX_TYPES} in one level. "
            "Keep those of your tissue, or put them under broader types."
        )
    cells, roles = graph.landmarks.cells, Roles.of(siblings, markers)
    children = _children(siblings, below, markers, at_any_depth=expression.intensities is not None)
    members = Members.of(parent(cells))
    lists = Lists.of(expression, roles, members)
    gates = Gates.of(expression.intensities, markers, graph, roles, children) if expression.intensities else None
    if gates:
        scores, coefficients = gates.own_scores, _table(markers, roles, gates.weights, gates.weights)
    else:
        scores, coefficients = own_scores(markers, graph, members, roles, lists)
    shares = np.array([siblings.shares.get(type_id, USUAL_SHARE) for type_id in siblings.types])
    is_measured, n_inside = measured(roles, children), members.is_inside.sum()
    competes = is_measured & (shares > 0) & ~roles.is_default
    log_odds, is_present = np.full((len(members.rows), len(shares)), RULED_OUT, np.float32), np.zeros_like(competes)
    child_lead, is_absent = np.zeros_like(log_odds), _is_ruled_out(expression, markers, roles, members)
    if gates and n_inside >= MIN_CELLS:
        competes &= gates.is_measured
        log_odds[:, competes] = gates.log_odds(graph, members)[:, competes]
        is_shown, is_absent = gates.presence(graph, members)
        is_present = competes & is_shown if test_presence else competes
    elif n_inside >= MIN_CELLS and competes.any():
        signs = signs_of_types(expression, markers, graph, members, roles, lists, children, scores(cells)[members.rows])
        child_lead = signs["a child's lead"]
        priors = PRIOR_WEIGHT * np.log(shares[competes] / USUAL_SHARE)
        log_odds[:, competes] = _weighed(signs, log_odds.shape)[:, competes] + priors
        log_odds -= log_odds.clip(0) @ (roles.yields * competes).astype(np.float32)
        log_odds[:, competes] = log_odds[:, competes].clip(-30, 30)
        is_sure, is_likely = _is_favoured(log_odds[members.is_inside], roles.yields, len(cells))
        is_present = is_sure | (is_likely & ~is_absent) if test_presence else competes

    is_listed = np.array([bool(markers.columns(cell_type.index)) for cell_type in siblings.types.values()])
    status = np.select(
        [
            shares == 0,
            ~is_measured & ~is_listed,
            is_present,
            is_absent,
            np.full(len(shares), n_inside < MIN_LEVEL_CELLS),
        ],
        [Status.ABSENT, Status.NOT_ON_PANEL, Status.FITTED, Status.ABSENT, Status.TOO_FEW_CELLS],
        Status.UNTOLD,
    )
    by_id = dict(zip(siblings.types, status.tolist(), strict=True))
    return Evidence(markers, roles, members, lists, scores, coefficients, log_odds, child_lead, by_id, gates)


def _children(
    siblings: Siblings, below: tuple[Siblings, ...], markers: MarkerCounts, at_any_depth: bool
) -> list[Roles]:
    """The levels that speak for a sibling. `at_any_depth`, CD4 and CD8 do for leukocytes, if the panel lacks CD3."""
    speaks_for, children = {type_id: type_id for type_id in siblings.types}, []
    for level in below:
        if top := speaks_for.get(level.parent):
            children.append(roles := Roles.of(level._replace(parent=top), markers))
            if at_any_depth:
                is_marked = zip(level.types, roles.is_index.T, strict=True)
                speaks_for |= {type_id: top for type_id, marked in is_marked if not marked.any()}
    return children


def measured(roles: Roles, children: list[Roles]) -> np.ndarray:
    """By type: whether the panel has any marker of it, or of a child."""
    parents = {below.siblings.parent for below in children if below.is_own.any()}
    return roles.is_own.any(axis=0) | np.array([type_id in parents for type_id in roles.status])


def own_scores(
    markers: MarkerCounts, graph: Graph, members: Members, roles: Roles, lists: Lists
) -> tuple[Op, pd.DataFrame]:
    """`Evidence.scores`, and its coefficients laid out like those of the published metagenes."""
    cell_weights = members.weights * graph.landmarks.weights
    logs, weights = markers.logs(graph.landmarks.cells), lists.positive - NEGATIVE_SHARE * lists.negative
    _, variances = weighted_moments(logs, cell_weights)
    coefficients = np.zeros((len(markers.features), weights.shape[1]), np.float32)
    coefficients[roles.columns] = weights / np.sqrt(variances[roles.columns, None] + VARIANCE_FLOOR)
    means, deviations = moments(dot(logs, coefficients), cell_weights)
    # A list that no fitted cell shows still gets a scale, for the cells that the model is applied to.
    deviations = np.where(np.isfinite(deviations), np.maximum(deviations, VARIANCE_FLOOR), VARIANCE_FLOOR)
    coefficients /= deviations
    table = _table(markers, roles, coefficients[roles.columns], weights)
    return ops.linear(markers.logs, coefficients, -means / deviations), table


def _table(markers: MarkerCounts, roles: Roles, coefficients: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    type_of, row_of = np.nonzero(weights.T)
    table = {
        "level": roles.siblings.level,
        "type": np.array(list(roles.status), object)[type_of],
        "index_marker": "",
        "term": "own marker",
        "marker": markers.names[roles.columns[row_of]],
        "coefficient": coefficients[row_of, type_of],
        "weight": weights[row_of, type_of],
    }
    return pd.DataFrame(table)


def stacked(
    signs: dict[str, Any], names: tuple[str, ...], shape: tuple[int, ...], rows: slice | np.ndarray
) -> np.ndarray:
    """These rows of members, by types, by signs."""
    return np.stack([np.broadcast_to(signs[name], shape)[rows] for name in names], dtype=np.float32).transpose(1, 2, 0)


def _weighed(signs: dict[str, Any], shape: tuple[int, ...]) -> np.ndarray:
    fitted = network.fitted("evidence")
    return np.concatenate(
        map_slices(lambda rows: fitted.log_odds(stacked(signs, fitted.names, shape, rows)), shape[0], CHUNK)
    )


def favour(log_odds: np.ndarray, yields: np.ndarray) -> np.ndarray:
    """Each type's probability against "none of these", and against the siblings that do not yield to it."""
    odds = np.exp(log_odds)
    return odds / (1 + odds @ (~yields.T).astype(np.float32))


def _is_favoured(log_odds: np.ndarray, yields: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """By type: whether a few cells favour it, and whether a whole population leans to it."""
    probabilities = favour(log_odds, yields)
    n_sure, n_leaning = (np.count_nonzero(probabilities > bar, axis=0) for bar in (PRESENT_FROM, PRESENT_FROM / 2))
    return n_sure >= (2 if n_cells > FEW_CELLS else 1), n_leaning >= max(POPULATION_CELLS, POPULATION_SHARE * n_cells)


def _is_ruled_out(expression: Expression, markers: MarkerCounts, roles: Roles, members: Members) -> np.ndarray:
    """By type: whether the panel could have shown its index markers, and half of them are on nowhere in the level."""
    inside, n_index = members.rows[members.is_inside], roles.is_index.sum(axis=0)
    if len(inside) < MIN_LEVEL_CELLS or not n_index.any():
        return np.zeros(len(n_index), bool)
    columns, is_index = roles.columns[used := roles.is_index.any(axis=1)], roles.is_index[used]
    is_whole = np.array([markers.share_found(cell_type.index) == 1 for cell_type in roles.siblings.types.values()])
    gives_a_count = (expression.usual_on + ~expression.has_usual)[columns] @ is_index >= 1
    peaks = high_values(expression.levels.take(columns, axis=1)[inside], len(inside))
    n_off = (expression.on(peaks, columns) < ON_FROM) * 1 @ is_index
    return (is_whole | (n_index >= 2)) & gives_a_count & (2 * n_off >= n_index)
