"""`cytokey run`."""

from cytokey.cli import options


def command(
    data: options.Data,
    spec: options.Spec,
    out: options.Out,
    method: options.MethodOption = None,
    threshold: options.Threshold = None,
    batch: options.Batch = None,
    seed: options.Seed = None,
    layer: options.Layer = None,
    assume_counts: options.AssumeCounts = False,
    graph: options.Graph = None,
    proteins: options.Proteins = None,
    gene_column: options.GeneColumn = None,
    key_added: options.KeyAdded = "cytokey",
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Run a hierarchy, marker list, gene sets or pipeline on counts."""
    import cytokey as ck
    from cytokey.files import require_writable

    require_writable(out, force=force)
    document = ck.load(spec)
    adata = ck.read(data)
    result = ck.run(
        adata,
        document,
        method=method and method.value,
        threshold=threshold,
        batch=batch,
        seed=seed,
        layer=layer,
        assume_counts=assume_counts,
        graph=graph,
        proteins=proteins,
        gene_column=gene_column,
        key_added=key_added,
        threads=threads,
    )
    ck.write(adata, out, force=force, key=key_added)
    print(result)
