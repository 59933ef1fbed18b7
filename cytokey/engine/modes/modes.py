"""The node that finds the modes of every gene set in a sample, and projects any cells on them."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.modes import published, refined
from cytokey.engine.modes.candidates import SetValues
from cytokey.engine.modes.expression import Detection, Expression, LogCpm
from cytokey.engine.modes.sample import Sample
from cytokey.engine.sparse import as_counts, dense_product, with_data
from cytokey.engine.threads import parallel_map
from cytokey.markers.panel import Panel
from cytokey.spec.steps.modes_nodes import ModesNode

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
class Modes(Fitted[np.ndarray], kind="modes"):
    """Scores cells by modes: the raw projections."""

    sample: Sample
    expression: Expression

    features: np.ndarray
    """The genes that some mode reads, in the order of their names."""

    terms: pd.DataFrame
    """The projection's entries: `gene` (a position in `features`), `mode` (a column) and `factor`."""

    centres: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    tables: dict[str, pd.DataFrame]

    @classmethod
    def fit(cls, node: ModesNode, context: Context, sample: Sample) -> "Modes":
        panel = context.panel
        markers = list(dict.fromkeys(chain.from_iterable(node.sets.values())))
        panel.require(markers, what=node.collection)
        found_at, matches = _match(markers, panel, follow_renames=node.refined)
        features, on_panel = _positions(node, markers, found_at, panel)
        if max(map(len, on_panel.values())) < node.min_genes:
            warnings.warn(
                f"{node.collection}: no set has {node.min_genes} genes in the data, so none was tested. "
                "Use larger sets, or lower the step's `min_genes` and, for sets under 10 genes, raise `max_loading`.",
                stacklevel=1,
            )
        cells, weights = sample.cells(context)
        counts = cells.select(features)
        expression = Detection.of(counts, cells.totals, weights) if node.refined else LogCpm()
        genes = _Genes.of(counts, cells.totals, weights, expression, node)

        usable = {name: positions[genes.is_usable[positions]] for name, positions in on_panel.items()}
        tested = [item for item in usable.items() if len(item[1]) >= node.min_genes]
        found = list(chain.from_iterable(parallel_map(partial(_modes_of_set, genes, node), tested)))

        stems = _column_stems(node.sets)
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
            "gene_sets": _set_table(node, on_panel, usable, summary),
            "matches": matches,
        }
        return cls(
            sample,
            expression.of_genes(used),
            features[used],
            pd.DataFrame({"gene": gene_of_term, "mode": columns, "factor": factors.astype(np.float32)}),
            np.bincount(columns, factors * genes.means[positions], len(found)).astype(np.float32),
            np.array([mode["low"] for mode in found], np.float32),
            np.array([mode["high"] for mode in found], np.float32),
            tables,
        )

    @property
    def names(self) -> list[str]:
        return self.tables["modes"]["mode"].tolist()

    @property
    def needed_features(self) -> np.ndarray:
        return self.features

    def score(self, cells: Cells) -> np.ndarray:
        values = self.expression.values(cells.select(self.features), cells.totals)
        scores = dense_product(values, self._projection, np.arange(len(self.centres)))
        scores -= self.centres
        scores *= self.expression.trust(cells.totals).astype(np.float32)[:, None]
        return scores

    def activities(self, cells: Cells) -> np.ndarray:
        """The scores on the 0-1 scale of the fit."""
        activities = self(cells) - self.lows
        activities /= self.highs - self.lows
        return np.clip(activities, 0, 1, out=activities)

    @cached_property
    def _projection(self) -> sp.csr_array:
        factors, genes, modes = (self.terms[column].to_numpy() for column in ("factor", "gene", "mode"))
        return as_counts(sp.coo_array((factors, (genes, modes)), shape=(len(self.features), len(self.centres))))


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
    log_totals: np.ndarray

    @classmethod
    def of(
        cls, counts: sp.csr_array, totals: np.ndarray, weights: np.ndarray, expression: Expression, node: ModesNode
    ) -> "_Genes":
        by_gene = expression.values(counts, totals).T.tocsr()
        precision, trust = expression.precision(totals), expression.trust(totals)
        shares = weights * precision / max(weights @ precision, 1e-30)
        means = by_gene @ shares
        # Values are bounded and summed in double precision, so raw moments lose nothing that matters.
        variances = with_data(by_gene, np.square(by_gene.data, dtype=np.float64)) @ shares - means**2
        detected = with_data(by_gene, np.ones(by_gene.nnz)) @ weights
        is_usable = (detected >= node.min_cells) & (variances > 1e-9 * means**2)
        scales = np.where(is_usable & node.scale, variances, 1) ** -0.5
        return cls(by_gene, means, variances, scales, is_usable, weights, precision, trust, np.log(totals))

    def of_set(self, genes: np.ndarray) -> SetValues:
        values = as_counts(self.by_gene[genes].T)
        by_gene = self.means[genes], self.variances[genes], self.scales[genes]
        return SetValues(values, *by_gene, self.weights, self.precision, self.trust, self.log_totals)


