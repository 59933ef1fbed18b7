"""The formats of counts, and what a file's name says: its format, its sample, and which part of the data it holds."""

import re
from pathlib import Path
from typing import NamedTuple

SEGMENTATION = (
    r"(?:(?:cellpose(?:sam)?|cyto|reseg)\d*|watershed|baysor|proseg|stardist|mesmer|segger|comseg|vpt"
    r"|nucle(?:i|us|ar)|default|original|resegment|(?:re)?segment(?:ed|ation))"
)
"""A regular expression for the words by which people name a segmentation."""

_WORD = re.compile(r"IDs|UMIs|[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|[^\W_]+")
_ENDING = re.compile(r"(\.(mtx|h5|tsv|txt|csv|gz))+$", re.IGNORECASE)
_NAMES_A_PART = re.compile(
    r"matrix|matrices|mtx|mex|h5|counts?|umis?|sparse|expression|dge|data|bc|sample|all"
    r"|features?|genes?|barcodes?|cells?|names?|ids?|list|metadata|gse\d+"
)


class CountFormat(NamedTuple):
    """A format, known by the name of the file that holds its counts."""

    reader: str
    """Its function from a path to AnnData, as `module:name` in this package. It is imported on use."""
    ending: str
    """A regular expression for the end of that file's path, in any letter case."""
    in_folders: bool = False
    """Whether a folder is searched for such a file."""
    slides: bool = False
    """Whether each such file is a slide, so that several make one data set."""


# The first that fits is taken.
FORMATS = (
    CountFormat("imaging:read_cosmx", r"exprMat_file\.csv(\.gz)?", in_folders=True, slides=True),
    CountFormat(
        "imaging:read_merscope", rf"cell_by_gene([._-]{SEGMENTATION})?\.csv(\.gz)?", in_folders=True, slides=True
    ),
    CountFormat("imaging:read_xenium", r"cell_feature_matrix(\.h5|/matrix\.mtx(\.gz)?)", in_folders=True, slides=True),
    CountFormat("tenx:read_tenx", r"(feature|gene)_(bc|cell)_matri\w+\.h5|\.mtx(\.gz)?", in_folders=True),
    CountFormat("tenx:read_tenx", r"\.(h5|hdf5)"),
    CountFormat("stores:read", r"\.(h5ad|zarr|zarr\.zip)"),
    CountFormat("fcs:read_fcs", r"\.fcs"),
    CountFormat("csv_matrix:read_csv_matrix", r"\.(csv|tsv|tab|txt)(\.gz)?"),
)


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case and without a file's ending."""
    return [word.lower() for word in _WORD.findall(_ENDING.sub("", name))]


def sample_words(name: str) -> list[str]:
    """The words that tell one matrix and its lists from another: those of GSM1_lung, in GSM1_lung_barcodes.tsv."""
    return [word for word in words_of(name) if not _NAMES_A_PART.fullmatch(word)]


def companion(path: Path, own: str, wanted: str) -> Path | None:
    """The file beside `path` whose name has the pattern `wanted` in place of the pattern `own` and what follows."""
    prefix = re.sub(f"(?:{own}).*$", "", path.name, flags=re.IGNORECASE)
    pattern = re.compile(f"{re.escape(prefix)}(?:{wanted})(\\.gz)?", re.IGNORECASE)
    return min((file for file in path.parent.iterdir() if pattern.fullmatch(file.name)), default=None)
