"""scGate's gating models: each a series of filters that leads to one cell type."""

import re
from pathlib import Path

from cytokey.errors import suggestion
from cytokey.registry.formats.draft import Draft, Entry
from cytokey.registry.formats.source import Source
from cytokey.registry.formats.symbols import split_signs
from cytokey.registry.formats.table import Columns, Row

_MODEL = Columns(required=("levels", "use_as", "name"), optional=("signature",))
_MASTER = Columns(required=("name", "signature"))
_MASTER_FILE = "master_table.tsv"
_MODEL_SUFFIX = re.compile(r"_scGate_Model(?=\.|$)", re.IGNORECASE)

# Earlier filters describe a type's wider family, so they must not give its index markers.
_EARLIER_FILTER = 0.01


def recognises(source: Source) -> bool:
    return _MODEL.fit(source)


def read(source: Source) -> Draft:
    is_folder = source.path.is_dir()
    models = [Source(path) for path in _models_in(source.path)] if is_folder else [source]
    if not models:
        raise source.error("This is a folder without scGate models (NAME_scGate_Model.tsv). Name a file in it.")
    master = Source((source.path if is_folder else source.path.parent) / _MASTER_FILE)
    draft = Draft([_entry(model, master) for model in models])
    draft.notes.append(
        "Each model became one type, so the order of its filters and their thresholds are lost. Positive signatures "
        "give its markers, the last of them its index markers, and negative signatures its negative markers."
    )
    return draft


def _models_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _MODEL_SUFFIX.search(path.name) and path.name[0] != ".")


def _entry(model: Source, master: Source) -> Entry:
    entry = Entry(_MODEL_SUFFIX.sub("", model.stem))
    filters: dict[str, list[str]] = {}
    for row in _MODEL.rows(model):
        genes, minus_genes = split_signs(re.split(r"[;,\s]+", row["signature"] or _look_up(row, master)))
        match row["use_as"].lower():
            case "positive":
                filters.setdefault(row.filled("levels").lower(), []).extend(genes)
                entry.negative += minus_genes
            case "negative":
                # The minus genes of a rival's signature say nothing about this type.
                entry.negative += genes
            case _:
                raise row.error(f"use_as is {row['use_as']!r}. Write 'positive' or 'negative'.")
    # Sorting by length first puts level10 after level9.
    last_first = sorted(filter(filters.get, filters), key=lambda level: (len(level), level), reverse=True)
    for position, level in enumerate(last_first):
        entry.add_weighted(dict.fromkeys(filters[level], _EARLIER_FILTER if position else 1))
    return entry


def _look_up(row: Row, master: Source) -> str:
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
