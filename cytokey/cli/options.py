"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Axis(StrEnum):
    rows = "rows"
    columns = "columns"


Spec = Annotated[str, Option("--spec", help="A built-in or fetched name, a file or a URL.")]
Out = Annotated[Path, Option("--out", "-o", help="Where results go: .h5ad, .zarr, .parquet or .csv.")]
Force = Annotated[bool, Option("--force", help="Replace files that exist.")]
MethodOption = Annotated[str | None, Option("--method", help="'refined', or 'published' for the original methods.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="The probability that a confident call needs.")]
Batch = Annotated[str | None, Option(help="The column of cell metadata that names samples or slides.")]
SeedOption = Annotated[int | None, Option(min=0, help="Seeds every random choice.")]
Layer = Annotated[str | None, Option(help="The layer that holds the counts, or 'raw'. By default they are found.")]
KeepDroplets = Annotated[bool, Option("--keep-droplets", help="Take every barcode for a cell, even if it looks empty.")]
AssumeCounts = Annotated[bool, Option("--assume-counts", help="Accept fractions, as after ambient correction.")]
Slide = Annotated[str | None, Option(help="The column of cell metadata that tells slides apart, if it is not found.")]
Spatial = Annotated[bool, Option("--spatial/--no-spatial", help="Use coordinates, and allow for spill-over.")]
GraphOption = Annotated[str | None, Option(help="A key of obsp: your own neighbour graph.")]
Proteins = Annotated[
    str | None,
    Option(
        help="The key of a protein table in obsm, if it is not 'protein'. Or X, if the data holds antibodies alone."
    ),
]
GeneColumn = Annotated[str | None, Option(help="The column of gene metadata that holds symbols.")]
KeyAdded = Annotated[str, Option(help="The prefix of the result's columns.")]
Key = Annotated[str, Option("--key", "--key-added", help="The prefix that the run used.")]
StepName = Annotated[str | None, Option("--step", help="The step's name, if the run had several of its kind.")]
Threads = Annotated[int | None, Option(min=1, help="The most threads to use.")]
DataFiles = Annotated[
    list[Path],
    Argument(help="Counts: h5ad, zarr, 10x, CosMx, Xenium, MERSCOPE or CSV. Several are one study.", metavar="DATA..."),
]
CellsIn = Annotated[Axis | None, Option(help="Where a CSV matrix has its cells, if its names do not show it.")]
Stream = Annotated[
    bool | None,
    Option("--stream/--no-stream", help="Read h5ad and zarr in blocks. By default: if they are large, or several."),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Join the Dask cluster that has this scheduler.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")]
ReportMarkers = Annotated[bool, Option(help="Whether the report holds the markers of single cells.")]
SaveModel = Annotated[Path | None, Option(metavar="FILE", help="Also save the fitted model, for `cytokey apply`.")]
CellGroups = Annotated[Path | None, Option(metavar="FILE.csv", help="Also write cell groups for Xenium Explorer.")]
