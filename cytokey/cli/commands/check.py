"""`cytokey check`."""

import typer

from cytokey.cli import options


def command(
    data: options.Data, spec: options.Spec, proteins: options.Proteins = None, gene_column: options.GeneColumn = None
) -> None:
    """Say which types and gene sets a panel can tell apart, without fitting."""
    import cytokey as ck

    document = ck.load(spec)
    report = ck.check(ck.read(data), document, proteins=proteins, gene_column=gene_column)
    print(report)
    if report.refusals:
        raise typer.Exit(1)
