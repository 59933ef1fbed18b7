"""Running a document on an AnnData."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from cytokey.api.compare import add_comparisons, require_designs
from cytokey.api.documents import load, pipeline_of, plan_of
from cytokey.api.neighbours import add_neighbours, require_space
from cytokey.api.progress import progress
from cytokey.api.recording import Result, require_free_key, store
from cytokey.api.suggest import name_better_hierarchies
from cytokey.data import DataOptions, Dataset
from cytokey.data.choice import Purpose
from cytokey.data.opening import Data, open_data
from cytokey.data.panels import PanelSource, open_panel
from cytokey.engine import executor
from cytokey.engine.threads import use_threads
from cytokey.errors import CytokeyError
from cytokey.importers import import_file
from cytokey.registry.resolve import Source, warn_of
from cytokey.results import DEFAULT_KEY
from cytokey.results.checks import PanelCheck
from cytokey.spec.arguments import checks_options, keywords_of, plain, require_known
from cytokey.spec.compile import as_pipeline, option_names
from cytokey.spec.lists import GeneSets
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.annotate import RefinedAnnotation


def run(
    adata: Data,
    spec: Source,
    *,
    method: str | None = None,
    threshold: float | None = None,
    batch: str | None = None,
    seed: int | None = None,
    layer: str | None = None,
    assume_counts: bool = False,
    keep_droplets: bool = False,
    slide: str | None = None,
    spatial: bool = True,
    graph: str | None = None,
    proteins: str | None = None,
    gene_column: str | None = None,
    key_added: str = DEFAULT_KEY,
    threads: int | None = None,
    **options: Any,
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
    slide
        The column of `obs` that tells slides apart, if it is neither the batch nor one of the usual ones.
    spatial
        Whether to use the coordinates in `obsm["spatial"]`, and so to allow for spill-over between neighbours.
    graph
        A key of `obsp`: your own neighbour graph, instead of the one that cytokey builds.
    proteins
        The key of a DataFrame of proteins in `obsm`, if it is not `"protein"`. Or `"X"`, to say that the matrix or
        table holds antibodies alone, where its names do not show that.
    gene_column
        The column of `var` that holds gene symbols, if cytokey does not find it.
    key_added
        The prefix of everything that the run writes.
    threads
        The most threads to use, all libraries together. Results do not depend on it.
    **options
        Any other field of the steps, such as `priors={"tcell": 0.4}`, `start="is_tumour"` or `within="tcell"`. With
        gene sets alone, `within` means the types that an earlier run gave the data.

    Returns
    -------
    A `Result`, with the fitted `model`. These fields of `adata` are set, where `cytokey` stands for `key_added`, or
    for `<key_added>_<step>` in a pipeline of several steps:

    `obs["cytokey"]`, `obs["cytokey_probability"]`
        From a typing: each cell's confident call, or `unknown`, and its probability.
    `obs["cytokey_best"]`, `obs["cytokey_depth1"]`, ...
        The likeliest deepest type, and the confident call cut at each depth.
    `obs["cytokey_mixed"]`, `obs["cytokey_unknown_group"]`
        From the refined method: cells like two lineages at once, and groups of cells like no listed type.
    `obs["cytokey_spill"]`, `obs["cytokey_spill_type"]`, `obs["cytokey_mixed_types"]`
        With coordinates too: the share of a cell's counts that came from neighbours of other types, the type that gave
        most, and the two types of a mixed cell.
    `obsm["cytokey_probabilities"]`, `obsm["cytokey_metagenes"]`
        Cells by types: joint probabilities, and each cell's own marker score (the published method's metagene).
    `obsm["cytokey_states"]`
        From a hierarchy with states: cells by states, probabilities. NaN for a state that is not on the panel.
    `obsm["cytokey_modes"]`
        From gene sets: cells by modes, from 0 to 1.
    `uns["cytokey"]`
        The table of `types`, and under `steps` each step's pipeline and tables.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.simulate(1000)
    >>> result = ck.run(adata, "tissue")
    >>> "epithelial" in adata.obs["cytokey"].cat.categories
    True
    """
    options |= {"method": method, "threshold": threshold, "batch": batch, "seed": seed}
    pipeline = pipeline_of(spec, options, "run", keywords_of(run))
    adata, threads = open_data(adata, stream=None if graph is None else False, proteins=proteins), plain(threads)
    steps = {name: step.after(adata, pipeline.steps) for name, step in pipeline.steps.items()}
    plan = plan_of(pipeline.model_copy(update={"steps": steps}), options)
    require_free_key(adata, key_added, pipeline := plan.pipeline)
    require_designs(pipeline, adata, key_added)
    source = DataOptions(layer, assume_counts, graph, proteins, gene_column, keep_droplets, slide, spatial)
    data = Dataset.of(adata, source, Purpose.of(pipeline))
    if pipeline.batch is None and data.stained_apart:
        pipeline = (plan := plan_of(pipeline.model_copy(update={"batch": data.stained_apart}), {})).pipeline
    with use_threads(threads), progress(len(plan.graph) + 1) as shown, data.reading():
        study = replace(data.study(batch=pipeline.batch, obs_columns=plan.obs_columns), on_block=shown.block)
        require_space(pipeline, study.space)
        model = executor.fit_model(plan, study, data.panel, on_node=shown.stage)
        shown.stage("scoring")
        values = executor.score(model.ops, study, data.is_droplet)
    result = store(data, key_added, pipeline, model, values)
    add_neighbours(result.steps.values(), key_added, study.space)
    data.tell()
    with use_threads(threads):
        add_comparisons(result.steps.values(), pipeline, key_added)
        name_better_hierarchies(result, data, pipeline)
    return result


