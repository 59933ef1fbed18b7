"""Our choice of modes: genes that vary together beyond noise, depth and outliers, and set a group of cells apart."""

from collections.abc import Iterator

import numpy as np

from cytokey.engine.modes.candidates import Mode, SetValues
from cytokey.engine.modes.components import principal_components
from cytokey.engine.modes.density import Distribution
from cytokey.engine.modes.groups import boundary
from cytokey.engine.sparse import with_data
from cytokey.spec.steps.modes_nodes import ModesNode

FEWEST_ACTIVE = 8
"""Fewer cells than this are outliers, not a state."""

EXTREME_SHARE = 0.001

NOISE_MARGIN = 1.1
"""How far a component's variance must exceed the largest that independent genes give."""

ONE_SIDED = 0.75
"""If genes of one sign hold this much of the squared loadings, being active means expressing them."""


def find_modes(genes: SetValues, options: ModesNode) -> Iterator[Mode]:
    size = genes.weights.sum()
    if size < 2 * FEWEST_ACTIVE:
        return
    extreme = max(EXTREME_SHARE, FEWEST_ACTIVE / 2 / size)
    weights, noise_limit = _without_leverage(genes, extreme)
    found = principal_components(genes.values, weights, genes.means, genes.scales, options.n_components)
    noises = genes.variances * genes.scales**2
    found = found.rotated(found.variances > noise_limit * (noises @ found.loadings**2))
    fewest = max(2 * extreme, options.min_share) * size
    for number, (loadings, variance) in enumerate(zip(found.loadings.T, found.variances, strict=True), 1):
        noise = noises @ loadings**2
        if np.abs(loadings).max() >= options.max_loading:
            continue
        scores = genes.scores(loadings)
        low, high = scores.quantiles([extreme, 1 - extreme])
        clipped = Distribution(np.clip(scores.values, low, high), scores.weights * genes.precision)
        if _variance_beyond_depth(clipped, genes.log_totals) <= noise_limit * noise:
            continue
        threshold = boundary(scores, low, high, noise**0.5, fewest)
        if threshold is None:
            continue
        rising = float(np.square(loadings[loadings > 0]).sum())
        if rising < 1 - ONE_SIDED or (rising < ONE_SIDED and scores.share_from(threshold) > 0.5):
            yield Mode(
                number, variance, -loadings, Distribution(-scores.values, scores.weights), -high, -low, -threshold
            )
        else:
            yield Mode(number, variance, loadings, scores, low, high, threshold)


def _without_leverage(genes: SetValues, extreme: float) -> tuple[np.ndarray, float]:
    """Weights under which no few cells can turn a component, and the variance that noise alone can reach under them."""
    values, precisions = genes.values, 1 / genes.variances
    squares = with_data(values, np.square(values.data)) @ precisions.astype(np.float32)
    distances = squares - values @ (2 * genes.means * precisions).astype(np.float32) + genes.means**2 @ precisions
    distances = np.maximum(distances * genes.precision, 1e-9)
    capped = np.minimum(distances, Distribution(distances, genes.weights).quantiles(1 - 2 * extreme))
    # The Marchenko-Pastur edge. Cells count as fewer where some are much noisier than others.
    influence = genes.weights * capped
    n_cells = influence.sum() ** 2 / (influence @ influence)
    edge = (1 + np.sqrt(values.shape[1] / n_cells)) ** 2
    return genes.weights * genes.precision * capped / distances, float(NOISE_MARGIN * edge)


def _variance_beyond_depth(scores: Distribution, log_totals: np.ndarray) -> float:
    """The variance that is left within narrow bands of depth."""
    bands = ((log_totals - log_totals.min()) / 0.25).astype(np.intp)
    sizes, sums = np.bincount(bands, scores.weights), np.bincount(bands, scores.weights * (scores.values - scores.mean))
    return scores.variance - float(sums**2 @ (1 / np.maximum(sizes, 1e-30))) / scores.size
