"""What the lists did not say: further genes of each type, and groups among the unknown cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.graph import Graph, Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.neighbours import leiden
from cytokey.engine.sampling import balanced, draw
from cytokey.engine.study import Context
from cytokey.results.frames import joined
from cytokey.spec.hierarchy import lineage
from cytokey.steps.typing.explanation import Comparison
from cytokey.steps.typing.refined.verdict import Verdict, parents_of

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
    genes = {column: own for column, own in genes.items() if not _only_repeat(own, parents[column], levels)}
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


def _only_repeat(genes: list[str], parent: str, levels: tuple[Verdict, ...]) -> bool:
    """Whether a group has markers of the types above it, and little else. It is then that type, and no new one."""
    markers = levels[0].evidence.markers
    types = {type_id: one for level in levels for type_id, one in level.roles.siblings.types.items()}
    above = lineage(parent, parents_of(levels))
    listed = markers.names[markers.columns(marker for type_id in above for marker in types[type_id].positive)]
    n_further = len(set(genes).difference(listed))
    return n_further < MIN_GROUP_GENES and 2 * n_further <= len(genes)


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