def require_run_options(options: dict[str, Any], caller: Callable[..., Result]) -> None:
    """For a function that makes its own pipeline and passes on the options of `run`. An error names that function."""
    known = [*keywords_of(caller), *keywords_of(run), *option_names([])]
    require_known(options, [name for name in dict.fromkeys(known) if name != "spec"], caller.__name__)


@checks_options
def check(
    adata: PanelSource,
    spec: Source,
    *,
    proteins: str | None = None,
    gene_column: str | None = None,
    cells_in: Literal["rows", "columns"] | None = None,
) -> PanelCheck:
    """Say which types, states and gene sets of `spec` a panel can serve, and which genes would help. Nothing is fitted.

    Parameters
    ----------
    adata
        Gene names, a .txt, .csv, .tsv or .xlsx file that lists them, or any data that `run` takes.
    spec, proteins, gene_column
        As in `run`.
    cells_in
        As in `read`.

    Returns
    -------
    Tables of `types`, `additions`, `states`, `sets` and `matches`, which print as a summary. Nothing is written.

    Examples
    --------
    >>> import cytokey as ck
    >>> found = ck.check(["EPCAM", "KRT8", "KRT18", "PECAM1", "PTPRC", "CD3E"], "tissue")
    >>> found.types.loc[["epithelial", "endothelial"], "verdict"].tolist()
    ['distinct', 'weak']
    """
    pipeline = as_pipeline(load(spec))
    named = {gene.casefold() for step in pipeline.steps.values() for gene in step.named_genes}
    options = DataOptions(proteins=proteins, gene_column=gene_column)
    panel = open_panel(adata, lambda name: name.casefold() in named, options, cells_in, Purpose.of(pipeline))
    return PanelCheck.of(pipeline, panel)


def annotate(
    adata: Data,
    gene_sets: Source,
    *,
    species: str | None = None,
    organs: str | Sequence[str] | None = None,
    min_score: float | None = None,
    min_genes: int | None = None,
    resolution: float | None = None,
    **options: Any,
) -> Result:
    """Cluster the cells, and name each cluster after the marker set that fits it best.

    Parameters
    ----------
    gene_sets
        One set for each cell type: a name, path, URL, dict or document, or PanglaoDB's table.
    species, organs
        Which rows to take from a table such as PanglaoDB's. The organs add to those that any tissue has cells of.
    min_score
        The mean score that a cluster's best set must exceed: a probability, except for the published method.
    min_genes
        The usable genes that a set needs.
    resolution
        Leiden's resolution. More gives more clusters.
    **options
        Those of `run`, such as `method`, `layer`, `seed` and `key_added`.

    Returns
    -------
    A `Result`. These fields of `adata` are set:

    `obs["cytokey_annotation"]`
        A set's name, or `unassigned`.
    `obs["cytokey_cluster"]`
        The cluster, from "1" up.
    """
    require_run_options(options, annotate)
    fields = {"min_score": min_score, "min_genes": min_genes, "resolution": resolution}
    return run(adata, annotation_pipeline(gene_sets, plain(species), plain(organs), **fields), **options)


def annotation_pipeline(
    source: Source, species: str | None, organs: str | Sequence[str] | None, **fields: Any
) -> Pipeline:
    """A pipeline of one annotate step. Fields that are None keep their defaults."""
    if species is None and not organs:
        document = load(source, kind="gene_sets")
    elif isinstance(source, str | Path) and (path := Path(source).expanduser()).is_file():
        chosen = [organs] if isinstance(organs, str) else organs
        imported = import_file(path, kind="gene_sets", species=species, organs=chosen or None)
        warn_of(f"{path.name}: {note}" for note in imported.notes)
        document = imported.document
    else:
        raise CytokeyError("`species` and `organs` choose rows of a table such as PanglaoDB's. Give that file's path.")
    if not isinstance(document, GeneSets):
        raise CytokeyError(f"{document.name!r} is of kind {document.kind}, and annotation needs gene_sets. Use `run`.")
    given = {name: value for name, value in fields.items() if value is not None}
    step = RefinedAnnotation(do="annotate", gene_sets=document, **given)
    return Pipeline(name=document.name, steps={step.do: step})
