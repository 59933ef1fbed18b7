"""CellAssign's marker matrix: genes in rows, types in columns, and 1 where the gene marks the type."""

from collections import Counter

from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import first_table
from cytokey.text import PROBED_LINES

_WORDS = {"true": "1", "false": "0", "": "0"}


def recognises(source: Source) -> bool:
    table = first_table(source)
    values = [cell for _, cells in table.rows[:PROBED_LINES] for cell in cells[1:] if cell] if table else []
    return 2 * sum(_number(value) in (0, 1) for value in values) >= len(values) > 0


def read(source: Source) -> Draft:
    table = first_table(source)
    first_row = table.rows[0][1] if table and table.rows else []
    genes = next((position for position, cell in enumerate(first_row) if _number(cell) is None), None)
    if table is None or genes is None:
        raise source.error("It is not a marker matrix. Put types in the header, and in each row a gene and 0s and 1s.")
    # Empty columns and row numbers, without a header, may stand before the genes.
    entries = {
        position: Entry(name)
        for position, name in enumerate(table.header)
        if position > genes or (position < genes and name)
    }
    names = Counter(entry.name for entry in entries.values())
    if faulty := [name for name, times in names.items() if times > 1 or not name]:
        raise source.error(f"The header {faulty[0]!r} is blank or repeated. Give each type a name of its own.")
    for line, cells in table.rows:
        if not cells[genes]:
            raise source.error("This row has no gene. Name one, or remove the row.", line)
        for position, entry in entries.items():
            if (mark := _number(cells[position])) not in (0, 1):
                raise source.error(f"{cells[position]!r} under {entry.name!r} is not 0 or 1. Write one of those.", line)
            if mark:
                entry.positive.append(cells[genes])
    return Draft(list(entries.values()))


def _number(cell: str) -> float | None:
    try:
        return float(_WORDS.get(cell.lower(), cell).replace(",", "."))
    except ValueError:
        return None
