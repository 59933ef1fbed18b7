"""Lists of markers as people type them into one cell or line."""

import re

from cytokey.markers.symbols import is_symbol

_SEPARATOR = re.compile(r"[,;|\n\t]|///")
_SYMBOL = re.compile(r"(?!II$)[A-Z][\w.+-]+")
_DASHES = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{NON-BREAKING HYPHEN}", "-"))
_CODE = re.compile(r"""(?:c\(|[\[({])\s*(["'].*["']),?\s*[\])}]""")
_AFTER_SIGN = re.compile(r"(?<=\w[+-])/|(?<=\w\+)(?=[A-Z])|(?<=\w-)(?=CD\d)")


def split_genes(text: str) -> list[str]:
    """The markers in `text`. Spaces separate `CD3D CD3E`, but not `MHC I` or `protein:HLA DR`."""
    text = text.strip().translate(_DASHES).removesuffix(".")
    if code := _CODE.fullmatch(text):  # A list as R or Python prints it.
        text = re.sub("[\"']", ",", code[1])
    return [gene for item in _SEPARATOR.split(text) for gene in _split_item(item.strip()) if gene != "NA"]


def _split_item(item: str) -> list[str]:
    if item.endswith(("+", "-")):  # A gate, such as CD3+CD4+CD8-.
        item = _AFTER_SIGN.sub(" ", item)
    words = [word for word in item.split() if word not in ("and", "or", "&")]
    if all(_SYMBOL.fullmatch(word) or (len(words) > 1 and is_symbol(word.rstrip("+-"))) for word in words):
        return words
    # A combined probe, such as FCGR3A/B, stays whole.
    parts = [part.strip() for part in item.split("/")]
    return parts if len(parts) > 1 and all(map(is_symbol, parts)) else [" ".join(item.split())]


def split_signs(genes: list[str]) -> tuple[list[str], list[str]]:
    """The positive genes, and those that a trailing `-` marks as negative, without their signs."""
    positive = [gene.removesuffix("+") for gene in genes if not gene.endswith("-")]
    negative = [gene.removesuffix("-") for gene in genes if gene.endswith("-")]
    return list(filter(None, positive)), list(filter(None, negative))
