"""The commands that read and share documents. None of them waits for numpy."""

import sys
from pathlib import Path
from textwrap import shorten
from typing import Annotated

import typer
from typer import Argument, Option

import cytokey as ck
from cytokey.cli import options
from cytokey.errors import CytokeyError
from cytokey.files import atomic_path, names_document, require_writable

registry_commands = typer.Typer(no_args_is_help=True, help="Find, fetch and publish documents.", rich_markup_mode=None)

ForceFile = Annotated[bool, Option("--force", help="Replace an existing file.")]
From = Annotated[str | None, Option("--from", help="Only this registry, by name or location.")]


def validate_command(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Files, names or URLs of documents.")],
    strict: Annotated[bool, Option("--strict", help="Fail on warnings about the markers, too.")] = False,
) -> None:
    """Check documents, and report all their problems."""
    from cytokey.review.lint import lint_document
    from cytokey.spec.base import count

    failed = False
    for file in files:
        try:
            document = ck.load(file)
        except CytokeyError as error:
            print(f"error: {error}", file=sys.stderr)
            failed = True
            continue
        findings = lint_document(document)
        for finding in findings:
            print(f"warning: {file}: {finding}", file=sys.stderr)
        caveat = f", {count(len(findings), 'warning')}" if findings else ""
        print(f"{file}: valid {document.kind}, {document.summary()}{caveat}")
        failed |= strict and bool(findings)
    if failed:
        raise typer.Exit(1)


def show_command(
    spec: Annotated[str, Argument(help="The name, file or URL of a document.")],
    mermaid: Annotated[bool, Option("--mermaid", help="Print the compiled graph as a Mermaid chart.")] = False,
    json: Annotated[bool, Option("--json", help="Print JSON, with every reference filled in.")] = False,
) -> None:
    """Print a document as a tree."""

    if mermaid and json:
        raise typer.BadParameter("Give only one of --mermaid and --json.")
    document = ck.load(spec)
    if mermaid:
        from cytokey.spec.compile import compile_document, to_mermaid

        print(to_mermaid(compile_document(document).graph))
    elif json:
        from cytokey.spec.serial import to_json

        print(to_json(document), end="")
    else:
        print(document)


def diff_command(
    old: Annotated[str, Argument(help="The name, file or URL of a document, or the file of a result.")],
    new: Annotated[str, Argument(help="The document or result to compare it with.")],
    out: Annotated[Path | None, Option("--out", "-o", help="Also list the cells that moved: a .csv file.")] = None,
    key: Annotated[str | None, Option(help="The prefix that the runs used, if it was not cytokey.")] = None,
    new_key: Annotated[str | None, Option(help="The prefix of the new result, if it differs.")] = None,
    step: options.StepName = None,
    force: ForceFile = False,
) -> None:
    """Say what differs between two documents, or which cells moved between two results."""
    from cytokey.api.diff import is_result

    if out:
        if out.suffix.lower() != ".csv" or not is_result(old):
            raise CytokeyError(f"-o {out}: this lists the cells that moved between two results. Name a .csv for those.")
        if out.expanduser().resolve() in (Path(path).expanduser().resolve() for path in (old, new)):
            raise CytokeyError(f"-o {out} would overwrite an input. Choose another path.")
        require_writable(out, force=force)
    found = ck.diff(old, new, key=key, new_key=new_key, step=step)
    if isinstance(found, list):
        print("\n".join(found) or "No differences.")
        return
    print(found)
    if out:
        from cytokey.io.cell_tables import write_text

        with atomic_path(out, force=force) as draft:
            write_text([dict(found.cells.reset_index(names="cell_id").items())], draft, ",", gzipped=False)


