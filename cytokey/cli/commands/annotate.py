"""`cytokey annotate`."""

from functools import partial
from typing import Annotated

from typer import Option

from cytokey.cli import options
from cytokey.cli.jobs import Job


def command(
    data: options.DataFiles,
    spec: options.Spec,
    out: options.Out,
    species: Annotated[str | None, Option(help="The species to take from PanglaoDB's table.")] = None,
    organ: Annotated[list[str] | None, Option(help="An organ to add from PanglaoDB's table. Repeat for more.")] = None,
    min_score: Annotated[float | None, Option(help="The mean score that a cluster's type must exceed.")] = None,
    min_genes: Annotated[int | None, Option(min=2, help="The usable genes that a set needs.")] = None,
    resolution: Annotated[float | None, Option(help="Leiden's resolution. More gives more clusters.")] = None,
    report: options.Report = None,
    save_model: options.SaveModel = None,
    cell_groups: options.CellGroups = None,
    method: options.MethodOption = None,
    seed: options.Seed = None,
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
    import cytokey as ck
    from cytokey.api.annotate import annotation_pipeline

    job = Job(data, out, force, report, save_model, cell_groups, cells_in, stream, scheduler, reads=[spec])
    step = annotation_pipeline(spec, species, organ, min_score=min_score, min_genes=min_genes, resolution=resolution)
    job.run(
        partial(
            ck.run,
            spec=ck.compile(step, method=method and method.value, seed=seed).pipeline,
            layer=layer,
            assume_counts=assume_counts,
            keep_droplets=keep_droplets,
            gene_column=gene_column,
            key_added=key_added,
            threads=threads,
        )
    )
