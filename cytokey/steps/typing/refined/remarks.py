"""What the lists did not say: further genes of each type, groups among the unknown cells, and cells of two types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.graph import Graph, Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.neighbours import leiden
from cytokey.engine.op import Op
from cytokey.engine.sampling import balanced, draw
from cytokey.engine.study import Context
from cytokey.steps.typing.explanation import Comparison
from cytokey.steps.typing.nodes import joined
from cytokey.steps.typing.refined.spill import TypedSpill
from cytokey.steps.typing.refined.verdict import Verdict

SAMPLE_CELLS = 4000
N_GENES = 20
MIN_DETECTED = 0.2

CHANCE = 50
"""A squared z-score of 16, times the variance of a log2 count, which is about 3 over the detection rate."""

NO_GROUP = "none"
MIN_GROUP_CELLS = 10
MIN_GROUP_GENES = 3

MIN_VOTES = 0.25
"""The share of an unknown cell's neighbours that must be in a group, for it to be."""

ALIKE_FROM = 0.5
"""Two communities are one population if the cosine of their centres in the embedding is above this."""

MIN_TYPE_CELLS = 5
MAX_TYPE_CELLS = 2000

SHARE_OF_GAP = 0.4
"""A signature counts as shown this far along from its level in the other type to its level in its own."""

DEVIATIONS = 3.5
"""It must also lie this far above the other type's spread, and two types that are closer are a continuum."""

MIXED_FROM = 0.25
"""The share of a cell's counts that one other type must have given it."""


class _Mixture(NamedTuple):
    """One way in which cells can be of two types. Those are numbered among `names`."""

    is_mixed: Op
    first: Op
    second: Op
    names: list[str]

    is_pair: np.ndarray
    """Firsts by seconds: whether a cell can be of these two."""


@dataclass(frozen=True)
class GeneSample:
    """Some landmarks, drawn so that every group is well represented. Groups are given as landmarks by groups."""

    cells: Cells
    rows: np.ndarray
    weights: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, landmarks: Landmarks, context: Context, groups: np.ndarray) -> "GeneSample":
        cells = landmarks.cells
        rows, stands_for = draw((balanced(groups) + 1 / len(cells)) * ~cells.is_empty, SAMPLE_CELLS, context.rng)
        return cls(cells.subset(rows), rows, stands_for * landmarks.weights[rows], context.panel.names)

    def counts(self, features: np.ndarray) -> sp.csr_array:
        return self.cells.scaled(features, self.cells.typical_depth)

    def top_genes(
        self,
        counts: sp.csr_array,
        features: np.ndarray,
        groups: np.ndarray,
        against: np.ndarray,
        excluded: Sequence[int] | np.ndarray = (),
        n_genes: int = N_GENES,
    ) -> pd.DataFrame:
        """For each group, best first: the features common in it, and rare in the other landmarks `against`."""
        inside, outside = groups[self.rows], against[self.rows, None] & ~groups[self.rows]
        compared = Comparison.of(counts, inside * self.weights[:, None], outside * self.weights[:, None])
        folds, detected = compared.log2_fold_change, compared.detected_inside
        # Among thousands of genes, some look special in any handful of cells.
        noise = sum(1 / np.maximum(members.sum(axis=0), 1e-9) for members in (inside, outside))
        is_marker = (folds >= 1) & (detected >= MIN_DETECTED) & (folds**2 * detected >= CHANCE * noise)
        is_marker &= ~np.isin(features, excluded)[:, None]
        merit = (is_marker * (detected - compared.detected_outside + 0.1) * folds).T
        best = np.argsort(-merit, axis=1, kind="stable")[:, :n_genes]
        group, rank = np.nonzero(np.take_along_axis(merit, best, axis=1) > 0)
        gene = best[group, rank]
        return pd.DataFrame(
            {"group": group, "gene": self.names[features[gene]], "log2_fold_change": folds[gene, group]}
        )


