"""Lists of markers as people type them into one cell or line."""

import re

_SEPARATOR = re.compile(r"[,;|\n\t]|///")
_SYMBOL = re.compile(r"(?!II$)[A-Z][\w.+-]+")


def split_genes(text: str) -> list[str]:
    """The markers in `text`. Spaces separate `CD3D CD3E`, but not `MHC I` or `protein:HLA DR`."""
    genes: list[str] = []
    for item in _SEPARATOR.split(text):
        words = item.split()
        genes += words if all(map(_SYMBOL.fullmatch, words)) else [" ".join(words)]
    return [gene for gene in genes if gene != "NA"]


def split_signs(genes: list[str]) -> tuple[list[str], list[str]]:
    """The positive genes, and those that a trailing `-` marks as negative, without their signs."""
    positive = [gene.removesuffix("+") for gene in genes if not gene.endswith("-")]
    negative = [gene.removesuffix("-") for gene in genes if gene.endswith("-")]
    return list(filter(None, positive)), list(filter(None, negative))
