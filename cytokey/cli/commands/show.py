"""`cytokey show`."""

from typing import Annotated

import typer


def command(
    spec: Annotated[str, typer.Argument(help="The name, file or URL of a document.")],
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the compiled graph as a Mermaid chart.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with every reference filled in.")] = False,
) -> None:
    """Print a document as a tree."""
    from cytokey.api.documents import load

    if mermaid and json:
        raise typer.BadParameter("Give only one of --mermaid and --json.")
    document = load(spec)
    if mermaid:
        from cytokey.spec.compile import compile_document
        from cytokey.spec.mermaid import to_mermaid

        print(to_mermaid(compile_document(document).graph))
    elif json:
        from cytokey.spec.serial import to_json

        print(to_json(document), end="")
    else:
        print(document)
