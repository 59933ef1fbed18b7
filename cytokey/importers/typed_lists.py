"""Markers as people type them into one cell or line: several at once, and with signs."""

import re

from cytokey.markers.symbols import is_symbol, meaning_of

_SEPARATOR = re.compile(r"[,;|\n\t]|///")
_SYMBOL = re.compile(r"(?!II$)[A-Z][\w.+-]+")
_DASHES = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{NON-BREAKING HYPHEN}\N{SUPERSCRIPT MINUS}", "-"))
_DASHES[ord("\N{SUPERSCRIPT PLUS SIGN}")] = "+"
_CODE = re.compile(r"""(?:c\(|[\[({])\s*(["'].*["']),?\s*[\])}]""")
_AFTER_SIGN = re.compile(r"(?<=\w[+-])/|(?<=\w\+)(?=[A-Z])|(?<=\w-)(?=CD\d)")
_GLOSSED = re.compile(r"(\S+) \((?![^)]*\b(?i:neg|not|low|absent))[^()]+\)")  # IL7R (CD127)
_LEADING_SIGN = re.compile(r"([-+!])([A-Za-z].*)")
_GRADED = re.compile(r"(.{3,}?)[-_^]?(?:(?P<low>neg(?:ative)?|low?)|pos(?:itive)?|hi(?:gh)?|bright|dim|int)")
_SIGNS_IN_WORDS = {
    re.compile(r"^(?:not?|lacks?) (\S+)$", re.IGNORECASE): r"\1-",
    re.compile(
        r"(?<=\w) ?\((?:-|neg(?:ative)?|low)\)|(?<=\w) (?:-|neg(?:ative)?|low?)$|(?<=\w) (?:neg|negative|low)\b"
    ): "-",
    re.compile(r"(?<=\w) ?\((?:\+|pos(?:itive)?|high)\)|(?<=\w) (?:\+$|(?:pos|positive|high|hi|bright)\b)"): "+",
}


def split_genes(text: str) -> list[str]:
    """The markers in `text`. Spaces separate `CD3D CD3E`, but not `MHC I` or `protein:HLA DR`."""
    text = text.strip().translate(_DASHES).removesuffix(".")
    if code := _CODE.fullmatch(text):  # A list as R or Python prints it.
        text = re.sub("[\"']", ",", code[1])
    return [gene for item in _SEPARATOR.split(text) for gene in _split_item(item.strip().strip("[]")) if gene != "NA"]


def split_sign(marker: str) -> tuple[str, bool]:
    """A marker without its sign, and whether that speaks against the type: `CD19-`, `-CD19`, `CD127low`."""
    if marker.endswith(("+", "-")):
        return marker.rstrip("+-"), marker.endswith("-") and not marker.endswith("+-")
    if (signed := _LEADING_SIGN.fullmatch(marker)) and not is_symbol(marker):
        return signed[2], signed[1] != "+"
    if (graded := _GRADED.fullmatch(marker)) and not meaning_of(marker).how and meaning_of(graded[1]).how:
        return graded[1], bool(graded["low"])
    return marker, False


def split_signs(genes: list[str]) -> tuple[list[str], list[str]]:
    """The positive genes and the negative ones, without their signs."""
    signed = [(gene, is_negative) for gene, is_negative in map(split_sign, genes) if gene]
    return [gene for gene, is_negative in signed if not is_negative], [
        gene for gene, is_negative in signed if is_negative
    ]


def _split_item(item: str) -> list[str]:
    if " " in item or "(" in item:
        for pattern, sign in _SIGNS_IN_WORDS.items():
            item = pattern.sub(sign, item)
        if (glossed := _GLOSSED.fullmatch(item)) and meaning_of(split_sign(glossed[1])[0]).how:
            item = glossed[1]
    if item.endswith(("+", "-")) or _GRADED.fullmatch(item):  # A gate, such as CD3+CD4+CD8-.
        item = _AFTER_SIGN.sub(" ", item)
    words = [word for word in item.split() if word not in ("and", "or", "&")]
    if all(_SYMBOL.fullmatch(word) or (len(words) > 1 and is_symbol(split_sign(word)[0])) for word in words):
        return words
    # A combined probe, such as FCGR3A/B, stays whole.
    parts = [part.strip() for part in item.split("/")]
    return parts if len(parts) > 1 and all(map(is_symbol, parts)) else [" ".join(item.split())]
