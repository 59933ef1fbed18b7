"""Clusters of cells: made from activities, judged against batches or labels, and joined with calls."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.sampling import draw
from cytokey.engine.threads import use_threads
from cytokey.engine.tree import Tree
from cytokey.errors import DataError
from cytokey.results import DEFAULT_KEY
from cytokey.spec.base import UNKNOWN
from cytokey.steps.annotate.result import AnnotationResult
from cytokey.steps.modes.clusters import Clusters
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.tables.grouping import Groups, diversity, documented

MOST_CELLS_CLUSTERED = 20_000


@documented
def activity_clusters(
    adata: AnnData,
    *,
    n_neighbours: int = 20,
    resolution: float = 1.0,
    seed: int = 0,
    key: str = DEFAULT_KEY,
    step: str | None = None,
) -> pd.Series:
    """Each cell's Leiden cluster in the activity matrix, found as the step's `cluster` does but after the run.

    Returns
    -------
    A categorical Series, by cell.
    """
    return _map_of(adata, key, step, n_neighbours, resolution, seed, umap=False)["cluster"]


@documented
def activity_umap(
    adata: AnnData, *, n_neighbours: int = 20, seed: int = 0, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """Each cell's `cluster`, `umap1` and `umap2` from the activity matrix. It needs the `umap` extra.

    Returns
    -------
    A row for each cell: `cluster`, `umap1`, `umap2`.
    """
    return _map_of(adata, key, step, n_neighbours, 1.0, seed, umap=True)


def _map_of(
    adata: AnnData, key: str, step: str | None, n_neighbours: int, resolution: float, seed: int, umap: bool
) -> pd.DataFrame:
    if n_neighbours < 2 or resolution <= 0:
        raise DataError("Clustering needs 2 or more for `n_neighbours`, and a `resolution` above 0.")
    found = ModesResult.find(adata, key, step)
    points = found.activities.to_numpy(np.float32)
    rows, _ = draw(found.is_scored.astype(float), MOST_CELLS_CLUSTERED, np.random.default_rng(seed))
    with use_threads(None):
        clusters = Clusters.of(points[rows], n_neighbours=n_neighbours, resolution=resolution, umap=umap, seed=seed)
        placed = clusters.place(points, found.is_scored)
    labels = pd.Categorical.from_codes(placed["cluster"] % len(clusters.names), clusters.names)
    table = pd.DataFrame({"cluster": labels.remove_unused_categories()}, index=adata.obs_names)
    return table.assign(umap1=placed["umap"][:, 0], umap2=placed["umap"][:, 1]) if umap else table


@documented
def batch_diversity(adata: AnnData, clusters: str, batch: str) -> pd.DataFrame:
    """Each cluster's Shannon diversity: 0 if its cells are from one batch, and 1 if evenly from all.

    Returns
    -------
    A row for each `cluster`: `n_cells`, `diversity`.
    """
    by = Groups.of(adata, clusters)
    counts = by.against(Groups.of(adata, batch))
    return pd.DataFrame({"cluster": by.names, "n_cells": counts.sum(axis=1), "diversity": diversity(counts)})


@documented
def agreement(
    adata: AnnData,
    labels: str,
    *,
    calls: str | None = None,
    names: Mapping[str, str] | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Precision, recall and F1 of the calls for each of your labels.

    `calls` is a column of `obs`: by default the annotation or, without one, the confident calls. `names` translates
    calls into your labels; several may stand for one. A call that it leaves out keeps its name.

    Returns
    -------
    A row for each `label`: `n_cells`, `n_called`, `precision`, `recall`, `f1`.
    """
    if calls is None:
        calling = AnnotationResult if AnnotationResult.all(adata, key) else TypingResult
        calls = str(calling.find(adata, key).calls_column)
    truth, called = Groups.of(adata, labels), Groups.of(adata, calls)
    meant = np.array([str((names or {}).get(name, name)) for name in called.names])
    is_right = np.array(list(map(str, truth.names)))[:, None] == meant
    if not is_right.any():
        raise DataError(
            f"No call in obs[{calls!r}] is a label in obs[{labels!r}]. "
            f"Translate them, as in names={{{called.names[0]!r}: {truth.names[0]!r}}}."
        )
    counts = truth.against(called)
    hits, n_called = (counts * is_right).sum(axis=1), is_right @ counts.sum(axis=0)
    return pd.DataFrame(
        {
            "label": truth.names,
            "n_cells": truth.sizes,
            "n_called": n_called,
            "precision": hits / np.maximum(n_called, 1),
            "recall": hits / truth.sizes,
            "f1": 2 * hits / (n_called + truth.sizes),
        }
    )


@documented
def merge_clusters(
    adata: AnnData, clusters: str, *, min_share: float = 0.5, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """Join the confident calls with your own clusters, in a row for each cell.

    `cluster_type` is the deepest type that more than `min_share` of the cell's cluster is of, subtypes included, and
    `cluster_share` is that share. `merged` is the cell's own `call`, unless that is unknown or only a broader name for
    `cluster_type`, which it then takes. Where both are unknown, as outside a step's `start`, it is the cluster's name.

    Returns
    -------
    A row for each cell: `cluster`, `call`, `cluster_type`, `cluster_share`, `merged`.
    """
    if not 0.5 <= min_share < 1:
        raise DataError(f"min_share={min_share} would not single out one type. Give a share from 0.5 to below 1.")
    typing = TypingResult.find(adata, key, step)
    by, types = Groups.of(adata, clusters), pd.Index([*typing.parents, UNKNOWN])
    is_kind_of = Tree(typing.parents).holds.T
    depths = is_kind_of.sum(axis=1)
    call = pd.Categorical(typing.obs(), types).fillna(UNKNOWN).codes.astype(np.intp)
    shares = by.against(Groups(types, call)) @ is_kind_of / by.sizes[:, None]
    winners = np.where(shares > min_share, depths, -1).argmax(axis=1)
    won = np.where(winners == len(types) - 1, 0, shares[np.arange(len(winners)), winners])
    cluster_type = np.append(winners, len(types) - 1)[by.codes]
    merged = np.where(is_kind_of[cluster_type, call], cluster_type, call)
    merged = np.where((merged == len(types) - 1) & (by.codes >= 0), len(types) + by.codes, merged)
    codes, names = pd.factorize(np.array([*types, *map(str, by.names)], object))
    columns = {
        "cluster": pd.Categorical.from_codes(by.codes, by.names),
        "call": pd.Categorical.from_codes(call, types).remove_unused_categories(),
        "cluster_type": pd.Categorical.from_codes(cluster_type, types).remove_unused_categories(),
        "cluster_share": np.append(won, 0)[by.codes],
        "merged": pd.Categorical.from_codes(codes[merged], names).remove_unused_categories(),
    }
    return pd.DataFrame(columns, index=adata.obs_names)
