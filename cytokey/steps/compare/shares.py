"""Which types have more or fewer cells, and which states are more or less common."""

import numpy as np
import pandas as pd

from cytokey.engine.significance import SIGNIFICANT, adjusted
from cytokey.steps.compare.cells import TypedCells, Types
from cytokey.steps.compare.census import Census
from cytokey.steps.compare.counted import Counted
from cytokey.steps.compare.design import Design, contrast_in_words
from cytokey.steps.compare.linear import Estimates
from cytokey.steps.compare.rows import on_both_sides, rows_of, with_adjusted

CLEAR_MAJORITY = 2 / 3
"""With fewer steady cells, it may be they that changed."""

SHARED_CHANGE = 0.5
"""A change starts in a subtype if the rest of its parent shows less than this part of the parent's."""

NOTABLE_SHIFT, FEWEST_TO_DOUBT = 0.1, 20
"""In the share of a type's cells that have no subtype, and the cells of that type which the usual sample must have."""


def compare_shares(
    cells: np.ndarray, types: Types, states: pd.DataFrame, design: Design
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each contrast and type, and then those of `states` that are about all cells. And caveats.

    `cells` is samples by types, and then the root.
    """
    census, own = Census(types.exclusive(cells), design.terms), types.holds.T[:, :-1]
    siblings = types.holds.T[:, types.parent] & ~own
    candidates = np.hstack([own, _unresolved(types)])
    steady = [census.steady(candidates, contrast) for contrast in range(len(design.contrasts))]

    def against_steady(sets: np.ndarray) -> Estimates:
        found = [census.against(sets, kinds).estimates(design.terms) for kinds in steady]
        effect, error = np.array([(one.effect[at], one.error[at]) for at, one in enumerate(found)]).swapaxes(0, 1)
        return Estimates(effect, error, np.array([[one.df] for one in found]))

    found, in_parent = against_steady(own), census.ratios(own, siblings).estimates(design.terms)
    more = on_both_sides("share", cells[:, :-1] / np.maximum(cells[:, -1:], 1), design.terms)
    more |= {"effect_in_parent": in_parent.columns["effect"], "p_adjusted_in_parent": adjusted(in_parent.p)}
    names = {"type": types.table.index, "label": types.table["label"], "kind": "type"}
    table = rows_of(names, design.contrasts, found, **more)
    overall = states[states["type"] == types.root].assign(type=states["state"], kind="state")
    table = with_adjusted(
        pd.concat([table, overall.drop(columns="state")], ignore_index=True) if len(overall) else table
    )
    is_found = (table["p_adjusted"] < SIGNIFICANT).to_numpy()[: found.effect.size].reshape(found.effect.shape)
    by_contrast = zip(np.where(is_found, found.effect, np.nan), against_steady(siblings).effect, strict=True)
    starts = [start for effects in by_contrast for start in _starts(*effects, types)]
    table.insert(table.columns.get_loc("p_adjusted") + 1, "starts_at", starts + [""] * len(overall))
    caveats = [
        f"{contrast_in_words(*contrast)}: types are measured against the {share:.0%} of cells that kept their "
        "proportions. If those all changed alike instead, the rest may be steady."
        for contrast, kinds in zip(design.contrasts.to_numpy(), steady, strict=True)
        if (share := census.share_of(kinds, np.ones_like(kinds))) < CLEAR_MAJORITY
    ]
    return table, caveats + _doubts(census, cells, types, design)


def compare_states(cells: TypedCells, design: Design) -> pd.DataFrame:
    """A row for each contrast, type and state that the type can have.

    A state is measured against what a sample's mix of subtypes would give, so more T cells mean no more exhaustion.
    """
    sizes, holds = cells.sums_by_kind(design.sample_of_cell)[..., None], cells.types.holds.astype(np.float64)
    having = cells.sums_by_kind(design.sample_of_cell, cells.states)
    expected = sizes * having.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    found, expected, sizes = holds @ having, holds @ expected, holds @ sizes
    kind, state = np.nonzero((found.sum(axis=0) >= 1) | (np.arange(len(holds)) == len(holds) - 1)[:, None])
    names = {
        "type": np.append(cells.types.table.index, cells.types.root)[kind],
        "state": cells.states.columns[state],
        "label": cells.state_labels[cells.states.columns[state]],
    }
    estimates = Counted.of(found[:, kind, state], expected[:, kind, state], design.terms).estimates(design.terms)
    shares = np.divide(found, sizes, out=np.full(found.shape, np.nan), where=sizes > 0)[:, kind, state]
    return with_adjusted(rows_of(names, design.contrasts, estimates, **on_both_sides("share", shares, design.terms)))


def _doubts(census: Census, cells: np.ndarray, types: Types, design: Design) -> list[str]:
    """A treatment can change the markers by which subtypes are told. Then fewer cells get one, and none is gone."""
    unresolved = _unresolved(types)
    parents = unresolved.argmax(axis=0)
    shares = design.terms.means(census.cells[:, parents] / np.maximum(cells[:, parents], 1e-9))
    p = census.ratios(unresolved, types.holds.T[:, parents] & ~unresolved).estimates(design.terms).p
    is_many = design.terms.means(cells[:, parents]).min(axis=1) >= FEWEST_TO_DOUBT
    is_odd = is_many & (np.abs(shares[:, 0] - shares[:, 1]) > NOTABLE_SHIFT) & ~(p > SIGNIFICANT)
    return [
        _doubt(types, parents[column], *design.contrasts.iloc[contrast], *shares[contrast, :, column])
        for contrast, column in np.argwhere(is_odd)
    ]


def _doubt(types: Types, parent: int, condition: str, reference: str, share: float, reference_share: float) -> str:
    is_root = parent == len(types.table)
    what = "cells of no listed type" if is_root else f"{types.table['label'].iloc[parent]} without a subtype"
    affected = "any type" if is_root else "its subtypes"
    return (
        f"{contrast_in_words(condition, reference)}: the share of {what} goes from {reference_share:.0%} to "
        f"{share:.0%}. A change in {affected} may be one of markers, and not of numbers."
    )


def _unresolved(types: Types) -> np.ndarray:
    """As sets: for the root and each type that has subtypes, its cells that are of none of those."""
    return np.eye(len(types.holds), dtype=bool)[:, np.unique(types.parent)]


def _starts(effect: np.ndarray, of_siblings: np.ndarray, types: Types) -> list[str]:
    """By type: the ids of the branches at which its change starts. `effect` is NaN for a type that has none."""
    of_parent = np.append(effect, np.nan)[types.parent]
    follows = effect * of_parent > 0
    leads = follows & (of_siblings / of_parent < SHARED_CHANGE)

    def starts_of(number: int) -> list[str]:
        if len(children := np.flatnonzero(leads & (types.parent == number))):
            return [start for child in children for start in starts_of(int(child))]
        if follows[number] and not leads[types.parent == types.parent[number]].any():
            return starts_of(types.parent[number])
        return [types.table.index[number]]

    return [", ".join(starts_of(number)) if np.isfinite(one) else "" for number, one in enumerate(effect)]
