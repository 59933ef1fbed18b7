"""The design matrix of a level's regressions. It is formed for a sample only, and then only as one Gram matrix."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from cytokey.engine.sparse import dense_product, dense_rows, dot
from cytokey.engine.threads import map_slices
from cytokey.engine.typing.regression import signed_least_squares

TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Design:
    """The columns `[W Y, W X, X]`: neighbours' responses, neighbours' markers, and a cell's own markers."""

    values: sp.csr_array

    columns: np.ndarray
    """The columns of `values` that make up X."""

    responses: np.ndarray
    links: sp.csr_array

    def regress(
        self, rows: np.ndarray, weights: np.ndarray, response_of: np.ndarray, signs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Solve each regression on the weighted rows. Returns coefficients, the columns' sizes, and fitted values."""
        roots = np.sqrt(weights / max(weights.sum(), 1e-30), dtype=np.float32)[:, None]

        def accumulate(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            links = self.links[rows[part]]
            weighted = np.hstack(
                [
                    links @ self.responses,
                    dense_product(links, self.values, self.columns),
                    dense_rows(self.values, rows[part], self.columns),
                ]
            )
            weighted *= roots[part]
            return weighted, weighted.T @ weighted, (self.responses[rows[part]] * roots[part]).T @ weighted

        parts, grams, targets = zip(*map_slices(accumulate, len(rows), 1024), strict=True)
        gram, target = (np.array(sums).sum(axis=0, dtype=np.float64) for sums in (grams, targets))
        solution = signed_least_squares(gram, target[response_of], signs, TOLERANCE).astype(np.float32)
        fitted = np.concatenate([part @ solution.T for part in parts]) / roots
        return solution, np.sqrt(np.diag(gram)), fitted

    def split(self, solution: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rewrite fitted values as `values @ own + links @ lagged`, which never forms W X."""
        n_responses = self.responses.shape[1]
        own, by_neighbours = np.zeros((2, self.values.shape[1], len(solution)), np.float32)
        by_neighbours[self.columns], own[self.columns] = np.split(solution[:, n_responses:].T, 2)
        lagged = dot(self.values, by_neighbours)
        lagged += self.responses @ solution[:, :n_responses].T
        return own, lagged
