"""`cytokey registry`."""

import sys
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import typer

import cytokey as ck

if TYPE_CHECKING:
    from cytokey.registry import Listing

command = typer.Typer(no_args_is_help=True, help="Find, fetch and publish documents.", rich_markup_mode=None)

From = Annotated[str | None, typer.Option("--from", help="Only this registry, by name or location.")]


@command.command("list")
def list_documents(registry: From = None) -> None:
    """List built-in, published and fetched documents."""
    _print_table(ck.registry.list(registry=registry))
    if registry is None and (added := ck.registry.registries()):
        print("", *(f"registry {name}: {location}" for name, location in added.items()), sep="\n")


@command.command()
def search(words: Annotated[list[str], typer.Argument(help="All must occur.")], registry: From = None) -> None:
    """Find documents by name, kind, species or description."""
    _print_table(ck.registry.search(" ".join(words), registry=registry))


@command.command()
def add(
    name: Annotated[str, typer.Argument(help="What you will call the registry.")],
    location: Annotated[str, typer.Argument(help="A folder, a git repository or an HTTPS address.")],
) -> None:
    """Remember a registry."""
    print(f"Added {name}: {ck.registry.add(name, location)}")


@command.command()
def remove(name: Annotated[str, typer.Argument(help="An added registry.")]) -> None:
    """Forget a registry. What you fetched from it stays."""
    ck.registry.remove(name)
    print(f"Removed {name}")


@command.command()
def fetch(
    names: Annotated[list[str], typer.Argument(help="Such as my-gut, my-gut@1.2, msigdb-h.all or panglaodb.")],
    registry: From = None,
    accept_terms: Annotated[bool, typer.Option("--accept-terms", help="Agree to MSigDB's or PanglaoDB's.")] = False,
) -> None:
    """Verify documents and keep them for use by name, offline."""
    for name in names:
        accepted = accept_terms
        if (terms := ck.registry.terms(name)) and (accepted or sys.stdin.isatty()):
            print(terms, file=sys.stderr)
            accepted = accepted or typer.confirm("Agree, and fetch?", abort=True, err=True)
        document = ck.registry.fetch(name, registry=registry, accept_terms=accepted)
        print(f"Fetched {document.title}: {document.kind}, {document.summary()}")


@command.command()
def publish(
    file: Annotated[str, typer.Argument(help="The document.")],
    to: Annotated[str, typer.Option("--to", help="An added registry, a folder or a git repository.")],
    name: Annotated[str | None, typer.Option(help="In place of the document's name.")] = None,
    version: Annotated[str | None, typer.Option(help="In place of the document's version.")] = None,
) -> None:
    """Publish a version, which then never changes."""
    entry = ck.registry.publish(file, to, name=name, version=version)
    print(f"Published {entry.title} to {to}, SHA-256 {entry.sha256}")


def _print_table(listings: "list[Listing]") -> None:
    if not listings:
        print("No documents found.")
        return
    rows = [("name", "version", "kind", "source", "description")]
    for one in listings:
        source = one.source if one.ready else f"{one.source} (not fetched)"
        rows.append((one.name, one.version or "", one.kind, source, shorten(one.description or "", 70)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
