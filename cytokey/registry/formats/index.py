"""Choosing index markers for types whose file only lists markers."""

from collections.abc import Sequence

from cytokey.registry.formats.draft import Entry, times_listed

MOST_PICKED = 8

RULE = (
    "A marker scores its weight in the file (1 if it has none), divided by the number of sibling types that list it. "
    "Those with more than half of the type's best score qualify; if some of these are the type's alone, only they do. "
    f"The best {MOST_PICKED} are taken, ties in the order of the file."
)


def pick_index(siblings: Sequence[Entry]) -> None:
    """Give index markers, by `RULE`, to each of the types of one level that has none."""
    listed = times_listed(siblings)
    for entry in siblings:
        if entry.index:
            continue
        scores = {gene: entry.weights.get(gene, 1) / listed[gene.casefold()] for gene in entry.positive}
        best = max(scores.values())
        good = [gene for gene in sorted(scores, key=scores.__getitem__, reverse=True) if scores[gene] > best / 2]
        own = [gene for gene in good if listed[gene.casefold()] == 1]
        entry.index = (own or good or entry.positive)[:MOST_PICKED]
        entry.positive = [gene for gene in entry.positive if gene not in entry.index]
