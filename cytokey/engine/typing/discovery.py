"""What the lists did not say: further genes of each type, and coherent groups among the unknown cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.embedding import scaled_counts, typical_depth
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.graph import Graph
from cytokey.engine.leiden import leiden
from cytokey.engine.sampling import draw
from cytokey.engine.sparse import dot, scale_rows
from cytokey.engine.typing.comparison import Comparison, joined
from cytokey.engine.typing.refinement import Refinement
from cytokey.spec.steps.typing_nodes import DiscoveryNode

NO_GROUP = "none"
SAMPLE_CELLS = 4000
N_GENES = 20
MIN_GROUP_CELLS = 10
MIN_GROUP_GENES = 3

CHANCE = 50
"""A squared z-score of 16, times the variance of a log2 count, which is about 3 over the detection rate."""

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
        group_of, parents = np.full(len(cells), -1), []
        for parent, level in zip(node.parents, levels, strict=True):
            for rows in _coherent_groups(graph(cells), np.flatnonzero(level.is_unlisted(cells)), context.rng):
                group_of[rows] = len(parents)
                parents.append(parent)
        in_group = group_of[:, None] == np.arange(len(parents))
        in_type = [level(cells) > 0.5 for level in levels]

        # Genes are compared on a sample in which every type and group is well represented.
        members = np.hstack([in_group, *in_type])
        priority = members @ (1 / np.maximum(members.sum(axis=0), 1)) + 1 / len(cells)
        rows, stands_for = draw(priority * ~cells.is_empty, SAMPLE_CELLS, context.rng)
        weights, sample = (stands_for * graph.landmarks.weights[rows])[:, None], cells.subset(rows)
        names, depth = np.asarray(context.panel.names, object), typical_depth(sample)

        features = graph.atlas.embedding.features
        counts, learned = scaled_counts(sample, features, depth), []
        for name, level, typed in zip(node.levels, levels, in_type, strict=True):
            inside = typed[rows] * weights
            listed = level.signatures.markers.features[level.signatures.roles.columns]
            siblings = inside.sum(axis=1, keepdims=True) - inside
            top = _top_genes(counts, inside, siblings, names[features], np.isin(features, listed))
            top.insert(0, "type", np.array(list(level.status), object)[top.pop("group")])
            learned.append(top.assign(level=name)[["level", *top]])

        genes: dict[int, str] = {}
        if parents:
            features, inside = np.flatnonzero(~cells.columns.is_protein), in_group[rows] * weights
            features = features if len(features) else np.arange(len(names))
            top = _top_genes(scaled_counts(sample, features, depth), inside, weights - inside, names[features], False)
            genes = {g: ", ".join(found) for g, found in top.groupby("group")["gene"] if len(found) >= MIN_GROUP_GENES}
        sizes = graph.landmarks.weights @ in_group
        kept = sorted(genes, key=lambda group: -sizes[group])
        renumbered = np.full(len(parents) + 1, -1, np.int16)
        renumbered[kept] = np.arange(len(kept))
        groups = pd.DataFrame(
            {
                "group": np.array([f"unknown_{number}" for number in range(1, len(kept) + 1)], object),
                "parent": np.array([parents[group] for group in kept], object),
                "genes": np.array([genes[group] for group in kept], object),
            }
        )
        return cls({"learned": joined(learned), "unknown_groups": groups}, graph, levels, renumbered[group_of])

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
    community = leiden(sp.triu(among, k=1, format="coo"), 0.5, int(rng.integers(2**31)))
    membership = sp.csr_array((np.ones(len(rows)), (np.arange(len(rows)), community)))
    between = sp.csr_array(membership.T @ among @ membership)
    shares = scale_rows(between, 1 / np.maximum(between.sum(axis=1), 1e-9))
    group = connected_components(shares > MAX_LINKAGE, directed=False)[1][community]
    return [rows[group == number] for number in np.flatnonzero(np.bincount(group) >= MIN_GROUP_CELLS)]


def _top_genes(
    counts: sp.csr_array, inside: np.ndarray, outside: np.ndarray, names: np.ndarray, excluded: np.ndarray | bool
) -> pd.DataFrame:
    """For each group, the genes that are both common in it and rare outside it, best first."""
    compared = Comparison.of(counts, inside, outside)
    gain = compared.detected_inside - compared.detected_outside
    # Among thousands of genes, some look special in any handful of cells.
    n_inside, n_outside = (np.maximum(np.count_nonzero(weights, axis=0), 1) for weights in (inside, outside))
    is_beyond_chance = compared.log2_fold_change**2 * compared.detected_inside >= CHANCE * (
        1 / n_inside + 1 / n_outside
    )
    counts_as_marker = (compared.log2_fold_change >= 1) & (compared.detected_inside >= 0.2) & is_beyond_chance
    merit = np.where(counts_as_marker & ~np.reshape(excluded, (-1, 1)), (gain + 0.1) * compared.log2_fold_change, 0)
    best = np.argsort(-merit.T, axis=1, kind="stable")[:, :N_GENES]
    group, rank = np.nonzero(np.take_along_axis(merit.T, best, axis=1) > 0)
    gene = best[group, rank]
    return pd.DataFrame(
        {"group": group, "gene": names[gene], "log2_fold_change": compared.log2_fold_change[gene, group]}
    )
