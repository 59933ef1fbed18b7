"""Tables that show whether to believe each type: its markers in its cells, and how sure its calls are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.landmarks import Landmarks
from cytokey.engine.sampling import balanced, draw
from cytokey.engine.typing.comparison import Comparison, joined
from cytokey.engine.typing.level import Level
from cytokey.engine.typing.markers import Markers
from cytokey.engine.typing.roles import Roles
from cytokey.spec.steps.typing_nodes import EvidenceNode, LevelNode

CELLS_PER_TYPE = 1000


@dataclass(frozen=True, eq=False)
class Evidence(Output, kind="evidence"):
    """The tables `evidence`, by type and marker, and `diagnostics`, by type."""

    tables: dict[str, pd.DataFrame]

    @classmethod
    def fit(
        cls, node: EvidenceNode, context: Context, landmarks: Landmarks, markers: Markers, levels: tuple[Level, ...]
    ) -> "Evidence":
        cells, evidence, diagnostics = landmarks.cells(context), [], []
        for settings, level in zip(node.levels, levels, strict=True):
            joint = level(cells)
            passes = joint > 0.5
            rows, stands_for = draw(balanced(passes), CELLS_PER_TYPE * len(settings.types), context.rng)
            members = passes[rows] * (stands_for * landmarks.weights[rows])[:, None]
            evidence.append(_marker_table(settings, markers, markers(cells)[rows], members))
            diagnostics.append(_type_table(settings, markers, joint[rows], members))
        return cls({"evidence": joined(evidence), "diagnostics": joined(diagnostics)})

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        return {}

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        return Outcome(tables=self.tables)


def _marker_table(level: LevelNode, markers: Markers, counts: sp.csr_array, members: np.ndarray) -> pd.DataFrame:
    roles, siblings = Roles.of(level, markers), members.sum(axis=1, keepdims=True) - members
    compared = Comparison.of(counts, members, siblings)
    type_of, row_of = np.nonzero(((roles.is_own | roles.is_negative) & members.any(axis=0)).T)
    entry, has_siblings = (roles.columns[row_of], type_of), siblings.any(axis=0)[type_of]
    role = np.select([roles.is_index, roles.is_own], ["index", "predictor"], "negative")
    return pd.DataFrame(
        {
            "level": level.level,
            "type": np.array(list(level.types), object)[type_of],
            "marker": np.array(markers.names, object)[entry[0]],
            "role": role[row_of, type_of].astype(object),
            "detected_in_type": compared.detected_inside[entry],
            "detected_in_siblings": compared.detected_outside[entry],
            "log2_fold_change": compared.log2_fold_change[entry] * has_siblings,
        }
    )


def _type_table(level: LevelNode, markers: Markers, joint: np.ndarray, members: np.ndarray) -> pd.DataFrame:
    probabilities = members.T @ joint / np.maximum(members.sum(axis=0), 1e-30)[:, None]
    rivals = probabilities * (1 - np.eye(len(probabilities)))
    has_rival = rivals.max(axis=1) > 1e-3
    return pd.DataFrame(
        {
            "type": list(level.types),
            "n_index_markers": [len(cell_type.index) for cell_type in level.types.values()],
            "n_index_found": [sum(gene in markers.column_of for gene in t.index) for t in level.types.values()],
            "mean_probability": np.diag(probabilities),
            "closest_rival": np.where(has_rival, np.array(list(level.types), object)[rivals.argmax(axis=1)], ""),
            "rival_probability": rivals.max(axis=1),
        }
    )
