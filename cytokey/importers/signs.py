"""Whatever the format, a marker that speaks against a type never speaks for it."""

from cytokey.importers.entry import gene_key
from cytokey.importers.outline import Outline
from cytokey.importers.rows import Verbatim
from cytokey.importers.typed_lists import split_sign


def settle_signs(outline: Outline) -> None:
    """Act on signs such as that of `CD19-`. A marker that is listed both for and against a type counts against it.

    Lists of positive markers get copied among related types, while a negative one is written on purpose.
    """
    contradicted = []
    for entry in outline.entries:
        signs = {written: _split(written) for written in entry.genes}
        negative = [_split(written)[0] for written in entry.negative]
        negative += [gene for gene, is_minus in signs.values() if is_minus]
        plus = {written: gene for written, (gene, is_minus) in signs.items() if gene and not is_minus}
        against = set(map(gene_key, negative))
        kept = {written: gene for written, gene in plus.items() if not against or gene_key(gene) not in against}
        contradicted += [f"{gene} of {entry.name}" for written, gene in plus.items() if written not in kept]
        entry.index = [kept[gene] for gene in entry.index if gene in kept]
        entry.positive = [kept[gene] for gene in entry.positive if gene in kept]
        entry.weights = {kept[gene]: weight for gene, weight in entry.weights.items() if gene in kept}
        # Left with negative markers alone, it would take all the cells that its siblings leave.
        entry.negative = list(filter(None, negative)) if kept or not plus else []
    outline.note("Both positive and negative, and kept as negative", contradicted)


def _split(gene: str) -> tuple[str, bool]:
    return (gene, False) if isinstance(gene, Verbatim) else split_sign(gene)
