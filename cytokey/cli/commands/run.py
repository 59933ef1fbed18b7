"""`cytokey run`."""

from functools import partial

from cytokey.cli import options
from cytokey.cli.jobs import Job


def command(
    data: options.DataFiles,
    spec: options.Spec,
    out: options.Out,
    report: options.Report = None,
    save_model: options.SaveModel = None,
    cell_groups: options.CellGroups = None,
    method: options.MethodOption = None,
    threshold: options.Threshold = None,
    batch: options.Batch = None,
    seed: options.Seed = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
    graph: options.Graph = None,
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
    import cytokey as ck

    job = Job(data, out, force, report, save_model, cell_groups, cells_in, stream, scheduler, graph, reads=[spec])
    pipeline = ck.compile(spec, method=method and method.value, threshold=threshold, batch=batch, seed=seed).pipeline
    job.require_groups_from(pipeline)
    job.run(
        partial(
            ck.run,
            spec=pipeline,
            layer=layer,
            assume_counts=assume_counts,
            keep_droplets=keep_droplets,
            graph=graph,
            proteins=proteins,
            gene_column=gene_column,
            key_added=key_added,
            threads=threads,
        )
    )
