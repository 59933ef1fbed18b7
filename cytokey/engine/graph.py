"""The landmarks, which models are fitted on, their embedding, and the graph that links any cell to its nearest ones."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.cells import Cells
from cytokey.engine.counts import Counts, add_counts, add_rows
from cytokey.engine.intensities import Intensities
from cytokey.engine.neighbours import NeighbourSearch, kmeans, nearest_centres
from cytokey.engine.op import Op, OwnGraph
from cytokey.engine.sampling import draw
from cytokey.engine.sparse import dot, row_range, scale_rows, transposed_dot, weighted_moments, with_data
from cytokey.engine.study import Context
from cytokey.engine.threads import map_slices
from cytokey.spec.step import Builder

N_GENES = 1500
N_COMPONENTS = 32
CELLS_FOR_CHOOSING_GENES = 6000

VARIANCE_FLOOR = 0.02
"""Added to a gene's variance before scaling, so that a gene seen in a few cells cannot dominate."""

NOISE_DISCOUNT = 0.8
"""How much of the last component's variance counts as noise in all of them."""

DIM_LENGTH = 0.5

ENOUGH_LANDMARKS, MOST_LANDMARKS = 12_000, 20_000
"""Between these, a study gets one for every ten cells: the fit then costs less than the scoring."""

N_NEIGHBOURS = 15

CELLS_PER_NEIGHBOUR = 15
"""A small sample gets fewer neighbours, or they would mostly be of other types."""

REACH = 0.4
"""A cell of a rare type has few close neighbours, and the far ones must not outvote them."""

PILOT_CELLS, PILOT_GENES, PILOT_AXES = 6000, 1000, 16
"""Of the embedding in which rare cells are looked for. Further axes are mostly noise, in which all cells are remote."""

N_REGIONS = 96

CELLS_PER_SLIDE = 500

SPARE_LANDMARKS = 8000
"""With a user's graph: those that other cells are linked to."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """Principal components of log-normalised counts. Cells get length 1, which takes out most of their depth."""

    features: np.ndarray
    points: Op

    @classmethod
    def of(
        cls,
        cells: Cells,
        rng: np.random.Generator,
        *,
        features: np.ndarray | None = None,
        n_axes: int = N_COMPONENTS,
        n_passes: int = 3,
        by_slide: Cells | None = None,
    ) -> "Embedding":
        """Fit to these features, or else to the most variable genes."""
        features = _variable_features(cells) if features is None else features
        if len(features) and cells.columns.is_protein[features].all():
            return cls(features, _among_antibodies(cells, features, by_slide))
        logs = np.log1p(ops.select(features, cells.typical_depth))
        values = logs(cells)
        means, variances = weighted_moments(values, np.ones(len(cells)))
        scales = 1 / np.sqrt(variances + VARIANCE_FLOOR)
        strengths, axes = principal_axes(values, means, scales, n_axes, rng, n_passes)
        noise = NOISE_DISCOUNT * strengths[-1] * (len(features) > 2 * n_axes)
        loadings = scales[:, None] * axes * np.sqrt(np.clip(1 - noise / np.maximum(strengths, 1e-30), 0, 1))
        centred = ops.linear(logs, loadings.astype(np.float32), -(means @ loadings).astype(np.float32))
        points = centred / np.maximum(np.sqrt(ops.summarise(centred, "squares")), 1e-6)
        points(cells)
        del cells.scores[logs]  # Much larger than the points, and needed no more.
        return cls(features, points)


def _among_antibodies(cells: Cells, features: np.ndarray, by_slide: Cells | None) -> Op:
    """A panel is chosen to tell cells apart, so every channel is kept. The last axis keeps dim cells together."""
    degrees = Intensities.of(cells, features, by_slide).degrees
    centred = ops.arrange((degrees - degrees(cells).mean(axis=0), ops.constant(np.float32(DIM_LENGTH))))
    return centred / np.sqrt(ops.summarise(centred, "squares"))


def _variable_features(cells: Cells) -> np.ndarray:
    """The genes that vary most beyond Poisson noise, in that order. Proteins stand in where there is no RNA."""
    if not cells.totals.any():
        return cells.columns.antibodies
    chosen = np.linspace(0, len(cells) - 1, min(len(cells), CELLS_FOR_CHOOSING_GENES)).astype(np.intp)
    genes, totals = np.flatnonzero(~cells.columns.is_protein), np.maximum(cells.totals[chosen], 1e-9)

    def partial_sums(rows: slice) -> np.ndarray:
        block = cells.subset(chosen[rows]).select(genes)
        rates, sums = scale_rows(block, 1 / totals[rows]).data, np.zeros((2, len(genes)))
        for target, values in enumerate((block.data, block.data * np.log(rates, out=rates))):
            add_rows(with_data(block, values), np.full(block.shape[0], target), sums)
        return sums

    sums, information = np.sum(map_slices(partial_sums, len(chosen), 1024), axis=0)
    seen = np.flatnonzero(sums > 0)
    shares = sums[seen] / totals.sum()
    deviance = 2 * (information[seen] - sums[seen] * np.log(shares))
    # What noise alone would give, for cells of these depths.
    log_means, log_deviances = _poisson_deviance()
    depths = np.quantile(totals, np.arange(0.5, 8) / 8)
    at_depths = np.exp(np.interp(log_means[:, None] + np.log(depths / depths[-1]), log_means, log_deviances, -np.inf))
    expected = len(chosen) * np.exp(np.interp(np.log(shares * depths[-1]), log_means, np.log(at_depths.mean(axis=1))))
    excess = np.where(sums[seen] >= 3, (deviance - expected) / np.sqrt(expected), -np.inf)
    return genes[seen[np.argsort(-excess, kind="stable")[:N_GENES]]]


@cache
def _poisson_deviance() -> tuple[np.ndarray, np.ndarray]:
    """A table of the log of a Poisson mean against the log of one count's expected deviance."""
    log_means, counts = np.linspace(-14, 4.5, 150), np.arange(1, 250)[:, None]
    probabilities = np.exp(counts * log_means - np.exp(log_means) - np.cumsum(np.log(counts), axis=0))
    return log_means, np.log(2 * np.sum(probabilities * counts * (np.log(counts) - log_means), axis=0))