def _match(markers: list[str], panel: Panel, follow_renames: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Each marker's RNA feature or -1, and the table of matches. MAYA does not know a gene by its other symbols."""
    found, matches = panel.find(markers), panel.matches(markers)
    is_protein = np.append(panel.is_protein, False)[found]
    is_renamed = matches["how"].isin([] if follow_renames else ["previous symbol", "alias"]).to_numpy()
    matches.loc[is_protein, ["feature", "how"]] = "", "a protein, and modes use RNA only"
    matches.loc[is_renamed, ["feature", "how"]] = "", "under another symbol, which the published method does not follow"
    return np.where(is_protein | is_renamed, -1, found), matches


def _positions(
    node: ModesNode, markers: list[str], found: np.ndarray, panel: Panel
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The collection's features, by name so that no sum depends on the data's order, and each set's among them."""
    features = np.unique(found[found >= 0])
    features = features[np.argsort(panel.names[features])]
    position = dict(zip(markers, pd.Index(features).get_indexer(found).tolist(), strict=True))
    return features, {
        name: np.array(sorted({position[gene] for gene in genes} - {-1}), np.intp) for name, genes in node.sets.items()
    }


def _column_stems(names: Collection[str]) -> dict[str, str]:
    """Each set's name without slashes, which h5ad and zarr would take for a path. Distinct names stay distinct."""
    stems, taken = {}, set(names)
    for name in names:
        stem = name.replace("/", "-").replace("\\", "-")
        while stem != name and stem in taken:
            stem += "-"
        taken.add(stem)
        stems[name] = stem
    return stems


def _modes_of_set(genes: _Genes, node: ModesNode, item: tuple[str, np.ndarray]) -> list[dict[str, Any]]:
    name, positions = item
    values = genes.of_set(positions)
    return [
        {
            "gene_set": name,
            "component": mode.component,
            "explained_variance": mode.variance / values.total_variance,
            "threshold": (mode.threshold - mode.low) / (mode.high - mode.low),
            "active_share": mode.scores.share_from(mode.threshold),
            "strength": mode.strength,
            "depth_correlation": mode.correlation(values.log_totals),
            "loadings": mode.loadings,
            "low": mode.low,
            "high": mode.high,
        }
        for mode in (refined if node.refined else published).find_modes(values, node)
    ]


def _set_table(
    node: ModesNode, on_panel: dict[str, np.ndarray], usable: dict[str, np.ndarray], summary: pd.DataFrame
) -> pd.DataFrame:
    """What became of each set, so that one without modes can be told from one that was never tested."""
    n_modes = summary["gene_set"].value_counts().to_dict()
    rows = [
        (name, len(genes), len(on_panel[name]), len(usable[name]), n_modes.get(name, 0))
        for name, genes in node.sets.items()
    ]
    table = pd.DataFrame(rows, columns=["gene_set", "n_listed", "n_measured", "n_used", "n_modes"])
    return table.assign(tested=table["n_used"] >= node.min_genes)
