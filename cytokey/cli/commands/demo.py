"""`cytokey demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option

from cytokey.cli import options

PIPELINE = {
    "kind": "pipeline",
    "format": 1,
    "name": "demo",
    "steps": {"types": {"do": "typing", "hierarchy": "tissue"}, "programs": {"do": "modes", "gene_sets": "hallmark"}},
}


def command(
    out: Annotated[
        Path | None, Option("--out", "-o", help="The report to write. By default, a new cytokey-demo*.html here.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Simulate a tissue, find its cell types and pathway modes, and write a report."""
    import cytokey as ck
    from cytokey.report import require_report_path

    target = require_report_path(out or _unused_name(), force=force)
    adata = ck.simulate()
    print(
        f"Simulated a tissue of {adata.n_obs:,} cells and {adata.n_vars} genes. It is far cleaner than real data.\n"
        "Typing it with the built-in hierarchy 'tissue', and finding modes of the 'hallmark' gene sets.\n",
        flush=True,
    )
    print(ck.run(adata, PIPELINE))
    ck.write_report(adata, target, title="A simulated tissue", force=force)
    print(f"\nWrote {target}. Open it in a browser.")


def _unused_name() -> Path:
    names = (Path(f"cytokey-demo{f'-{number}' if number > 1 else ''}.html") for number in count(1))
    return next(name for name in names if not (name.exists() or name.is_symlink()))
