"""What a reader should look into before believing a result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.results.records import StepResult
from cytokey.results.regions import field_columns, slide_columns
from cytokey.results.typing import FITTED, Typing

SURE = 0.8
"""A cell is unsure if no type of the root level has this probability."""

_NOTABLE_SHARE = 0.05
_DEPTH_CORRELATION = 0.5
_GENES_OF_GROUP = 8
_STATUS_ADVICE = {
    "absent": ("Absent types", "No cell was given these. If you expect them, check their markers."),
    "not on the panel": (
        "Types not on the panel",
        "The data has none of their index markers, so their cells are unknown or went to a sibling.",
    ),
    "too few cells": ("Types with too few cells", "These were not fitted, and their cells stop at the parent."),
}


@dataclass(frozen=True)
class Concern:
    """One kind of doubt. Each item is a name and, unless empty, a detail."""

    title: str
    advice: str
    items: list[tuple[str, str]]


def concerns(step: StepResult, key: str) -> list[Concern]:
    """The doubts about one step, the gravest first."""
    found: list[Concern] = []
    if step.record["do"] == "typing":
        typing = Typing(step)
        found = [*_unknown(typing), *_unfitted(typing), _unsure_regions(typing, key), _missing_markers(typing)]
    elif step.record["do"] == "modes":
        found = [_following_depth(step.tables["modes"])]
    return [concern for concern in found if concern.items]


def _unfitted(typing: Typing) -> Iterator[Concern]:
    types = typing.types
    for status, (title, advice) in _STATUS_ADVICE.items():
        affected = types[types["status"] == status]
        topmost = affected["name"][~affected["parent"].isin(affected.index)]
        yield Concern(title, advice, [(name, "") for name in topmost])


def _unknown(typing: Typing) -> Iterator[Concern]:
    step, names = typing.step, typing.types["name"]
    if "unknown_groups" in step.tables:
        groups = step.tables["unknown_groups"][["group", "parent", "n_cells", "genes"]].itertuples(index=False)
        yield Concern(
            "Unknown groups",
            "These cells resemble each other and no listed type. Their genes may name a type to add.",
            [
                (str(group), f"{size:,} cells{f' under {names[parent]}' if parent in names else ''}: {_first(genes)}")
                for group, parent, size, genes in groups
            ],
        )
    n_cells, mixed = step.adata.n_obs, step.adata.obs.get(f"{step.prefix}_mixed")
    # Cells outside a step's `start` are unknown by design.
    n_unknown = 0 if step.settings.get("start") else typing.n_unknown
    sizes = {"unknown": n_unknown, "like two lineages at once": 0 if mixed is None else int(mixed.sum())}
    yield Concern(
        "Unclear cells",
        "Few counts, an unlisted type, doublets or spill-over from neighbours can cause this.",
        [(name, f"{n:,} cells, {n / n_cells:.0%}") for name, n in sizes.items() if n > _NOTABLE_SHARE * n_cells],
    )


def _first(genes: str) -> str:
    return ",".join(genes.split(",")[:_GENES_OF_GROUP])


def _missing_markers(typing: Typing) -> Concern:
    items = []
    for type_id, name in typing.types["name"][typing.types["status"] == FITTED].items():
        missing, n_listed = typing.missing_index(type_id), len(typing.expected_index(type_id))
        if 2 * len(missing) >= n_listed:
            items.append((name, f"lacks {len(missing)} of {n_listed}: {', '.join(missing)}"))
    return Concern("Missing markers", "The data lacks half or more of the index markers of these types.", items)


def _unsure_regions(typing: Typing, key: str) -> Concern:
    adata = typing.step.adata
    slides = slide_columns(adata, key)
    # Fields of view are numbered anew on each slide.
    groupings = [[column] for column in slides] + [[*slides[:1], column] for column in field_columns(adata)]
    items = []
    if groupings and not typing.step.settings.get("start"):
        is_unsure = typing.step.obsm("probabilities")[typing.children[""]].to_numpy().max(axis=1) < SURE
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


def _following_depth(modes: pd.DataFrame) -> Concern:
    correlations = modes.set_index("mode")["depth_correlation"]
    strong = correlations[correlations.abs() > _DEPTH_CORRELATION].sort_values(key=abs, ascending=False)
    return Concern(
        "Modes that follow depth",
        "These go with a cell's total counts, which may be biology or may be technical.",
        [(mode, f"r = {correlation:.2f}") for mode, correlation in strong.items()],
    )
