"""The values of single cells that a map can be coloured by."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
from anndata import AnnData

from cytokey.data import Dataset
from cytokey.errors import DataError
from cytokey.report.marks import id_of
from cytokey.report.packing import Json
from cytokey.report.sampling import Sample
from cytokey.results import StepResult, is_cell
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import SPILL, Status
from cytokey.tables.expression import colour_limits, scaled

TOP, NO_VALUE = 100, 255
"""Values are bytes: hundredths of their scale."""

MOST_VALUES = 3_000_000
"""Of modes, of scores, and of markers. With many of them, fewer cells have values."""

_MOST_MARKERS = 300


def typing_layers(typing: TypingResult, sample: Sample) -> Json:
    def layer(layer_id: str, kind: str, name: str, unit: str, values: np.ndarray) -> Json:
        return _layer(layer_id, kind, name, unit, values[sample.rows]) | {"step": typing.name}

    def layers() -> Iterator[Json]:
        for type_id, name in typing.types["name"][typing.types["status"] == Status.FITTED].items():
            yield layer(id_of(typing, "type", type_id), "type", name, "probability", typing.score(type_id)[0])
        states = typing.states
        for state_id in states.table.index[states.table["status"] == Status.FITTED] if states else ():
            values, unit, name = typing.score(state_id)
            yield layer(id_of(typing, "state", state_id), "state", name, unit, values)
        if typing.has_spill:
            yield layer(id_of(typing, SPILL), SPILL, "Spill-over", "share of counts", typing.obs(SPILL).to_numpy())

    return {"cells": None, "layers": list(layers())}


def mode_layers(found: Sequence[ModesResult], sample: Sample) -> Json:
    cells = sample.thinned(MOST_VALUES // max(sum(len(modes.table) for modes in found), 1))
    rows, layers = sample.rows[cells], []
    for modes in found:
        for mode, values in modes.activities.iloc[rows].items():
            scored = np.where(modes.is_scored[rows], values, np.nan)
            layers.append(_layer(id_of(modes, "mode", mode), "mode", mode, "activity", scored))
    return {"cells": cells, "layers": layers}


def score_layers(found: Sequence[StepResult], sample: Sample) -> Json:
    cells, layers = sample.thinned(MOST_VALUES // max(sum(len(step.score_names) for step in found), 1)), []
    for step in found:
        for name in step.score_names:
            values, unit, title = step.score(name)
            low, high = colour_limits(values := values[sample.rows[cells]])
            layer = _layer(id_of(step, "score", name), "score", title, unit, (values - low) / max(high - low, 1e-30))
            layers.append(layer | {"limits": [low, high]})
    return {"cells": cells, "layers": layers}


def marker_layers(whole: AnnData, key: str, step: StepResult, lists: list[list[str]], sample: Sample) -> Json:
    """The first markers of each list. `whole` still has its empty droplets. Data without counts gives none."""
    names = list(filter(None, dict.fromkeys(chain.from_iterable(zip_longest(*lists)))))
    try:
        data = Dataset.as_recorded(whole, step.record, names)
        names = [name for name, at in zip(names, data.panel.find(names), strict=True) if at >= 0][:_MOST_MARKERS]
        cells = sample.thinned(MOST_VALUES // max(len(names), 1))
        cells = cells[np.argsort(sample.rows[cells])]  # Files are read in order.
        amounts = scaled(data, names, np.flatnonzero(is_cell(whole, key))[sample.rows[cells]])
    except DataError:
        return {"cells": None, "layers": []}
    return {"cells": cells, "layers": list(map(_marker_layer, names, np.ascontiguousarray(amounts.T)))}


def _marker_layer(name: str, amounts: np.ndarray) -> Json:
    low, high = colour_limits(amounts)
    is_protein = name.startswith(PROTEIN_PREFIX)
    shares = (amounts - low) / max(high - low, 1e-30)
    if not is_protein:  # No count may be rounded to none.
        shares = np.where(amounts > 0, shares.clip(1 / TOP), 0)
    layer = _layer(f"marker/{name}", "marker", name, "as measured" if is_protein else "scaled counts", shares)
    return layer | {"limits": [low, high], "isProtein": is_protein}


def _layer(layer_id: str, kind: str, name: str, unit: str, shares: np.ndarray) -> Json:
    levels = np.nan_to_num(np.rint(TOP * shares.clip(0, 1)), nan=NO_VALUE).astype(np.uint8)
    return {"id": layer_id, "kind": kind, "name": name, "unit": unit, "limits": [0, 1], "levels": levels}
