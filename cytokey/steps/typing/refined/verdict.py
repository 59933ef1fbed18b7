"""Whether a cell is really of the type that it is most like, and with that a level's probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytokey.engine import ops
from cytokey.engine.graph import Graph
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.steps.typing.nodes import FittedLevel, spread
from cytokey.steps.typing.refined import network
from cytokey.steps.typing.refined.classifier import Classifier
from cytokey.steps.typing.refined.defaults import with_defaults
from cytokey.steps.typing.refined.evidence import RULED_OUT, Evidence
from cytokey.steps.typing.refined.expression import Expression
from cytokey.steps.typing.refined.likeness import signs_of_calls

CALIBRATION = {-6: -6, -2: -0.12, 0.05: 0, 3: 10}
"""The network is fitted mostly on hard cases. This takes its log-odds to those of ordinary runs."""


@dataclass(frozen=True, eq=False)
class Verdict(FittedLevel):
    evidence: Evidence
    parent: Op

    @cached_property
    def candidates(self) -> dict[str, np.ndarray]:
        members, log_odds = self.evidence.members, self.evidence.log_odds
        if not self.evidence.was_weighed:
            return {}
        best = members.rows[members.best(log_odds)].T
        return {name: best[at] for at, name in enumerate(self.status) if log_odds[0, at] > RULED_OUT}

    @cached_property
    def unlisted(self) -> Op:
        """The probability of being of the level's parent type, and of none of its types."""
        return self.parent - ops.summarise(self.joint, "sum")


def parents_of(levels: tuple[Verdict, ...]) -> dict[str, str]:
    """Each fitted type's parent, in the order of the levels' columns."""
    return {type_id: level.roles.siblings.parent for level in levels for type_id in level.status}


def fit_verdict(
    context: Context,
    allow_unknown: bool,
    evidence: Evidence,
    classifier: Classifier | None,
    expression: Expression,
    graph: Graph,
    parent: Op,
) -> Verdict:
    joint = ops.constant(np.zeros(len(evidence.status), np.float32))
    if classifier is not None:
        named = parent
        if allow_unknown and evidence.gates:
            named = parent * evidence.gates.chance_of_call(
                classifier.lead, classifier.smoothed, graph, evidence.members, evidence.is_present
            )
        elif allow_unknown:
            log_odds = network.fitted("verdict").as_op(signs_of_calls(evidence, classifier, expression, graph))
            log_odds = ops.interpolate(log_odds, list(CALIBRATION), list(CALIBRATION.values()))
            named = parent / (1 + np.exp(-log_odds))
        joint = spread(classifier.smoothed * named, evidence.is_present)
    joint, status = with_defaults(joint, evidence, expression, graph, parent)
    return Verdict(evidence.roles, status, joint, evidence.scores, evidence.coefficients, evidence, parent)
