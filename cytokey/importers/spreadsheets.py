"""Markers as people lay them out in a spreadsheet: in rows, in a column for each type, or as a matrix."""

import csv
import io
import re
from collections import Counter, defaultdict

from cytokey.errors import suggestion
from cytokey.importers.marker_file import MarkerFile, split_genes, split_signs
from cytokey.importers.outline import Convertible, Entry, Outline
from cytokey.importers.rows import ExpectedColumns, NamedRow, as_text_cell, choose_organs, choose_species, first_table
from cytokey.markers.symbols import is_symbol, species_name
from cytokey.spec import GeneSets, Hierarchy
from cytokey.spec.lists import CellType
from cytokey.text import PROBED_LINES, TextTable

_GENE = ("genes", "marker", "markers", "marker gene", "marker genes", "symbol", "gene symbol", "gene name")
_ROLES = {
    "index": ("index marker", "index markers", "index genes"),
    "predictor": ("predictors", "positive", "positive markers", "positive genes", "pos", "+", "up", "high", "marker"),
    "negative": ("negative marker", "negative markers", "negative genes", "negatives", "neg", "-", "down", "low"),
}
_ROLE_BY_WORD = {word: role for role, words in _ROLES.items() for word in (role, *words)}
_FIELDS = {"index": "index", "predictor": "positive", "negative": "negative"}
_NO_PARENT = ("root", "none", "n/a", "-")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)

_TYPES = ExpectedColumns(
    required=("type",),
    one_of=("gene", "index", "predictor"),
    optional=(
        "negative",
        "role",
        "log_fold_change",
        "parent",
        "level",
        "label",
        "ontology",
        "remainder",
        "yields_to",
        "siblings_negative",
        "species",
        "tissue",
    ),
    aliases={
        "type": ("cell type", "cell types", "cell name", "type id", "population"),
        "gene": _GENE,
        "role": ("marker role", "marker type", "direction", "sign", "expression"),
        "log_fold_change": ("avg_log2FC", "avg_logFC", "logfoldchanges", "log2FoldChange", "log2FC", "logFC"),
        "parent": ("parent type", "parent cell type", "subtype of"),
        "ontology": ("ontology id", "cell ontology", "cell ontology id"),
        "tissue": ("organ",),
        **{role: tuple(word for word in words if word not in _GENE) for role, words in _ROLES.items()},
    },
    numbered=("gene", *_ROLES),
)
_SETS = ExpectedColumns(
    required=("set", "gene"),
    optional=("species",),
    aliases={"set": ("gene set", "pathway", "signature", "term", "gs_name"), "gene": _GENE},
)

_MARKS = {"true": "1", "false": "0", "": "0"}


def is_sheet(file: MarkerFile) -> bool:
    return _TYPES.fit(file) or _SETS.fit(file)


def read_sheet(file: MarkerFile) -> Outline:
    """A plain spreadsheet: rows that give a type or a gene set some genes, and perhaps a role and a parent."""
    columns = _SETS if _SETS.fit(file) and not _TYPES.fit(file) else _TYPES
    outline = Outline(are_sets=columns is _SETS, has_organs=True)
    rows = columns.rows(file, account=outline)
    _fill_down(rows, columns.required[0])
    outline.species = choose_species(file, (row["species"] for row in rows))
    rows = [row for row in rows if species_name(row["species"]) in (outline.species, "")]
    if file.organs:
        tissues = choose_organs(file, (row["tissue"] for row in rows)) | {""}
        rows = [row for row in rows if row["tissue"] in tissues]
    elif len(covered := {row["tissue"].casefold() for row in rows} - {""}) > 1:
        outline.note("No tissue was chosen with --organ, so all are taken together", sorted(covered))
    if columns is _SETS:
        for row in rows:
            outline.entry(row["set"]).positive += split_genes(row["gene"])
    else:
        outline.entries = _sheet_types(rows)
        outline.has_levels = any(entry.level for entry in outline.entries)
    return outline


def write_sheet(document: Convertible) -> tuple[str, list[str]]:
    if isinstance(document, GeneSets):
        records = [{"set": name, "gene": gene} for name, genes in document.sets.items() for gene in genes]
    else:
        records = [
            {
                "type": type_id,
                "parent": parent or "",
                "gene": gene,
                "role": role,
                "label": cell_type.label if cell_type.label and cell_type.label != type_id else "",
                "ontology": cell_type.ontology or "",
                "level": level if isinstance(document, Hierarchy) else "",
                "remainder": "true" if cell_type.remainder else "",
                "yields_to": "; ".join(cell_type.yields_to),
                "siblings_negative": "" if cell_type.siblings_negative else "false",
            }
            for level, parent, types in Hierarchy.of(document).walk()
            for type_id, cell_type in types.items()
            for role, gene in _roles_and_genes(cell_type) or [("", "")]
        ]
    columns = [column for column in records[0] if any(record[column] for record in records)]
    species = [document.species] if document.species else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns + ["species"] * len(species))
    writer.writerows(map(as_text_cell, [*map(record.__getitem__, columns), *species]) for record in records)
    return text.getvalue(), []


