"""`cytokey check`."""

from typing import Any, cast

import typer

from cytokey.cli import options


def command(
    data: options.DataFiles,
    spec: options.Spec,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    cells_in: options.CellsIn = None,
) -> None:
    """Say which types and gene sets a panel can tell apart, without fitting."""
    import cytokey as ck
    from cytokey.data.opening import open_data

    report = ck.check(open_data(data, cells_in=cast(Any, cells_in)), spec, proteins=proteins, gene_column=gene_column)
    print(report)
    if report.refusals:
        raise typer.Exit(1)
