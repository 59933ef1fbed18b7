"""Types without markers of their own: a parent's remainder, and those known by what they lack."""

import numpy as np

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.numerics import packed
from cytokey.engine.op import Op
from cytokey.engine.sparse import dense_rows
from cytokey.steps.typing.nodes import spread
from cytokey.steps.typing.refined.evidence import MIN_CELLS, Evidence
from cytokey.steps.typing.refined.expression import OFF_BELOW, ON_FROM, Expression
from cytokey.steps.typing.step import Status


def with_defaults(
    joint: Op, evidence: Evidence, expression: Expression, graph: Graph, parent: Op
) -> tuple[Op, dict[str, str]]:
    """What the siblings leave goes first to a type whose negative markers are off, and then to the remainder."""
    roles, members = evidence.roles, evidence.members
    types, status = roles.siblings.types, dict(evidence.status)
    # What is left says nothing while a sibling's cells may be in it unseen.
    is_told = all(status[name] in (Status.FITTED, Status.ABSENT) for name in types if types[name].index)
    for column in sorted(np.flatnonzero(roles.is_default), key=lambda column: list(types.values())[column].remainder):
        type_id, negative = list(types)[column], roles.columns[roles.is_negative[:, column]]
        if roles.siblings.shares.get(type_id) == 0:
            continue
        if types[type_id].negative and not len(negative):
            status[type_id], is_told = Status.NOT_ON_PANEL.value, False
        elif members.is_inside.sum() < MIN_CELLS:
            status[type_id] = Status.TOO_FEW_CELLS.value
        elif types[type_id].remainder and not is_told:
            status[type_id] = Status.UNTOLD.value
        else:
            status[type_id], left = Status.FITTED.value, (parent - ops.summarise(joint, "sum")).at_least(0)
            if len(negative):
                left = left * _lacks(negative, evidence, expression, graph)
            joint = joint + spread(left, np.arange(len(types)) == column)
    return joint, status


def _lacks(columns: np.ndarray, evidence: Evidence, expression: Expression, graph: Graph) -> Op:
    """The probability that all of these markers are off: an antibody in the cell, and a gene around it."""
    markers, cells = evidence.markers, graph.landmarks.cells
    if expression.intensities:
        brightest = ops.summarise(ops.arrange((expression.intensities.degrees,), columns), "max")
        return ops.interpolate(brightest, [OFF_BELOW, ON_FROM], [1, 0])
    own = ops.linear(markers.values, (np.arange(len(markers.features))[:, None] == columns).astype(np.float32))
    landmarks = packed(dense_rows(markers.values(cells), np.arange(len(cells)), columns), evidence.members.weights)
    is_protein = markers.is_protein[columns].astype(np.float32)
    levels = own * is_protein + ops.neighbour_average(graph.links, landmarks, own, 0.1) * (1 - is_protein)
    on = np.sqrt(ops.rescale(levels, expression.background[columns], (expression.peak + expression.unit)[columns]))
    return ops.interpolate(ops.summarise(on, "max"), [OFF_BELOW, ON_FROM], [1, 0])
