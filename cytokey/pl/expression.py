"""The counts of a few genes in a sample of cells, for the plots that show genes."""

from collections.abc import Sequence

import numpy as np

from cytokey.data.dataset import Dataset
from cytokey.errors import DataError, suggestion
from cytokey.results import StepResult

SAMPLE_CELLS = 20_000


def expression(step: StepResult, genes: Sequence[str], rows: np.ndarray, layer: str | None) -> np.ndarray:
    """Rows by genes: RNA counts scaled to the median total, and proteins as they are."""
    data = Dataset.as_recorded(step.adata, step.record, genes, layer=layer)
    cells, panel = data.cells(rows), data.panel
    features = panel.find(genes)
    if (features < 0).any():
        missing = genes[int(features.argmin())]
        if missing in set(step.tables["matches"]["feature"]) - step.missing_genes:
            raise DataError(
                f"Step {step.name!r} had the gene {missing!r} when it ran, and the data has lost it since. "
                "Plot the data from before genes were filtered."
            )
        raise DataError(f"The data has no gene {missing!r}. {suggestion(missing, panel.names)}")
    distinct, column_of = np.unique(features, return_inverse=True)
    totals = np.maximum(cells.totals, 1)
    scales = np.where(panel.is_protein[features], 1, (np.median(totals) / totals)[:, None])
    return cells.select(distinct).toarray()[:, column_of] * scales
