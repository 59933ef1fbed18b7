"""Running a document on an AnnData."""

from dataclasses import replace
from typing import cast

from cytokey.api.compile import compile
from cytokey.api.ownership import require_free_key
from cytokey.api.progress import progress
from cytokey.api.result import Result
from cytokey.api.store import store
from cytokey.data.choice import Purpose
from cytokey.data.dataset import DataOptions, Dataset
from cytokey.data.opening import Data, open_data
from cytokey.engine import executor
from cytokey.engine.fitted import Output
from cytokey.engine.model import Model
from cytokey.engine.threads import use_threads
from cytokey.registry.resolve import Source
from cytokey.results import DEFAULT_KEY
from cytokey.spec.serial import to_json
from cytokey.spec.steps import Method


def run(
    adata: Data,
    spec: Source,
    *,
    method: Method | None = None,
    threshold: float | None = None,
    batch: str | None = None,
    seed: int | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    keep_droplets: bool = False,
    graph: str | None = None,
    proteins: str | None = None,
    gene_column: str | None = None,
    key_added: str = DEFAULT_KEY,
    threads: int | None = None,
) -> Result:
    """Fit a hierarchy, marker list, gene sets or pipeline to counts, and write the results into `adata`.

    Parameters
    ----------
    adata
        An AnnData: in memory, backed, or holding a Dask array. Or a path, or a list of paths that make one study, whose
        results are then in `result.adata`. Large stores are streamed, on the active Dask client if there is one.
    spec
        A built-in or fetched name, a path, a URL, a dict or a document.
    method
        `"refined"` or `"published"`. Like `threshold`, `batch` and `seed`, it overrides what a pipeline says.
    threshold
        The joint probability that a confident call needs: 0.5 unless the pipeline says otherwise.
    batch
        A column of `obs` that names each cell's sample or slide.
    layer
        The layer that holds the counts, or `"raw"`. By default they are found, or restored from normalised values.
    assume_counts
        Accept fractions, such as counts after ambient correction.
    keep_droplets
        Take every barcode for a cell. By default, the empty droplets of an unfiltered matrix are left out.
    graph
        A key of `obsp`: your own neighbour graph, instead of the one that cytokey builds.
    proteins
        The key of a DataFrame of proteins in `obsm`, if it is not `"protein"`.
    gene_column
        The column of `var` that holds gene symbols, if cytokey does not find it.
    key_added
        The prefix of everything that the run writes.
    threads
        The most threads to use, all libraries together. Results do not depend on it.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.simulate(1000)
    >>> result = ck.run(adata, "tissue")
    >>> "epithelial" in adata.obs["cytokey"].cat.categories
    True
    """
    plan = compile(spec, method=method, threshold=threshold, batch=batch, seed=seed)
    pipeline, options = plan.pipeline, DataOptions(layer, assume_counts, graph, proteins, gene_column, keep_droplets)
    adata = open_data(adata, stream=None if graph is None else False)
    require_free_key(adata, key_added, pipeline)
    data = Dataset.of(adata, options, Purpose.of(pipeline))
    with use_threads(threads), progress(len(plan.graph) + 1) as shown, data.reading():
        study = replace(data.study(batch=pipeline.batch, obs_columns=plan.obs_columns), on_block=shown.block)
        nodes = executor.fit(plan.graph, study, data.panel, seed=pipeline.seed, on_node=shown.stage)
        outputs = {step: cast(Output, nodes[node_id]) for step, node_id in plan.outputs.items()}
        shown.stage("scoring")
        outcomes = executor.score(outputs, study, data.is_droplet)
    model = Model(to_json(pipeline), tuple(data.panel.names), study.batches, nodes, outputs, data.columns.depth)
    store(data, key_added, pipeline, model.pipeline, outcomes)
    data.tell()
    return Result(model, adata, key_added)
