"""The comparisons of a page, one for each contrast."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cytokey.engine.significance import SIGNIFICANT
from cytokey.report.packing import Json, records
from cytokey.results import Concern
from cytokey.steps.compare.result import CompareResult
from cytokey.steps.typing.result import TypingResult

MOST_PATHWAYS = 3000

_EFFECT = ["effect", "low", "high"]
_ESTIMATE = [*_EFFECT, "p_adjusted"]
_SHARES = ["reference_share", "share"]


def contrasts_of(found: CompareResult, typings: Sequence[TypingResult]) -> Iterator[Json]:
    labels = found.types["label"]
    for condition, reference in found.contrasts:
        shown = found.as_shown(condition, reference)
        own = (table[table["condition"] == condition] for table in (found.shares, found.states, found.pathways))
        shares, states, pathways = (table.assign(**table[_EFFECT] * shown.span) for table in own)
        shares = shares[(shares["kind"] == "type") & shares["type"].isin(found.cells.columns[found.cells.sum() > 0])]
        shares = shares.assign(depth=found.types["depth"][shares["type"]].to_numpy())
        shares = shares.assign(starts=shares["starts_at"].astype(str) == shares["type"].astype(str))
        states = states.assign(name=states["label"], label=[labels.get(one, "all cells") for one in states["type"]])
        states = states.sort_values("type", key=lambda types: types.isin(labels.index), kind="stable")
        yield {
            "id": f"{found.name}/{condition}",
            "title": shown.title,
            "condition": shown.condition,
            "reference": shown.reference,
            "design": found.summary().heading,
            "caveats": found.caveats,
            "step": next((typing.name for typing in typings if typing.prefix == found.record["typing"]), None),
            "significant": SIGNIFICANT,
            "shares": records(shares[["type", "label", "depth", "starts", *_SHARES, *_ESTIMATE]]),
            "states": records(states.dropna(subset="effect")[["type", "label", "name", *_SHARES, *_ESTIMATE]]),
            "pathways": _surest(pathways),
            "nPathways": len(pathways),
        }


def caveats_of(found: CompareResult) -> Concern:
    items = [(found.name, caveat) for caveat in found.caveats]
    return Concern("Caveats of a comparison", "Read its tables with these in mind.", items)


def _surest(pathways: pd.DataFrame) -> list[Json]:
    """Significant ones first, and among those and the rest the largest effects."""
    keys = pd.DataFrame({"is_sure": pathways["p_adjusted"] < SIGNIFICANT, "size": pathways["effect"].abs()})
    ranked = pathways.loc[keys.sort_values(list(keys), ascending=False).index[:MOST_PATHWAYS]]
    return records(ranked.reindex(columns=["type", "label", "gene_set", "top_genes", *_ESTIMATE]))
