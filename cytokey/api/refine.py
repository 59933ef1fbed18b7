"""Proposing a better hierarchy from a run."""

from anndata import AnnData

from cytokey.api.recording import Result
from cytokey.data import Dataset
from cytokey.data.opening import open_result
from cytokey.engine.threads import use_threads
from cytokey.files import StrPath
from cytokey.refining.cells import CellsByCall
from cytokey.refining.proposal import Refinement, propose
from cytokey.results import DEFAULT_KEY
from cytokey.spec.arguments import checks_options
from cytokey.steps.typing.result import TypingResult


@checks_options
def refine(
    result: Result | AnnData | StrPath,
    *,
    key: str | None = None,
    step: str | None = None,
    layer: str | None = None,
    threads: int | None = None,
) -> Refinement:
    """Propose changes to the hierarchy of a typing: markers to drop or add, and types for its unknown cells.

    It reads the counts once more, and changes nothing.

    Parameters
    ----------
    result
        What `run` returned, its AnnData, or the .h5ad or .zarr that it was written to.
    key, step
        The run's `key_added` if it was not `"cytokey"`, and the typing step if there are several.
    layer
        The layer that holds the counts. By default, what the run used.
    threads
        The most threads to use.

    Returns
    -------
    A `Refinement`, with the proposed `hierarchy` and the tables `changes` and `unknown_groups`.

    Examples
    --------
    >>> import cytokey as ck
    >>> short = {"kind": "hierarchy", "format": 1, "name": "short", "extend": "tissue", "drop_types": ["bcell"]}
    >>> ck.refine(ck.run(ck.simulate(1000), short)).hierarchy.types["bcell"].label
    'B cell'
    """
    adata, own_key = (result.adata, result.key) if isinstance(result, Result) else (open_result(result), DEFAULT_KEY)
    typing = TypingResult.find(adata, key or own_key, step)
    typing.require_own_calls()
    data = Dataset.as_recorded(adata, typing.record, list(typing.features), layer=layer, keep_droplets=True)
    with use_threads(threads), data.reading():
        return propose(CellsByCall.of(typing, data))
