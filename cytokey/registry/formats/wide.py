"""A table with a column for each type: its name at the top, and its markers below."""

from cytokey.markers.symbols import is_symbol
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_genes, split_signs
from cytokey.registry.formats.table import first_table
from cytokey.text import PROBED_LINES, Table


def recognises(source: Source) -> bool:
    table = first_table(source)
    if not table or _are_genes(table.header):
        return False
    columns = _columns(Table(table.header, table.rows[:PROBED_LINES]))
    return len(columns) > 1 and all(_are_genes(genes) for _, genes in columns)


def read(source: Source) -> Draft:
    if not (table := first_table(source)):
        raise source.error("It is not a table. Put types in the header, and their markers below them.")
    draft = Draft()
    for name, genes in _columns(table):
        positive, negative = split_signs(genes)
        draft.entries.append(Entry(name, positive=positive, negative=negative))
    return draft


def _columns(table: Table) -> list[tuple[str, list[str]]]:
    """Each named column, with its markers. Row numbers have no name."""
    return [
        (name, [gene for _, cells in table.rows for gene in split_genes(cells[position])])
        for position, name in enumerate(table.header)
        if name
    ]


def _are_genes(names: list[str]) -> bool:
    return 2 * sum(len(name) > 1 and is_symbol(name.rstrip("+-")) for name in names) > len(names)
