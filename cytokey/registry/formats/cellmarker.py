"""CellMarker 2.0: a row for each marker and each paper that reports it."""

import re
from collections import Counter, defaultdict

from cytokey.markers.symbols import species_name
from cytokey.registry.formats.choice import choose_organs, choose_species
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.table import Columns, Row

_COLUMNS = Columns(
    required=("species", "tissue_class", "cell_name", "Symbol"), optional=("cellontology_id", "marker", "PMID")
)


def recognises(source: Source) -> bool:
    return _COLUMNS.fit(source)


def read(source: Source) -> Draft:
    rows = _COLUMNS.rows(source)
    species = choose_species(source, (row["species"] for row in rows))
    rows = [row for row in rows if species_name(row["species"]) in (species, "")]
    tissues = choose_organs(source, (row["tissue_class"] for row in rows))
    rows = [row for row in rows if row["tissue_class"] in tissues]
    by_type = defaultdict(list)
    for row in rows:
        by_type[row.filled("cell_name").casefold()].append(row)
    draft = Draft([_entry(reports) for reports in by_type.values()], has_organs=True, species=species)
    draft.note("Left out, for lack of a gene symbol", [row["marker"] for row in rows if not row["Symbol"]])
    return draft


def _entry(reports: list[Row]) -> Entry:
    terms = Counter(row["cellontology_id"].replace("_", ":") for row in reports)
    ontology = next((term for term, _ in terms.most_common() if re.fullmatch(r"CL:[0-9]{7}", term)), None)
    entry = Entry(reports[0]["cell_name"], ontology=ontology)
    papers = dict.fromkeys((row["Symbol"], row["PMID"]) for row in reports if row["Symbol"])
    entry.add_weighted(Counter(gene for gene, _ in papers))
    return entry
