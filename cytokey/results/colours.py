"""One colour for each type. It follows from the hierarchy alone, so a type keeps it from one data set to the next."""

from collections.abc import Iterable, Mapping

import numpy as np
from anndata import AnnData

from cytokey.spec.base import UNKNOWN

GREY = "#c4c4c4"
NO_CALL = (UNKNOWN, "unassigned", "none")

_FIRST_HUE = 25
_LIGHTNESS = (0.60, 0.80, 0.47, 0.71)
_LEAF_CHROMA, _PARENT_CHROMA = 0.17, 0.075

# Ottosson's Oklab, in which equal steps look about equal.
_LAB_TO_CONES = np.array([[1, 0.39633778, 0.21580376], [1, -0.10556135, -0.06385417], [1, -0.08948418, -1.29148555]])
_CONES_TO_RGB = np.array(
    [
        [4.07674166, -3.30771159, 0.23096993],
        [-1.26843800, 2.60975740, -0.34131940],
        [-0.00419609, -0.70341861, 1.70761470],
    ]
)


def children_of(parents: Mapping[str, str]) -> dict[str, list[str]]:
    """The types right below each type, and below "", the root."""
    children: dict[str, list[str]] = {type_id: [] for type_id in ("", *parents)}
    for type_id, parent in parents.items():
        children[parent].append(type_id)
    return children


def type_colours(parents: Mapping[str, str]) -> dict[str, str]:
    """Siblings share out their parent's arc of hues, and neighbours on the circle differ in lightness.

    A type with subtypes is muted, because a cell that stops there is less well known. Parents come first in `parents`.
    """
    children = children_of(parents)
    n_leaves: dict[str, int] = {}
    for type_id in reversed(children):
        n_leaves[type_id] = sum(n_leaves[child] for child in children[type_id]) or 1
    arcs = {"": (0.0, 360.0)}
    for parent, siblings in children.items():
        start, stop = arcs[parent]
        # A large family gets more of the circle, but less than its share, so that it stays a family.
        ends = np.cumsum([0, *(n_leaves[child] ** 0.8 for child in siblings)])
        edges = start + (stop - start) * ends / max(ends[-1], 1)
        arcs.update({child: (edges[at], edges[at + 1]) for at, child in enumerate(siblings)})

    hues = np.array([sum(arcs[type_id]) / 2 for type_id in parents])
    is_leaf = np.array([not children[type_id] for type_id in parents], bool)
    lightness = np.empty(len(parents))
    for members, steps in ((is_leaf, _LIGHTNESS), (~is_leaf, (0.72, 0.58, 0.82))):
        lightness[members] = np.take(steps, hues[members].argsort().argsort(), mode="wrap")
    chroma = np.where(is_leaf, _LEAF_CHROMA, _PARENT_CHROMA)
    hues += _FIRST_HUE - hues.min(initial=360)
    colours = _to_hex(lightness, chroma, hues)
    # A type and one far below it can have the same hue and the same step of lightness.
    n_earlier = np.array([colours[:at].count(colour) for at, colour in enumerate(colours)])
    return dict(zip(parents, _to_hex(lightness - 0.05 * n_earlier, chroma, hues), strict=True))


def category_colours(names: Iterable[str], known: Mapping[str, str] | None = None) -> list[str]:
    """Colours for the categories of a column: those of the `known` types if it holds only such, else new ones."""
    names = list(names)
    called = dict.fromkeys((name for name in names if name not in NO_CALL), "")
    colours = known if known and called.keys() <= known.keys() else None
    if colours is None:
        flat = type_colours({str(number): "" for number in range(1, len(called) + 1)})
        colours = dict(zip(called, flat.values(), strict=True))
    return [colours.get(name, GREY) for name in names]


def _to_hex(lightness: np.ndarray, chroma: np.ndarray, hues: np.ndarray) -> list[str]:
    """Each colour as sRGB, with as much of its chroma as a screen can show."""
    chromas, angles = chroma * np.linspace(1, 0, 21)[:, None], np.radians(hues)
    lab = np.stack(np.broadcast_arrays(lightness, chromas * np.cos(angles), chromas * np.sin(angles)), axis=-1)
    candidates = (lab @ _LAB_TO_CONES.T) ** 3 @ _CONES_TO_RGB.T
    first_that_fits = ((candidates >= 0) & (candidates <= 1)).all(axis=2).argmax(axis=0)
    linear = candidates[first_that_fits, np.arange(len(hues))]
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return [f"#{bytes(channels).hex()}" for channels in np.rint(255 * encoded).astype(np.uint8)]


def stored_colours(adata: AnnData, column: str) -> dict[str, str]:
    """The colours of a column's categories where scanpy keeps them, which is also where a user changes them."""
    if not isinstance(colours := adata.uns.get(f"{column}_colors"), list | tuple | np.ndarray):
        return {}
    categories = adata.obs[column].astype("category").cat.categories
    return dict(zip(map(str, categories), map(str, colours), strict=True)) if len(colours) == len(categories) else {}
