"""`cytokey apply`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from cytokey.cli import options
from cytokey.cli.jobs import Job


def command(
    data: options.DataFiles,
    model: Annotated[Path, Option("--model", metavar="FILE", help="A model that `cytokey run --save-model` saved.")],
    out: options.Out,
    report: options.Report = None,
    cell_groups: options.CellGroups = None,
    batch: options.Batch = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    keep_droplets: options.KeepDroplets = False,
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
    import cytokey as ck
    from cytokey.api.apply import plan_of
    from cytokey.engine.model import Model

    job = Job(data, out, force, report, None, cell_groups, cells_in, stream, scheduler, reads=[model])
    fitted = Model.load(model)
    job.require_groups_from(plan_of(fitted).pipeline)
    job.run(
        partial(
            ck.apply,
            model=fitted,
            batch=batch,
            layer=layer,
            assume_counts=assume_counts,
            keep_droplets=keep_droplets,
            proteins=proteins,
            gene_column=gene_column,
            key_added=key_added,
            threads=threads,
        )
    )
