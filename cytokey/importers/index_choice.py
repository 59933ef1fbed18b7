"""Index markers for types whose file gives its markers no roles."""

from collections.abc import Sequence

from cytokey.importers.entry import Entry, gene_key, times_listed
from cytokey.markers.specificity import specificity

MOST_PICKED = 8

SPECIFIC_ENOUGH = 1.5
"""Among genes that are this specific in general, the file knows better which belong to the type."""

LEAST_SHARE = 0.25
"""Of the score of a type's best marker, that another needs."""


def pick_index(siblings: Sequence[Entry], parent: Entry | None) -> list[Entry]:
    """The markers that the file weighs most, that few cell types express, and that few siblings list.

    Returns the types that have none but those of a type above.
    """
    listed, inherited, bare = times_listed(siblings), set[str](), []
    while parent:
        inherited.update(gene_key(gene) for gene in parent.genes if gene in parent.index or listed[gene_key(gene)] > 1)
        parent = parent.parent
    for entry in siblings:
        if entry.index or not entry.positive:
            continue
        if not (own := [gene for gene in entry.positive if gene_key(gene) not in inherited]):
            bare.append(entry)
        scores = {
            gene: entry.weights.get(gene, 1) * min(specificity(gene), SPECIFIC_ENOUGH) / listed[gene_key(gene)] ** 0.5
            for gene in own or entry.positive
        }
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:MOST_PICKED]
        entry.index = [gene for gene in scores if gene in best and scores[gene] >= LEAST_SHARE * scores[best[0]]]
        entry.positive = [gene for gene in entry.positive if gene not in entry.index]
    return bare
