"""GMT: on each line a set's name, a description and its genes, with tabs between them."""

import re

from cytokey.markers.symbols import is_symbol
from cytokey.registry.formats.assemble import Convertible, as_kind
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.spec import GeneSets
from cytokey.text import Row, split_rows

SUFFIX = ".gmt"

_WEIGHT = re.compile(r",-?[\d.]+$")  # Enrichr writes ISG15,1.0.
_SHAPE = "Write a name, a description and the genes, with tabs between them."


def recognises(source: Source) -> bool:
    return SUFFIX in map(str.lower, source.path.suffixes)


def read(source: Source) -> Draft:
    draft = Draft(are_sets=True)
    sets: dict[str, Entry] = {}
    empty = []
    rows = _rows(source)
    lacks_descriptions = all(len(row) > 1 and row[1] not in row[0] and is_symbol(row[1]) for _, row in rows)
    if lacks_descriptions:
        draft.note("Taken as genes, though they stand where descriptions should", [row[1] for _, row in rows])
    for line, (name, *rest) in rows:
        if not name:
            raise source.error("This set has no name. Start the line with one.", line)
        genes = rest if lacks_descriptions else rest[1:]
        entry = Entry(name, positive=[_WEIGHT.sub("", gene) if "," in gene else gene for gene in genes if gene])
        if not entry.positive:
            if sets and not rest and " " in name:
                raise source.error(f"This line has no tabs. {_SHAPE}", line)
            empty.append(name)
        elif set(sets.setdefault(name, entry).positive) != set(entry.positive):
            raise source.error(f"{name!r} stands above too, with other genes. Rename or remove one.", line)
    if not sets:
        raise source.error(f"No line has genes. {_SHAPE}")
    draft.entries = list(sets.values())
    draft.note("Left out, for lack of genes", empty)
    return draft


def _rows(source: Source) -> list[Row]:
    # GMT has no quoting, but a spreadsheet that saves it puts quotes around some cells.
    rows = (
        (line, [cell[1:-1] if cell.startswith('"') and cell.endswith('"') else cell for cell in cells])
        for line, cells in split_rows(source.text, "\t", source.path, quoted=False)
    )
    return [(line, cells) for line, cells in rows if not cells[0].startswith("#")]


def write(document: Convertible) -> tuple[str, list[str]]:
    gene_sets, notes = as_kind(document, "gene_sets")
    assert isinstance(gene_sets, GeneSets)
    return "".join("\t".join([name, "na", *genes]) + "\n" for name, genes in gene_sets.sets.items()), notes
