"""The names of the columns that say where a cell is, which every instrument and tool spells in its own way."""

import re
from collections.abc import Iterable

from cytokey.markers.symbols import key_of

_GAP = r"[-:()\[\]]*"
# What may stand around the axis. \u039c is the micro sign, in upper case.
_OF_A_PLACE = (
    r"COORD(?:INATE)?S?|POS(?:ITION)?|LOC(?:ATION)?|CENT(?:ER|RE|ROID)|SPATIAL|SDIM|AXIS|AREASHAPE|CELL|NUCLEUS"
    r"|GLOBAL|SLIDE|STAGE|IMAGE|PXL?|PIX(?:ELS?)?|[UM\u039c]M|MICRONS?"
)
# Corners, places within a field of view and embeddings are no counts either, but they do not place a cell.
_OF_OTHER_NUMBERS = r"LOCAL|FOV|TILE|MIN|MAX|UMAP|TSNE"
_WORD = f"(?:{_OF_OTHER_NUMBERS}|{_OF_A_PLACE})"
_ALONG_AN_AXIS = re.compile(f"((?:{_WORD}{_GAP})*)([XYZ])((?:{_GAP}{_WORD})*){_GAP}")
_PAIRS_WITHOUT_AXES = (
    ("PXL-COL-IN-FULLRES", "PXL-ROW-IN-FULLRES"),
    ("IMAGECOL", "IMAGEROW"),
    ("SPATIAL-1", "SPATIAL-2"),
    ("SPATIAL1", "SPATIAL2"),
    ("CENTROID-1", "CENTROID-0"),  # scikit-image puts the row first.
    ("ARRAY-COL", "ARRAY-ROW"),
)
_WITHOUT_AXES = {key for pair in _PAIRS_WITHOUT_AXES for key in pair}


def is_coordinate(key: str) -> bool:
    """Whether the key of a name is that of a position along some axis."""
    # Every gene of a table is asked about, and few have the letter of an axis.
    return key in _WITHOUT_AXES or (("X" in key or "Y" in key or "Z" in key) and bool(_ALONG_AN_AXIS.fullmatch(key)))


def coordinate_columns(names: Iterable[str]) -> tuple[str, str] | None:
    """The x and y that place the cells on their slide: a global pair, or else the plainest."""
    # Of X and x the later wins, since R calls a first column of row names X.
    by_key = {key_of(name): name for name in names}
    pairs: dict[str, dict[str, str]] = {}
    for key, name in by_key.items():
        if (match := _ALONG_AN_AXIS.fullmatch(key)) and not re.search(_OF_OTHER_NUMBERS, key):
            pairs.setdefault(re.sub(_GAP, "", match[1] + match[3]), {})[match[2]] = name
    whole = [words for words, axes in pairs.items() if {"X", "Y"} <= axes.keys()]
    if whole:
        best = min(whole, key=lambda words: (not re.search("GLOBAL|SLIDE", words), "NUCLEUS" in words, bool(words)))
        return pairs[best]["X"], pairs[best]["Y"]
    return next(((by_key[x], by_key[y]) for x, y in _PAIRS_WITHOUT_AXES if x in by_key and y in by_key), None)
