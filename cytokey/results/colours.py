"""One colour for each type. It follows from the hierarchy alone, so a type keeps it from one data set to the next."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np
from anndata import AnnData

from cytokey.errors import DataError, needing_extra
from cytokey.results import records_by_key
from cytokey.spec.base import UNKNOWN

GREY = "#c4c4c4"
OUTSIDE_COLOUR = "#8c8c8c"
NO_CALL = (UNKNOWN, "unassigned", "none")

_LIGHTNESS, _CHROMA = (0.44, 0.87), (0.12, 0.22)
"""In Oklab: colours that show on white and on black, and are neither grey nor glaring."""

_SHADE = 0.5
"""What lightness counts for beside hue, in dots and in full colour."""

_VISION_WEIGHTS = (30, 1, 1)
"""Colours lie closer together for the colour-blind, who would otherwise decide alone."""

_N_ROUNDS = 4

# Ottosson's Oklab, in which equal steps look about equal.
_RGB_TO_CONES = np.array([[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]])
_CONES_TO_LAB = np.array([[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]])

# Linear RGB as most people see it, and as those without red or without green cones do, by Machado's model.
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.15229, 1.05258, -0.20487], [0.11450, 0.78628, 0.09922], [-0.00388, -0.04812, 1.05200]],
        [[0.36732, 0.86065, -0.22797], [0.28009, 0.67250, 0.04741], [-0.01182, 0.04294, 0.96888]],
    ]
)


def children_of(parents: Mapping[str, str]) -> dict[str, list[str]]:
    """The types right below each type, and below "", the root."""
    children: dict[str, list[str]] = {type_id: [] for type_id in ("", *parents)}
    for type_id, parent in parents.items():
        children[parent].append(type_id)
    return children


def type_colours(parents: Mapping[str, str]) -> dict[str, str]:
    """Colours as far apart as can be, for the colour-blind too. Relatives, which mingle most, lie furthest apart.

    Each type in turn takes the colour that the others crowd least. Parents come first in `parents`.
    """
    return dict(_type_colours(tuple(parents.items())))


@lru_cache(64)
def _type_colours(tree: tuple[tuple[str, str], ...]) -> dict[str, str]:
    parents, colours = dict(tree), _candidates()[0]
    weights = _weights(parents)
    crowding = {family: np.zeros(len(colours)) for family in ("", *parents.values())} | {"": _crowding(GREY)}
    chosen: dict[str, int] = {}
    is_free = np.ones(len(colours), bool)

    def weigh_in(type_id: str, sign: int) -> None:
        for family, weight in weights[type_id].items():
            crowding[family] = crowding[family] + sign * weight * _crowding(colours[chosen[type_id]])
        is_free[chosen[type_id]] = sign < 0

    for type_id in [*parents] * _N_ROUNDS:
        if type_id in chosen:
            weigh_in(type_id, -1)
        felt = sum(weight * crowding[family] for family, weight in weights[type_id].items())
        chosen[type_id] = int(np.where(is_free | ~is_free.any(), felt, np.inf).argmin())
        weigh_in(type_id, 1)
    return {type_id: colours[number] for type_id, number in chosen.items()}


def category_colours(names: Iterable[str], known: Mapping[str, str] | None = None) -> list[str]:
    """Colours for the categories of a column: those of the `known` types if it holds only such, else new ones."""
    names = list(names)
    called = dict.fromkeys((name for name in names if name not in NO_CALL), "")
    colours = known if known and called.keys() <= known.keys() else None
    if colours is None:
        flat = type_colours({str(number): "" for number in range(1, len(called) + 1)})
        colours = dict(zip(called, flat.values(), strict=True))
    return [colours.get(name, GREY) for name in names]


def column_colours(adata: AnnData, column: str | None, names: Iterable[str]) -> dict[str, str]:
    """A colour for each of these categories: the one that the column has stored, or else a new one."""
    names, stored = list(names), stored_colours(adata, column) if column else {}
    return dict(zip(names, map(stored.get, names, category_colours(names)), strict=True))


def stored_colours(adata: AnnData, column: str) -> dict[str, str]:
    """The colours of a column's categories where scanpy keeps them, which is also where a user changes them."""
    if not isinstance(colours := adata.uns.get(f"{column}_colors"), list | tuple | np.ndarray):
        return {}
    written = (record["obs"] for records in records_by_key(adata).values() for record in records.values())
    if adata.obs[column].dtype != "category" and any(column in columns for columns in written):
        return {}  # As strings, a run's categories have lost the order that their colours are in.
    categories = adata.obs[column].astype("category").cat.categories
    colours = [str(colour) if isinstance(colour, str) else as_hex(colour) for colour in colours]
    return dict(zip(map(str, categories), colours, strict=True)) if len(colours) == len(categories) else {}


def as_hex(colour: Any) -> str:
    """For a browser, which does not know matplotlib's names."""
    if isinstance(colour, str) and re.fullmatch("#[0-9a-fA-F]{6}", colour):
        return colour.lower()
    with needing_extra("plots", f'The colour {colour!r} in uns is not written like "#d62728", so it needs matplotlib'):
        from matplotlib.colors import to_hex

    try:
        return to_hex(colour)
    except ValueError:
        raise DataError(
            f'uns has {colour!r} among the colours of a column, and it is no colour. Write one such as "#d62728".'
        ) from None


def _weights(parents: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """How much each type matters in each family that it is part of. Lists name their common types first."""
    children, weights = children_of(parents), {"": dict[str, float]()}
    for type_id, parent in parents.items():
        own = 1 / (children[parent].index(type_id) + 1)
        weights[type_id] = {family: above * own for family, above in (weights[parent] | {parent: 1.0}).items()}
        if children[type_id]:
            weights[type_id][type_id] = 1.0
    return weights


@cache
def _candidates() -> tuple[np.ndarray, np.ndarray]:
    colours = np.array([f"#{bytes(rgb).hex()}" for rgb in product(range(0, 256, 17), repeat=3)], object)
    looks = _looks(colours)
    lightness, chroma = looks[:, 0, 0], np.hypot(looks[:, 0, 1], looks[:, 0, 2])
    fits = (lightness == lightness.clip(*_LIGHTNESS)) & (chroma == chroma.clip(*_CHROMA))
    return colours[fits], looks[fits]


def _looks(colours: Iterable[str]) -> np.ndarray:
    """Colours by visions by the axes of Oklab."""
    encoded = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.cbrt(np.einsum("vij,cj->cvi", _VISIONS, linear).clip(0, 1) @ _RGB_TO_CONES.T) @ _CONES_TO_LAB.T


@cache
def _crowding(taken: str) -> np.ndarray:
    """How much each candidate is like this colour."""
    gaps = _candidates()[1] - _looks([taken])
    gaps[:, 0, 0] *= _SHADE
    return ((gaps**2).sum(axis=2) + 1e-4) ** -2.0 @ _VISION_WEIGHTS
