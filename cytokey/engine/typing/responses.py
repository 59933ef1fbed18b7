"""What metagenes predict: each index marker's standardised Pearson residual."""

from dataclasses import dataclass

import numpy as np

from cytokey.engine.cells import Cells
from cytokey.engine.sparse import dense_rows
from cytokey.engine.threads import map_slices
from cytokey.engine.typing.markers import Markers

CLIP_SDS = 10


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and standard deviation of each column. A constant column gets a deviation of infinity."""
    shares = (weights / max(weights.sum(), 1e-30)).astype(values.dtype)
    means = shares @ values
    centred = values - means
    deviations = np.sqrt(shares @ np.square(centred, out=centred))
    return means, np.where(deviations > 1e-5 * np.abs(means), deviations, np.inf)


@dataclass(frozen=True, eq=False)
class Responses:
    """Residuals, clipped above and then z-scored. A protein is only z-scored."""

    columns: np.ndarray
    """Distinct columns of `Markers`."""

    ceilings: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def fit(
        cls, markers: Markers, columns: np.ndarray, cells: Cells, rows: np.ndarray, weights: np.ndarray
    ) -> "Responses":
        residuals = _residuals(markers, columns, cells, rows)
        means, deviations = moments(residuals, weights)
        ceilings = np.where(markers.is_protein[columns], np.inf, means + CLIP_SDS * deviations).astype(np.float32)
        return cls(columns, ceilings, *moments(np.minimum(residuals, ceilings, out=residuals), weights))

    def of(self, markers: Markers, cells: Cells) -> np.ndarray:
        def standardise(rows: slice) -> None:
            values = _residuals(markers, self.columns, cells, np.arange(rows.start, rows.stop))
            np.minimum(values, self.ceilings, out=values)
            values -= self.means
            np.divide(values, self.deviations, out=responses[rows])

        markers(cells)  # Once, before the threads ask for it.
        responses = np.empty((len(cells), len(self.columns)), np.float32)
        map_slices(standardise, len(cells))
        return responses


def _residuals(markers: Markers, columns: np.ndarray, cells: Cells, rows: np.ndarray) -> np.ndarray:
    """(C - t f) / sqrt(t f) up to a constant, from the scaled counts X = C mean(t) / t."""
    values = dense_rows(markers(cells), rows, columns)
    is_protein = markers.is_protein[columns]
    proteins = values[:, is_protein]
    expected = (markers.counts.shares(markers.features[columns]) * markers.counts.mean_total).astype(np.float32)
    inverse_roots = np.divide(1, np.sqrt(np.abs(expected)), out=np.zeros_like(expected), where=expected > 0)
    batch = cells.batch[rows] if len(expected) > 2 else -1
    values -= expected[batch]
    values *= inverse_roots[batch]
    values *= np.sqrt(cells.totals[rows], dtype=np.float32)[:, None]
    values[:, is_protein] = proteins
    return values
