"""What the name of a file says: which sample it is of, and which part of that sample's data it holds."""

import re

_WORD = re.compile(r"IDs|UMIs|[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|[^\W_]+")
_ENDING = re.compile(r"(\.(mtx|h5|tsv|txt|csv|gz))+$", re.IGNORECASE)
_NAMES_A_PART = re.compile(
    r"matrix|matrices|mtx|mex|h5|counts?|umis?|sparse|expression|dge|data|bc|sample|all"
    r"|features?|genes?|barcodes?|cells?|names?|ids?|list|metadata|gse\d+"
)


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case and without a file's ending."""
    return [word.lower() for word in _WORD.findall(_ENDING.sub("", name))]


def sample_words(name: str) -> list[str]:
    """The words that tell one matrix and its lists from another: those of GSM1_lung, in GSM1_lung_barcodes.tsv."""
    return [word for word in words_of(name) if not _NAMES_A_PART.fullmatch(word)]
