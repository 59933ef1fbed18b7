"""The nodes that give each cell's probability of each state. They read the types, and change none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Graph, Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.study import Context
from cytokey.engine.tree import Tree
from cytokey.spec.base import UNKNOWN
from cytokey.spec.lists import CellType
from cytokey.spec.states import State
from cytokey.steps.typing.nodes import FittedLevel, MarkerCounts, spread
from cytokey.steps.typing.refined.spill import TypedSpill
from cytokey.steps.typing.states.activity import activity_of
from cytokey.steps.typing.states.genes import SUPPORT, beyond_any_trait, gene_table, is_on_panel, support_needed
from cytokey.steps.typing.states.thresholds import thresholds_of
from cytokey.steps.typing.step import STATES, not_measured

SHARPEST = 0.12
"""The odds of the state grow by a factor of e with this rise of the log activity, in a cell with many counts."""

NOISE = 0.35
"""What is added to that, in quadrature, for a cell with one expected count."""

DEFINING_SHARE, FURTHER_GENES = 0.7, 10
"""A type is defined by a state that holds this share of its index markers, unless the state is just its markers."""


@dataclass(frozen=True, eq=False)
class _Types:
    """The types of a typing, and then `unknown`, which is the root."""

    ids: list[str]

    tree: Tree

    definitions: dict[str, CellType]

    shares: Op
    """Cells by types: the probability of being the type and none of its subtypes."""

    @classmethod
    def of(cls, levels: tuple[FittedLevel, ...]) -> "_Types":
        """Cells that the typing leaves out are `unknown`. A probability of 0 would say that they lack the states."""
        siblings = [level.roles.siblings for level in levels]
        definitions = {type_id: one for level in siblings for type_id, one in level.types.items()}
        ids = [*definitions, UNKNOWN]
        tree = Tree({type_id: level.parent for level in siblings for type_id in level.types})
        less_subtypes = np.eye(len(ids), dtype=np.float32)
        less_subtypes[np.arange(len(definitions)), tree.parent_of] = -1
        joint = ops.arrange((*(level.joint for level in levels), ops.narrow(ops.fact("total") > 0, "float32")))
        return cls(ids, tree, definitions, ops.linear(joint, less_subtypes).at_least(0))

    def can_have(self, state: State) -> np.ndarray:
        return self._or_below(state.within) | (not state.within)

    def are_marked_by(self, state: State) -> np.ndarray:
        """Whether each, or a type above it, lists one of the state's index markers."""
        genes = set(map(str.casefold, state.index))
        listed = {type_id: map(str.casefold, one.positive) for type_id, one in self.definitions.items()}
        return self._or_below([type_id for type_id, markers in listed.items() if genes.intersection(markers)])

    def _or_below(self, chosen: Sequence[str]) -> np.ndarray:
        return np.array([type_id in chosen for type_id in self.ids]) @ self.tree.holds

    def stand_for(self, state_id: str, state: State) -> np.ndarray:
        """Whether each is the cells in this state, such as exhausted T cells, and so cannot be its own yardstick."""
        genes = {gene.casefold() for gene in state.positive}

        def stands_for(type_id: str, one: CellType) -> bool:
            is_named = state_id.casefold() in re.split(r"[\W_]+", f"{type_id} {one.label}".casefold())
            n_shared = sum(gene.casefold() in genes for gene in one.index)
            n_further = len(genes - {gene.casefold() for gene in one.positive})
            return is_named or (n_shared > DEFINING_SHARE * len(one.index) and n_further >= FURTHER_GENES)

        return np.array([*starmap(stands_for, self.definitions.items()), False])


