"""`cytokey schema`."""

from pathlib import Path
from typing import Annotated

import typer

from cytokey.files import atomic_path


def command(
    kind: Annotated[
        str, typer.Argument(help="markers, hierarchy, priors, gene_sets or pipeline; document covers all five.")
    ] = "document",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Print the JSON Schema that gives an editor completion and checks."""
    from cytokey.spec.schema import schema_text

    text = schema_text(kind)
    if output is None:
        print(text, end="")
        return
    with atomic_path(output, force=force) as draft:
        draft.write_text(text, encoding="utf-8")