def fit_discovery(context: Context, graph: Graph, levels: tuple[Verdict, ...]) -> Output:
    """The tables `learned` and `unknown_groups`, and each unknown cell's group."""
    cells, judged = graph.landmarks.cells, [level for level in levels if level.evidence.was_weighed]
    found = [
        (level.roles.siblings.parent, rows)
        for level in judged
        for rows in _populations(graph, np.flatnonzero(level.unlisted(cells) > 0.5), context.rng)
    ]
    in_group = np.zeros((len(cells), len(found)), bool)
    for column, (_, rows) in enumerate(found):
        in_group[rows, column] = True
    in_type = [level.joint(cells) > 0.5 for level in levels]
    sample = GeneSample.of(graph.landmarks, context, np.hstack([in_group, *in_type]))

    learned, variable = [], graph.atlas.embedding.features
    counts = sample.counts(variable)
    for level, members in zip(levels, in_type, strict=True):
        listed = level.evidence.markers.features[level.roles.columns]
        top = sample.top_genes(counts, variable, members, members.sum(axis=1) > 0, listed)
        top.insert(0, "type", np.array(list(level.status), object)[top.pop("group")])
        learned.append(top.assign(level=level.roles.siblings.level)[["level", *top]])

    parents = [parent for parent, _ in found]
    parents, in_group = _joined_by_genes(_defining_genes(sample, variable, in_group, 2 * N_GENES), parents, in_group)
    genes = _defining_genes(sample, np.arange(len(sample.names)), in_group, N_GENES)
    sizes = graph.landmarks.weights @ in_group
    group_of, described = np.full(len(cells), -1, np.int16), []
    for number, column in enumerate(sorted(genes, key=lambda column: -sizes[column])):
        group_of[in_group[:, column]] = number
        described.append((f"unknown_{number + 1}", parents[column], ", ".join(genes[column])))
    groups = pd.DataFrame(described, columns=["group", "parent", "genes"], dtype=object)
    group = ops.constant(np.int16(0))
    if described:
        votes = ops.linear(graph.links, group_of[:, None] == np.arange(len(described)))
        is_unlisted = ops.summarise(ops.arrange(tuple(level.unlisted for level in judged)), "max") > 0.5
        is_member = is_unlisted & (ops.summarise(votes, "max") > MIN_VOTES)
        group = ops.narrow((ops.summarise(votes, "argmax") + 1) * is_member, "int16")
    obs = {"unknown_group": Score(group, [NO_GROUP, *groups["group"]])}
    return Output(obs, tables={"learned": joined(learned), "unknown_groups": groups})


def fit_mixed(context: Context, landmarks: Landmarks, levels: tuple[Verdict, ...], spill: TypedSpill | None) -> Output:
    """A flag for cells whose own counts show two siblings at once: doublets, or a segment that took in a neighbour.

    With coordinates, so is a cell that has much of one type of neighbour, and each flagged cell names its two types.
    """
    mixtures = [] if spill is None else [_spilled(spill)]
    for level in levels:
        bars = _bars(level.scores(landmarks.cells), level.joint(landmarks.cells) > 0.5)
        if np.isfinite(bars).any():
            likeliest = ops.summarise(level.joint, "argmax")
            shows_own = ops.pick(level.scores, likeliest) > ops.lookup(bars.T, likeliest)
            beyond = level.scores - ops.lookup(bars, likeliest)
            is_mixed = ops.summarise(shows_own & (beyond > 0), "max") & (level.parent > 0.5)
            second = ops.summarise(beyond, "argmax")
            mixtures.append(_Mixture(is_mixed, likeliest, second, list(level.status), np.isfinite(bars)))
    flags = ops.arrange((ops.constant(np.False_), *(mixture.is_mixed for mixture in mixtures)))
    obs = {"mixed": Score(ops.summarise(flags, "max"))}
    return Output(obs if spill is None else obs | {"mixed_types": _pairs(mixtures, flags)})


def _spilled(spill: TypedSpill) -> _Mixture:
    borrowed = spill.model.beside_call
    is_mixed, is_pair = ops.summarise(borrowed, "max") >= MIXED_FROM, ~np.eye(len(spill.names), dtype=bool)
    return _Mixture(is_mixed, spill.kind, ops.summarise(borrowed, "argmax"), spill.names, is_pair)