def principal_axes(
    values: sp.csr_array, means: np.ndarray, scales: np.ndarray, n_axes: int, rng: np.random.Generator, n_passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of the scatter of `values * scales`, by block Krylov iteration.

    Each pass is one sparse product on the run's threads, where scipy's `svds` makes hundreds on one.
    """

    def times_scatter(axes: np.ndarray) -> np.ndarray:
        scaled = (axes * scales[:, None]).astype(np.float32)
        centre = (means @ scaled).astype(np.float32)

        def part(rows: slice) -> np.ndarray:
            block = row_range(values, rows)
            return transposed_dot(block, dot(block, scaled) - centre)

        return np.sum(map_slices(part, values.shape[0], 2048), axis=0, dtype=np.float64) * scales[:, None]

    n_features = values.shape[1]
    if n_features <= (n_passes + 1) * n_axes:
        basis = np.eye(n_features)
        images = times_scatter(basis)
    else:
        basis = np.linalg.qr(rng.standard_normal((n_features, n_axes)))[0]
        images = times_scatter(basis)
        for _ in range(n_passes):
            fresh = images[:, -n_axes:]
            for _ in range(2):  # Once is not enough where little is left outside the basis.
                fresh = np.linalg.qr(fresh - basis @ (basis.T @ fresh))[0]
            basis, images = np.hstack([basis, fresh]), np.hstack([images, times_scatter(fresh)])
    strengths, axes = np.linalg.eigh(basis.T @ images)
    return strengths[: -n_axes - 1 : -1], basis @ axes[:, : -n_axes - 1 : -1]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """All cells of a small study, or of one with its own graph. Otherwise a sample in which rare cells stay."""

    rows: np.ndarray

    weights: np.ndarray
    """How many cells each stands for."""

    cells: Cells

    by_slide: Cells | None = None
    """For antibodies alone, where the landmarks are too few for it: enough cells of each slide to tell its gain."""


@dataclass(frozen=True, eq=False)
class Atlas:
    """An embedding of some landmarks, and links to them. It is made on first use, which a user's graph may spare."""

    cells: Cells
    targets: np.ndarray
    n_landmarks: int

    features: np.ndarray | None
    """The only features that the embedding may use, if it is restricted."""

    rng: np.random.Generator
    by_slide: Cells | None

    @cached_property
    def embedding(self) -> Embedding:
        return Embedding.of(self.cells, self.rng, features=self.features, by_slide=self.by_slide)

    def links(self, *, adaptive: bool) -> Op:
        points, among = self.embedding.points, (self.targets, self.n_landmarks)
        search = NeighbourSearch.among(points(self.cells), self.rng)
        if not adaptive:
            return ops.link(points, search, N_NEIGHBOURS, *among)
        n_neighbours = int(np.clip(len(self.cells) // CELLS_PER_NEIGHBOUR, 2, N_NEIGHBOURS))
        return ops.link_by_closeness(points, search, n_neighbours, *among, REACH)


@dataclass(frozen=True, eq=False)
class Graph:
    landmarks: Landmarks
    atlas: Atlas

    links: Op
    """Cells by landmarks. Rows sum to 1, or to 0 for a cell without neighbours."""


def add_landmarks(builder: Builder) -> str:
    """Add the node that gives `Landmarks`."""
    return builder.add("landmarks", fit_landmarks, counts=add_counts(builder))


def add_graph(builder: Builder, *, adaptive: bool = False) -> str:
    """Add the node that gives the `Graph` over all genes."""
    node_id = "adaptive graph" if adaptive else "graph"
    return builder.add(node_id, fit_graph, {"adaptive": adaptive}, landmarks=add_landmarks(builder))


def fit_landmarks(context: Context, counts: Counts, size: int | None = None) -> Landmarks:
    study = context.study
    size = size or int(np.clip(study.n_cells // 10, ENOUGH_LANDMARKS, MOST_LANDMARKS))
    rows, weights = np.arange(study.n_cells), np.ones(study.n_cells)
    if study.n_cells > size and study.own_graph is None:
        rows, weights = draw(_rarity(context), size, context.rng)
    by_slide, n_wanted = None, CELLS_PER_SLIDE * len(study.batches)
    if study.columns.is_protein.all() and len(rows) < min(n_wanted, study.n_cells):
        chances = CELLS_PER_SLIDE / np.bincount(study.batch)[study.batch]
        by_slide = study.take(np.flatnonzero(context.rng.random(study.n_cells) < chances))
    return Landmarks(rows, weights, study.take(rows), by_slide)


def fit_graph(context: Context, adaptive: bool, landmarks: Landmarks, markers: Any = None) -> Graph:
    """An `adaptive` graph suits small samples and rare types. With `markers`, only their `features` are used."""
    cells, seed = landmarks.cells, int(context.rng.integers(2**32))
    targets, _ = draw(~cells.is_empty * 1.0, len(cells) if cells.own_graph is None else SPARE_LANDMARKS, context.rng)
    mapped = cells if len(targets) == len(cells) else cells.subset(targets)
    rng = np.random.default_rng(seed)
    atlas = Atlas(mapped, targets, len(cells), markers and markers.features, rng, landmarks.by_slide)
    links = partial(atlas.links, adaptive=adaptive)
    return Graph(landmarks, atlas, links() if cells.own_graph is None else OwnGraph(links))


def _rarity(context: Context) -> np.ndarray:
    """High for a cell in a thin region, far from every region, or in a small batch. No marker has a say."""
    study, rng = context.study, context.rng
    batch_share = 1 / (np.bincount(study.batch)[study.batch] * len(study.batches))
    pilot = study.take(draw(1 / study.n_cells + batch_share, PILOT_CELLS, rng)[0])
    genes = _variable_features(pilot)[:PILOT_GENES]
    points = Embedding.of(pilot, rng, features=genes, n_axes=PILOT_AXES, n_passes=2).points
    centres = kmeans(points(pilot), N_REGIONS, rng)
    region, distance = map(np.concatenate, zip(*study.map(partial(_locate, points, centres)), strict=True))
    region_share = 1 / (np.bincount(region)[region] * len(centres))
    remoteness = distance.astype(np.float64) ** 2
    return 2 * region_share + remoteness / max(remoteness.sum(), 1e-30) + batch_share


def _locate(points: Op, centres: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    region, distance = nearest_centres(points(cells), centres)
    return region.astype(np.int16), distance