def convert_command(
    file: Annotated[str, Argument(help="Another tool's marker file, a spreadsheet, or a cytokey document.")],
    output: Annotated[Path, Option("--output", "-o", help="A document (.json), a sheet (.csv) or GMT (.gmt).")],
    to: Annotated[str | None, Option(help="Write hieratype, csv or gmt, whatever the suffix.")] = None,
    format: Annotated[str | None, Option(help="The format of FILE, if it is not recognised.")] = None,
    kind: Annotated[str | None, Option(help="Make markers, a hierarchy or gene_sets of it.")] = None,
    name: Annotated[str | None, Option(help="The document's name. By default, that of FILE.")] = None,
    species: Annotated[str | None, Option(help="The species to take, or to record.")] = None,
    organ: Annotated[
        list[str] | None, Option("--organ", "--tissue", help="An organ or tissue to take, or all. Repeatable.")
    ] = None,
    type_column: Annotated[
        list[str] | None, Option(help="A table's column of types, by title or number. Repeat it for subtypes.")
    ] = None,
    gene_column: Annotated[
        list[str] | None, Option(help="A table's column of markers, by title or number. Repeatable.")
    ] = None,
    top: Annotated[int | None, Option(help="How many genes to keep for each type. Of differential genes, 20.")] = None,
    force: ForceFile = False,
) -> None:
    """Convert markers or gene sets from or to another format."""

    require_writable(output, force=force)
    document = ck.convert(
        file,
        name=name,
        format=format,
        kind=kind,
        species=species,
        organs=organ,
        type_column=type_column,
        gene_column=gene_column,
        top=top,
    )
    if to is None and names_document(output):
        ck.save(document, output, force=force)
    else:
        ck.export(document, output, format=to, force=force)
    print(f"Wrote {output}: {document.summary()}")


def schema_command(
    kind: Annotated[
        str, Argument(help="markers, hierarchy, states, priors, gene_sets or pipeline; document covers all.")
    ] = "document",
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
    force: ForceFile = False,
) -> None:
    """Print the JSON Schema that gives an editor completion and checks."""
    from cytokey.spec.schema import schema_text

    text = schema_text(kind)
    if output is None:
        print(text, end="")
        return
    with atomic_path(output, force=force) as draft:
        draft.write_text(text, encoding="utf-8")


@registry_commands.command("list")
def list_command(registry: From = None) -> None:
    """List built-in, published and fetched documents."""
    _print_table(ck.registry.list(registry=registry))
    if registry is None and (added := ck.registry.registries()):
        print("", *(f"registry {name}: {location}" for name, location in added.items()), sep="\n")


@registry_commands.command("search")
def search_command(words: Annotated[list[str], Argument(help="All must occur.")], registry: From = None) -> None:
    """Find documents by name, kind, species or description."""
    _print_table(ck.registry.search(" ".join(words), registry=registry))


@registry_commands.command("add")
def add_command(
    name: Annotated[str, Argument(help="What you will call the registry.")],
    location: Annotated[str, Argument(help="A folder, a git repository or an HTTPS address.")],
) -> None:
    """Remember a registry."""
    print(f"Added {name}: {ck.registry.add(name, location)}")


@registry_commands.command("remove")
def remove_command(name: Annotated[str, Argument(help="An added registry.")]) -> None:
    """Forget a registry. What you fetched from it stays."""
    ck.registry.remove(name)
    print(f"Removed {name}")


@registry_commands.command("fetch")
def fetch_command(
    names: Annotated[list[str], Argument(help="Such as my-gut, my-gut@1.2, msigdb-h.all or panglaodb.")],
    registry: From = None,
    accept_terms: Annotated[bool, Option("--accept-terms", help="Agree to MSigDB's or PanglaoDB's.")] = False,
) -> None:
    """Verify documents and keep them for use by name, offline."""
    for name in names:
        accepted = accept_terms
        if (terms := ck.registry.terms(name)) and (accepted or sys.stdin.isatty()):
            print(terms, file=sys.stderr)
            accepted = accepted or typer.confirm("Agree, and fetch?", abort=True, err=True)
        document = ck.registry.fetch(name, registry=registry, accept_terms=accepted)
        print(f"Fetched {document.title}: {document.kind}, {document.summary()}")


@registry_commands.command("publish")
def publish_command(
    file: Annotated[str, Argument(help="The document.")],
    to: Annotated[str, Option("--to", help="An added registry, a folder or a git repository.")],
    name: Annotated[str | None, Option(help="In place of the document's name.")] = None,
    version: Annotated[str | None, Option(help="In place of the document's version.")] = None,
) -> None:
    """Publish a version, which then never changes."""
    entry = ck.registry.publish(file, to, name=name, version=version)
    print(f"Published {entry.title} to {to}, SHA-256 {entry.sha256}")


def _print_table(listings: "list[ck.registry.Listing]") -> None:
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
