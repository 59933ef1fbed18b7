"""`cytokey learn`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cytokey.cli import options


def command(
    data: options.DataFiles,
    labels: Annotated[
        list[str], Option(metavar="COLUMN", help="The column of cell labels. Repeat, coarse to fine, for a hierarchy.")
    ],
    out: Annotated[Path, Option("--out", "-o", help="Where the document goes: a .json file.")],
    panel: Annotated[
        Path | None, Option(help="Use only the genes of this list (.txt, .csv, .tsv) or data set.")
    ] = None,
    name: Annotated[str | None, Option(help="The document's name. By default, that of its file.")] = None,
    n_index: Annotated[int, Option(min=1, help="The most index markers to choose for a type.")] = 6,
    n_predictors: Annotated[int, Option(min=0, help="The most predictors to choose for a type.")] = 30,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Learn a marker list or a hierarchy from labelled counts."""
    import cytokey as ck
    from cytokey.files import require_writable

    if not out.name.lower().endswith((".json", ".json.gz")):
        raise ck.CytokeyError(f"-o {out}: end the name in .json.")
    require_writable(out, force=force)
    document = ck.learn(
        data,
        labels,
        panel=panel,
        name=name or Path(out.name.removesuffix(".gz")).stem,
        n_index=n_index,
        n_predictors=n_predictors,
        layer=layer,
        assume_counts=assume_counts,
        proteins=proteins,
        gene_column=gene_column,
        threads=threads,
    )
    ck.save(document, out, force=force)
    print(document)