def _roles_and_genes(cell_type: CellType) -> list[tuple[str, str]]:
    by_role = zip(_ROLES, (cell_type.index, cell_type.predictors, cell_type.negative), strict=True)
    return [(role, gene) for role, genes in by_role for gene in genes]


def is_cellassign(file: MarkerFile) -> bool:
    table = first_table(file)
    values = [cell for _, cells in table.rows[:PROBED_LINES] for cell in cells[1:] if cell] if table else []
    return 2 * sum(_mark(value) in (0, 1) for value in values) >= len(values) > 0


def read_cellassign(file: MarkerFile) -> Outline:
    """CellAssign's marker matrix: genes in rows, types in columns, and 1 where the gene marks the type."""
    table = first_table(file)
    first_row = table.rows[0][1] if table and table.rows else []
    genes = next((position for position, cell in enumerate(first_row) if _mark(cell) is None), None)
    if table is None or genes is None:
        raise file.error("It is not a marker matrix. Put types in the header, and in each row a gene and 0s and 1s.")
    # Empty columns and row numbers, without a header, may stand before the genes.
    entries = {
        position: Entry(name)
        for position, name in enumerate(table.header)
        if position > genes or (position < genes and name)
    }
    names = Counter(entry.name for entry in entries.values())
    if faulty := [name for name, times in names.items() if times > 1 or not name]:
        raise file.error(f"The header {faulty[0]!r} is blank or repeated. Give each type a name of its own.")
    for line, cells in table.rows:
        if not cells[genes]:
            raise file.error("This row has no gene. Name one, or remove the row.", line)
        for position, entry in entries.items():
            if (mark := _mark(cells[position])) not in (0, 1):
                raise file.error(f"{cells[position]!r} under {entry.name!r} is not 0 or 1. Write one of those.", line)
            if mark:
                entry.positive.append(cells[genes])
    return Outline(list(entries.values()))


def is_wide(file: MarkerFile) -> bool:
    table = first_table(file)
    if not table or _are_genes(table.header):
        return False
    columns = _marker_columns(TextTable(table.header, table.rows[:PROBED_LINES]))
    return len(columns) > 1 and all(_are_genes(genes) for _, genes in columns)


def read_wide(file: MarkerFile) -> Outline:
    """A table with a column for each type: its name at the top, and its markers below."""
    if not (table := first_table(file)):
        raise file.error("It is not a table. Put types in the header, and their markers below them.")
    outline = Outline()
    for name, genes in _marker_columns(table):
        positive, negative = split_signs(genes)
        outline.entries.append(Entry(name, positive=positive, negative=negative))
    return outline


def _fill_down(rows: list[NamedRow], column: str) -> None:
    """A name that stands once above its genes, as in merged cells, holds until the next."""
    for above, row in zip([None, *rows], rows, strict=False):
        if above and not row[column]:
            if not row["role"] and _ROLE_BY_WORD.get(above["role"].lower()) == "negative":
                raise row.error("It is unclear whether the role 'negative' above holds here too. Fill in the role.")
            row.cells |= {key: row[key] or above[key] for key in (column, "parent", "species", "tissue")}
        row.filled(column)


