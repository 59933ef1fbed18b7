"""The node that scores gene sets: the mean log expression of a set's genes, less that of genes of like expression."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.groups import members_of
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.sparse import as_counts
from cytokey.engine.study import Context
from cytokey.steps.modes.matching import column_stems, match_sets
from cytokey.steps.modes.sample import Sample
from cytokey.steps.score import ScoreStep

MOST_BINS = 100
FEWEST_IN_BIN = 25
"""Genes of like expression are those in one bin. Among fewer than this, any one would show in the score."""


def fit_scores(context: Context, step: ScoreStep, sample: Sample) -> Output:
    """Each cell's scores, which are NaN outside the step's cells."""
    panel, sets = context.panel, step.collection
    features, on_panel, matches = match_sets(sets, panel, follow_renames=True)
    genes, means = _expressed(sample, panel.names)
    place = pd.Index(genes).get_indexer(features)
    used = {name: place[at][place[at] >= 0] for name, at in on_panel.items()}
    table = pd.DataFrame(
        [(name, len(listed), len(on_panel[name]), len(used[name])) for name, listed in sets.sets.items()],
        columns=["gene_set", "n_listed", "n_measured", "n_used"],
    )
    table["scored"] = step.has_enough(table["n_used"], table["n_listed"])
    names = table["gene_set"][table["scored"]].tolist()
    rows = np.concatenate([np.empty(0, np.intp), *(used[name] for name in names)])
    sizes = table["n_used"][table["scored"]].to_numpy()
    columns = np.repeat(np.arange(len(names)), sizes)
    members = sp.coo_array((1 / sizes[columns], (rows, columns)), (len(genes), len(names))).tocsr()
    scores = _above_like_genes(_logs(genes, sample), means, members)
    scores = scores + ops.lookup(np.array([np.nan, 0], np.float32), sample.inside)
    listed = {"gene_set": np.array(names, object)[columns], "gene": panel.names[genes[rows]], "mean": means[rows]}
    stems = column_stems(sets.sets)
    tables = {"gene_sets": table, "genes": pd.DataFrame(listed), "matches": matches}
    return Output(obsm={"scores": Score(scores, [stems[name] for name in names])}, tables=tables)


def _logs(genes: np.ndarray, sample: Sample) -> Op:
    return np.log1p(ops.select(genes, sample.cells.typical_depth))


def _expressed(sample: Sample, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The genes that the cells themselves have, by name so that no sum depends on the data's order, and their means."""
    cells = sample.cells
    genes = np.flatnonzero(~cells.columns.is_protein)
    genes = genes[np.argsort(names[genes])]
    means = _logs(genes, sample)(cells).T @ sample.weights / max(sample.weights.sum(), 1e-30)
    is_own = sample.contamination.is_own(genes, cells.select(genes), 1) if sample.contamination else True
    return genes[(means > 0) & is_own], means[(means > 0) & is_own]


def _above_like_genes(logs: Op, means: np.ndarray, members: sp.csr_array) -> Op:
    """`members` is genes by sets, and averages each set's genes. A gene's control is the mean of its whole bin.

    That is what a random draw of controls gives on average, without its noise.
    """
    n_genes, n_bins = len(means), int(np.clip(len(means) // FEWEST_IN_BIN, 1, MOST_BINS))
    bins = np.argsort(np.argsort(means, kind="stable")) * n_bins // n_genes
    in_bin = members_of(bins, n_bins).T.tocsr()
    controls = ((in_bin.T @ members).toarray() / np.maximum(in_bin.sum(axis=0), 1)[:, None]).astype(np.float32)
    own, by_bin = (ops.linear(logs, as_counts(weights.astype(np.float32))) for weights in (members, in_bin))
    return own - ops.linear(by_bin, controls)
