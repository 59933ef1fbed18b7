"""Whatever the format, a marker that speaks against a type never speaks for it."""

from cytokey.importers.outline import Outline
from cytokey.importers.rows import Verbatim
from cytokey.importers.typed_lists import split_sign
from cytokey.markers.symbols import key_of, meaning_of


def settle_signs(outline: Outline) -> None:
    """Act on signs such as that of `CD19-`, and leave out a marker that a type lists both for and against."""
    contradicted = []
    for entry in outline.entries:
        signs = {gene: _split(gene) for gene in entry.genes}
        negative = [_split(gene)[0] for gene in entry.negative] + [
            gene for gene, is_minus in signs.values() if is_minus
        ]
        plus = {written: gene for written, (gene, is_minus) in signs.items() if gene and not is_minus}
        both = set(map(_identity, negative)) & set(map(_identity, plus.values())) if negative else set()
        contradicted += [f"{gene} of {entry.name}" for gene in plus.values() if both and _identity(gene) in both]
        kept = {written: gene for written, gene in plus.items() if not both or _identity(gene) not in both}
        entry.index = [kept[gene] for gene in entry.index if gene in kept]
        entry.positive = [kept[gene] for gene in entry.positive if gene in kept]
        entry.weights = {kept[gene]: weight for gene, weight in entry.weights.items() if gene in kept}
        # With negative markers alone, it would take all the cells that its siblings leave.
        entry.negative = [gene for gene in negative if gene and _identity(gene) not in both and (kept or not both)]
    outline.note("Listed both for and against a type, and left out", contradicted)


def _split(gene: str) -> tuple[str, bool]:
    return (gene, False) if isinstance(gene, Verbatim) else split_sign(gene)


def _identity(name: str) -> str:
    """The same for CD25 and IL2RA."""
    genes = meaning_of(name).genes
    return key_of(genes[0].symbol if len(genes) == 1 else name)
