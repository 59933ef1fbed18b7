"""The nodes that find the modes of every gene set in a sample, and cluster cells by them."""

import warnings
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.sparse import as_counts, with_data
from cytokey.engine.study import Context
from cytokey.engine.threads import parallel_map
from cytokey.spec.lists import GeneSets
from cytokey.steps.modes import maya, refined
from cytokey.steps.modes.clusters import Clusters
from cytokey.steps.modes.components import SetValues
from cytokey.steps.modes.density import Distribution
from cytokey.steps.modes.marking import untyped
from cytokey.steps.modes.matching import column_stems, match_sets
from cytokey.steps.modes.maya import LogCpm
from cytokey.steps.modes.programs import spread_over, with_programs
from cytokey.steps.modes.refined import Detection
from cytokey.steps.modes.sample import Sample
from cytokey.steps.modes.step import Criteria

SUMMARY_COLUMNS = {
    "mode": object,
    "gene_set": object,
    "component": np.int64,
    "explained_variance": np.float64,
    "threshold": np.float64,
    "active_share": np.float64,
    "strength": np.float64,
    "depth_correlation": np.float64,
}


@dataclass(frozen=True, eq=False)
class FittedModes:
    sample: Sample

    scores: Op
    """Cells by modes: the raw projections."""

    lows: np.ndarray
    highs: np.ndarray
    """The scores that become activities of 0 and 1."""

    tables: dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Communities:
    modes: FittedModes
    cluster: Score
    umap: Score | None

    means: np.ndarray
    """Clusters by modes: the mean of what was clustered."""


def fit_modes(context: Context, sets: GeneSets, criteria: Criteria, sample: Sample) -> FittedModes:
    """The informative principal components of each gene set."""
    panel = context.panel
    features, on_panel, matches = match_sets(sets, panel, follow_renames=criteria.refined)
    if max(map(len, on_panel.values())) < criteria.min_genes:
        warnings.warn(
            f"{sets.name}: no set has {criteria.min_genes} genes in the data, so none was tested. "
            "Use larger sets, or lower the step's `min_genes` and, for sets under 10 genes, raise `max_loading`.",
            stacklevel=1,
        )
    cells, weights = sample.cells, sample.weights
    counts = cells.select(features)
    measure = Detection.of(counts, cells.totals, weights) if criteria.refined else LogCpm()
    genes = _Genes.of(counts, cells.totals, weights, measure, criteria)

    is_usable, sources = genes.is_usable, None
    if spill := sample.contamination:
        is_usable, sources = is_usable & spill.is_own(features, counts, criteria.min_cells), spill.sources
    usable = {name: positions[is_usable[positions]] for name, positions in on_panel.items()}
    tested = [item for item in usable.items() if len(item[1]) >= criteria.min_genes]
    found = list(chain.from_iterable(parallel_map(partial(_modes_of_set, genes, sources, criteria), tested)))

    stems = column_stems(sets.sets)
    rows = [mode | {"mode": f"{stems[mode['gene_set']]}_mode{mode['component']}"} for mode in found]
    summary = pd.DataFrame(rows, columns=list(SUMMARY_COLUMNS)).astype(SUMMARY_COLUMNS)
    positions = np.concatenate([np.empty(0, np.intp), *(usable[mode["gene_set"]] for mode in found)])
    loadings = np.concatenate([np.empty(0), *(mode["loadings"] for mode in found)])
    columns = np.repeat(np.arange(len(found)), [len(mode["loadings"]) for mode in found])
    used, gene_of_term = np.unique(positions, return_inverse=True)
    factors = loadings * genes.scales[positions]
    names = {"mode": summary["mode"].to_numpy()[columns], "gene": panel.names[features[positions]]}
    tables = {
        "modes": summary,
        "loadings": pd.DataFrame(names | {"loading": loadings}),
        "gene_sets": _set_table(sets, criteria, on_panel, usable, summary),
        "matches": matches,
    }
    if spill:
        tables["left_out"] = pd.DataFrame({"gene": panel.names[features[genes.is_usable & ~is_usable]]}, dtype=object)
    projection = as_counts(sp.coo_array((factors.astype(np.float32), (gene_of_term, columns)), (len(used), len(found))))
    centres = np.bincount(columns, factors * genes.means[positions], len(found)).astype(np.float32)
    lows, highs = (np.array([mode[end] for mode in found], np.float32) for end in ("low", "high"))
    return FittedModes(sample, measure.projecting(features, used, projection, centres), lows, highs, tables)


