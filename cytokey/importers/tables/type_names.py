"""The cells that name types: blank ones, and those that name several."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from cytokey.importers.outline import Outline
from cytokey.importers.rows import NamedRow, Verbatim
from cytokey.importers.tables.titles import MARKER_COLUMNS, role_of

_BETWEEN_TYPES = re.compile(r"\s*[,;|]\s*")
_CARRIED_DOWN = ("type", "parent", "species", "tissue")


def with_one_type_each(rows: list[NamedRow], outline: Outline) -> list[NamedRow]:
    """A row for each type that a row names. A blank repeats the name above only where the sheet is grouped so."""
    named = [row for row in rows if row["type"] and not row.is_ancestor]
    if rows and not named:
        rows[0].filled("type")
    cells = {row["type"].casefold() for row in named}
    # Where each gene has one row, and comes first, the table says what the genes mark.
    is_by_gene = len({row["gene"] for row in named}) == len(named) and all(row.follows_genes for row in named)
    parts = {name: types_in(name, cells, is_by_gene) for name in {row["type"] for row in named}}
    several = [row["type"] for row in named if len(parts[row["type"]]) > 1 and not isinstance(row["type"], Verbatim)]
    outline.note("Read as several types", [repr(name) for name in several])
    starts = {tuple(row[key].casefold() for key in (*_CARRIED_DOWN, "role")) for row in named}
    if len(starts) == len(named) and not several and not any(row.follows_genes for row in named):
        _fill_down(rows)
    lost = [row[column] for row in rows if not row["type"] for column in MARKER_COLUMNS if row[column]]
    outline.note("Left out, for lack of a type", lost)
    split = set(several)
    return [
        one
        for row in rows
        if row["type"]
        for one in (
            [replace(row, cells=row.cells | {"type": name}) for name in parts[row["type"]]]
            if row["type"] in split and not isinstance(row["type"], Verbatim)
            else [row]
        )
    ]


def types_in(cell: str, cells: Collection[str], is_by_gene: bool = False) -> list[str]:
    """The types that a cell names, given all such `cells` in folded case. `T cell, regulatory` is one."""
    parts = list(filter(None, _BETWEEN_TYPES.split(cell)))
    is_known = [part.casefold() in cells for part in parts]
    if len(parts) < 2 or re.search(r"\([^)]*[,;|]", cell):
        return [cell]
    if all(is_known):
        return parts
    if re.search("[;|]", cell) and (is_by_gene or any(is_known)):
        return list(filter(None, map(str.strip, re.split("[;|]", cell))))
    goes_on = any(part[0].islower() and not known for part, known in zip(parts[1:], is_known[1:], strict=True))
    return parts if is_by_gene and any(is_known) and not goes_on else [cell]


def _fill_down(rows: list[NamedRow]) -> None:
    for above, row in pairwise(rows):
        if not row["type"]:
            if not row["role"] and role_of(above["role"]) == "negative":
                raise row.error("It is unclear whether the role 'negative' above holds here too. Fill in the role.")
            row.cells |= {key: row[key] or above[key] for key in _CARRIED_DOWN}
