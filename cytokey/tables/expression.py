"""Genes and proteins in some cells, on the scale that pictures show."""

from collections.abc import Sequence

import numpy as np

from cytokey.data import Dataset
from cytokey.errors import DataError
from cytokey.results import StepResult


def expression(step: StepResult, genes: Sequence[str], rows: np.ndarray, layer: str | None) -> np.ndarray:
    """`scaled`, from the counts that a step used."""
    data = Dataset.as_recorded(step.adata, step.record, genes, layer=layer)
    lacking = np.array(genes, object)[data.panel.find(genes) < 0]
    if lost := set(step.tables["matches"]["feature"]).intersection(lacking) - step.missing_genes:
        raise DataError(
            f"Step {step.name!r} had the gene {min(lost)!r} when it ran, and the data has lost it since. "
            "Plot the data from before genes were filtered."
        )
    return scaled(data, genes, rows)


def scaled(data: Dataset, genes: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """Rows by genes: RNA counts scaled to the median total, and proteins as they are."""
    cells, features = data.cells(rows), data.features(genes)
    distinct, column_of = np.unique(features, return_inverse=True)
    totals = np.maximum(cells.totals, 1)
    scales = np.where(data.panel.is_protein[features], 1, (np.median(totals) / totals)[:, None])
    return cells.select(distinct).toarray()[:, column_of] * scales


def colour_limits(amounts: np.ndarray) -> tuple[float, float]:
    """From none up, without the extreme hundredths, or a few cells would take all colours of a scale."""
    measured = amounts[np.isfinite(amounts) & (amounts != 0)]
    low, high = np.quantile(measured, [0.01, 0.99]) if len(measured) else (0, 1)
    return float(min(low, 0)), float(high)
