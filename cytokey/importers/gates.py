"""Types that are defined by rules on their expression: the files of Garnett and scGate."""

import re
from collections.abc import Iterator
from pathlib import Path

from cytokey.errors import suggestion
from cytokey.importers.entry import Entry
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline
from cytokey.importers.rows import ExpectedColumns, NamedRow
from cytokey.importers.typed_lists import split_genes, split_signs

SCGATE = ExpectedColumns(required=("levels", "use_as", "name"), optional=("signature",))
_MASTER = ExpectedColumns(required=("name", "signature"))
_MASTER_FILE = "master_table.tsv"
_MODEL_SUFFIX = re.compile(r"_scGate_Model(?=\.|$)", re.IGNORECASE)

# Earlier filters describe a type's wider family, so they must not give its index markers.
_EARLIER_FILTER = 0.01


def is_garnett(file: MarkerFile) -> bool:
    return bool(re.match(r"(?:\s|#[^\n]*\n)*+>", file.text))


def read_garnett(file: MarkerFile) -> Outline:
    """Garnett's marker files: `> name` opens a type, and lines of `keyword: item, item` describe it."""
    outline = Outline()
    opened: dict[str, tuple[Entry, int]] = {}
    parents: dict[Entry, tuple[str, int]] = {}
    bounded, left_out = [], []
    for line, statement in _garnett_statements(file.text):
        if statement.startswith(">"):
            name = " ".join(statement[1:].split())
            if not name or name in opened:
                raise file.error(f"{statement!r} does not name a new type. Give each type a name of its own.", line)
            opened[name] = Entry(name), line
            outline.entries.append(opened[name][0])
            continue
        keyword, colon, rest = statement.partition(":")
        if not outline.entries:
            raise file.error("This stands before the first type. Open one with '> name'.", line)
        if not colon:
            raise file.error(
                "Expected 'keyword: item, item'. To continue a list, end the line before with a comma.", line
            )
        entry = outline.entries[-1]
        items = [item.strip() for item in rest.split(",") if item.strip()]
        match " ".join(keyword.lower().split()):
            case "expressed":
                entry.positive += split_genes(rest)
            case "not expressed":
                entry.negative += split_genes(rest)
            case "expressed above" | "expressed below" as rule:
                genes = [item.split()[0] for item in items]
                (entry.positive if rule.endswith("above") else entry.negative).extend(genes)
                bounded += [f"{gene} of {entry.name}" for gene in genes]
            case "subtype of":
                if len(items) != 1 or entry in parents:
                    raise file.error(f"{entry.name!r} must be a subtype of exactly one type. Name one.", line)
                parents[entry] = " ".join(items[0].split()), line
            case "references":
                outline.references += items
            case _:
                left_out.append(f"'{keyword}' of {entry.name}")
    for entry, line in opened.values():
        if not entry.positive:
            raise file.error(f"{entry.name!r} has no markers. Add a line 'expressed: GENE, GENE'.", line)
    for entry, (name, line) in parents.items():
        if name not in opened:
            raise file.error(f"There is no type {name!r}. {suggestion(name, opened)}", line)
        entry.parent = opened[name][0]
    outline.note("Thresholds are lost, and a gene above one is positive, below one negative", bounded)
    outline.note("Ranges of expression and filters on metadata are left out", left_out)
    return outline


def read_scgate(file: MarkerFile) -> Outline:
    """scGate's gating models: each a series of filters that leads to one cell type."""
    is_folder = file.path.is_dir()
    models = [MarkerFile(path) for path in _models_in(file.path)] if is_folder else [file]
    if not models:
        raise file.error("This is a folder without scGate models (NAME_scGate_Model.tsv). Name a file in it.")
    master = MarkerFile((file.path if is_folder else file.path.parent) / _MASTER_FILE)
    outline = Outline([_scgate_entry(model, master) for model in models])
    outline.notes.append(
        "Each model became one type, so the order of its filters and their thresholds are lost. Positive signatures "
        "give its markers, the last of them its index markers, and negative signatures its negative markers."
    )
    return outline


def _garnett_statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement and its first line, without comments. A line that ends in a comma goes on in the next."""
    first, parts = 0, list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        if not (content := line.partition("#")[0].strip()):
            continue
        # A comma left at the end of a list must not swallow the next keyword or type.
        continues = parts and parts[-1].endswith(",") and not re.match(r">|[\w .]+:(\s|$)|(not )?expressed:", content)
        if not continues:
            if parts:
                yield first, " ".join(parts)
            first, parts = number, []
        parts.append(content)
    if parts:
        yield first, " ".join(parts)


def _models_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _MODEL_SUFFIX.search(path.name) and path.name[0] != ".")


def _scgate_entry(model: MarkerFile, master: MarkerFile) -> Entry:
    entry = Entry(_MODEL_SUFFIX.sub("", model.stem))
    filters: dict[str, list[str]] = {}
    of_rivals: set[str] = set()
    for row in SCGATE.rows(model):
        genes, minus_genes = split_signs(re.split(r"[;,\s]+", row["signature"] or _master_signature(row, master)))
        match row["use_as"].lower():
            case "positive":
                filters.setdefault(row.filled("levels").lower(), []).extend(genes)
                entry.negative += minus_genes
            case "negative":
                # The minus genes of a rival's signature say nothing about this type.
                entry.negative += genes
                of_rivals.update(genes)
            case _:
                raise row.error(f"use_as is {row['use_as']!r}. Write 'positive' or 'negative'.")
    # A gene that a rival's signature has too says nothing either way.
    shared = of_rivals.intersection(gene for genes in filters.values() for gene in genes)
    # Sorting by length first puts level10 after level9.
    last_first = sorted(filter(filters.get, filters), key=lambda level: (len(level), level), reverse=True)
    for position, level in enumerate(last_first):
        weight = _EARLIER_FILTER if position else 1
        entry.add_weighted({gene: weight for gene in filters[level] if gene not in shared})
    entry.negative = [gene for gene in entry.negative if gene not in shared]
    return entry


def _master_signature(row: NamedRow, master: MarkerFile) -> str:
    name = row.filled("name")
    if not master.path.is_file():
        raise row.error(f"{name!r} has no signature. Write one, or put {_MASTER_FILE} beside the model.")
    listed = _MASTER.rows(master)
    found = [other for other in listed if other["name"] == name]
    if not found:
        raise row.error(f"{name!r} is not in {master.path}. {suggestion(name, (other['name'] for other in listed))}")
    if len(found) > 1:
        raise found[1].error(f"{name!r} is listed a second time. Keep one row.")
    return found[0].filled("signature")
