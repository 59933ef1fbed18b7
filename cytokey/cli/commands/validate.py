"""`cytokey validate`."""

import sys
from typing import Annotated

import typer

from cytokey.errors import CytokeyError


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, names or URLs of documents.")],
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings about the markers, too.")] = False,
) -> None:
    """Check documents, and report all their problems."""
    from cytokey.api.documents import load
    from cytokey.registry.lint import lint
    from cytokey.spec.base import count

    failed = False
    for file in files:
        try:
            document = load(file)
        except CytokeyError as error:
            print(f"error: {error}", file=sys.stderr)
            failed = True
            continue
        findings = lint(document)
        for finding in findings:
            print(f"warning: {file}: {finding}", file=sys.stderr)
        caveat = f", {count(len(findings), 'warning')}" if findings else ""
        print(f"{file}: valid {document.kind}, {document.summary()}{caveat}")
        failed |= strict and bool(findings)
    if failed:
        raise typer.Exit(1)
