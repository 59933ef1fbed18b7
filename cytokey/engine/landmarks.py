"""The cells that models are fitted on, and that all other cells take as their neighbours."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.clustering import kmeans, nearest_centres
from cytokey.engine.counts import Counts
from cytokey.engine.embedding import Embedding
from cytokey.engine.fitted import Context, Fitted
from cytokey.engine.sampling import draw
from cytokey.spec.nodes import LandmarksNode

PILOT_CELLS = 6000
N_REGIONS = 96


@dataclass(frozen=True, eq=False)
class Landmarks(Fitted[None], kind="landmarks"):
    """All cells of a small study, or of one with its own graph. Otherwise a sample in which rare cells stay."""

    rows: np.ndarray

    weights: np.ndarray
    """How many cells each stands for."""

    @classmethod
    def fit(cls, node: LandmarksNode, context: Context, counts: Counts) -> "Landmarks":
        study = context.study
        if study.n_cells <= node.size or study.own_graph is not None:
            return cls(np.arange(study.n_cells), np.ones(study.n_cells))
        return cls(*draw(_rarity(context), node.size, context.rng))

    def cells(self, context: Context) -> Cells:
        """Their counts, which are at hand only during the fit."""
        if self not in context.samples:
            context.samples[self] = context.study.take(self.rows)
        return context.samples[self]

    def score(self, cells: Cells) -> None:
        return None


def _rarity(context: Context) -> np.ndarray:
    """High for a cell in a thin region, far from every region, or in a small batch. No marker has a say."""
    study, rng = context.study, context.rng
    batch_share = 1 / (np.bincount(study.batch)[study.batch] * len(study.batches))
    pilot = study.take(draw(1 / study.n_cells + batch_share, PILOT_CELLS, rng)[0])
    embedding = Embedding.of(pilot, rng, n_passes=2)
    centres = kmeans(embedding.project(pilot), N_REGIONS, rng)
    region, distance = map(np.concatenate, zip(*study.map(partial(_locate, embedding, centres)), strict=True))
    region_share = 1 / (np.bincount(region)[region] * len(centres))
    remoteness = distance.astype(np.float64) ** 2
    return 2 * region_share + remoteness / max(remoteness.sum(), 1e-30) + batch_share


def _locate(embedding: Embedding, centres: np.ndarray, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    region, distance = nearest_centres(embedding.project(cells), centres)
    return region.astype(np.int16), distance
