"""What `check` says of a hierarchy: which types and states a panel can show, and which genes would help most."""

from collections.abc import Iterable, Iterator
from itertools import islice

import pandas as pd

from cytokey.markers.panel import Panel
from cytokey.results.checks import ADDITION_COLUMNS, STATE_COLUMNS, TYPE_COLUMNS, PanelCheck, table_of
from cytokey.spec.base import abridged
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType
from cytokey.spec.states import State
from cytokey.steps.typing.states.genes import is_on_panel
from cytokey.steps.typing.support import NOT_ON_PANEL, WEAK, Judgement, listed_types

MEASURABLE = "measurable"
N_ADDITIONS = 10
MIN_STATE_GENES = 4
"""A run makes do with fewer."""


def check_types(step: str, hierarchy: Hierarchy, panel: Panel) -> PanelCheck:
    judged = Judgement(listed_types(hierarchy, panel), frozenset(panel.names))
    types = table_of(((step, *row) for row in _type_rows(judged, panel)), TYPE_COLUMNS)
    states = table_of(((step, *row) for row in _state_rows(hierarchy, judged, panel)), STATE_COLUMNS)
    best = islice(judged.additions(), N_ADDITIONS)
    additions = table_of(((step, gene, *map(", ".join, helped)) for gene, *helped in best), ADDITION_COLUMNS)
    paragraphs = [_verdict_lines(step, types, dict(_indented(types, "")))]
    if len(states):
        paragraphs.append(_verdict_lines("Its states", states, {state_id: state_id for state_id in states.index}))
    if len(additions):
        paragraphs.append(_addition_lines(additions))
    return PanelCheck(types=types, states=states, additions=additions, paragraphs=tuple(map("\n".join, paragraphs)))


def _type_rows(judged: Judgement, panel: Panel) -> Iterator[tuple]:
    for type_id, one in judged.types.items():
        label, support = one.definition.label or type_id, round(judged.support[type_id], 2)
        yield type_id, one.parent, label, *judged.verdicts[type_id], *_counts(one.definition, panel), support


def _state_rows(hierarchy: Hierarchy, judged: Judgement, panel: Panel) -> Iterator[tuple]:
    for state_id, state in hierarchy.states_by_id.items():
        yield state_id, state.label or state_id, *_state_verdict(state, judged, panel), *_counts(state, panel)


def _state_verdict(state: State, judged: Judgement, panel: Panel) -> tuple[str, str]:
    found = tuple(panel.names[panel.features(state.positive)])
    if state.within and all(judged.verdicts[type_id][0] == NOT_ON_PANEL for type_id in state.within):
        return NOT_ON_PANEL, f"its types cannot be found: {abridged(state.within)}"
    if not panel.features(state.index):
        return NOT_ON_PANEL, f"lacks every index marker: {abridged(state.index)}"
    if not is_on_panel(state, panel):
        return NOT_ON_PANEL, f"has only {abridged(found)}"
    return (WEAK, f"rests on {abridged(found)}") if len(found) < MIN_STATE_GENES else (MEASURABLE, "")


def _counts(listed: CellType | State, panel: Panel) -> tuple[int, int, str]:
    """How many markers it has, how many are found, and the others."""
    markers = list(dict.fromkeys((*listed.positive, *listed.negative)))
    missing = [marker for marker in markers if panel.match(marker).feature < 0]
    return len(markers), len(markers) - len(missing), ", ".join(missing)


def _verdict_lines(title: str, table: pd.DataFrame, names: dict[str, str]) -> Iterable[str]:
    yield f"{title}: " + ", ".join(f"{n} {verdict}" for verdict, n in table["verdict"].value_counts().items())
    width = max(map(len, names.values()))
    for row in table.loc[list(names)].itertuples():
        found = f"{row.n_found}/{row.n_markers}"
        yield f"  {names[row.Index]:<{width}}  {found:>7}  {row.verdict:<16}  {row.reason}".rstrip()


def _addition_lines(additions: pd.DataFrame) -> Iterable[str]:
    yield "These would help most, each added to those above it:"
    width = max(map(len, additions.index))
    for row in additions.itertuples():
        effects = (f"{verb} {types}" for verb, types in (("mends", row.mends), ("helps", row.helps)) if types)
        yield f"  {row.Index:<{width}}  {'; '.join(effects)}"


def _indented(types: pd.DataFrame, parent: str, indent: str = "") -> Iterator[tuple[str, str]]:
    for type_id in types.index[types["parent"] == parent]:
        yield type_id, indent + type_id
        yield from _indented(types, type_id, indent + "  ")
