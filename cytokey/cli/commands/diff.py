"""`cytokey diff`."""

from typing import Annotated

import typer


def command(
    old: Annotated[str, typer.Argument(help="The name, file or URL of a document.")],
    new: Annotated[str, typer.Argument(help="The document to compare it with.")],
) -> None:
    """Say in words what differs between two documents."""
    from cytokey.api.review import diff

    print("\n".join(diff(old, new)) or "No differences.")
