"""Scoring new cells with a fitted model."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import compress
from os import PathLike
from pathlib import Path

import numpy as np

from cytokey.api.compare import add_comparisons
from cytokey.api.neighbours import add_neighbours, require_space
from cytokey.api.progress import Progress, progress
from cytokey.api.recording import Result, require_free_key, store
from cytokey.data import DataOptions, Dataset
from cytokey.data.choice import Purpose
from cytokey.data.opening import Data, open_data
from cytokey.engine import executor
from cytokey.engine.model import Model
from cytokey.engine.threads import use_threads
from cytokey.engine.transfer import Transfer
from cytokey.errors import CytokeyError
from cytokey.files import StrPath
from cytokey.io.origin import origin_of
from cytokey.results import DEFAULT_KEY
from cytokey.spec.arguments import checks_options
from cytokey.spec.compile import compile_document


class PanelNote(UserWarning):
    """The data lacks some genes of the model, though too few to refuse it."""


@checks_options
def apply(
    adata: Data,
    model: Model | StrPath,
    *,
    batch: str | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    keep_droplets: bool = False,
    slide: str | None = None,
    spatial: bool = True,
    proteins: str | None = None,
    gene_column: str | None = None,
    key_added: str = DEFAULT_KEY,
    threads: int | None = None,
) -> Result:
    """Give cells types and modes on the scale of an earlier fit, and write them into `adata`. Nothing is fitted.

    Genes are matched by name, in any order. Data that lacks genes on which the results rest is refused.

    Parameters
    ----------
    model
        `result.model`, or a file that it was saved to.
    batch
        The column of `obs` that names batches, if it is not the one that the fit used. Cells of a batch that the
        model has not seen are compared with all of its batches together.
    layer, assume_counts, keep_droplets, slide, spatial, proteins, gene_column, key_added, threads
        As in `run`.

    Returns
    -------
    A `Result`. The same fields of `adata` are set as by the run that fitted the model.

    Examples
    --------
    >>> import cytokey as ck
    >>> tissue = ck.simulate(1500)
    >>> model = ck.run(tissue[:1000].copy(), "tissue").model
    >>> len(ck.apply(tissue[1000:].copy(), model).adata.obs["cytokey"])
    500
    """
    model_file = Path(model).name if isinstance(model, str | PathLike) else ""
    if isinstance(model, str | PathLike):
        model = Model.load(model)
    if not isinstance(model, Model):
        raise CytokeyError(f"Expected `result.model` or the path of a saved model, not {type(model).__name__}.")
    adata = open_data(adata, proteins=proteins)
    options = DataOptions(layer, assume_counts, None, proteins, gene_column, keep_droplets, slide, spatial)
    data = Dataset.of(adata, options, purpose_of(model))
    with use_threads(threads), progress(1) as shown:
        result, transfer = score_with(model, data, batch, key_added, shown, model_file)
    if transfer.missing:
        message = (
            f"The data lacks {len(transfer.missing):,} of the model's genes, such as {transfer.missing[0]}. They "
            f"made {1 - 1 / transfer.total_factor:.1%} of its counts, and no result rests much on them."
        )
        warnings.warn(message, PanelNote, stacklevel=3)
    data.tell(stacklevel=4)
    return result


def purpose_of(model: Model) -> Purpose:
    return Purpose(list(compress(model.features, model.mean_counts)))


def score_with(
    model: Model, data: Dataset, batch: str | None, key: str, shown: Progress, model_file: str = ""
) -> tuple[Result, Transfer]:
    """Score the cells and store the results, with no warning."""
    adata, pipeline = data.adata, model.document
    if pipeline.batch is None and batch is not None:
        raise CytokeyError(f"The model was fitted without batches, so batch={batch!r} has no use. Leave it out.")
    if batch is None and pipeline.batch in adata.obs.columns:
        batch = pipeline.batch
    require_free_key(adata, key, pipeline)
    with data.reading():
        transfer = Transfer.of(model, data.panel, data.columns)
        study = data.study(batch=batch, obs_columns=compile_document(pipeline).obs_columns)
        require_space(pipeline, study.space)
        known = {name: position for position, name in enumerate(model.batches)}
        names = study.batches
        if batch is None and pipeline.batch == "slide" and len(files := origin_of(adata)) == 1:
            names = (Path(files[0]).stem,)  # As it would be called among other files.
        batches = np.array([known.get(name, -1) for name in names], study.batch.dtype)
        study = replace(
            study, columns=transfer.columns, batch=batches[study.batch], batches=model.batches, on_block=shown.block
        )
        shown.stage("scoring")
        values = executor.score(model.ops, study, data.is_droplet, partial(transfer.prepare, study.assume_counts))
    facts = {"applied": True, "missing_genes": list(transfer.missing), "model_file": model_file, "batch": batch or ""}
    result = store(data, key, pipeline, model, values, **facts)
    add_neighbours(result.steps.values(), key, study.space)
    add_comparisons(result.steps.values(), pipeline, key)
    return result, transfer
