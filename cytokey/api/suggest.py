"""Choosing a built-in hierarchy: before a run, and after one that explained little."""

import warnings

from cytokey.api.recording import Result
from cytokey.choosing.ranking import Suggestion, rank
from cytokey.data import DataOptions, Dataset
from cytokey.data.opening import Data, open_data
from cytokey.engine.threads import use_threads
from cytokey.errors import CytokeyError
from cytokey.spec.arguments import checks_options
from cytokey.spec.base import UNKNOWN
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.typing.concerns import better_hierarchy
from cytokey.steps.typing.step import TypingStep

MUCH_MORE = 0.2
"""The share of cells by which another hierarchy must lead, to be named after a run."""

FEWEST_CELLS = 50


class FitNote(UserWarning):
    """A built-in hierarchy would explain many more cells than the one that was run."""


@checks_options
def suggest(
    adata: Data,
    *,
    layer: str | None = None,
    assume_counts: bool = False,
    keep_droplets: bool = False,
    proteins: str | None = None,
    gene_column: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Suggestion:
    """Rank the built-in hierarchies by how well they fit this sample and its panel. Nothing is written to `adata`.

    The parameters mean what they do in `run`. Up to 3,000 cells are looked at.

    Returns
    -------
    A `Suggestion`, with the `table` of hierarchies and the name of the `best`, which is None if none fits.

    Examples
    --------
    >>> import cytokey as ck
    >>> ck.suggest(ck.simulate(1000)).best.startswith("tissue")
    True
    """
    if isinstance(seed, bool) or not isinstance(seed, int) or seed < 0:
        raise CytokeyError(f"seed={seed!r} cannot seed a generator. Give a whole number from 0.")
    options = DataOptions(layer, assume_counts, None, proteins, gene_column, keep_droplets)
    data = Dataset.of(open_data(adata, proteins=proteins), options)
    with use_threads(threads), data.reading():
        found, _ = rank(data, seed)
    data.tell(stacklevel=4)
    return found


def name_better_hierarchies(result: Result, data: Dataset, pipeline: Pipeline) -> None:
    """Record one for each typing that left many cells unknown, if it explains many more, and warn of it."""
    for name, step in pipeline.steps.items():
        if not isinstance(step, TypingStep) or step.start is not None:
            continue
        typing = result.steps[name]
        is_named = (typing.obs() != UNKNOWN).to_numpy()[~data.is_droplet]
        if len(is_named) < FEWEST_CELLS or is_named.mean() > 1 - MUCH_MORE:
            continue
        try:
            found, (own,) = rank(data, pipeline.seed, [step.tree])
        except Exception as error:  # Advice is not worth losing a finished run.
            warnings.warn(f"{name}: no better hierarchy was looked for, because of {error!r}.", stacklevel=3)
            continue
        explained = float(found.table["explained"].iloc[0])
        if found.best and explained >= max(own, is_named.mean()) + MUCH_MORE:
            result.adata.uns[result.key]["steps"][name].update(better=found.best, better_explains=explained)
        for other, detail in better_hierarchy(result.steps[name]).items:
            message = f"{name}: {1 - is_named.mean():.0%} of cells are unknown. The built-in {other!r} {detail}."
            warnings.warn(message, FitNote, stacklevel=3)
