"""The rows of a page's list of types, and what is known of each. Every call is a row without rows below it."""

from collections.abc import Iterator

import pandas as pd

from cytokey.markers.panel import features_by_marker
from cytokey.report.labellings import Labelling
from cytokey.report.packing import Json, records
from cytokey.results import OUTSIDE
from cytokey.results.colours import GREY, NO_CALL, OUTSIDE_COLOUR, as_hex, column_colours, stored_colours
from cytokey.spec.base import UNKNOWN
from cytokey.steps.annotate.result import AnnotationResult
from cytokey.steps.typing.absences import Absences
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import Status

_MOST_OF_ROLE = {"index": 8, "predictor": 4, "negative": 3}
_MOST_LEARNED = 10


def entries_of(labelling: Labelling) -> list[Json]:
    """Parents come first. Those entries that cells are given have the position of that `call`."""
    step = labelling.step
    entries = list(_of_types(step, "") if isinstance(step, TypingResult) else _of_labels(labelling))
    listed = {entry["id"] for entry in entries}
    for name in (*NO_CALL, OUTSIDE):
        if name in labelling.ever_called - listed or (name == UNKNOWN and isinstance(step, TypingResult)):
            colour = OUTSIDE_COLOUR if name == OUTSIDE else GREY
            stored = stored_colours(step.adata, step.calls_column).get(name) if step.calls_column else None
            entries.append(_entry(name, name, stored or colour) | {"call": name, "isRest": True})
    for entry in entries:
        if "call" in entry:
            entry["call"] = labelling.names.index(entry["call"])
        if isinstance(step, AnnotationResult):
            entry["clusters"] = records(step.clusters[step.clusters["annotation"] == entry["id"]])
    return entries


def _entry(entry_id: str, name: str, colour: str, parent: str = "") -> Json:
    return {"id": entry_id, "name": name, "colour": as_hex(colour), "parent": parent, "markers": []}


def _of_types(typing: TypingResult, parent: str, absences: Absences | None = None) -> Iterator[Json]:
    types, absences = typing.types, absences or Absences(typing)
    for type_id in typing.children[parent]:
        about = types.loc[type_id]
        entry = _entry(type_id, about["name"], about["colour"], parent) | {"type": type_id, "depth": about["depth"]}
        whole = entry | _evidence(typing, type_id) | {"ontology": about["ontology"], "cause": absences.cause(type_id)}
        whole |= {} if about["status"] == Status.FITTED else {"status": about["status"]}
        is_divided = (types["status"][typing.children[type_id]] == Status.FITTED).any()
        yield whole if is_divided else whole | {"call": type_id}
        yield from _of_types(typing, type_id, absences)
        if is_divided:
            stop = {"id": f"{type_id}/stop", "name": f"{about['name']} (no subtype)", "parent": type_id}
            yield entry | stop | {"call": type_id, "isStop": True, "markers": whole["markers"]}


def _evidence(typing: TypingResult, type_id: str) -> Json:
    """What the fit saw."""

    def rows_of(table: str) -> pd.DataFrame:
        rows = typing.tables.get(table, pd.DataFrame({"type": []}))
        return rows[rows["type"] == type_id]

    ranked = sorted(records(rows_of("evidence")), key=lambda row: -(row["log2_fold_change"] or 0))
    shown = [row for role, most in _MOST_OF_ROLE.items() for row in [r for r in ranked if r["role"] == role][:most]]
    index = [row["marker"] for row in shown if row["role"] == "index"] or typing.index_features(type_id)
    markers = index if len(index) >= _MOST_OF_ROLE["predictor"] else [*index, *(row["marker"] for row in shown)]
    return {
        "markers": list(dict.fromkeys(markers))[: _MOST_OF_ROLE["index"]],
        "evidence": shown,
        "missing": typing.missing_index(type_id),
        "learned": list(rows_of("learned").get("gene", ()))[:_MOST_LEARNED],
        "rival": next(iter(rows_of("diagnostics").get("closest_rival", ())), ""),
    }


def _of_labels(labelling: Labelling) -> Iterator[Json]:
    step = labelling.step
    sizes = labelling.at(0).value_counts().drop([*NO_CALL, OUTSIDE], errors="ignore")
    colours = column_colours(step.adata, step.calls_column, sizes.index)
    is_annotation = isinstance(step, AnnotationResult)
    features = features_by_marker(step.tables["matches"]) if is_annotation else {}
    for name in sizes.index:
        listed = step.settings["gene_sets"]["sets"].get(name, ()) if is_annotation else ()
        markers = list(dict.fromkeys(feature for marker in listed for feature in features.get(marker, ())))
        yield _entry(name, name, colours[name]) | {"call": name, "markers": markers[: _MOST_OF_ROLE["index"]]}
