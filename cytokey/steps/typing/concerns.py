"""What to look into before believing a typing step's result."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytokey.results import Concern, StepResult
from cytokey.results.places import field_columns, slide_columns
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.steps.typing.step import Status

if TYPE_CHECKING:
    from cytokey.steps.typing.result import TypingResult

SURE = 0.8
"""A cell is unsure if no type of the root level has this probability."""

STANDS_OUT = 4
"""A marker score this many deviations above the fitted cells' mean."""

_NOTABLE_SHARE = 0.05
_FEWEST_CELLS = 5
_GENES_OF_GROUP = 8
_STATUS_ADVICE = {
    Status.ABSENT: ("Absent types", "No cell was given these. If you expect them, check their markers."),
    Status.UNTOLD: (
        "Types that cannot be told",
        "No cell was given these, but the data has too little of their markers to rule them out.",
    ),
    Status.NOT_ON_PANEL: (
        "Types not on the panel",
        "The data lacks their markers, so their cells are unknown, stop at the parent or went to a sibling.",
    ),
    Status.TOO_FEW_CELLS: ("Types with too few cells", "These were not fitted, and their cells stop at the parent."),
    Status.NOT_IN_MODEL: (
        "Types not in the model",
        "It was fitted without them, and cannot name them. If cells here show their markers, run on this data.",
    ),
}


def concerns_of(typing: "TypingResult", key: str) -> list[Concern]:
    markers = _missing_markers(typing), _contradicted_markers(typing)
    return [
        better_hierarchy(typing),
        *_unknown(typing),
        *_without_cells(typing),
        _unsure_regions(typing, key),
        *markers,
    ]


def better_hierarchy(result: StepResult) -> Concern:
    """The built-in one that the run found to explain many more cells, if any."""
    name, share = (result.record.get(field) for field in ("better", "better_explains"))
    items = [(str(name), f"would explain about {share:.0%}")] if name else []
    return Concern("Better hierarchy", "Run with this built-in one instead. `cytokey suggest` says why it fits.", items)


def _without_cells(typing: "TypingResult") -> Iterator[Concern]:
    types, lacks = typing.types, _what_candidates_lack(typing)
    is_doubtful = (types["status"] == Status.FITTED) & types.index.isin(list(lacks)) & (types["n_cells"] == 0)
    kinds = [("Doubtful types", "Some cells are most like these, but none surely enough.", is_doubtful)]
    kinds += [(title, advice, types["status"] == status) for status, (title, advice) in _STATUS_ADVICE.items()]
    details = _shown_by_new_cells(typing) if typing.record.get("applied") else lacks
    for title, advice, is_affected in kinds:
        affected = types[is_affected]
        topmost = affected["name"][~affected["parent"].isin(affected.index)]
        yield Concern(title, advice, [(name, details.get(str(type_id), "")) for type_id, name in topmost.items()])


def _what_candidates_lack(typing: "TypingResult") -> dict[str, str]:
    """For each type that was looked for and got no cell."""
    evidence, lacks = typing.tables["evidence"], {}
    if "cells" not in evidence:  # Stored results may be from before there were candidates.
        return {}
    for type_id, rows in evidence[evidence["cells"] == "best candidates"].groupby("type"):
        defining = rows[rows["role"] == "index"] if (rows["role"] == "index").any() else rows
        lacking = tuple(defining["marker"][defining["is_lacking"]])
        lacks[str(type_id)] = f"its best candidates lack {abridged(lacking, 3)}" if lacking else ""
    return lacks


def _shown_by_new_cells(typing: "TypingResult") -> dict[str, str]:
    """For each type: the cells that stop at its parent, and show its markers more than any sibling's."""
    shown: dict[str, str] = {}
    calls = typing.obs()
    for parent, children in typing.children.items():
        if children and (stops := (calls == (parent or UNKNOWN)).to_numpy()).any():
            scores = typing.obsm("metagenes")[children][stops]
            sizes = scores.idxmax(axis=1)[scores.max(axis=1) > STANDS_OUT].value_counts()
            shown |= {str(t): f"{n:,} unnamed cells show its markers" for t, n in sizes.items() if n >= _FEWEST_CELLS}
    return shown


