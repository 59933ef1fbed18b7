"""Telling two segmentations of one region from two slides. Read as slides, they would hold every cell twice."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np

from cytokey.errors import DataError
from cytokey.io.formats import SEGMENTATION

_NAMES_A_SEGMENTATION = re.compile(rf"(?<![a-z])(?:{SEGMENTATION}|outs)(?![a-z])")
_COMPARED_CELLS = 400
_FEWEST_CELLS = 50
_SHIFTS = 2 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


def refuse_by_name(stems: dict[Path, str]) -> None:
    """Refuse files whose `stems`, the paths before the format's own name, differ only in naming a segmentation."""
    seen: dict[tuple[str, ...], Path] = {}
    for file, stem in stems.items():
        region = tuple(re.findall(r"[^-_./ ]+", _NAMES_A_SEGMENTATION.sub("", stem.lower())))
        if seen.setdefault(region, file) != file:
            raise _question(seen[region], file, "by their names")


def refuse_by_place(stems: dict[Path, str], places: dict[Path, np.ndarray]) -> None:
    """Refuse files whose cells lie on top of each other, or may do so and share the instrument's folder."""
    for first, second in combinations(stems, 2):
        fewer, more = sorted((places.get(file, np.empty((0, 2))) for file in (first, second)), key=len)
        # A second segmentation moves the centres, so the very same numbers say nothing.
        if len(fewer) >= _FEWEST_CELLS and not np.array_equal(fewer, more):
            if _coincide(fewer, more):
                raise _question(first, second, "since their cells lie in the same places")
            continue
        shorter, longer = sorted([stems[first], stems[second]], key=len)
        if shorter.endswith("/") and longer.startswith(shorter):
            raise _question(first, second, "since one lies in the other's output folder")


def _coincide(fewer: np.ndarray, more: np.ndarray) -> bool:
    """Whether a patch of cells is much nearer to the other file's cells than it is when moved aside a little."""
    from scipy.spatial import KDTree

    reach = np.abs(fewer - fewer[len(fewer) // 2]).max(axis=1)
    patch = fewer[np.argpartition(reach, min(_COMPARED_CELLS, len(fewer) - 1))[:_COMPARED_CELLS]]
    spacing = np.median(KDTree(patch).query(patch, k=2)[0][:, 1])
    is_near = ((more >= patch.min(axis=0) - 5 * spacing) & (more <= patch.max(axis=0) + 5 * spacing)).all(axis=1)
    if not is_near.any():
        return False
    others = KDTree(more[is_near])
    in_place, *aside = (np.median(others.query(patch + spacing * shift)[0]) for shift in (0, *_SHIFTS))
    return bool(in_place < min(aside) / 2)


def _question(first: Path, second: Path, reason: str) -> DataError:
    return DataError(
        f"{first} and {second} seem to be two segmentations of one region, {reason}. Which is to be read? "
        "Name that file. If they are separate slides, give both files to `run`."
    )