def _sheet_types(rows: list[NamedRow]) -> list[Entry]:
    names = {row["type"].casefold() for row in rows}
    namesakes: dict[str, dict[str, Entry]] = defaultdict(dict)
    latest: dict[str, Entry] = {}
    first_rows: dict[Entry, NamedRow] = {}
    parent_rows: dict[Entry, NamedRow] = {}
    for row in rows:
        name, parent = row["type"].casefold(), row["parent"].casefold()
        parent = "" if parent in _NO_PARENT and parent not in names else parent
        # A parent need only be given once. Under another parent, the same name is another type.
        if parent:
            entry = namesakes[name].get(parent) or namesakes[name].pop("", None) or Entry(row["type"])
            namesakes[name][parent] = entry
            parent_rows.setdefault(entry, row)
        elif (known := latest.get(name)) is None:
            entry = namesakes[name][""] = Entry(row["type"])
        else:
            entry = known
        latest[name] = entry
        first_rows.setdefault(entry, row)
        _add_markers(entry, row)
        _add_facts(entry, row)
    for entry, row in parent_rows.items():
        entry.parent = _parent_named(row["parent"], namesakes, row)
    levels: dict[Entry | None, str] = {}
    for entry, row in first_rows.items():
        if entry.level and levels.setdefault(entry.parent, entry.level).casefold() != entry.level.casefold():
            raise row.error(
                f"{entry.name!r} is in the level {entry.level!r}, and its siblings in {levels[entry.parent]!r}. "
                "If it is a subtype, name its parent in a column 'parent'."
            )
    for entry, row in first_rows.items():
        entry.level = levels.get(entry.parent)
        entry.yields_to = [_sibling(name, entry, namesakes, row).name for name in dict.fromkeys(entry.yields_to)]
        if both := set(map(str.upper, entry.negative)) & set(map(str.upper, entry.genes)):
            raise row.error(f"{min(both)} is both a positive and a negative marker of {entry.name!r}. Remove one.")
    return list(first_rows)


def _parent_named(name: str, namesakes: dict[str, dict[str, Entry]], row: NamedRow) -> Entry:
    found = list(namesakes.get(name.casefold(), {}).values())
    if not found:
        choices = (entry.name for entries in namesakes.values() for entry in entries.values())
        raise row.error(
            f"The parent {name!r} is not a type. {suggestion(name, choices)} "
            "Or give it a row of its own, with its markers."
        )
    if len(found) > 1:
        raise row.error(f"The parent {name!r} stands under several parents itself. Give each a name of its own.")
    return found[0]


def _sibling(name: str, entry: Entry, namesakes: dict[str, dict[str, Entry]], row: NamedRow) -> Entry:
    for other in namesakes.get(name.casefold(), {}).values():
        if other.parent is entry.parent and other is not entry:
            return other
    raise row.error(f"{entry.name!r} yields to {name!r}, which is not its sibling. Name a type with the same parent.")


def _add_markers(entry: Entry, row: NamedRow) -> None:
    word = " ".join(row["role"].lower().replace("_", " ").split())
    word = word or ("negative" if row.number("log_fold_change", 0) < 0 else "predictor")
    if word not in _ROLE_BY_WORD:
        raise row.error(f"There is no role {row['role']!r}. {suggestion(word, _ROLES)}")
    for column, role in [("gene", _ROLE_BY_WORD[word]), *zip(_ROLES, _ROLES, strict=True)]:
        # A column of flags or row numbers may be called "index" too.
        is_row_number = row[column].isdigit() and row["gene"] and not row["gene"].isdigit()
        if column != "gene" and (row[column].lower() in _FLAGS or is_row_number):
            raise row.error(
                f"{row[column]!r} under {column!r} is not a marker. Remove it, or give roles in a column 'role'."
            )
        if row[column]:
            genes, minus_genes = split_signs(split_genes(row[column]))
            getattr(entry, _FIELDS[role]).extend(genes)
            entry.negative += minus_genes


def _add_facts(entry: Entry, row: NamedRow) -> None:
    facts = {"label": row["label"], "level": row["level"], "ontology": row["ontology"].replace("_", ":").upper()}
    for field, value in facts.items():
        if value and (earlier := getattr(entry, field)) and earlier.casefold() != value.casefold():
            raise row.error(f"{entry.name!r} has the {field} {earlier!r} above, and {value!r} here. Keep one.")
        setattr(entry, field, getattr(entry, field) or value or None)
    entry.yields_to += filter(None, map(str.strip, re.split("[,;]", row["yields_to"])))
    for field in ("remainder", "siblings_negative"):
        if flag := row[field]:
            if flag.lower() not in _FLAGS:
                raise row.error(f"{field} is {flag!r}. Write true or false.")
            setattr(entry, field, _FLAGS[flag.lower()])


def _mark(cell: str) -> float | None:
    try:
        return float(_MARKS.get(cell.lower(), cell).replace(",", "."))
    except ValueError:
        return None


def _marker_columns(table: TextTable) -> list[tuple[str, list[str]]]:
    """Each named column, with its markers. Row numbers have no name."""
    return [
        (name, [gene for _, cells in table.rows for gene in split_genes(cells[position])])
        for position, name in enumerate(table.header)
        if name
    ]


def _are_genes(names: list[str]) -> bool:
    return 2 * sum(len(name) > 1 and is_symbol(name.rstrip("+-")) for name in names) > len(names)
