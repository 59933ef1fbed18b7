"""The command that compares conditions."""

from pathlib import Path
from typing import Annotated

from typer import Option

import cytokey as ck
from cytokey.cli import options
from cytokey.cli.jobs import Job, names_store
from cytokey.errors import CytokeyError


def compare_command(
    data: options.DataFiles,
    condition: Annotated[str, Option(metavar="COLUMN", help="The column of cell metadata to compare by.")],
    samples: Annotated[str | None, Option(metavar="COLUMN", help="The one that names each cell's sample.")] = None,
    pairs: Annotated[
        str | None, Option(metavar="COLUMN", help="The one that names the donor of paired samples.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        Option("--covariate", "--covariates", metavar="COLUMN", help="One to allow for. Repeat for more."),
    ] = None,
    reference: Annotated[str | None, Option(help="The condition that the others are compared with.")] = None,
    gene_sets: Annotated[str | None, Option(help="The pathways to test in each type, such as 'hallmark'.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="Tables as .csv, .tsv or .parquet, or all the data as .h5ad or .zarr.")
    ] = None,
    report: options.Report = None,
    report_markers: options.ReportMarkers = True,
    spec: Annotated[str | None, Option(help="A hierarchy to type the cells with, if they have no types yet.")] = None,
    groups: Annotated[str | None, Option(metavar="COLUMN", help="Labels to compare in the place of types.")] = None,
    sample_sheet: Annotated[
        Path | None, Option(metavar="FILE.csv", help="A table with a row for each sample, and these columns.")
    ] = None,
    min_cells: Annotated[
        int, Option(min=1, help="The cells of a type that a sample needs for its genes to count.")
    ] = 10,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    key: options.Key = "cytokey",
    step: options.StepName = None,
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Test which types and pathways differ between conditions."""
    from cytokey.io.sample_sheet import add_sample_sheet
    from cytokey.io.writing import table_paths
    from cytokey.results import records_by_key
    from cytokey.steps.compare.design import Design
    from cytokey.steps.compare.result import WRITTEN

    beside = list(table_paths(out, WRITTEN).values())[1:] if out and not names_store(out) else []
    reads = list(filter(None, [spec, gene_sets, sample_sheet]))
    job = Job(data, out, force, report, stream=stream, scheduler=scheduler, reads=reads, beside=beside)
    sets, covariates = ck.load(gene_sets, kind="gene_sets") if gene_sets else None, covariate or []
    design = {"samples": samples, "pairs": pairs, "covariates": covariates, "reference": reference}
    shared = {"layer": layer, "assume_counts": assume_counts, "threads": threads}
    with job.opened() as adata:
        if sample_sheet:
            columns = list(filter(None, [condition, pairs, *covariates]))
            design["samples"] = add_sample_sheet(adata.obs, sample_sheet, samples, columns)
        if spec:
            Design.of(adata.obs, condition, **design)  # type: ignore[arg-type]
            print(ck.run(adata, spec, key_added=key, **shared), end="\n\n")  # type: ignore[arg-type]
        elif not (groups or records_by_key(adata)):
            raise CytokeyError("The data has no cell types, or they are of separate files. Add --spec, or --groups.")
        given = {"gene_sets": sets, "groups": groups, "min_cells": min_cells, "key": key, "step": step}
        found = ck.compare(adata, condition, **design, **given, **shared)  # type: ignore[arg-type]
    if out and names_store(out):
        ck.write(adata, out, force=force, key=key)
    written = found.write(out, force=force) if out and not names_store(out) else []
    if report:
        ck.write_report(adata, report, key=key, markers=report_markers, force=force)
    print(found, *(f"Wrote {path}" for path in written), sep="\n")
