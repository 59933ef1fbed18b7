"""Columns that stand among the genes and are none, such as coordinates and antibodies. They would swamp the totals."""

import re

import numpy as np

from cytokey.markers import symbols

# Shares of all counts: of one column, and of all such together.
NOTABLE, LARGE = 0.005, 0.05

NEARLY_ALL = 0.8
SAMPLED_NAMES = 200

# Genes that are known only by an id, or by the clone that they lie on.
_UNNAMED_GENE = re.compile(
    r"ENS[A-Z]*\d{11}.*|LOC\d+|GM\d+|\w+RIK\d?|[A-Z]{1,2}\d{5,6}(-\d+)?|\w+-\w*\d[A-Z]\d+-\d+|MT-\w+"
)


def impostors(names: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Where nearly all names are genes, the positions of those that are none and hold a large share of the counts."""
    suspects = [position for position in np.flatnonzero(sums > NOTABLE * sums.sum()) if not _is_gene(names[position])]
    if suspects and sums[suspects].sum() >= LARGE * sums.sum():
        counted = np.sort(np.delete(names, suspects)[np.delete(sums, suspects) > 0])
        is_gene = list(map(_is_gene, counted[:: 1 + len(counted) // SAMPLED_NAMES]))
        if len(counted) > len(suspects) and np.mean(is_gene) >= NEARLY_ALL:
            # Smaller ones show only once the largest are out of the way.
            rest = np.where(np.isin(np.arange(len(sums)), suspects), 0, sums)
            return np.union1d(suspects, impostors(names, rest)).astype(np.intp)
    return np.empty(0, np.intp)


def _is_gene(name: str) -> bool:
    """Aliases are no proof: they include ordinary words, and the names of antibodies."""
    key = symbols.key_of(name)
    return (
        symbols.meaning_of(name).how not in ("", "alias")
        or key in symbols.combined_probes()
        or bool(_UNNAMED_GENE.fullmatch(key))
    )