def fit_states(
    context: Context,
    states: Mapping[str, State],
    levels: tuple[FittedLevel, ...],
    markers: MarkerCounts,
    landmarks: Landmarks,
    graph: Graph | None = None,
    spill: TypedSpill | None = None,
) -> Output:
    """A state that the panel cannot measure has NaN for every cell."""
    panel, counts = context.panel, markers.counts
    measured = {name: state for name, state in states.items() if counts.mean_total and is_on_panel(state, panel)}
    genes = gene_table(measured, panel, counts.sums[-1] / counts.n_cells * ~counts.is_protein)
    types, is_measured = _Types.of(levels), np.array([name in measured for name in states])
    thresholds = np.full((len(types.ids), len(states)), np.nan)
    probabilities = ops.constant(np.full(len(states), np.nan, np.float32))
    if measured:
        links, model = graph.links if graph else None, spill.model if spill else None
        activity = activity_of(genes, counts.mean_total, landmarks.cells, links, model)
        # A call that spill-over puts in doubt must not hand its cell the threshold of unknown ones, which may be lower.
        judged = _Types.of(spill.levels) if spill else types
        thresholds[:, is_measured] = own = _thresholds(measured, genes, judged, activity.level, landmarks)
        eligible = ops.linear(judged.shares, can_have := np.isfinite(own).astype(np.float32))
        threshold = ops.linear(judged.shares, np.nan_to_num(np.log(own)).astype(np.float32)) / eligible.at_least(1e-6)
        eligible = ops.linear(types.shares, can_have) if spill else eligible
        width = np.sqrt(SHARPEST**2 + NOISE**2 / (activity.information + 1))
        odds = np.exp(((np.log(activity.level) - threshold) / width).at_least(-40).at_most(40))
        found = eligible.at_most(1) * (ops.fact("total") > 0) * odds / (1 + odds) / (1 + activity.against**4)
        probabilities = spread(found, is_measured) + _nan_unless_measured(states, genes)

    described = {
        "label": [state.label or name for name, state in states.items()],
        "within": [", ".join(state.within) for state in states.values()],
    }
    tables = {
        "state_genes": genes.assign(gene=panel.names[genes["feature"]])[["state", "gene", "role", "reference"]],
        "state_thresholds": pd.DataFrame(thresholds, types.ids, list(states)),
    }
    # Cells are counted once they have been scored.
    uns = {STATES: pd.DataFrame(described, list(states)), "states_by_type": pd.DataFrame(0.0, types.ids, list(states))}
    return Output(obsm={STATES: Score(probabilities, list(states))}, uns=uns, tables=tables)


def fit_state_membership(context: Context, chosen: tuple[str, ...], states: Output) -> Op:
    """The probability of having any of some states."""
    score, measured = states.obsm[STATES], set(states.tables["state_genes"]["state"])
    if lacking := [state_id for state_id in chosen if state_id not in measured]:
        raise not_measured(lacking[0])
    return ops.summarise(ops.arrange((score.op,), states.uns[STATES].index.get_indexer(chosen)), "max")


def _thresholds(
    states: Mapping[str, State], genes: pd.DataFrame, types: _Types, level: Op, landmarks: Landmarks
) -> np.ndarray:
    """Types by states. NaN where a type cannot have the state."""
    levels, shares = level(landmarks.cells), types.shares(landmarks.cells)
    likeliest, is_typed = shares.argmax(axis=1), (shares.sum(axis=1) > 0.5) & (landmarks.cells.totals > 0)
    columns = []
    for column, (state_id, state) in enumerate(states.items()):
        can_have = types.can_have(state)
        rows = np.flatnonzero(is_typed & can_have[likeliest])
        found = thresholds_of(
            levels[rows, column], likeliest[rows], landmarks.weights[rows], ~types.stand_for(state_id, state)
        )
        highest = np.where(types.are_marked_by(state), np.inf, beyond_any_trait(genes, state_id))
        columns.append(np.where(can_have, np.minimum(found, highest), np.nan))
    return np.column_stack(columns)


def _nan_unless_measured(states: Mapping[str, State], genes: pd.DataFrame) -> Op:
    """Cells by states: 0, or NaN. The data that a model is applied to may lack genes that the fit had."""
    features, is_of = genes["feature"].to_numpy(), genes["state"].to_numpy()[:, None] == np.array(list(states))
    distinct, row = np.unique(features, return_inverse=True)

    def total(by_gene: pd.Series) -> Op:
        weights = np.zeros((len(distinct), len(states)), np.float32)
        np.add.at(weights, row, is_of * by_gene.to_numpy(np.float32)[:, None])
        return ops.pool_measured(distinct, weights)

    needed = np.array([support_needed(state) for state in states.values()], np.float32)
    is_enough = (total(genes["role"] == "index") > 0) & (total(genes["role"].map(SUPPORT)) >= needed)
    return ops.lookup(np.array([np.nan, 0], np.float32), is_enough)
