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
from cytokey.markers.symbols import is_symbol, meaning_of
from cytokey.text import NUMBER

_GENE_TITLE = re.compile(r"gene|symbol|target", re.IGNORECASE)
_OTHER_NAMES = re.compile(r"protein|antibod|alias|synonym|previous|ortholog|homolog", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)


class GeneList(NamedTuple):
    genes: list[str]

    passed_over: tuple[str, ...]
    """The symbols in other columns and sheets."""


class _Column(NamedTuple):
    title: str
    names: list[str]
    n_genes: int


def read_gene_list(path: Path, is_expected: Callable[[str], bool]) -> GeneList:
    """`is_expected` vouches for names that are no human or mouse genes. Of a workbook, the fullest sheet is read."""
    file, is_gene = MarkerFile(path), cache(lambda name: is_symbol(name) or is_expected(name))
    sheets = [[cells for _, cells in rows] for rows in file.grids.values()]
    lists = (_genes_in(rows, is_gene) for rows in sheets)
    if not (genes := max(lists, key=lambda names: sum(map(is_gene, names)), default=[])):
        raise file.error("No gene names were found in it. Write one symbol or Ensembl id on each line.")
    elsewhere = {name for rows in sheets for cells in rows for cell in cells for name in _names_in(cell)} - set(genes)
    return GeneList(genes, tuple(sorted(name for name in elsewhere if meaning_of(name).how == "symbol")))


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
        chosen = [column for column in titled if not _OTHER_NAMES.search(column.title)] or titled[:1]
    elif len(body) == 1 and not titles:
        chosen = columns
    else:
        chosen = named or [max(columns, key=lambda column: column.n_genes)]
    return list(dict.fromkeys(name for column in chosen for name in column.names))


def _names_in(cell: str) -> list[str]:
    return [] if NUMBER.fullmatch(cell) or _TOTAL.fullmatch(cell) else list(filter(None, split_genes(cell)))
