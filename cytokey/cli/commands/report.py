"""`cytokey report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cytokey.cli import options


def command(
    result: Annotated[Path, Argument(help="The .h5ad or .zarr that run, annotate or apply wrote.", metavar="RESULT")],
    out: Annotated[Path, Option("--out", "-o", help="The page to write: .html.")],
    key: Annotated[str, Option("--key", "--key-added", help="The prefix that the run used.")] = "cytokey",
    force: options.Force = False,
) -> None:
    """Write a saved result as one web page that works offline."""
    from cytokey.data.opening import open_data
    from cytokey.errors import CytokeyError
    from cytokey.io.spatialdata import table_at
    from cytokey.io.store import is_store
    from cytokey.io.streaming import stored_matrices
    from cytokey.report import require_report_path, write_report

    require_report_path(out, force=force)
    if result.exists() and not is_store(result):
        raise CytokeyError(f"{result}: only .h5ad and .zarr hold a whole result. Write one, or run with --report.")
    adata = open_data(result, stream=bool(stored_matrices(table_at(result))))
    print(f"Wrote {write_report(adata, out, key=key, title=result.stem, force=force)}")