def _unknown(typing: "TypingResult") -> Iterator[Concern]:
    names = typing.types["name"]
    if "unknown_groups" in typing.tables:
        groups = typing.tables["unknown_groups"][["group", "parent", "n_cells", "genes"]].itertuples(index=False)
        yield Concern(
            "Unknown groups",
            "These cells resemble each other and no listed type. Their genes may name a type to add.",
            [
                (str(group), f"{size:,} cells{f' under {names[parent]}' if parent in names else ''}: {_first(genes)}")
                for group, parent, size, genes in groups
                if size
            ],
        )
    n_cells, mixed = typing.adata.n_obs, typing.adata.obs.get(f"{typing.prefix}_mixed")
    # Cells outside a step's `start` are unknown by design.
    n_unknown = 0 if typing.settings.get("start") else typing.n_unknown
    sizes = {"unknown": n_unknown, "like two lineages at once": 0 if mixed is None else int(mixed.sum())}
    yield Concern(
        "Unclear cells",
        "Few counts, an unlisted type, doublets or spill-over from neighbours can cause this.",
        [(name, f"{n:,} cells, {n / n_cells:.0%}") for name, n in sizes.items() if n > _NOTABLE_SHARE * n_cells],
    )


def _first(genes: str) -> str:
    return ",".join(genes.split(",")[:_GENES_OF_GROUP])


def _missing_markers(typing: "TypingResult") -> Concern:
    items = []
    for type_id, name in typing.types["name"][typing.types["status"] == Status.FITTED].items():
        missing, n_listed = typing.missing_index(type_id), len(typing.expected_index(type_id))
        if missing and 2 * len(missing) >= n_listed:
            items.append((name, f"lacks {len(missing)} of {n_listed}: {', '.join(missing)}"))
    return Concern("Missing markers", "The data lacks half or more of the index markers of these types.", items)


def _contradicted_markers(typing: "TypingResult") -> Concern:
    evidence, items = typing.tables["evidence"], []
    if "contradicted" in evidence and not typing.record.get("applied"):  # Stored results may lack the column.
        defining = evidence[evidence["contradicted"] & (evidence["role"] != "predictor")]
        signed = defining["marker"].astype(str) + np.where(defining["role"] == "negative", "-", "")
        by_type = signed.groupby(defining["type"].astype(str), sort=False)
        items = [(typing.types["name"][str(type_id)], abridged(tuple(markers))) for type_id, markers in by_type]
    advice = "These are twice as high in the type's siblings as in it or, with a minus, the reverse. Check the list."
    return Concern("Contradicted markers", advice, items)


def _unsure_regions(typing: "TypingResult", key: str) -> Concern:
    adata = typing.adata
    slides = slide_columns(adata, key)
    # Fields of view are numbered anew on each slide.
    groupings = [[column] for column in slides] + [[*slides[:1], column] for column in field_columns(adata)]
    items = []
    if groupings and not typing.settings.get("start"):
        is_unsure = typing.obsm("probabilities")[typing.children[""]].to_numpy().max(axis=1) < SURE
        for columns in groupings:
            by_region = pd.Series(is_unsure).groupby(
                [pd.Categorical(adata.obs[column]) for column in columns], observed=True
            )
            for values, size, share, elsewhere in _outliers(by_region.agg(["size", "sum"])):
                name = ", ".join(f"{c} {v}" for c, v in zip(columns, np.array(values, object, ndmin=1), strict=True))
                items.append((name, f"{share:.0%} of {size:,} cells unsure, {elsewhere:.0%} elsewhere"))
    advice = f"Many cells there have no lineage with a probability of {SURE}. Check their counts and segmentation."
    return Concern("Low confidence", advice, items)


def _outliers(regions: pd.DataFrame) -> Iterator[tuple[object, int, float, float]]:
    """The regions whose share of unsure cells is well above that of the rest, and by more than chance."""
    sizes, unsure = regions["size"], regions["sum"]
    overall, shares = unsure.sum() / sizes.sum(), unsure / sizes
    n_others = (sizes.sum() - sizes).clip(lower=1)
    elsewhere = (unsure.sum() - unsure) / n_others
    error = np.sqrt(overall * (1 - overall) * (1 / sizes + 1 / n_others))
    stands_out = (shares > 1.5 * elsewhere) & (shares - elsewhere > np.maximum(4 * error, 0.1))
    table = pd.DataFrame({"size": sizes, "share": shares, "elsewhere": elsewhere})[stands_out]
    return table.sort_values("share", ascending=False, kind="stable").itertuples(name=None)
