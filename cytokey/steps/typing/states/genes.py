"""The genes by which a state is measured on a panel, and the level of each that marks the state in any sample."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cytokey.markers.panel import Panel
from cytokey.markers.usual_levels import usual_levels
from cytokey.spec.states import State

ROLES = ("index", "predictors", "negative")

SUPPORT = {"index": 2, "predictors": 1, "negative": 0}
ENOUGH_SUPPORT = 4
"""Two index markers, or one with two predictors. One gene alone says little about a programme."""

BUNDLES = {"index": 3, "predictors": 3, "negative": 1}
"""Genes are pooled into bundles, which must agree. So no one gene makes a state, and nor do predictors alone."""

BACKGROUND = 0.03
"""The share of a gene's usual level when on that is found even where it is off."""

LEAST_RISE = 2.0
"""A reference is at least this many times the level when off or, if that is not known, the mean in the sample."""

BEYOND_USUAL = 1.5
"""Times the genes' levels in the types that express them most."""

WELL_MEASURED = 0.5
"""From about this many counts in a cell, more of them do not give a gene more say."""


def features_by_role(state: State, panel: Panel) -> dict[int, str]:
    """The state's genes that the panel has, each with the first of its roles."""
    found: dict[int, str] = {}
    for role in ROLES:
        for feature in panel.features(getattr(state, role)):
            if not panel.is_protein[feature]:
                found.setdefault(feature, role)
    return found


def support_needed(state: State) -> int:
    """A list that is shorter than a panel would have to be is taken at its word."""
    return min(ENOUGH_SUPPORT, sum(SUPPORT[role] * len(getattr(state, role)) for role in ROLES))


def is_on_panel(state: State, panel: Panel) -> bool:
    roles = list(features_by_role(state, panel).values())
    return "index" in roles and sum(map(SUPPORT.__getitem__, roles)) >= support_needed(state)


def gene_table(states: Mapping[str, State], panel: Panel, mean_counts: np.ndarray) -> pd.DataFrame:
    """A row for each `state` and `feature`: its `role`, its `reference` level in counts, its `weight` and `bundle`.

    The reference lies midway, on a log scale, between the gene's usual levels when off and on.
    """
    rows = [(name, *found) for name, state in states.items() for found in features_by_role(state, panel).items()]
    table = pd.DataFrame(rows, columns=["state", "feature", "role"]).astype({"feature": np.intp})
    features = table["feature"].to_numpy()
    markers = [marker for state in states.values() for marker in state.markers]
    listed_as = {int(found): marker for marker, found in zip(markers, panel.find(markers), strict=True) if found >= 0}
    off, on = (levels[features] for levels in usual_levels(panel.names, listed_as, mean_counts))
    off = off + BACKGROUND * on
    usual = np.maximum(np.sqrt(off * on), LEAST_RISE * off)
    reference = np.where(np.isnan(on), LEAST_RISE * mean_counts[features] + 1e-3, usual)
    specificity = np.nan_to_num(np.log1p(on / off), nan=1)
    table = table.assign(reference=reference, usual_on=on, weight=specificity / (reference + WELL_MEASURED))
    # Dealt out like cards, the strongest first, the genes make bundles of like strength.
    ranked = table.sort_values("reference", ascending=False, kind="stable")
    places = ranked.groupby(["state", "role"]).cumcount() % ranked["role"].map(BUNDLES)
    return table.assign(bundle=table.assign(place=places).groupby(["state", "role", "place"], sort=False).ngroup())


def beyond_any_trait(genes: pd.DataFrame, state_id: str) -> float:
    """An activity that no healthy cell type has at rest. Infinite if the usual levels of the genes are not known."""
    known = genes[(genes["state"] == state_id) & (genes["role"] != "negative")].dropna()
    if known.empty:
        return np.inf
    return BEYOND_USUAL * max(float(known["weight"] @ known["usual_on"] / (known["weight"] @ known["reference"])), 1)
