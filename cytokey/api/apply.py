"""Scoring new cells with a fitted model."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np

from cytokey.api.compile import compile
from cytokey.api.ownership import require_free_key
from cytokey.api.progress import progress
from cytokey.api.result import Result
from cytokey.api.store import store
from cytokey.data.choice import Purpose
from cytokey.data.dataset import DataOptions, Dataset
from cytokey.data.opening import Data, open_data
from cytokey.engine import executor
from cytokey.engine.model import Model
from cytokey.engine.threads import use_threads
from cytokey.engine.transfer import MAX_LOSS_OF_MARKERS, MarkerGroup, Transfer, expressed_features
from cytokey.engine.typing.calls import Calls
from cytokey.engine.typing.level import Status
from cytokey.errors import CytokeyError
from cytokey.files import StrPath
from cytokey.results import DEFAULT_KEY
from cytokey.spec.compile import Plan
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.steps import TypingStep


class PanelNote(UserWarning):
    """The data lacks some genes of the model, though too few to refuse it."""


def apply(
    adata: Data,
    model: Model | StrPath,
    *,
    batch: str | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    keep_droplets: bool = False,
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

    The other parameters are those of `run`.

    Examples
    --------
    >>> import cytokey as ck
    >>> tissue = ck.simulate(1500)
    >>> model = ck.run(tissue[:1000].copy(), "tissue").model
    >>> len(ck.apply(tissue[1000:].copy(), model).adata.obs["cytokey"])
    500
    """
    if isinstance(model, str | PathLike):
        model = Model.load(model)
    if not isinstance(model, Model):
        raise CytokeyError(f"Expected `result.model` or the path of a saved model, not {type(model).__name__}.")
    plan, adata = plan_of(model), open_data(adata)
    pipeline, options = plan.pipeline, DataOptions(layer, assume_counts, None, proteins, gene_column, keep_droplets)
    if pipeline.batch is None and batch is not None:
        raise CytokeyError(f"The model was fitted without batches, so batch={batch!r} has no use. Leave it out.")
    if batch is None and pipeline.batch in adata.obs.columns:
        batch = pipeline.batch
    require_free_key(adata, key_added, pipeline)
    data = Dataset.of(adata, options, Purpose(expressed_features(model)))
    with use_threads(threads), progress(1) as shown, data.reading():
        transfer = Transfer.of(model, data.panel, data.columns, _marker_groups(model, pipeline))
        study = data.study(batch=batch, obs_columns=plan.obs_columns)
        known = {name: position for position, name in enumerate(model.batches)}
        batches = np.array([known.get(name, -1) for name in study.batches], study.batch.dtype)
        study = replace(
            study, columns=transfer.columns, batch=batches[study.batch], batches=model.batches, on_block=shown.block
        )
        shown.stage("scoring")
        outcomes = executor.score(model.outputs, study, data.is_droplet, partial(transfer.prepare, study.assume_counts))
    if transfer.missing:
        message = (
            f"The data lacks {len(transfer.missing):,} of the model's genes, such as {transfer.missing[0]}. They "
            f"made {1 - 1 / transfer.total_factor:.1%} of its counts, and no result rests much on them."
        )
        warnings.warn(message, PanelNote, stacklevel=2)
    store(data, key_added, pipeline, model.pipeline, outcomes, applied=True, missing_genes=list(transfer.missing))
    data.tell()
    return Result(model, adata, key_added)


def plan_of(model: Model) -> Plan:
    """What the model was fitted by."""
    return compile(json.loads(model.pipeline))


def _marker_groups(model: Model, pipeline: Pipeline) -> Iterator[MarkerGroup]:
    """A type can hang on one gene that is nothing among the hierarchy's, so each type's markers are judged apart."""
    for name, step in pipeline.steps.items():
        if isinstance(step, TypingStep) and isinstance(calls := model.outputs[name], Calls):
            most = MAX_LOSS_OF_MARKERS[step.method]
            for type_id, cell_type in step.tree.types.items():
                if calls.types["status"][type_id] != Status.ABSENT:
                    of_type = f"markers of {type_id!r} in step {name!r}"
                    yield MarkerGroup(f"the index {of_type}", cell_type.index, most)
                    yield MarkerGroup(f"the {of_type}", (*cell_type.index, *cell_type.predictors), most)
