"""A document as a sheet that reads back the same."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import zip_longest

from cytokey.importers.outline import Convertible
from cytokey.importers.rows import cleaned
from cytokey.importers.tables.entries import markers_in
from cytokey.importers.tables.titles import ROLES
from cytokey.importers.tables.type_names import types_in
from cytokey.spec import GeneSets, Hierarchy
from cytokey.spec.lists import CellType


def write_sheet(document: Convertible) -> tuple[str, list[str]]:
    if isinstance(document, GeneSets):
        names = Counter(map(str.casefold, document.sets))
        records = [
            {"set": _name(name, names), "gene": _marker(gene)}
            for name, genes in document.sets.items()
            for gene in genes
        ]
    else:
        hierarchy = Hierarchy.of(document)
        names = Counter(map(str.casefold, hierarchy.types))
        records = [
            {
                "type": _name(type_id, names),
                "parent": _text(parent or ""),
                "gene": gene,
                "role": role,
                "label": _text(cell_type.label) if cell_type.label and cell_type.label != type_id else "",
                "ontology": cell_type.ontology or "",
                "level": _text(level) if isinstance(document, Hierarchy) else "",
                "remainder": "true" if cell_type.remainder else "",
                "yields_to": rivals,
                "siblings_negative": "" if cell_type.siblings_negative else "false",
            }
            for level, parent, types in hierarchy.walk()
            for type_id, cell_type in types.items()
            for role, gene, rivals in _rows(cell_type)
        ]
    columns = [column for column in records[0] if any(record[column] for record in records)]
    species = [_text(document.species)] if document.species else []
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns + ["species"] * len(species))
    writer.writerows([*map(record.__getitem__, columns), *species] for record in records)
    return text.getvalue(), []


def _rows(cell_type: CellType) -> Iterator[tuple[str, ...]]:
    """Its markers with their roles, and beside them the types that it yields to."""
    lists = cell_type.index, cell_type.predictors, cell_type.negative, cell_type.spare_predictors
    by_role = zip(ROLES, lists, strict=True)
    markers = [(role, _marker(gene)) for role, genes in by_role for gene in genes] or [("", "")]
    rivals = [_text(name, bool(re.search("[,;]", name))) for name in cell_type.yields_to]
    if rivals == list(cell_type.yields_to):
        rivals = ["; ".join(rivals)] * len(markers)
    return zip_longest(*zip(*markers, strict=True), rivals, fillvalue="")


def _name(name: str, names: Mapping[str, int]) -> str:
    return _text(name, names[name.casefold()] > 1 or types_in(name, names) != [name])


def _marker(gene: str) -> str:
    return _text(gene, markers_in(gene) != ([gene], []))


def _text(text: str, is_misread: bool = False) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula, or what would not be read as it stands."""
    return f"'{text}" if is_misread or text.startswith(tuple("-=+@")) or cleaned(text) != text else text
