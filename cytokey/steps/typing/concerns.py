"""What to look into before believing a typing step's result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cytokey.results import Concern, StepResult
from cytokey.results.places import field_columns, slide_columns
from cytokey.spec.base import UNKNOWN, abridged
from cytokey.steps.typing.absences import Absences
from cytokey.steps.typing.step import Status

if TYPE_CHECKING:
    from cytokey.steps.typing.result import TypingResult

SURE = 0.8
"""A cell is unsure if no type of the root level has this probability."""

MIXED = "like two lineages at once"

_NOTABLE_SHARE = 0.05
_GENES_OF_GROUP = 8


@dataclass(frozen=True)
class Checks:
    """A typing's checks. What no threshold changes is looked into once."""

    typing: "TypingResult"
    key: str

    def of(self, calls: pd.Series, sizes: pd.Series | None = None) -> list[Concern]:
        """Given calls at some threshold, in the form of `TypingResult.calls`. `sizes` counts them, in all cells."""
        typing, sizes = self.typing, calls.value_counts() if sizes is None else sizes
        states = [typing.states.concern(sizes)] if typing.states else []
        first, later = self._whatever_the_calls
        return [*first, _unclear(typing, sizes[UNKNOWN]), *later, *states, *self.absences.concerns(calls, sizes)]

    @cached_property
    def absences(self) -> Absences:
        return Absences(self.typing)

    @cached_property
    def _whatever_the_calls(self) -> tuple[list[Concern], list[Concern]]:
        typing = self.typing
        better = [better_hierarchy(typing)] if "better" in typing.record else []
        later = [*_unsure_regions(typing, self.key), *_contradicted_markers(typing), _missing_markers(typing)]
        return [*better, *_unknown_groups(typing)], later


def better_hierarchy(result: StepResult) -> Concern:
    """The built-in one that the run found to explain many more cells, if any."""
    name, share = (result.record.get(field) for field in ("better", "better_explains"))
    items = [(str(name), f"would explain about {share:.0%}")] if name else []
    return Concern("Better hierarchy", "Run with this built-in one instead. `cytokey suggest` says why it fits.", items)


def _unknown_groups(typing: "TypingResult") -> Iterator[Concern]:
    if "unknown_groups" in typing.tables:
        names = typing.types["name"]
        items = [
            (str(group), f"{size:,} cells{f' under {names[parent]}' if parent in names else ''}: {_first(genes)}")
            for group, parent, size, genes in typing.unknown_groups.itertuples(index=False)
            if size
        ]
        advice = "These cells resemble each other and no listed type. Their genes may name a type to add."
        yield Concern("Unknown groups", advice, items, "cells")


def _unclear(typing: "TypingResult", n_unknown: int) -> Concern:
    n_cells, sizes = typing.total("inside")["all"], {UNKNOWN: n_unknown, MIXED: typing.total(MIXED)["all"]}
    of = " of those looked at" * bool(n_cells < typing.n_cells)
    return Concern(
        "Unclear cells",
        "Few counts, an unlisted type, doublets or spill-over from neighbours can cause this.",
        [
            (name, f"{n:,} cells, {n / n_cells:.0%}{of}")
            for name, n in sizes.items()
            if n > _NOTABLE_SHARE * n_cells > 0
        ],
        "cells",
    )


def _first(genes: str) -> str:
    return ",".join(genes.split(",")[:_GENES_OF_GROUP])


def _missing_markers(typing: "TypingResult") -> Concern:
    items = []
    for type_id, name in typing.types["name"][typing.types["status"] == Status.FITTED].items():
        missing, n_listed = typing.missing_index(type_id), len(typing.expected_index(type_id))
        if missing and 2 * len(missing) >= n_listed:
            items.append((name, f"lacks {len(missing)} of {n_listed}: {', '.join(missing)}"))
    advice = "The data lacks half or more of the index markers of these types."
    return Concern("Missing markers", advice, items, "types", is_expected=True)


def _contradicted_markers(typing: "TypingResult") -> Iterator[Concern]:
    evidence = typing.tables["evidence"]
    if "contradicted" in evidence and not typing.record.get("applied"):  # Stored results may lack the column.
        defining = evidence[evidence["contradicted"] & (evidence["role"] != "predictor")]
        signed = defining["marker"].astype(str) + np.where(defining["role"] == "negative", "-", "")
        by_type = signed.groupby(defining["type"].astype(str), sort=False)
        items = [(typing.types["name"][str(type_id)], abridged(tuple(markers))) for type_id, markers in by_type]
        advice = (
            "These are twice as high in the type's siblings as in it or, with a minus, the reverse. Check the list."
        )
        yield Concern("Contradicted markers", advice, items, "types")


def _unsure_regions(typing: "TypingResult", key: str) -> Iterator[Concern]:
    adata = typing.adata
    slides = slide_columns(adata, key)
    # Fields of view are numbered anew on each slide.
    groupings = [[column] for column in slides] + [[*slides[:1], column] for column in field_columns(adata)]
    if not groupings or typing.settings.get("start"):
        return
    is_unsure = pd.Series(typing.obsm("probabilities")[typing.children[""]].to_numpy().max(axis=1) < SURE)
    items, cells = [], {}
    for columns in groupings:
        by_region = is_unsure.groupby([pd.Categorical(adata.obs[column]) for column in columns], observed=True)
        for values, size, share, elsewhere in _outliers(by_region.agg(["size", "sum"])):
            name = ", ".join(map(_region_in_words, columns, np.array(values, object, ndmin=1)))
            items.append((name, f"{share:.0%} of {size:,} {typing.cells_at_hand} unsure, {elsewhere:.0%} elsewhere"))
            cells[name] = by_region.indices[values]
    advice = f"Many cells there have no lineage with a probability of {SURE}. Check their counts and segmentation."
    yield Concern("Low confidence", advice, items, "cells", cells)


def _region_in_words(column: str, value: object) -> str:
    return str(value) if str(value).casefold().startswith(column.casefold()) else f"{column} {value}"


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
