"""The layouts of marker tables, each read as rows that give a type some genes."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from itertools import takewhile

from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline
from cytokey.importers.rows import NamedRow, as_name, as_number, cleaned, named_row
from cytokey.importers.tables import titles
from cytokey.importers.tables.columns import (
    ONTOLOGY_ID,
    gene_columns,
    is_hinted_as_genes,
    is_hinted_as_types,
    may_name_types,
    meanings_of,
    type_columns,
)
from cytokey.importers.tables.table import Column, Table, are_genes, tables_in
from cytokey.importers.tables.titles import MARKER_COLUMNS, measure_of, role_of
from cytokey.markers.symbols import ENSEMBL_ID, symbol_of_id

_MARKS = dict.fromkeys(("true", "yes", "x", "+", "++", "+++", "pos", "hi", "high"), 1.0)
_MARKS |= dict.fromkeys(("", "false", "no", "+/-", "-/+"), 0.0)
_MARKS |= dict.fromkeys(("-", "\N{MINUS SIGN}", "\N{EN DASH}", "neg", "lo", "low"), -1.0)

Positions = dict[str, list[int]]


class Shape(Enum):
    ROWS = auto()
    """A row for each type, or for each type and gene."""
    COLUMNS = auto()
    """A column for each type, or a few: its genes and their statistics."""
    MATRIX = auto()
    """Genes by types or types by genes, with a mark where a gene is a marker."""


def shape_of(table: Table) -> Shape | None:
    """None for a table without genes."""
    genes = gene_columns(table)
    marks = [column for column in table.columns if column.title and column not in genes and _holds_marks(column)]
    if not genes:
        return Shape.MATRIX if are_genes([column.title for column in marks]) else None
    if table.file.type_columns or any(column.meaning in ("type", "set") for column in table.columns):
        return Shape.ROWS
    others = [column for column in table.columns if column.title and column not in genes and column.sample]
    is_marked = len(marks) > 1 and 2 * len(marks) > len(others)
    if len(genes) == 1 and is_marked and not any(map(_is_titled_as_a_fact, others)):
        return Shape.MATRIX
    return Shape.COLUMNS if _has_a_block_for_each_type(table, genes) else Shape.ROWS


def tables_to_read(file: MarkerFile, outline: Outline, shape: Shape | None = None) -> list[Table]:
    """The first table of genes, or all of a workbook that has a sheet for each type."""
    tables = list(tables_in(file))
    tables = [table for table in tables if _has_chosen_columns(table)] or tables
    if shape == Shape.ROWS:
        found = list(filter(gene_columns, tables))
    else:  # A layout that the user names holds for the genes of any species.
        found = list(filter(shape_of, tables)) or (tables[:1] if shape else [])
    found = [table for table in found if titles.is_own_header(column.title for column in table.columns)] or found
    if len(found) > 1 and len(set(takewhile(bool, map(_only_type, found)))) == len(found):
        return found
    if found:
        outline.note(f"Only the sheet {found[0].sheet!r} is read, and not", [table.sheet for table in found[1:]])
    return found[:1]


def rows_of(table: Table, shape: Shape, outline: Outline) -> list[NamedRow]:
    table.refuse_stray_cells()
    read = {Shape.ROWS: _from_rows, Shape.COLUMNS: _from_columns, Shape.MATRIX: _from_matrix}[shape]
    return list(read(table, outline))


def _is_titled_as_a_fact(column: Column) -> bool:
    """A column of p-values, flags or clusters may be all 0s and 1s too."""
    is_measure = measure_of(column.title)[0] and len(column.words.split(" ")[-1]) > 1
    return bool(column.meaning or is_measure or titles.CLUSTER_TITLE.fullmatch(column.words))


def _has_chosen_columns(table: Table) -> bool:
    wanted = {name.casefold() for name in (*table.file.type_columns, *table.file.gene_columns) if not name.isdecimal()}
    return wanted <= {column.title.casefold() for column in table.columns}


def _only_type(table: Table) -> str | None:
    """The name of the type, if the table is about one."""
    if shape_of(table) != Shape.ROWS:
        return None
    path = type_columns(table, gene_columns(table))
    names = set(path[-1].sample) if path else {table.sheet}
    return names.pop() if len(names) == 1 else None


def _from_rows(table: Table, outline: Outline) -> Iterator[NamedRow]:
    file, genes = table.file, gene_columns(table)
    path = type_columns(table, genes)
    meanings = meanings_of(table, genes, path)
    outline.are_sets = bool(path) and path[0].meaning == "set" and file.kind in (None, "gene_sets")
    if outline.are_sets:  # A repressed gene still belongs to a pathway.
        meanings = {name: meanings[name] for name in (*MARKER_COLUMNS, "species") if name in meanings}
    genes = [column for name in MARKER_COLUMNS for column in meanings.get(name, ())]
    terms = {} if "ontology" in meanings else _ontology_columns(table, path)
    used = {*path, *terms.values(), *(column for columns in meanings.values() for column in columns)}
    if not path:
        _require_one_list(table, meanings)
    is_guessed = not all(column.meaning for column in genes)
    if is_guessed or not (path and all(column.meaning for column in path)):
        source = ", ".join(map(str, path)) or f"the name of the {'sheet' if table.sheet else 'file'}"
        named = [f"{column}{' (negative)' * (column in meanings.get('negative', ()))}" for column in genes]
        outline.note(f"The types are read from {source}, and the markers from", named)
    outline.note("Columns left out", [column.title for column in table.columns if column.title and column not in used])

    positions = {name: [column.position for column in columns] for name, columns in meanings.items()}
    follows_genes = bool(path) and any(path[-1].position > column.position for column in genes)
    parents: dict[str, str] = {}
    term_of: dict[str, str] = {}
    paths = list(_paths(table, path))
    for names in paths:
        above = ["", *names.values()]
        for name, parent in zip(above[1:-1], above, strict=False):
            parents.setdefault(name, parent)
    for (line, cells), names in zip(table.rows, paths, strict=True):
        row = named_row(file, line, cells, positions)
        if not names and not any(row.cells.values()):
            continue
        row.follows_genes = follows_genes
        if is_guessed:
            row.cells |= {name: _with_symbols(row[name]) for name in MARKER_COLUMNS if row[name]}
        above = ["", *names.values()]
        for (column, name), parent in zip(names.items(), above, strict=False):
            facts = {"type": name, "parent": parents.get(name, parent)}
            if column in terms and (term := ONTOLOGY_ID.search(cells[terms[column].position])):
                facts["ontology"] = term_of.setdefault(name.casefold(), f"CL:{term[1]}")
            if name is above[-1]:
                row.cells |= {key: value for key, value in facts.items() if not row[key]}
            else:
                yield NamedRow(file, line, facts | {key: row[key] for key in ("species", "tissue")}, is_ancestor=True)
        if not path:
            row.cells["type"] = table.sheet or file.stem
        yield row


def _require_one_list(table: Table, meanings: dict[str, list[Column]]) -> None:
    """Without types, a table must be one list of genes, or one test of them: not, say, the levels in several types."""
    has_numbers = any(column.holds_numbers for column in table.columns if column.title or not table.has_header)
    is_unclear = len(meanings.get("gene", ())) > 1 or any(map(is_hinted_as_types, table.columns))
    if is_unclear or (has_numbers and meanings.keys().isdisjoint(titles.MEASURES)):
        raise table.file.error(
            "No column names the types. Choose it with --type-column (type_column). "
            "A table of genes by types needs their names in the header, and only 0 and 1 below."
        )


def _paths(table: Table, path: list[Column]) -> Iterator[dict[Column, str]]:
    """For each row, the names that it fills in, from the widest type down."""
    labels = {column.title.casefold(): column.position for column in table.columns}
    stand_ins = [labels.get(f"{column.title.casefold()}/label", column.position) for column in path]
    written = [
        [as_name(cells[column.position] or cells[other]) for column, other in zip(path, stand_ins, strict=True)]
        for _, cells in table.rows
    ]
    filled = (list(filter(None, names)) for names in zip(*written, strict=True))
    is_merged = [len(set(names)) == len(names) for names in filled]
    above = [""] * len(path)
    for names in written:
        first = next((depth for depth, name in enumerate(names) if name), None)
        if first is not None:
            names = above = [above[depth] * is_merged[depth] for depth in range(first)] + names[first:]
        # A type without subtypes may be repeated in their column.
        column_of = {name: column for column, name in zip(path, names, strict=True) if name}
        yield {column: name for name, column in column_of.items()}


def _ontology_columns(table: Table, path: list[Column]) -> dict[Column, Column]:
    """The Cell Ontology ids of each column of types: they follow it, or else are those of the narrowest."""
    found: dict[Column, Column] = {}
    for column in table.columns:
        if path and any(map(ONTOLOGY_ID.search, column.sample)) and not titles.ASIDE_HINT.fullmatch(column.words):
            before = [owner for owner in path if owner.position < column.position]
            found.setdefault(max(before, key=lambda owner: owner.position, default=path[-1]), column)
    return found


def _with_symbols(cell: str) -> str:
    return ENSEMBL_ID.sub(lambda match: symbol_of_id(match[0]) or match[0], cell)


def _has_a_block_for_each_type(table: Table, genes: list[Column]) -> bool:
    others = [column for column in table.columns if column not in genes]
    is_typed = any(may_name_types(column) and column.position < genes[0].position for column in others)
    if is_typed or not table.has_header:
        return False
    if len(table.columns) == 1:
        return not is_hinted_as_genes(genes[0])
    if len(genes) == 1:
        return not any(map(may_name_types, others)) and len(_measures_by_type(table)) > 1
    if any(column.meaning and column.stem is None for column in genes):
        return False
    return bool(_measures_by_type(table)) or not all(column.stem and is_hinted_as_genes(column) for column in genes)


def _measures_by_type(table: Table) -> dict[str, Positions]:
    blocks: dict[str, Positions] = {}
    for column in table.columns:
        measure, owner = measure_of(column.title)
        if column.holds_numbers and measure and owner:
            blocks.setdefault(owner, {}).setdefault(measure, [column.position])
    return blocks


def _from_columns(table: Table, outline: Outline) -> Iterator[NamedRow]:
    genes, measures = gene_columns(table), _measures_by_type(table)
    if len(genes) == 1 and measures:
        blocks = [(name, "gene", genes[0]) for name in measures]
    else:
        lists = [column for column in table.columns if column.title and column.sample and not column.holds_numbers]
        if genes:  # One that knows no gene at all holds remarks.
            lists = [column for column in lists if column in genes or any(are_genes([cell]) for cell in column.sample)]
        blocks = list(_types_and_roles(genes if table.file.gene_columns else lists))
    used = {column.position for *_, column in blocks}
    used |= {at for name, *_ in blocks for (at,) in measures.get(name, {}).values()}
    outline.note("Columns left out", [one.title for one in table.columns if one.title and one.position not in used])
    for name, role, column in blocks:
        positions = measures.get(name, {}) | {role: [column.position]}
        owner = name
        for line, cells in table.rows:
            if len(cells) == 1 and _is_heading(cells[0]):
                owner = cells[0]
            elif (row := named_row(table.file, line, cells, positions))[role]:
                row.cells |= {"type": as_name(owner.removesuffix(":")), role: _with_symbols(row[role])}
                yield row


def _is_heading(cell: str) -> bool:
    """In a single column, the name of the next type. A misspelt gene has a digit, or is short or in capitals."""
    return bool(re.search(r" |:$|^\D*[a-z]{4}\D*$", cell)) and not are_genes([cell])


def _types_and_roles(columns: list[Column]) -> Iterator[tuple[str, str, Column]]:
    """`B up` and `B down` are about one type. `Double negative` is a name."""
    names = [measure_of(column.title, of_genes=True)[1] or column.title for column in columns]
    parts = [re.fullmatch(r"(.+?)[\s._(]+(\w+)\)?", name.replace("_", " ")) for name in names]
    owners = [
        name[: part.end(1)] if part and role_of(part[2]) else name for name, part in zip(names, parts, strict=True)
    ]
    times = Counter(owners)
    is_split = {owner for owner, part in zip(owners, parts, strict=True) if part and role_of(part[2]) == "negative"}
    for column, name, owner, part in zip(columns, names, owners, parts, strict=True):
        if part and owner != name and owner in is_split and times[owner] > 1:
            yield owner, role_of(part[2]) or "gene", column
        else:
            yield name, "gene", column


def _from_matrix(table: Table, outline: Outline) -> Iterator[NamedRow]:
    file, genes = table.file, gene_columns(table)
    named = genes or [column for column in table.columns if column.sample and not _holds_marks(column)]
    if not named or not table.has_header or not any(map(_holds_marks, table.columns)):
        raise file.error("It is not a marker matrix. Put types in the header, and in each row a gene and 0s and 1s.")
    names = min(named, key=lambda column: column.holds_numbers)
    marks = [column for column in table.columns if column.title and column is not names]
    words = [column for column in marks if column.sample and not column.holds_numbers and not _holds_marks(column)]
    marks = [column for column in marks if column not in words]
    outline.note("Columns left out", [column.title for column in words])
    if repeated := [title for title, times in Counter(column.title for column in marks).items() if times > 1]:
        raise file.error(f"The header {repeated[0]!r} is blank or repeated. Give each column a name of its own.")
    is_transposed = not genes and are_genes([column.title for column in marks])
    # Beside crosses or ones, a dash only fills the cell.
    has_minus = any(cell[0] == "+" or cell in ("-1", "pos") for column in marks for cell in column.sample)
    if not is_transposed:
        yield from (NamedRow(file, 0, {"type": as_name(column.title)}) for column in marks)
    for line, cells in table.rows:
        if not (name := cells[names.position]):
            missing = "type" if is_transposed else "gene"
            raise file.error(f"This row has no {missing}. Name one, or remove the row.", line)
        for column in marks:
            if (mark := _mark(cell := cells[column.position])) is None:
                raise file.error(f"{cell!r} under {column} is not 0 or 1. Write one of those, or -1 for against.", line)
            owner, gene = (name, column.title) if is_transposed else (column.title, name)
            if mark > 0 or (mark < 0 and (has_minus or len(cell) > 1)):
                role = "gene" if mark > 0 else "negative"
                yield NamedRow(file, line, {"type": as_name(owner), role: _with_symbols(cleaned(gene))})


def _holds_marks(column: Column) -> bool:
    """An empty column does: its type has no markers."""
    return 2 * sum(_mark(cell) is not None for cell in column.sample) >= len(column.sample)


def _mark(cell: str) -> float | None:
    mark = _MARKS.get(cleaned(cell).lower(), as_number(cell))
    return mark if mark in (-1, 0, 1) else None
