"""A sample of cells in small groups of like ones, and how far each gene is on in each group."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.data import Dataset
from cytokey.engine.graph import Embedding
from cytokey.engine.intensities import Intensities
from cytokey.engine.marker_choice import sum_by_group
from cytokey.engine.neighbours import kmeans, nearest_centres
from cytokey.engine.study import Study, memory_blocks
from cytokey.errors import DataError
from cytokey.markers.panel import Panel
from cytokey.markers.usual_levels import usual_levels

N_CELLS = 3000
CELLS_PER_GROUP, MOST_GROUPS = 25, 60

STRAY_COUNTS = 3
"""So many counts in a whole group say little."""

FAINT, USUAL = 0.01, 0.3
"""Shares of a gene's level in the body's types that express it most: what does not count, and what counts in full."""

MIN_CELLS, LOW_QUANTILE, FOLDS = 5, 0.2, (1.5, 6)
"""A marker stands out by these folds above the low ones of the groups that have enough cells."""

N_GENES, STANDING_OUT = (100, 5000), (0.8, 0.2)
"""What it counts to stand out, on a small panel and in a transcriptome."""

DEGREES = (0.25, 0.65)
"""Those between which an antibody goes from off to on."""

ROOT_OF_PEAK = (0.15, 0.6)
"""Far below its peak in the sample, a marker may have spilled over from other cells."""


@dataclass(frozen=True, eq=False)
class Groups:
    panel: Panel
    sizes: np.ndarray

    levels: np.ndarray
    """Groups by features: a gene's mean share of a cell's RNA, or a protein's mean count."""

    depths: np.ndarray
    """Each group's RNA counts."""

    degrees: np.ndarray | None = None
    """For antibodies alone, groups by features: how far each is on, whatever the scale of the data."""

    @classmethod
    def of(cls, data: Dataset, rng: np.random.Generator) -> "Groups":
        rows = np.flatnonzero(~data.is_droplet)
        cells = data.cells(np.sort(rng.choice(rows, min(N_CELLS, len(rows)), replace=False)))
        if cells.is_empty.all():
            raise DataError("The cells have no counts. Check the file, or name the layer that holds them.")
        cells = cells.subset(np.flatnonzero(~cells.is_empty)) if cells.is_empty.any() else cells
        group = np.zeros(len(cells), np.intp)
        if (n_groups := min(len(cells) // CELLS_PER_GROUP, MOST_GROUPS)) > 1:
            points = Embedding.of(cells, rng, n_passes=2).points(cells)
            group = np.unique(nearest_centres(points, kmeans(points, n_groups, rng))[0], return_inverse=True)[1]
        study = Study(memory_blocks(cells.counts), cells.columns, cells.obs, cells.batch, assume_counts=True)
        sums = sum_by_group(study, group, group.max() + 1, np.arange(len(data.panel.names)))
        sizes, degrees = sums.n_cells, None
        if data.panel.is_protein.all():
            of_cells = Intensities.of(cells, np.arange(len(data.panel.names))).degrees(cells)
            degrees = pd.DataFrame(of_cells).groupby(group).mean().to_numpy()
        return cls(data.panel, sizes, sums.squares / sizes[:, None], np.bincount(group, cells.totals), degrees)

    @property
    def shares(self) -> np.ndarray:
        return self.sizes / self.sizes.sum()

    def on(self, listed_as: Mapping[int, str]) -> np.ndarray:
        """Groups by these features, from 0 to 1.

        A gene is on if it reaches its usual level in the body, so a sample of one type shows its markers too. On a
        panel those levels mean less, and it may instead stand out among the groups. That is all that a protein can do.
        """
        features = np.array(list(listed_as), np.intp)
        if self.degrees is not None:
            return between(self.degrees[:, features], *DEGREES)
        levels, is_protein = self.levels[:, features], self.panel.is_protein[features]
        off, on = (usual[features] for usual in usual_levels(self.panel.names, listed_as, self.shares @ self.levels))
        stray = np.where(is_protein, 0, STRAY_COUNTS / np.maximum(self.depths, 1)[:, None]) + 1e-12
        low, peak = np.quantile(levels[self.sizes >= min(MIN_CELLS, self.sizes.max())], [LOW_QUANTILE, 1], axis=0)
        floor = stray + FAINT * on
        as_usual = np.nan_to_num(between(*np.log([levels + floor, off + floor, off + USUAL * on + floor])))
        stands_out = between(np.log((levels + stray) / (low + stray)), *np.log(FOLDS))
        n_genes = np.count_nonzero(~self.panel.is_protein)
        counts_for = np.where(is_protein, 1, np.interp(np.log1p(n_genes), np.log(N_GENES), STANDING_OUT))
        degree = as_usual + counts_for * np.maximum(stands_out - as_usual, 0)
        return degree * between(np.sqrt(levels / (peak + 1e-12)), *ROOT_OF_PEAK)


def between(values: np.ndarray, start: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
    """0 up to `start`, and 1 from `end`."""
    return np.clip((values - start) / (end - start), 0, 1)
