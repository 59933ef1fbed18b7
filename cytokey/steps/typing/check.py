"""Which types a panel can tell apart, judged by the names of its genes."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from cytokey.markers.panel import Panel
from cytokey.results.checks import TYPE_COLUMNS, PanelCheck, panel_features
from cytokey.spec.base import abridged
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType

DISTINCT, WEAK, INDISTINCT, NOT_ON_PANEL = "distinct", "weak", "indistinct", "not on the panel"


def check_types(step: str, hierarchy: Hierarchy, panel: Panel) -> PanelCheck:
    rows = [(step, *row) for row in _judge_hierarchy(hierarchy, panel)]
    types = pd.DataFrame(rows, columns=TYPE_COLUMNS).set_index("type")
    tally = ", ".join(f"{n} {verdict}" for verdict, n in types["verdict"].value_counts().items())
    names, lines = dict(_indented(types, "")), [f"{step}: {tally}"]
    width = max(map(len, names.values()))
    for row in types.loc[list(names)].itertuples():
        found = f"{row.n_found}/{row.n_markers}"
        lines.append(f"  {names[row.Index]:<{width}}  {found:>7}  {row.verdict:<16}  {row.reason}".rstrip())
    return PanelCheck(types=types, paragraphs=("\n".join(lines),))


def _judge_hierarchy(hierarchy: Hierarchy, panel: Panel) -> Iterator[tuple]:
    verdicts: dict[str | None, str] = {}
    levels = {
        parent: {type_id: _OnPanel.of(cell_type, panel) for type_id, cell_type in types.items()}
        for _, parent, types in hierarchy.walk()
    }
    for _, parent, types in hierarchy.walk():
        for type_id, cell_type in types.items():
            has_children = any(child.positive for child in levels.get(type_id, {}).values())
            verdict, reason = _judge(type_id, cell_type, levels[parent], has_children, panel)
            if verdicts.get(parent) == NOT_ON_PANEL:
                verdict, reason = NOT_ON_PANEL, f"its parent {parent} cannot be found"
            verdicts[type_id] = verdict
            markers = _listed(cell_type)
            missing = [marker for marker in markers if panel.match(marker).feature < 0]
            counts = (len(markers), len(markers) - len(missing))
            yield type_id, parent or "", cell_type.label or type_id, verdict, reason, *counts, ", ".join(missing)


@dataclass(frozen=True)
class _OnPanel:
    """The features that a type's markers find."""

    index: set[int]
    positive: set[int]
    negative: set[int]

    @classmethod
    def of(cls, cell_type: CellType, panel: Panel) -> "_OnPanel":
        index = panel_features(cell_type.index, panel)
        predictors, negative = (panel_features(genes, panel) for genes in (cell_type.predictors, cell_type.negative))
        return cls(index, index | predictors, negative)


def _judge(
    type_id: str, cell_type: CellType, level: dict[str, _OnPanel], has_children: bool, panel: Panel
) -> tuple[str, str]:
    """`has_children` says whether the panel has a marker of any type just below this one."""
    own = level[type_id]

    def named(features: set[int]) -> str:
        return abridged(tuple(sorted(panel.names[list(features)])))

    if not cell_type.index:
        if cell_type.negative and not own.negative:
            return NOT_ON_PANEL, f"lacks every negative marker: {abridged(cell_type.negative)}"
        return DISTINCT, "takes what its siblings leave"
    if not own.index:
        lacks = f"lacks every index marker: {abridged(cell_type.index)}"
        if not own.positive and not has_children:
            return NOT_ON_PANEL, lacks
        return WEAK, f"{lacks}; it rests on {named(own.positive) or 'its subtypes'}"
    rivals = {other: found for other, found in level.items() if other != type_id and found.index}
    if twins := tuple(other for other, found in rivals.items() if found == own):
        return INDISTINCT, f"has the same markers as {abridged(twins)}: {named(own.positive)}"
    if wider := tuple(other for other, found in rivals.items() if own.positive <= found.positive):
        return WEAK, f"shares all its markers with {abridged(wider)}: {named(own.positive)}"
    if wider := tuple(other for other, found in rivals.items() if own.index <= found.index):
        return WEAK, f"shares all its index markers with {abridged(wider)}: {named(own.index)}"
    if len(own.positive) == 1:
        return WEAK, f"rests on one marker: {named(own.positive)}"
    return DISTINCT, ""


def _listed(cell_type: CellType) -> list[str]:
    return list(dict.fromkeys((*cell_type.index, *cell_type.predictors, *cell_type.negative)))


def _indented(types: pd.DataFrame, parent: str, indent: str = "") -> Iterator[tuple[str, str]]:
    for type_id in types.index[types["parent"] == parent]:
        yield type_id, indent + type_id
        yield from _indented(types, type_id, indent + "  ")
