"""`cytokey convert`."""

from pathlib import Path
from typing import Annotated

import typer

from cytokey.files import require_writable


def command(
    file: Annotated[str, typer.Argument(help="Another tool's marker file, a spreadsheet, or a cytokey document.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A document (.json), a sheet (.csv) or GMT (.gmt).")],
    to: Annotated[str | None, typer.Option(help="Write hieratype, csv or gmt, whatever the suffix.")] = None,
    format: Annotated[str | None, typer.Option(help="The format of FILE, if it is not recognised.")] = None,
    kind: Annotated[str | None, typer.Option(help="Make markers, a hierarchy or gene_sets of it.")] = None,
    name: Annotated[str | None, typer.Option(help="The document's name. By default, that of FILE.")] = None,
    species: Annotated[str | None, typer.Option(help="The species to take, or to record.")] = None,
    organ: Annotated[
        list[str] | None, typer.Option("--organ", "--tissue", help="An organ or tissue to take, or all. Repeatable.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Convert markers or gene sets from or to another format."""
    from cytokey.api.convert import convert, export
    from cytokey.api.documents import save

    require_writable(output, force=force)
    document = convert(file, name=name, format=format, kind=kind, species=species, organs=organ)
    if to is None and output.name.lower().endswith((".json", ".json.gz")):
        save(document, output, force=force)
    else:
        export(document, output, format=to, force=force)
    print(f"Wrote {output}: {document.summary()}")
