"""Tells the modes that only mark a cell type from those that vary among the cells of one."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cytokey.spec.hierarchy import lineage

ONLY_MARKS = 0.75
"""The share of a mode's variance beyond noise that lies between types, from which it only marks them."""

LEAST_SIGNAL = 0.5
"""The share of a mode's variance that is taken for signal, however noisy it is."""

LEAST_GAIN = 0.1
"""A further type is named if that raises the variance which the named ones explain by this share."""


def untyped(modes: pd.DataFrame) -> pd.DataFrame:
    """The table of modes, for cells whose types are not known."""
    return modes.assign(type_share=np.nan, marks_type=np.full(len(modes), "", object))


def with_marks(
    modes: pd.DataFrame, ratios: np.ndarray, activities: np.ndarray, calls: np.ndarray, parents: Mapping[str, str]
) -> pd.DataFrame:
    """The table of modes, with what these cells' `calls` explain of them. `ratios` are those of signal to noise."""
    codes, types = pd.factorize(calls)
    if len(codes) <= len(types):
        return untyped(modes)
    sizes, centred = np.bincount(codes), activities - activities.mean(axis=0)
    sums = np.array([centred[codes == code].sum(axis=0) for code in range(len(types))])
    between = (1 / sizes) @ sums**2 / (np.einsum("ij,ij->j", centred, centred) + 1e-9)
    # Any division of the cells explains a little by chance.
    explained = 1 - (1 - between) * (len(codes) - 1) / (len(codes) - len(types))
    shares = np.clip(explained / np.maximum(1 - 1 / ratios, LEAST_SIGNAL), 0, 1)
    lineages = [lineage(name, parents) for name in types]
    # Subtypes come first, so that a parent is named only for more cells than theirs.
    branches = np.array(list(dict.fromkeys(name for names in lineages for name in reversed(names))), object)
    holds = np.array([[branch in names for names in lineages] for branch in branches])
    marks = [
        ", ".join(branches[_marked(sums[:, column], sizes, holds)]) if share >= ONLY_MARKS else ""
        for column, share in enumerate(shares)
    ]
    return modes.assign(type_share=shares, marks_type=np.array(marks, object))


def _marked(sums: np.ndarray, sizes: np.ndarray, holds: np.ndarray) -> list[int]:
    """The few branches whose cells stand furthest above the rest. `holds` is branches by types."""
    chosen, inside, best = list[int](), np.zeros(len(sizes), bool), 0.0
    while True:
        unions = holds | inside
        n_inside = unions @ sizes
        explained = np.maximum(unions @ sums, 0) ** 2 / np.maximum(n_inside * (sizes.sum() - n_inside), 1)
        if explained[branch := int(explained.argmax())] <= (1 + LEAST_GAIN) * best:
            return chosen
        chosen = [*(other for other in chosen if (holds[other] > holds[branch]).any()), branch]
        inside, best = unions[branch], explained[branch]
