"""The tables that say why each type got its cells, or why it got none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.graph import Landmarks
from cytokey.engine.model import Output
from cytokey.engine.sampling import balanced, draw
from cytokey.engine.sparse import transposed_dot, with_data
from cytokey.engine.study import Context
from cytokey.engine.threads import parallel_map
from cytokey.results.frames import joined
from cytokey.steps.typing.nodes import FittedLevel, MarkerCounts, Roles
from cytokey.steps.typing.step import Siblings

PSEUDOCOUNT = 0.05
"""Added to both mean counts of a fold change."""

CELLS_PER_TYPE = 1000

COMMON = 0.1
"""A marker must be in this share of the cells where it should not be, to count as contradicted."""


@dataclass(frozen=True)
class Comparison:
    """Genes by groups: expression in each group against that in the cells that it is compared with."""

    detected_inside: np.ndarray
    detected_outside: np.ndarray
    mean_inside: np.ndarray
    log2_fold_change: np.ndarray

    @classmethod
    def of(cls, counts: sp.csr_array, inside: np.ndarray, outside: np.ndarray) -> "Comparison":
        """`inside` and `outside` are weights, cells by groups."""
        weights = np.hstack([inside, outside]).astype(np.float32)
        weights /= np.maximum(weights.sum(axis=0), 1e-30)
        both = with_data(counts, np.ones_like(counts.data)), counts
        detected, (within, without) = parallel_map(lambda values: np.hsplit(transposed_dot(values, weights), 2), both)
        return cls(detected[0], detected[1], within, np.log2(within + PSEUDOCOUNT) - np.log2(without + PSEUDOCOUNT))


def fit_explanation(
    context: Context, landmarks: Landmarks, markers: MarkerCounts, levels: tuple[FittedLevel, ...]
) -> Output:
    """The tables `evidence`, by type and marker, and `diagnostics`, by type.

    A type without any cell is described by its best candidates.
    """
    evidence, diagnostics = [], []
    for level in levels:
        joint = level.joint(landmarks.cells)
        described, is_called = joint > 0.5, (joint > 0.5).any(axis=0)
        for column, type_id in enumerate(level.status):
            if not is_called[column] and type_id in level.candidates:
                described[level.candidates[type_id], column] = True
        rows, stands_for = draw(balanced(described), CELLS_PER_TYPE * len(level.status), context.rng)
        members = described[rows] * (stands_for * landmarks.weights[rows])[:, None]
        counts = markers.values(landmarks.cells)[rows]
        evidence.append(_marker_table(level.roles, markers, counts, members, is_called))
        diagnostics.append(_type_table(level.roles.siblings, markers, joint[rows], members))
    return Output(tables={"evidence": joined(evidence), "diagnostics": joined(diagnostics)})


def _marker_table(
    roles: Roles, markers: MarkerCounts, counts: sp.csr_array, members: np.ndarray, is_called: np.ndarray
) -> pd.DataFrame:
    level, siblings = roles.siblings, (members @ is_called)[:, None] * (members == 0)
    compared = Comparison.of(counts, members, siblings)
    type_of, row_of = np.nonzero(((roles.is_own | roles.is_negative) & members.any(axis=0)).T)
    entry, has_siblings = (roles.columns[row_of], type_of), siblings.any(axis=0)[type_of]
    role = np.select([roles.is_index, roles.is_own], ["index", "predictor"], "negative")
    detected, folds = compared.detected_inside[entry], compared.log2_fold_change[entry] * has_siblings
    # Candidates are picked for their stray counts too, so being above the siblings is not enough.
    is_strong = (compared.mean_inside[entry] >= markers.counts.typical_gene) | markers.is_protein[entry[0]]
    is_shown = is_strong & (detected > 0) & ((folds >= 1) | ~has_siblings)
    is_contradicted = np.where(
        roles.is_own[row_of, type_of],
        (folds <= -1) & (compared.detected_outside[entry] >= COMMON),
        (folds >= 1) & (detected >= COMMON),
    )
    return pd.DataFrame(
        {
            "level": level.level,
            "type": np.array(list(level.types), object)[type_of],
            "cells": np.where(is_called, "called", "best candidates").astype(object)[type_of],
            "marker": markers.names[entry[0]],
            "role": role[row_of, type_of].astype(object),
            "detected_in_type": detected,
            "detected_in_siblings": compared.detected_outside[entry],
            "log2_fold_change": folds,
            "is_lacking": roles.is_own[row_of, type_of] & ~is_shown,
            "contradicted": is_called[type_of] & is_contradicted,
        }
    )


def _type_table(level: Siblings, markers: MarkerCounts, joint: np.ndarray, members: np.ndarray) -> pd.DataFrame:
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
