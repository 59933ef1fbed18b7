"""Types and gene sets, from rows that each give one of them some genes."""

import re
from collections import defaultdict

from cytokey.errors import suggestion
from cytokey.importers.entry import Entry
from cytokey.importers.rows import NamedRow, Verbatim
from cytokey.importers.tables.titles import FLAGS, MARKER_COLUMNS, ROLES, role_of
from cytokey.importers.typed_lists import split_genes, split_signs

_NO_PARENT = ("root", "none", "n/a", "na", "nan", "-")


def markers_in(cell: str) -> tuple[list[str], list[str]]:
    """The positive markers of a cell, and those with a minus."""
    return ([cell], []) if isinstance(cell, Verbatim) else split_signs(split_genes(cell))


def gene_sets_of(rows: list[NamedRow]) -> list[Entry]:
    sets: dict[str, Entry] = {}
    for row in rows:
        name = row["type"]
        entry = sets.setdefault(f"'{name}" if isinstance(name, Verbatim) else name.casefold(), Entry(name))
        for cell in filter(None, map(row.__getitem__, MARKER_COLUMNS)):
            entry.positive += [cell] if isinstance(cell, Verbatim) else split_genes(cell)
    return list(sets.values())


def types_of(rows: list[NamedRow]) -> list[Entry]:
    names = {row["type"].casefold() for row in rows}
    namesakes: dict[str, dict[str, Entry]] = defaultdict(dict)
    latest: dict[str, Entry] = {}
    first_rows: dict[Entry, NamedRow] = {}
    parent_rows: dict[Entry, NamedRow] = {}
    for row in rows:
        name, parent = row["type"].casefold(), row["parent"].casefold()
        parent = "" if parent in _NO_PARENT and (parent not in names or parent == name) else parent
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
        # A table of tests may have a gene twice, from two comparisons. In a list that was typed it is a slip.
        if not entry.weights and (both := set(map(str.upper, entry.negative)) & set(map(str.upper, entry.genes))):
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
    if not (role := role_of(row["role"] or "predictor")):
        raise row.error(f"There is no role {row['role']!r}. {suggestion(row['role'], ROLES)}")
    weight = row.number("weight", 1)
    if weight < 0 or FLAGS.get(row["is_negative"].lower()) or FLAGS.get(row["is_positive"].lower()) is False:
        role = "negative"
    for column in filter(row.__getitem__, MARKER_COLUMNS if weight else ()):
        # A column of flags or row numbers may be called "index" too.
        is_row_number = row[column].isdigit() and row["gene"] and not row["gene"].isdigit()
        if column != "gene" and (row[column].lower() in FLAGS or is_row_number):
            raise row.error(
                f"{row[column]!r} under {column!r} is not a marker. Remove it, or give roles in a column 'role'."
            )
        genes, minus_genes = markers_in(row[column])
        entry.negative += minus_genes
        match role if column == "gene" or weight < 0 else column:
            case "index":
                entry.index += genes
            case "negative":
                entry.negative += genes
            case "spare":
                entry.spare_predictors += genes
            case _ if row["weight"]:
                entry.add_weighted(dict.fromkeys(genes, weight))
            case _:
                entry.positive += genes


def _add_facts(entry: Entry, row: NamedRow) -> None:
    facts = {"label": row["label"], "level": row["level"], "ontology": row["ontology"].replace("_", ":").upper()}
    for field, value in facts.items():
        if value and (earlier := getattr(entry, field)) and earlier.casefold() != value.casefold():
            raise row.error(f"{entry.name!r} has the {field} {earlier!r} above, and {value!r} here. Keep one.")
        setattr(entry, field, getattr(entry, field) or value or None)
    rivals = row["yields_to"]
    entry.yields_to += [rivals] if isinstance(rivals, Verbatim) else filter(None, re.split(r" *[,;] *", rivals))
    for field in ("remainder", "siblings_negative"):
        if flag := row[field]:
            if flag.lower() not in FLAGS:
                raise row.error(f"{field} is {flag!r}. Write true or false.")
            setattr(entry, field, FLAGS[flag.lower()])
