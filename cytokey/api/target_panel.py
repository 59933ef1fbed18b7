"""The panel that learned markers are meant for: from gene names, a file that lists them, or a data set."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from os import PathLike
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from cytokey.data.dataset import DataOptions, panel_of
from cytokey.data.opening import open_data
from cytokey.errors import CytokeyError
from cytokey.files import StrPath
from cytokey.markers.panel import Panel
from cytokey.spec.markers import PROTEIN_PREFIX
from cytokey.text import read_text, split_rows

PanelSource: TypeAlias = Iterable[str] | AnnData | StrPath

MAX_GENE_LIST_BYTES = 4 * 2**20
_SEARCHED_COLUMNS = 32


def target_panel(panel: PanelSource, measured: Panel) -> Panel:
    """The panel that `panel` names. In a table, the genes are those that `measured` knows."""
    if isinstance(panel, str | PathLike):
        is_list = str(panel).lower().removesuffix(".gz").endswith((".txt", ".csv", ".tsv"))
        panel = _listed_genes(panel, measured) if is_list else open_data(panel)
    if isinstance(panel, AnnData):
        return panel_of(panel, DataOptions())
    names = list(dict.fromkeys(map(str, panel)))
    is_protein = {name: name.startswith(PROTEIN_PREFIX) for name in names}
    genes = pd.DataFrame(index=[name for name in names if not is_protein[name]])
    return Panel.from_var(genes, proteins=list(filter(is_protein.get, names)))


def _listed_genes(path: StrPath, measured: Panel) -> list[str]:
    """The column, or the row, of a text file that names most of the data's genes. It needs no header."""
    text = read_text(path, max_bytes=MAX_GENE_LIST_BYTES)

    def lists() -> Iterator[Sequence[str]]:
        for separator in "\t;, ":
            try:
                rows = [cells for _, cells in split_rows(text, separator, path)]
            except CytokeyError:  # Quoted cells make no sense under the wrong separator.
                continue
            yield max(rows, key=len, default=[])
            yield from zip_longest(*(row[:_SEARCHED_COLUMNS] for row in rows), fillvalue="")

    best = max(lists(), key=lambda names: int((measured.find(set(names)) >= 0).sum()), default=[])
    return list(filter(None, best))
