"""Text as rows of cells, when not even a header can be counted on."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

from cytokey.files import StrPath
from cytokey.text import PROBED_LINES, NumberedRow, split_rows

_NAME_AND_COLON = re.compile(r"^([^\t\n,;:]+):(?: +|$)", re.MULTILINE)
_RULE = re.compile(r"[-:= ]*|```\w*")


def split_cells(text: str, source: StrPath) -> list[NumberedRow]:
    """The rows that are not blank. Lines such as `T cell: CD3D, CD3E` have two cells."""
    lines = list(islice(filter(str.strip, io.StringIO(text)), PROBED_LINES))
    if 2 * sum(map(bool, map(_NAME_AND_COLON.match, lines))) > len(lines) and "\t" not in text:
        text = _NAME_AND_COLON.sub("\\1\t", text)
    fits = {separator: _fit(text, separator) for separator in "\t;,|"}
    # Commas also stand inside cells, and spaces inside names, but a tab hardly ever does.
    best = "\t" if fits["\t"][0] > 0.5 else max(fits, key=fits.__getitem__)
    if fits[best][0] <= 0.5 and _fit(text, " ")[0] > 0.5:
        best = " "
    return [row for row in split_rows(text, best, source) if not _is_decoration(row[1])]


def _is_decoration(cells: list[str]) -> bool:
    """A comment, or a rule such as Markdown's under the header."""
    return (len(cells) == 1 and cells[0].startswith("# ")) or bool(_RULE.fullmatch("".join(cells)))


def _fit(text: str, separator: str) -> tuple[float, int, int]:
    """The share of rows that it splits, how many of those are equally wide, and how early it comes in the last."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # A wrong separator makes one huge cell of a long line.
        reader = csv.reader(io.StringIO(text[: 2**20]), delimiter=separator, skipinitialspace=True)
        rows += islice((row for row in reader if "".join(row).strip("\t;,| ") and row[0][:2] != "# "), PROBED_LINES)
    split = [row for row in rows if len(row) > 1]
    if not split:
        return 0, 0, 0
    return len(split) / len(rows), max(Counter(map(len, split)).values()), -len(split[-1][0])
