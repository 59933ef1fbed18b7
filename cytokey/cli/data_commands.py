"""The commands that read counts or results."""

from itertools import count
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Argument, Option

import cytokey as ck
from cytokey.cli import options
from cytokey.cli.jobs import Job
from cytokey.errors import CytokeyError
from cytokey.files import names_document, require_writable

_DEMO_STEPS = {"types": {"do": "typing", "hierarchy": "tissue"}, "programs": {"do": "modes", "gene_sets": "hallmark"}}


def run_command(
    context: typer.Context,
    data: options.DataFiles,
    spec: options.Spec,
    out: options.Out,
    report: options.Report = None,
    report_markers: options.ReportMarkers = True,
    save_model: options.SaveModel = None,
    cell_groups: options.CellGroups = None,
    method: options.MethodOption = None,
    threshold: options.Threshold = None,
    batch: options.Batch = None,
    seed: options.SeedOption = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    slide: options.Slide = None,
    spatial: options.Spatial = True,
    graph: options.GraphOption = None,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
    key_added: options.KeyAdded = "cytokey",
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Run a hierarchy, marker list, gene sets or pipeline on counts."""
    job = Job(data, out, force, report, save_model, cell_groups, cells_in, stream, scheduler, graph, [spec], proteins)
    pipeline = ck.compile(spec, method=method, threshold=threshold, batch=batch, seed=seed).pipeline
    job.require_groups_from(pipeline)
    job.run(pipeline, report_markers=report_markers, **_passed_on(context))


def annotate_command(
    context: typer.Context,
    data: options.DataFiles,
    spec: options.Spec,
    out: options.Out,
    species: Annotated[str | None, Option(help="The species to take from PanglaoDB's table.")] = None,
    organ: Annotated[list[str] | None, Option(help="An organ to add from PanglaoDB's table. Repeat for more.")] = None,
    min_score: Annotated[float | None, Option(help="The mean probability, or MAYA score, that a name needs.")] = None,
    min_genes: Annotated[int | None, Option(min=2, help="The usable genes that a set needs.")] = None,
    resolution: Annotated[float | None, Option(help="Leiden's resolution. More gives more clusters.")] = None,
    report: options.Report = None,
    report_markers: options.ReportMarkers = True,
    save_model: options.SaveModel = None,
    cell_groups: options.CellGroups = None,
    method: options.MethodOption = None,
    seed: options.SeedOption = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
    key_added: options.KeyAdded = "cytokey",
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Cluster cells by marker gene sets, and name each cluster."""
    from cytokey.api.run import annotation_pipeline

    job = Job(data, out, force, report, save_model, cell_groups, cells_in, stream, scheduler, reads=[spec])
    step = annotation_pipeline(spec, species, organ, min_score=min_score, min_genes=min_genes, resolution=resolution)
    pipeline = ck.compile(step, method=method, seed=seed).pipeline
    job.run(pipeline, report_markers=report_markers, **_passed_on(context))


def score_command(
    context: typer.Context,
    data: options.DataFiles,
    spec: options.Spec,
    out: options.Out,
    within: Annotated[list[str] | None, Option(help="A type or state of typed data to score. Repeat for more.")] = None,
    save_model: options.SaveModel = None,
    seed: options.SeedOption = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    slide: options.Slide = None,
    spatial: options.Spatial = True,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
    key_added: options.KeyAdded = "cytokey",
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Give each cell a signed score for each gene set."""
    from cytokey.api.score import score_pipeline

    job = Job(data, out, force, None, save_model, None, cells_in, stream, scheduler, reads=[spec])
    job.run(score_pipeline(spec), within=within or None, seed=seed, **_passed_on(context))


def niches_command(
    context: typer.Context,
    data: options.DataFiles,
    out: options.Out,
    spec: Annotated[str | None, Option(help="A hierarchy to type the cells with, if they have no types yet.")] = None,
    groups: Annotated[str | None, Option(help="A column of cell metadata with labels to use instead.")] = None,
    n_niches: Annotated[int | None, Option(help="How many niches. By default, what the data bears out.")] = None,
    n_neighbours: Annotated[int | None, Option(help="The cells that make a cell's surroundings: 20.")] = None,
    report: options.Report = None,
    report_markers: options.ReportMarkers = True,
    save_model: options.SaveModel = None,
    batch: options.Batch = None,
    slide: options.Slide = None,
    seed: options.SeedOption = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    key_added: options.KeyAdded = "cytokey",
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Find regions of a slide with a like make-up of cell types."""
    from cytokey.api.niches import niches_pipeline

    job = Job(data, out, force, report, save_model, stream=stream, scheduler=scheduler, reads=[spec] if spec else [])
    fields = {"groups": groups, "n_niches": n_niches, "n_neighbours": n_neighbours, "batch": batch, "seed": seed}
    job.run(ck.compile(niches_pipeline(spec), **fields).pipeline, report_markers=report_markers, **_passed_on(context))


def apply_command(
    context: typer.Context,
    data: options.DataFiles,
    model: Annotated[Path, Option("--model", metavar="FILE", help="A model that `cytokey run --save-model` saved.")],
    out: options.Out,
    report: options.Report = None,
    report_markers: options.ReportMarkers = True,
    cell_groups: options.CellGroups = None,
    batch: options.Batch = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    slide: options.Slide = None,
    spatial: options.Spatial = True,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
    key_added: options.KeyAdded = "cytokey",
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Give new cells types and modes on the scale of a saved model."""
    job = Job(
        data, out, force, report, None, cell_groups, cells_in, stream, scheduler, reads=[model], proteins=proteins
    )
    fitted = ck.Model.load(model)
    job.require_groups_from(fitted.document)
    job.run(fitted, batch=batch, report_markers=report_markers, **_passed_on(context))


def check_command(
    data: Annotated[
        list[Path],
        Argument(help="Gene names (.txt, .csv, .tsv, .xlsx), or counts as for run.", metavar="PANEL..."),
    ],
    spec: options.Spec,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
) -> None:
    """Say which types a panel can tell apart, and which genes would help most."""
    report = ck.check(data, spec, proteins=proteins, gene_column=gene_column, cells_in=cast(Any, cells_in))
    print(report)
    if report.refusals:
        raise typer.Exit(1)


def suggest_command(
    context: typer.Context,
    data: options.DataFiles,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
    seed: options.SeedOption = None,
    threads: options.Threads = None,
) -> None:
    """Say which built-in hierarchies fit a sample and its panel, best first."""
    from cytokey.data.opening import open_data

    adata = open_data(data, cells_in=cast(Any, cells_in), proteins=proteins)
    print(ck.suggest(adata, seed=seed or 0, **_passed_on(context)))


def learn_command(
    context: typer.Context,
    data: options.DataFiles,
    labels: Annotated[
        list[str], Option(metavar="COLUMN", help="The column of cell labels. Repeat, coarse to fine, for a hierarchy.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="Where the document goes: a .json file.")],
    panel: Annotated[
        Path | None, Option(help="Use only the genes of this list (.txt, .csv, .tsv, .xlsx) or data set.")
    ] = None,
    name: Annotated[str | None, Option(help="The document's name. By default, that of its file.")] = None,
    n_index: Annotated[int, Option(min=1, help="The most index markers to choose for a type.")] = 6,
    n_predictors: Annotated[int, Option(min=0, help="The most predictors to choose for a type.")] = 30,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Learn a marker list or a hierarchy from labelled counts."""
    _require_document_path(out, force)
    name = name or Path(out.name.removesuffix(".gz")).stem
    document = ck.learn(
        data, labels, panel=panel, name=name, n_index=n_index, n_predictors=n_predictors, **_passed_on(context)
    )
    ck.save(document, out, force=force)
    print(document)


def refine_command(
    result: Annotated[Path, Argument(help="The .h5ad or .zarr that run or apply wrote.", metavar="RESULT")],
    out: Annotated[Path | None, Option("--out", "-o", help="Where the proposed hierarchy goes: a .json file.")] = None,
    key: options.Key = "cytokey",
    step: options.StepName = None,
    layer: options.Layer = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Propose changes to the hierarchy of a run, and say why."""
    if out:
        _require_document_path(out, force)
    refinement = ck.refine(result, key=key, step=step, layer=layer, threads=threads)
    print(refinement)
    if out:
        ck.save(refinement.hierarchy, out, force=force)
        print(f"\nWrote {out}: {refinement.hierarchy.summary()}")


def report_command(
    result: Annotated[Path, Argument(help="The .h5ad or .zarr that run, annotate or apply wrote.", metavar="RESULT")],
    out: Annotated[Path, Option("--out", "-o", help="The page to write: .html.")],
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A further column to choose cells by. Repeat for more.")
    ] = None,
    markers: options.ReportMarkers = True,
    key: options.Key = "cytokey",
    force: options.Force = False,
) -> None:
    """Write a saved result as one web page that works offline."""
    from cytokey.data.opening import open_result
    from cytokey.report import require_report_path, write_report

    require_report_path(out, force=force)
    adata = open_result(result)
    print(f"Wrote {write_report(adata, out, key=key, title=result.stem, by=by or (), markers=markers, force=force)}")


def demo_command(
    out: Annotated[
        Path | None, Option("--out", "-o", help="The report to write. By default, a new cytokey-demo*.html here.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Simulate a tissue, find its cell types and pathway modes, and write a report."""
    from cytokey.report import require_report_path

    target = require_report_path(out or _unused_name(), force=force)
    adata = ck.simulate()
    print(
        f"Simulated a tissue of {adata.n_obs:,} cells and {adata.n_vars} genes. It is far cleaner than real data.\n"
        "Typing it with the built-in hierarchy 'tissue', and finding modes of the 'hallmark' gene sets.\n",
        flush=True,
    )
    print(ck.run(adata, {"kind": "pipeline", "format": 1, "name": "demo", "steps": _DEMO_STEPS}))
    ck.write_report(adata, target, title="A simulated tissue", force=force)
    print(f"\nWrote {target}. Open it in a browser.")


def _require_document_path(out: Path, force: bool) -> None:
    if not names_document(out):
        raise CytokeyError(f"-o {out}: end the name in .json.")
    require_writable(out, force=force)


def _passed_on(context: typer.Context) -> dict[str, Any]:
    """Those of a command's options that its function takes as they are."""
    names = ("layer", "assume_counts", "keep_droplets", "graph", "proteins", "gene_column", "key_added", "threads")
    return {name: context.params[name] for name in (*names, "slide", "spatial") if name in context.params}


def _unused_name() -> Path:
    names = (Path(f"cytokey-demo{f'-{number}' if number > 1 else ''}.html") for number in count(1))
    return next(name for name in names if not (name.exists() or name.is_symlink()))
