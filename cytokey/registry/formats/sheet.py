"""A plain spreadsheet: rows that give a type or a gene set some genes, and perhaps a role and a parent."""

import csv
import io
import re
from collections import defaultdict

from cytokey.errors import suggestion
from cytokey.markers.symbols import species_name
from cytokey.registry.formats.assemble import Convertible
from cytokey.registry.formats.choice import choose_organs, choose_species
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_genes, split_signs
from cytokey.registry.formats.table import Columns, Row, as_text_cell
from cytokey.spec import GeneSets, Hierarchy

SUFFIX = ".csv"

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

_TYPES = Columns(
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
_SETS = Columns(
    required=("set", "gene"),
    optional=("species",),
    aliases={"set": ("gene set", "pathway", "signature", "term", "gs_name"), "gene": _GENE},
)


def recognises(source: Source) -> bool:
    return _TYPES.fit(source) or _SETS.fit(source)


def read(source: Source) -> Draft:
    columns = _SETS if _SETS.fit(source) and not _TYPES.fit(source) else _TYPES
    draft = Draft(are_sets=columns is _SETS, has_organs=True)
    rows = columns.rows(source, account=draft)
    _fill_down(rows, columns.required[0])
    draft.species = choose_species(source, (row["species"] for row in rows))
    rows = [row for row in rows if species_name(row["species"]) in (draft.species, "")]
    if source.organs:
        tissues = choose_organs(source, (row["tissue"] for row in rows)) | {""}
        rows = [row for row in rows if row["tissue"] in tissues]
    elif len(covered := {row["tissue"].casefold() for row in rows} - {""}) > 1:
        draft.note("No tissue was chosen with --organ, so all are taken together", sorted(covered))
    if columns is _SETS:
        for row in rows:
            draft.entry(row["set"]).positive += split_genes(row["gene"])
    else:
        draft.entries = _types(rows)
        draft.has_levels = any(entry.level for entry in draft.entries)
    return draft


def _fill_down(rows: list[Row], column: str) -> None:
    """A name that stands once above its genes, as in merged cells, holds until the next."""
    for above, row in zip([None, *rows], rows, strict=False):
        if above and not row[column]:
            if not row["role"] and _ROLE_BY_WORD.get(above["role"].lower()) == "negative":
                raise row.error("It is unclear whether the role 'negative' above holds here too. Fill in the role.")
            row.cells |= {key: row[key] or above[key] for key in (column, "parent", "species", "tissue")}
        row.filled(column)


def _types(rows: list[Row]) -> list[Entry]:
    names = {row["type"].casefold() for row in rows}
    namesakes: dict[str, dict[str, Entry]] = defaultdict(dict)
    latest: dict[str, Entry] = {}
    first_rows: dict[Entry, Row] = {}
    parent_rows: dict[Entry, Row] = {}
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
        entry.parent = _named(row["parent"], namesakes, row)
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


def _named(name: str, namesakes: dict[str, dict[str, Entry]], row: Row) -> Entry:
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


def _sibling(name: str, entry: Entry, namesakes: dict[str, dict[str, Entry]], row: Row) -> Entry:
    for other in namesakes.get(name.casefold(), {}).values():
        if other.parent is entry.parent and other is not entry:
            return other
    raise row.error(f"{entry.name!r} yields to {name!r}, which is not its sibling. Name a type with the same parent.")


def _add_markers(entry: Entry, row: Row) -> None:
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


def _add_facts(entry: Entry, row: Row) -> None:
    facts = {"label": row["label"], "level": row["level"], "ontology": row["ontology"].replace("_", ":").upper()}
    for field, value in facts.items():
        if value and (earlier := getattr(entry, field)) and earlier.casefold() != value.casefold():
            raise row.error(f"{entry.name!r} has the {field} {earlier!r} above, and {value!r} here. Keep one.")
        setattr(entry, field, getattr(entry, field) or value or None)
    entry.yields_to += filter(None, map(str.strip, re.split("[,;]", row["yields_to"])))
    if flag := row["siblings_negative"]:
        if flag.lower() not in _FLAGS:
            raise row.error(f"siblings_negative is {flag!r}. Write true or false.")
        entry.siblings_negative = _FLAGS[flag.lower()]


def write(document: Convertible) -> tuple[str, list[str]]:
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
                "yields_to": "; ".join(cell_type.yields_to),
                "siblings_negative": "" if cell_type.siblings_negative else "false",
            }
            for level, parent, types in Hierarchy.of(document).walk()
            for type_id, cell_type in types.items()
            for role, genes in zip(_ROLES, (cell_type.index, cell_type.predictors, cell_type.negative), strict=True)
            for gene in genes
        ]
    columns = [column for column in records[0] if any(record[column] for record in records)]
    species = [document.species] if document.species else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns + ["species"] * len(species))
    writer.writerows(map(as_text_cell, [*map(record.__getitem__, columns), *species]) for record in records)
    return text.getvalue(), []
