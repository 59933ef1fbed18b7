"""The genes of a panel, from a text file or a workbook as people save them. It needs no header."""

import re
from collections.abc import Callable
from functools import cache
from itertools import zip_longest
from pathlib import Path
from string import digits
from typing import NamedTuple

from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.typed_lists import split_genes
from cytokey.markers.names import are_identifiers
from cytokey.markers.symbols import is_symbol
from cytokey.spec.base import abridged
from cytokey.text import NUMBER

_GENE_TITLE = re.compile(r"gene|symbol|target", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)


class GeneList(NamedTuple):
    genes: list[str]

    notes: list[str]
    """What else in the file might have been meant."""


class _Column(NamedTuple):
    title: str
    names: list[str]
    n_genes: int


def read_gene_list(path: Path, is_expected: Callable[[str], bool]) -> GeneList:
    """`is_expected` vouches for names that are no human or mouse genes."""
    file, is_gene = MarkerFile(path), cache(lambda name: is_symbol(name) or is_expected(name))
    sheets = {name: _genes_in([cells for _, cells in rows], is_gene) for name, rows in file.grids.items()}
    ranked = sorted(filter(sheets.get, sheets), key=lambda name: -sum(map(is_gene, sheets[name])))
    if not ranked:
        raise file.error("No gene names were found in it. Write one symbol or Ensembl id on each line.")
    best, *others = ranked
    unread = tuple(repr(name) for name in others if not set(sheets[name]) <= set(sheets[best]))
    note = f"{path.name}: only the sheet {best!r} was read. There are other genes in {abridged(unread)}."
    return GeneList(sheets[best], [note] * bool(unread))


def _genes_in(rows: list[list[str]], is_gene: Callable[[str], bool]) -> list[str]:
    """Those under a title such as Gene or, without one, those of every column that is mostly genes."""
    names = [[_names_in(cell) for cell in row] for row in rows]
    filled = [number for number, row in enumerate(names) if any(is_gene(name) for cell in row for name in cell)]
    if not filled:
        return []
    titles, body = rows[filled[0] - 1] if filled[0] else [], names[filled[0] :]
    columns = []
    for position, cells in enumerate(zip_longest(*body, fillvalue=())):
        title = titles[position].rstrip(digits) if position < len(titles) else ""
        listed = [name for cell in cells for name in cell if name != title]
        columns.append(_Column(title, listed, len(set(filter(is_gene, listed)))))
    mostly_genes = [column for column in columns if 2 * column.n_genes > len(set(column.names))]
    named = [column for column in mostly_genes if not are_identifiers(column.names)] or mostly_genes
    if titled := [column for column in named if _GENE_TITLE.search(column.title)]:
        chosen = [column for column in titled if column.title == titled[0].title]
    elif len(body) == 1 and not titles:
        chosen = columns
    else:
        chosen = named or [max(columns, key=lambda column: column.n_genes)]
    return list(dict.fromkeys(name for column in chosen for name in column.names))


def _names_in(cell: str) -> list[str]:
    return [] if NUMBER.fullmatch(cell) or _TOTAL.fullmatch(cell) else list(filter(None, split_genes(cell)))
