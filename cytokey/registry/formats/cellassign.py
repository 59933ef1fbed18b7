"""CellAssign's marker matrix: genes in rows, types in columns, and 1 where the gene marks the type."""

from collections import Counter

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import find_tables, read_table
from cytokey.text import PROBED_LINES, Table

_MARKS = dict.fromkeys(("1", "1.0", "1,0", "true"), True) | dict.fromkeys(("0", "0.0", "0,0", "false", ""), False)


def recognises(source: Source) -> bool:
    table = _table(source)
    values = [cell for _, cells in table.rows[:PROBED_LINES] for cell in cells[1:] if cell] if table else []
    return 2 * sum(value.lower() in _MARKS for value in values) > len(values)


def read(source: Source) -> Draft:
    if not (table := _table(source)) or not table.rows:
        raise source.error("It is not a marker matrix. Put types in the header, and in each row a gene and 0s and 1s.")
    # Empty columns and row numbers may stand before the genes.
    genes = next((position for position, cell in enumerate(table.rows[0][1]) if cell and not cell.isdigit()), 0)
    names = table.header[genes + 1 :]
    if faulty := [name for name, times in Counter(names).items() if times > 1 or not name]:
        raise source.error(f"The header {faulty[0]!r} is blank or repeated. Give each type a name of its own.")
    entries = [Entry(name) for name in names]
    for line, cells in table.rows:
        if cells == table.header:
            continue
        if not cells[genes]:
            raise source.error("This row has no gene. Name one, or remove the row.", line)
        for entry, mark in zip(entries, cells[genes + 1 :], strict=True):
            if mark.lower() not in _MARKS:
                raise source.error(f"{mark!r} under {entry.name!r} is not 0 or 1. Write one of the two.", line)
            if _MARKS[mark.lower()]:
                entry.positive.append(cells[genes])
    return Draft(entries)


def _table(source: Source) -> Table | None:
    return next((read_table(source, sheet, None) for sheet in find_tables(source, None)), None)
