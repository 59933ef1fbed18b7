"""How far each group of cells shows each marker list of the library."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import scipy.sparse as sp

from cytokey.choosing.library import Library
from cytokey.markers.panel import Panel
from cytokey.markers.specificity import worth
from cytokey.spec.lists import PROTEIN_PREFIX

PREDICTOR = 0.25
"""A predictor's claim on a gene, beside an index marker's."""

LEAST_WORTH = 0.3
"""Added to that of every marker, since someone chose it."""

SHARING = 0.25
"""A marker's weight falls with this power of the claims on it."""

DOUBT, DOUBT_OF_OWN, DOUBT_PER_MISSING = 0.2, 0.5, 0.08
"""The weight of markers that are taken to be off, so that a list with few on the panel claims less."""

DISCOUNT_OF_BEST = 0.5
"""One marker alone is often there for another reason."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Of the markers of each list. They sum to less than 1."""

    matrix: sp.csr_array
    """Lists by markers."""

    @classmethod
    def of(cls, is_index: sp.csr_array, is_listed: sp.csr_array, worths: np.ndarray, doubt: np.ndarray) -> "Weights":
        """However long a list is, its predictors weigh less than its index markers."""
        index, every = (sp.csr_array(is_in * worths) for is_in in (is_index, is_listed))
        scale = np.minimum((index.sum(axis=1) + doubt) / (every.sum(axis=1) + 1e-9), 1)
        both = index + every * scale[:, None]
        return cls(sp.csr_array(both / (both.sum(axis=1) + doubt)[:, None]))

    def scores(self, on: np.ndarray) -> np.ndarray:
        """Groups by lists: 0 for what any markers show in the group, and towards 1 if all of these are on."""
        if not self.matrix.nnz:
            return np.zeros((len(on), self.matrix.shape[0]))
        usual = on.mean(axis=1, keepdims=True)
        parts = ((on - usual) / (1 - usual + 1e-9))[:, self.matrix.indices] * self.matrix.data
        scores, is_filled = np.zeros((len(on), self.matrix.shape[0])), np.diff(self.matrix.indptr) > 0
        sums, best = (join.reduceat(parts, self.matrix.indptr[:-1][is_filled], axis=1) for join in (np.add, np.maximum))
        scores[:, is_filled] = sums - DISCOUNT_OF_BEST * best.clip(0)
        return scores.clip(0, 1)

    def agreement(self, on: np.ndarray) -> np.ndarray:
        """By list: the weighted sum of the correlations between its markers, over the groups."""
        centred = on - on.mean(axis=0)
        units = centred / (np.linalg.norm(centred, axis=0) + 1e-9)
        return np.square(self.matrix @ units.T).sum(axis=1) - self.matrix.power(2) @ np.square(units).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Lists:
    """A library's lists on one panel."""

    listed_as: dict[int, str]
    """The markers: a name for each feature. They are the genes or, if more of those are listed, the proteins."""

    whole: Weights

    own: Weights
    """These count a marker less the more other types, in the more hierarchies, list it."""

    has_index: np.ndarray
    """By list: whether the panel has any of its index markers."""

    are_antibodies: bool

    @classmethod
    def of(cls, library: Library, panel: Panel) -> "Lists":
        indexes, wholes = [index for index, _ in library.lists], [index + others for index, others in library.lists]
        found = {feature: name for name in sorted(set().union(*wholes)) for feature in panel.features([name])}
        are_antibodies = bool(2 * panel.is_protein[list(found)].sum() > len(found))
        listed_as = {feature: name for feature, name in found.items() if panel.is_protein[feature] == are_antibodies}
        is_index, is_listed = (_incidence(lists, panel)[:, list(listed_as)] for lists in (indexes, wholes))

        def is_missing(name: str) -> bool:
            is_expected = name.startswith(PROTEIN_PREFIX) == are_antibodies and panel.could_measure(name)
            return is_expected and panel.match(name).feature < 0

        missing = DOUBT_PER_MISSING * np.array([sum(map(is_missing, index)) for index in indexes])
        worths = np.array([LEAST_WORTH + worth(name) for name in listed_as.values()])
        claims = PREDICTOR * is_listed + (1 - PREDICTOR) * is_index
        unshared = 1 / np.maximum(claims.sum(axis=0), 1) ** SHARING
        own_part = np.minimum(library.homes[:, None] / np.maximum(library.uses @ claims, 1), 1)
        whole = Weights.of(is_index, is_listed, worths * unshared, DOUBT + missing)
        own = Weights.of(is_index, is_listed, worths * own_part, DOUBT_OF_OWN + missing)
        return cls(listed_as, whole, own, is_index.sum(axis=1) > 0, are_antibodies)


def _incidence(lists: list[tuple[str, ...]], panel: Panel) -> sp.csr_array:
    """Lists by features."""
    rows = [panel.features(markers) for markers in lists]
    features, starts = np.fromiter(chain.from_iterable(rows), np.intp), np.cumsum([0, *map(len, rows)])
    return sp.csr_array((np.ones(len(features)), features, starts), (len(rows), len(panel.names)))
