"""How good a marker a gene is in general, by its name alone. Only the standard library is used."""

import math
from functools import lru_cache

from cytokey.markers.symbols import key_of, meaning_of, table_row

FAINT = 50
"""In counts per million: about what a droplet needs to show a gene in a tenth of its cells."""

EVERYWHERE = 1000
"""A gene with this level in most cell types is in every droplet, and worth half."""

UNKNOWN = 1.0
"""For an antibody, or a gene of another species: that of a middling gene."""

UNPROFILED = 0.35
"""For a known gene that the profiles lack. Most studies leave out faint genes, and some such as GAPDH and MALAT1."""


SPECIFIC, MEASURABLE = 2.5, 500
"""The specificity of a good marker, and the level in counts per million at which one is worth half."""

UNKNOWN_WORTH, UNPROFILED_WORTH = 0.6, 0.15


@lru_cache(maxsize=2**16)
def specificity(name: str) -> float:
    """The log of its level in the types that express it most, over that in most others. ACTB has 0.3, CD3D 2.7."""
    if levels := _off_and_on(name):
        off, on = levels
        return math.log((on + FAINT) / (off + FAINT)) / (1 + off / EVERYWHERE)
    return UNPROFILED if meaning_of(name).genes else UNKNOWN


@lru_cache(maxsize=2**16)
def worth(name: str) -> float:
    """From 0 to 1: whether a marker is specific, and expressed well enough to be measured."""
    if levels := _off_and_on(name):
        return min(max(specificity(name), 0) / SPECIFIC * levels[1] / (levels[1] + MEASURABLE), 1)
    return UNPROFILED_WORTH if meaning_of(name).genes else UNKNOWN_WORTH


def _off_and_on(name: str) -> tuple[float, float] | None:
    for spelling in (name, *(gene.symbol for gene in meaning_of(name).genes[:1])):
        if row := table_row("usual_levels", key_of(spelling)):
            return float(row[2]), float(row[3])
    return None