def _pairs(mixtures: list[_Mixture], flags: Op) -> Score:
    """Each cell's two types, by the first of the mixtures that flags it."""
    numbers, columns = {NO_GROUP: 0}, [ops.constant(np.int32(0))]
    for mixture in mixtures:
        table = np.zeros(mixture.is_pair.shape, np.int32)
        for first, second in np.argwhere(mixture.is_pair):
            table[first, second] = numbers.setdefault(f"{mixture.names[first]} + {mixture.names[second]}", len(numbers))
        columns.append(ops.lookup(table.ravel(), mixture.first * len(table) + mixture.second))
    return Score(ops.pick(ops.arrange(tuple(columns)), ops.summarise(flags, "argmax")), list(numbers))


def _populations(graph: Graph, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Communities among these landmarks. Leiden splits even one blob, so those that are alike join again."""
    cells = graph.landmarks.cells
    rows = rows[graph.links(cells)[rows][:, rows].sum(axis=1) > 0.5]  # Scattered cells found no group.
    if len(rows) < MIN_GROUP_CELLS:
        return []
    among, points = graph.links(cells)[rows][:, rows], graph.atlas.embedding.points(cells)
    community = leiden(sp.triu(among + among.T, k=1, format="coo"), 0.5, int(rng.integers(2**31)), n_iterations=1)
    groups = [rows[community == number] for number in np.flatnonzero(np.bincount(community) >= MIN_GROUP_CELLS)]
    while len(groups) > 1:
        centres = np.array([points[group].mean(axis=0) for group in groups])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
        cosines = np.triu(centres @ centres.T, k=1)
        first, second = np.unravel_index(cosines.argmax(), cosines.shape)
        if cosines[first, second] <= ALIKE_FROM:
            break
        groups[first] = np.concatenate([groups[first], groups.pop(second)])
    return groups


def _joined_by_genes(
    defining: dict[int, list[str]], parents: list[str], in_group: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """One type in two batches or conditions makes two groups. They are one if five top genes of either are shared."""
    families: dict[int, list[int]] = {}

    def is_alike(one: int, other: int) -> bool:
        shared = set(defining[one]) & set(defining[other])
        return parents[one] == parents[other] and any(len(shared & {*defining[g][:10]}) >= 5 for g in (one, other))

    for column in defining:
        families.setdefault(next((first for first in families if is_alike(first, column)), column), []).append(column)
    members = np.zeros((len(in_group), len(families)), bool)
    for position, columns in enumerate(families.values()):
        members[:, position] = in_group[:, columns].any(axis=1)
    return [parents[first] for first in families], members


def _defining_genes(
    sample: GeneSample, features: np.ndarray, in_group: np.ndarray, n_genes: int
) -> dict[int, list[str]]:
    """The top genes of each group that has enough of them to be more than a patch of poor cells."""
    if not in_group.any():
        return {}
    needed = min(MIN_GROUP_GENES, 1 + len(features) // 100)  # On a small panel, one gene may be all that a type has.
    top = sample.top_genes(sample.counts(features), features, in_group, np.ones(len(in_group), bool), (), n_genes)
    return {group: list(genes) for group, genes in top.groupby("group")["gene"] if len(genes) >= needed}


def _bars(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Types by types: what the column's signature must reach in a cell of the row's type."""
    n_types = members.shape[1]
    centres, spreads = np.full((2, n_types, n_types), np.nan)
    for column in np.flatnonzero(members.sum(axis=0) >= MIN_TYPE_CELLS):
        own = scores[members[:, column]]
        low, centres[column], high = np.quantile(own[:: 1 + len(own) // MAX_TYPE_CELLS], [0.16, 0.5, 0.84], axis=0)
        spreads[column] = (high - low) / 2
    gaps = np.diag(centres) - centres
    is_apart = gaps > DEVIATIONS * spreads
    bars = centres + np.maximum(SHARE_OF_GAP * gaps, DEVIATIONS * spreads)
    return np.where(is_apart & is_apart.T, bars, np.inf).astype(np.float32)
