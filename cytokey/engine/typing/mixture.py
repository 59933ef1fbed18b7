"""The published classifier of a level: a Gaussian mixture over the metagenes of each type's anchor cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context
from cytokey.engine.sampling import draw
from cytokey.engine.threads import map_slices, parallel_map
from cytokey.engine.typing.gaussians import class_posteriors, fit_mixture
from cytokey.engine.typing.level import MIN_LEVEL_CELLS, NEGLIGIBLE, Level, Status, expected_shares
from cytokey.engine.typing.metagenes import Metagenes
from cytokey.engine.typing.roles import yields
from cytokey.engine.typing.weights import Weights
from cytokey.spec.steps.typing_nodes import MixtureNode

ANCHOR_WEIGHT = 0.1
MIN_ANCHORS = 3
ANCHORS_PER_COMPONENT = 15
MAX_ANCHORS = 1500


@dataclass(frozen=True, eq=False)
class Mixture(Level, kind="mixture"):
    """Bayes' rule over the types' mixtures, times the parent's probability."""

    metagenes: Metagenes
    parent: Weights
    coefficients: np.ndarray

    column_of: np.ndarray
    """For each component, its type's column. One past the last stands for cells of no listed type."""

    priors: np.ndarray

    @classmethod
    def fit(cls, node: MixtureNode, context: Context, metagenes: Metagenes, parent: Weights) -> "Mixture":
        sample, fitted, status = metagenes.sample, metagenes.roles.fitted, dict(metagenes.roles.status)
        eligible = sample.parent > ANCHOR_WEIGHT
        anchors = np.zeros((len(eligible), len(status) + 1), bool)
        if np.count_nonzero(sample.parent > 0.5) >= MIN_LEVEL_CELLS:
            anchors[:, :-1][:, metagenes.roles.is_fitted] = _anchors(node, metagenes) & eligible[:, None]
            # With no rival to compare it to, a lone type would take every cell.
            if len(fitted) == 1 and (len(status) == 1 or Status.NOT_ON_PANEL in status.values()):
                anchors[:, -1] = eligible & ~anchors.any(axis=1)
        anchors &= anchors.sum(axis=0) >= MIN_ANCHORS
        for column, type_id in enumerate(status):
            if type_id in fitted and not anchors[:, column].any():
                status[type_id] = Status.TOO_FEW_CELLS.value
        priors = expected_shares(sample.multiplicity @ anchors, [node.shares.get(type_id) for type_id in status])
        columns = np.flatnonzero(priors)

        def fit_type(job: tuple[int, np.random.Generator]) -> np.ndarray:
            column, rng = job
            weights = anchors[:, column] * sample.parent * sample.multiplicity
            rows, stands_for = draw(weights, MAX_ANCHORS, rng)
            points = sample.predicted[rows]
            n_components = int(np.clip(len(rows) // ANCHORS_PER_COMPONENT, 1, node.n_components))
            coefficients = fit_mixture(points, weights[rows] * stands_for, n_components, spread, rng)
            coefficients[:, 0] += np.log(priors[column])
            return coefficients

        spread = 0.25 * sample.predicted[eligible].var(axis=0) if len(columns) else np.empty(0)
        mixtures = list(parallel_map(fit_type, zip(columns.tolist(), context.rng.spawn(len(columns)), strict=True)))
        coefficients = np.concatenate(mixtures) if mixtures else np.empty((0, 0))
        column_of = np.repeat(columns, [len(mixture) for mixture in mixtures])
        return cls(status, metagenes, parent, coefficients, column_of, priors.astype(np.float32))

    def score(self, cells: Cells) -> np.ndarray:
        weights = self.parent(cells)
        joint = np.tile(self.priors[:-1], (len(cells), 1))
        if len(self.column_of):
            scores, active = self.metagenes(cells), np.flatnonzero(weights > NEGLIGIBLE)

            def classify(part: slice) -> None:
                rows = active[part]
                joint[rows] = class_posteriors(scores[rows], self.coefficients, self.column_of, len(self.priors))[
                    :, :-1
                ]

            map_slices(classify, len(active))
        joint *= weights[:, None]
        return joint

    def metagene_scores(self, cells: Cells) -> np.ndarray:
        scores = np.zeros((len(cells), len(self.status)), np.float32)
        scores[:, self.metagenes.roles.is_fitted] = self.metagenes(cells)
        return scores

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"coefficients": self.metagenes.coefficients}


def _anchors(node: MixtureNode, metagenes: Metagenes) -> np.ndarray:
    """Sampled cells by fitted types: whether the cell is a fair example of the type."""
    sample, is_fitted = metagenes.sample, metagenes.roles.is_fitted
    positive = sample.predicted > 0
    is_alone = positive.sum(axis=1, keepdims=True) == 1
    is_claimed = (sample.blended > 0).astype(np.float32) @ yields(node)[np.ix_(is_fitted, is_fitted)] > 0
    return positive & (is_alone | ((sample.observed > 0) & ~is_claimed))
