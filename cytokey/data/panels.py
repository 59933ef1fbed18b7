"""From what a user passes as a panel, be it gene names, a file that lists them or a data set, to a `Panel`."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from os import PathLike
from os.path import exists, expanduser
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd
from anndata import AnnData

from cytokey.data import DataNote, DataOptions, panel_of
from cytokey.data.choice import Purpose
from cytokey.data.opening import Data, open_data
from cytokey.errors import DataError
from cytokey.importers.gene_lists import read_gene_list
from cytokey.markers.panel import Panel
from cytokey.markers.symbols import COMMON_NAME, meaning_of
from cytokey.spec.base import abridged
from cytokey.spec.problems import printable
from cytokey.text import NUMBER, PROBED_LINES, open_text

PanelSource: TypeAlias = Data | Iterable[str]

MAX_GENE_LIST_BYTES = 4 * 2**20

MATRIX_FROM = 0.8
"""The share of a table's words that are numbers. A list may well have a few columns of them."""

_TEXT, _WORKBOOK = re.compile(r"\.(txt|csv|tsv)(\.gz)?$", re.I), re.compile(r"\.(xls[xm]?|ods)$", re.I)
_DATA = re.compile(r"\.(h5ad|h5|zarr|mtx|parquet|txt|csv|tsv|gz|xlsx)$", re.I)
_WORD = re.compile(r'[^\s,;|"]+')


def open_panel(
    source: PanelSource,
    is_expected: Callable[[str], bool],
    options: DataOptions,
    cells_in: Literal["rows", "columns"] | None = None,
    purpose: Purpose | None = None,
) -> Panel:
    """In a file, genes are known by their symbols or by `is_expected`. Several lists make one panel."""
    if isinstance(source, AnnData):
        return panel_of(source, options, purpose)
    items = [Path(source)] if isinstance(source, str | PathLike) else _items(source)
    if not _are_paths(items):
        names = [str(name) for name in items if not pd.isna(name)]
    elif cells_in or options.gene_column or not all(map(_is_list, paths := [Path(p).expanduser() for p in items])):
        return panel_of(open_data(items, cells_in=cells_in, proteins=options.proteins), options, purpose)
    else:
        names = [gene for path in paths for gene in _listed_genes(path, is_expected)]
    return Panel.of_names(map(_symbol_if_common, names))


def _symbol_if_common(name: str) -> str:
    """People write Ki67 for MKI67, which no data set does."""
    how, genes = meaning_of(name.strip())
    return genes[0].symbol if how == COMMON_NAME and len(genes) == 1 else name


def _listed_genes(path: Path, is_expected: Callable[[str], bool]) -> list[str]:
    genes, passed_over = read_gene_list(path, is_expected)
    if passed_over:
        note = f"{path.name}: these stand in another column or sheet than the panel, and were left out"
        warnings.warn(printable(f"{note}: {abridged(passed_over)}."), DataNote, stacklevel=6)
    return genes


def _items(source: Any) -> list[Any]:
    if not isinstance(source, Iterable) or isinstance(source, Mapping) or getattr(source, "ndim", 1) != 1:
        raise DataError(
            f"Expected gene names, an AnnData or a path, not {type(source).__name__}. Of a table, pass one column."
        )
    if not (items := list(source)):
        raise DataError("The list is empty. Give the names of the panel's genes, or its files.")
    if strangers := [item for item in items if not (pd.api.types.is_scalar(item) or isinstance(item, PathLike))]:
        raise DataError(
            f"Expected a list of gene names or of paths, not of {type(strangers[0]).__name__}. "
            "Make it one flat list, or join several AnnData with anndata.concat."
        )
    return items


def _are_paths(items: list[Any]) -> bool:
    """Texts are paths if all exist, or any ends as a file's name does. `Path.exists` fails on a long text."""
    is_file = any(isinstance(item, PathLike) or _DATA.search(str(item)) for item in items)
    return is_file or all(exists(expanduser(str(item))) for item in items)  # noqa: PTH110, PTH111


def _is_list(path: Path) -> bool:
    """Whether a file lists genes, and is no count matrix."""
    if not (path.is_file() and _TEXT.search(path.name)):
        return bool(_WORKBOOK.search(path.name))
    if path.stat().st_size > MAX_GENE_LIST_BYTES:
        return False
    with open_text(path) as text:
        words = [word for line in islice(text, 1, PROBED_LINES) for word in _WORD.findall(line)]
    return sum(map(bool, map(NUMBER.fullmatch, words))) <= MATRIX_FROM * len(words)
