"""What the lists did not say: further genes of each type, and coherent groups among the unknown cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.graph import Graph
from cytokey.engine.leiden import leiden
from cytokey.engine.sparse import dot, scale_rows
from cytokey.engine.typing.comparison import joined
from cytokey.engine.typing.refinement import Refinement
from cytokey.engine.typing.top_genes import GeneSample
from cytokey.spec.steps.typing_nodes import DiscoveryNode

NO_GROUP = "none"
MIN_GROUP_CELLS = 10
MIN_GROUP_GENES = 3

MAX_LINKAGE = 0.02
"""Two communities are one group if more than this share of the smaller one's links lead to the other."""


@dataclass(frozen=True, eq=False)
class Discovery(Output, kind="discovery"):
    """The tables `learned` and `unknown_groups`. Scores each unknown cell's group, or -1."""

    tables: dict[str, pd.DataFrame]
    graph: Graph
    levels: tuple[Refinement, ...]

    group_of: np.ndarray
    """By landmark."""

    @classmethod
    def fit(cls, node: DiscoveryNode, context: Context, graph: Graph, levels: tuple[Refinement, ...]) -> "Discovery":
        cells = graph.landmarks.cells(context)
        found = [
            (parent, rows)
            for parent, level in zip(node.parents, levels, strict=True)
            for rows in _coherent_groups(graph(cells), np.flatnonzero(level.is_unlisted(cells)), context.rng)
        ]
        in_group = np.zeros((len(cells), len(found)), bool)
        for column, (_, rows) in enumerate(found):
            in_group[rows, column] = True
        in_type = [level(cells) > 0.5 for level in levels]
        sample = GeneSample.of(graph.landmarks, context, np.hstack([in_group, *in_type]))

        learned, variable = [], graph.atlas.embedding.features
        counts = sample.counts(variable)
        for name, level, members in zip(node.levels, levels, in_type, strict=True):
            top = sample.top_genes(counts, variable, members, members.sum(axis=1) > 0, level.signatures.features)
            top.insert(0, "type", np.array(list(level.status), object)[top.pop("group")])
            learned.append(top.assign(level=name)[["level", *top]])

        parents, in_group = _joined_by_genes(sample, [parent for parent, _ in found], in_group)
        genes, sizes = _defining_genes(sample, in_group), graph.landmarks.weights @ in_group
        group_of, described = np.full(len(cells), -1, np.int16), []
        for number, column in enumerate(sorted(genes, key=lambda column: -sizes[column])):
            group_of[in_group[:, column]] = number
            described.append((f"unknown_{number + 1}", parents[column], ", ".join(genes[column])))
        groups = pd.DataFrame(described, columns=["group", "parent", "genes"], dtype=object)
        return cls({"learned": joined(learned), "unknown_groups": groups}, graph, levels, group_of)

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        group = np.full(len(cells), -1, np.int16)
        if n_groups := len(self.tables["unknown_groups"]):
            rows = np.flatnonzero(np.any([level.is_unlisted(cells) for level in self.levels], axis=0))
            votes = dot(self.graph(cells)[rows], self.group_of[:, None] == np.arange(n_groups))
            group[rows] = np.where(votes.max(axis=1) > 0.25, votes.argmax(axis=1), -1)
        return {"unknown_group": group}

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        groups, codes = self.tables["unknown_groups"].copy(), scores["unknown_group"]
        groups.insert(2, "n_cells", np.bincount(codes + 1, minlength=len(groups) + 1)[1:])
        column = pd.Categorical.from_codes(codes + 1, [NO_GROUP, *groups["group"]])
        return Outcome(obs={"unknown_group": column}, tables=self.tables | {"unknown_groups": groups})


def _coherent_groups(links: sp.csr_array, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Communities among these landmarks. Leiden splits even one blob, so those that are well linked join again."""
    if len(rows) < MIN_GROUP_CELLS:
        return []
    from scipy.sparse.csgraph import connected_components

    among = links[rows][:, rows]
    among = sp.csr_array(among + among.T)
    community = leiden(sp.triu(among, k=1, format="coo"), 0.5, int(rng.integers(2**31)), n_iterations=1)
    membership = sp.csr_array((np.ones(len(rows)), (np.arange(len(rows)), community)))
    between = sp.csr_array(membership.T @ among @ membership)
    shares = scale_rows(between, 1 / np.maximum(between.sum(axis=1), 1e-9))
    group = connected_components(shares > MAX_LINKAGE, directed=False)[1][community]
    return [rows[group == number] for number in np.flatnonzero(np.bincount(group) >= MIN_GROUP_CELLS)]


def _joined_by_genes(sample: GeneSample, parents: list[str], in_group: np.ndarray) -> tuple[list[str], np.ndarray]:
    """One type in two batches or conditions makes two groups. They are one if half of their top ten genes agree."""
    top_ten = {column: set(genes[:10]) for column, genes in _defining_genes(sample, in_group).items()}
    families: dict[int, list[int]] = {}
    for column, genes in top_ten.items():
        alike = (first for first in families if parents[first] == parents[column] and len(top_ten[first] & genes) >= 5)
        families.setdefault(next(alike, column), []).append(column)
    members = np.zeros((len(in_group), len(families)), bool)
    for position, columns in enumerate(families.values()):
        members[:, position] = in_group[:, columns].any(axis=1)
    return [parents[first] for first in families], members


def _defining_genes(sample: GeneSample, in_group: np.ndarray) -> dict[int, list[str]]:
    """The top genes of each group that has enough of them to be more than a patch of poor cells."""
    if not in_group.any():
        return {}
    features = np.arange(len(sample.names))
    top = sample.top_genes(sample.counts(features), features, in_group, np.ones(len(in_group), bool))
    return {group: list(genes) for group, genes in top.groupby("group")["gene"] if len(genes) >= MIN_GROUP_GENES}
