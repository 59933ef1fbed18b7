"""scType's database: a row for each tissue and cell type, with its positive and negative genes."""

from cytokey.registry.formats.choice import choose_organs
from cytokey.registry.formats.draft import Draft
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_genes
from cytokey.registry.formats.table import Columns

_COLUMNS = Columns(required=("cellName", "geneSymbolmore1"), optional=("tissueType", "geneSymbolmore2"))


def recognises(source: Source) -> bool:
    return _COLUMNS.fit(source)


def read(source: Source) -> Draft:
    rows = _COLUMNS.rows(source)
    tissues = choose_organs(source, (row["tissueType"] for row in rows))
    draft = Draft(has_organs=True)
    for row in rows:
        if row["tissueType"] in tissues:
            entry = draft.entry(row.filled("cellName"))
            # scType ignores spaces, even within a symbol.
            entry.positive += split_genes(row["geneSymbolmore1"].replace(" ", ""))
            entry.negative += split_genes(row["geneSymbolmore2"].replace(" ", ""))
    return draft
