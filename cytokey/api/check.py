"""What a data set's panel can tell apart, judged by the names of its genes before anything is fitted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from cytokey.api.documents import load
from cytokey.data.dataset import DataOptions, panel_of
from cytokey.data.opening import Data, open_data
from cytokey.errors import DataError
from cytokey.markers.panel import Panel
from cytokey.registry.resolve import Source
from cytokey.spec.base import abridged, count
from cytokey.spec.compile import compile_document
from cytokey.spec.gene_sets import GeneSets
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.markers import CellType
from cytokey.spec.steps.modes import GeneSetStep
from cytokey.spec.steps.typing import TypingStep

DISTINCT, WEAK, INDISTINCT, NOT_ON_PANEL = "distinct", "weak", "indistinct", "not on the panel"

_TYPE_COLUMNS = ["step", "type", "parent", "label", "verdict", "reason", "n_markers", "n_found", "missing"]
_SET_COLUMNS = ["step", "set", "n_genes", "n_found", "usable"]
_MOST_SHOWN = 12


@dataclass(frozen=True, repr=False)
class PanelCheck:
    """What `check` found. Print it for a summary."""

    types: pd.DataFrame
    """By type id: its `verdict` (distinct, weak, indistinct, not on the panel), the `reason`, and what is `missing`."""

    sets: pd.DataFrame
    """By gene set: `n_genes`, `n_found`, and whether those are enough for it to be `usable`."""

    matches: pd.DataFrame
    """Each marker, the feature that it finds, and how."""

    refusals: tuple[str, ...]
    """Why a run would refuse this data, if it would."""

    def __repr__(self) -> str:
        return "\n".join([*self._marker_lines(), *self._type_lines(), *self._set_lines(), *self.refusals])

    def _marker_lines(self) -> Iterator[str]:
        found = self.matches[self.matches["feature"] != ""]
        yield f"{len(found):,} of {count(len(self.matches), 'marker')} are on the panel."
        renamed = found[found["marker"].str.upper() != found["feature"].str.upper()]
        if len(renamed):
            pairs = tuple(f"{marker} as {feature}" for marker, feature, _ in renamed.itertuples(index=False))
            yield f"Under another name: {abridged(pairs, _MOST_SHOWN)}."
        if len(unsure := self.matches[self.matches["how"].str.startswith("ambiguous")]):
            yield f"Left out as ambiguous: {abridged(tuple(unsure['marker']), _MOST_SHOWN)}."

    def _type_lines(self) -> Iterator[str]:
        for step, types in self.types.groupby("step", sort=False):
            tally = ", ".join(f"{n} {verdict}" for verdict, n in types["verdict"].value_counts().items())
            yield f"\n{step}: {tally}"
            names = dict(_indented(types, ""))
            width = max(map(len, names.values()))
            for row in types.loc[list(names)].itertuples():
                found = f"{row.n_found}/{row.n_markers}"
                yield f"  {names[row.Index]:<{width}}  {found:>7}  {row.verdict:<16}  {row.reason}".rstrip()

    def _set_lines(self) -> Iterator[str]:
        for step, sets in self.sets.groupby("step", sort=False):
            yield f"\n{step}: {sets['usable'].sum():,} of {count(len(sets), 'gene set')} have enough genes."
            if short := tuple(f"{row.Index} ({row.n_found})" for row in sets[~sets["usable"]].itertuples()):
                yield f"  Too few: {abridged(short, _MOST_SHOWN)}."


def check(adata: Data, spec: Source, *, proteins: str | None = None, gene_column: str | None = None) -> PanelCheck:
    """Say which types and gene sets of `spec` the panel of `adata` can serve, and why not. Nothing is fitted.

    `adata`, `proteins` and `gene_column` mean what they do in `run`.

    Examples
    --------
    >>> import cytokey as ck
    >>> ck.check(ck.simulate(100), "tissue").types.loc["epithelial", "verdict"]
    'distinct'
    """
    plan = compile_document(load(spec))
    panel = panel_of(open_data(adata), DataOptions(proteins=proteins, gene_column=gene_column))
    types: list[tuple] = []
    sets: list[tuple] = []
    all_markers, refusals = [], []
    for name, step in plan.pipeline.steps.items():
        if isinstance(step, TypingStep):
            types += [(name, *row) for row in _judge_hierarchy(step.tree, panel)]
            markers = [marker for cell_type in step.tree.types.values() for marker in _markers(cell_type)]
        elif isinstance(step, GeneSetStep) and isinstance(gene_sets := step.gene_sets, GeneSets):
            min_genes = plan.graph.nodes[f"{name}/modes"]["node"].min_genes  # With its default filled in.
            for set_name, genes in gene_sets.sets.items():
                n_found = len(_features(genes, panel))
                sets.append((name, set_name, len(genes), n_found, n_found >= min_genes))
            markers = [gene for genes in gene_sets.sets.values() for gene in genes]
        else:
            continue
        all_markers += markers
        try:
            panel.require(markers, what=f"A run would stop at the step {name!r}")
        except DataError as error:
            refusals.append(str(error))
    return PanelCheck(
        pd.DataFrame(types, columns=_TYPE_COLUMNS).set_index("type"),
        pd.DataFrame(sets, columns=_SET_COLUMNS).set_index("set"),
        panel.matches(all_markers),
        tuple(refusals),
    )


def _judge_hierarchy(hierarchy: Hierarchy, panel: Panel) -> Iterator[tuple]:
    verdicts: dict[str | None, str] = {}
    for _, parent, types in hierarchy.walk():
        on_panel = {type_id: _OnPanel.of(cell_type, panel) for type_id, cell_type in types.items()}
        for type_id, cell_type in types.items():
            verdict, reason = _judge(type_id, cell_type, on_panel, panel)
            if verdicts.get(parent) == NOT_ON_PANEL:
                verdict, reason = NOT_ON_PANEL, f"its parent {parent} cannot be found"
            verdicts[type_id] = verdict
            markers = _markers(cell_type)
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
        index = _features(cell_type.index, panel)
        return cls(index, index | _features(cell_type.predictors, panel), _features(cell_type.negative, panel))


def _judge(type_id: str, cell_type: CellType, level: dict[str, _OnPanel], panel: Panel) -> tuple[str, str]:
    own = level[type_id]
    if not own.index:
        return NOT_ON_PANEL, f"lacks every index marker: {abridged(cell_type.index)}"

    def named(features: set[int]) -> str:
        return abridged(tuple(sorted(panel.names[list(features)])))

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


def _markers(cell_type: CellType) -> list[str]:
    return list(dict.fromkeys((*cell_type.index, *cell_type.predictors, *cell_type.negative)))


def _features(markers: Iterable[str], panel: Panel) -> set[int]:
    return set(panel.find(markers).tolist()) - {-1}


def _indented(types: pd.DataFrame, parent: str, indent: str = "") -> Iterator[tuple[str, str]]:
    for type_id in types.index[types["parent"] == parent]:
        yield type_id, indent + type_id
        yield from _indented(types, type_id, indent + "  ")