def fit_communities(
    context: Context, n_neighbours: int, resolution: float, raw: bool, umap: bool, modes: FittedModes
) -> Communities:
    """Leiden clusters of the cells by their modes, and optionally a UMAP."""
    sample, scores = modes.sample, modes.scores if raw else ops.rescale(modes.scores, modes.lows, modes.highs)
    points = scores(sample.cells)[sample.is_member]
    clusters = Clusters.of(points, n_neighbours=n_neighbours, resolution=resolution, umap=umap, seed=sample.seed)
    sums = np.zeros((clusters.n_clusters, points.shape[1]))
    np.add.at(sums, clusters.membership, points)
    means = sums / np.maximum(np.bincount(clusters.membership, minlength=clusters.n_clusters), 1)[:, None]
    placed = clusters.placing(scores, sample.inside)
    layout = Score(ops.pick(placed, "umap")) if umap else None
    return Communities(modes, Score(ops.pick(placed, "cluster"), clusters.names), layout, means)


def fit_activity(context: Context, modes: FittedModes, communities: Communities | None = None) -> Output:
    """Each cell's activities, which are 0 outside the step's cells, and on request its cluster and place."""
    inside, names = modes.sample.inside, modes.tables["modes"]["mode"].tolist()
    obsm = {
        "modes": Score(ops.rescale(modes.scores, modes.lows, modes.highs, inside), names),
        "modes_scored": Score(ops.arrange((inside,)), unless_all=True),
    }
    if communities and communities.umap:
        obsm["modes_umap"] = communities.umap
    activities = ops.rescale(modes.scores, modes.lows, modes.highs)
    cells = modes.sample.cells.subset(spread_over(modes.sample.is_member))
    table = untyped(with_programs(modes.tables["modes"], modes.tables["loadings"], activities(cells)))
    obs = {"modes_cluster": communities.cluster} if communities else {}
    return Output(obs, obsm, tables=modes.tables | {"modes": table})


@dataclass(frozen=True, eq=False)
class _Genes:
    """Every gene of the collection in the sampled cells. Nothing about one gene depends on the others."""

    by_gene: sp.csr_array
    means: np.ndarray
    variances: np.ndarray
    scales: np.ndarray
    is_usable: np.ndarray
    weights: np.ndarray
    precision: np.ndarray
    trust: np.ndarray
    log_totals: Distribution
    depth_bands: np.ndarray

    @classmethod
    def of(
        cls,
        counts: sp.csr_array,
        totals: np.ndarray,
        weights: np.ndarray,
        measure: LogCpm | Detection,
        criteria: Criteria,
    ) -> "_Genes":
        by_gene = as_counts(measure.values(counts, totals).T)
        precision, trust = measure.precision(totals), measure.trust(totals)
        shares = weights * precision / max(weights @ precision, 1e-30)
        means = by_gene @ shares
        # Values are bounded and summed in double precision, so raw moments lose nothing that matters.
        variances = with_data(by_gene, np.square(by_gene.data, dtype=np.float64)) @ shares - means**2
        detected = with_data(by_gene, np.ones(by_gene.nnz)) @ weights
        is_usable = (detected >= criteria.min_cells) & (variances > 1e-9 * means**2)
        scales = np.where(is_usable & criteria.scale, variances, 1) ** -0.5
        depths = Distribution(np.log(totals), weights), refined.depth_bands(totals)
        return cls(by_gene, means, variances, scales, is_usable, weights, precision, trust, *depths)

    def of_set(self, genes: np.ndarray, sources: np.ndarray | None) -> SetValues:
        by_gene = self.by_gene[genes], self.means[genes], self.variances[genes], self.scales[genes]
        return SetValues(*by_gene, self.weights, self.precision, self.trust, self.depth_bands, sources)


def _modes_of_set(
    genes: _Genes, sources: np.ndarray | None, criteria: Criteria, item: tuple[str, np.ndarray]
) -> list[dict[str, Any]]:
    name, positions = item
    values = genes.of_set(positions, sources)
    return [
        {
            "gene_set": name,
            "component": mode.component,
            "explained_variance": mode.variance / values.total_variance,
            "threshold": (mode.threshold - mode.low) / (mode.high - mode.low),
            "active_share": mode.scores.share_from(mode.threshold),
            "strength": mode.strength,
            "depth_correlation": mode.correlation(genes.log_totals),
            "loadings": mode.loadings,
            "low": mode.low,
            "high": mode.high,
        }
        for mode in (refined if criteria.refined else maya).find_modes(values, criteria)
    ]


def _set_table(
    sets: GeneSets,
    criteria: Criteria,
    on_panel: dict[str, np.ndarray],
    usable: dict[str, np.ndarray],
    summary: pd.DataFrame,
) -> pd.DataFrame:
    """What became of each set, so that one without modes can be told from one that was never tested."""
    n_modes = summary["gene_set"].value_counts().to_dict()
    rows = [
        (name, len(genes), len(on_panel[name]), len(usable[name]), n_modes.get(name, 0))
        for name, genes in sets.sets.items()
    ]
    table = pd.DataFrame(rows, columns=["gene_set", "n_listed", "n_measured", "n_used", "n_modes"])
    return table.assign(tested=table["n_used"] >= criteria.min_genes)
