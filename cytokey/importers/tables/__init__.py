"""The one reader of marker tables, whatever their layout.

`table` finds the header, `columns` what each column holds, and `layouts` turns any layout into rows of a type and its
genes. Those go through `type_names` and `ranking`, and `entries` makes types of them.
"""

from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline
from cytokey.importers.rows import choose_organs, choose_species
from cytokey.importers.tables.entries import gene_sets_of, types_of
from cytokey.importers.tables.layouts import Shape, rows_of, shape_of, tables_to_read
from cytokey.importers.tables.ranking import strongest
from cytokey.importers.tables.type_names import with_one_type_each
from cytokey.markers.symbols import species_name


def has_shape(shape: Shape, file: MarkerFile) -> bool:
    tables = tables_to_read(file, Outline())
    return bool(tables) and shape_of(tables[0]) == shape


def read_table(shape: Shape, file: MarkerFile) -> Outline:
    outline = Outline(has_organs=True)
    if not (tables := tables_to_read(file, outline, shape)):
        raise file.error("No table of genes was found. Give it a header with the columns 'type' and 'gene'.")
    rows = [row for table in tables for row in rows_of(table, shape, outline)]
    rows = with_one_type_each(rows, outline)
    outline.species = choose_species(file, (row["species"] for row in rows))
    rows = [row for row in rows if species_name(row["species"]) in (outline.species, "")]
    if file.organs:
        tissues = choose_organs(file, (row["tissue"] for row in rows)) | {""}
        rows = [row for row in rows if row["tissue"] in tissues]
    elif len(covered := {row["tissue"].casefold() for row in rows} - {""}) > 1:
        outline.note("No tissue was chosen with --organ, so all are taken together", sorted(covered))
    if outline.are_sets:
        outline.entries = gene_sets_of(rows)
    else:
        outline.entries = types_of(strongest(rows, file, outline))
        outline.has_levels = any(entry.level for entry in outline.entries)
    return outline
