"""The formats of counts. Each is a module with a function `read(path) -> AnnData`, and a line in `FORMATS`."""

from typing import NamedTuple


class Format(NamedTuple):
    """A format, known by the name of the file that holds its counts."""

    module: str
    ending: str
    """A regular expression for the end of that file's path, in any letter case."""
    in_folders: bool = False
    """Whether a folder is searched for such a file."""
    slides: bool = False
    """Whether each such file is a slide, so that several make one data set."""


SEGMENTATION = (
    r"(?:(?:cellpose(?:sam)?|cyto|reseg)\d*|watershed|baysor|proseg|stardist|mesmer|segger|comseg|vpt"
    r"|nucle(?:i|us|ar)|default|original|resegment|(?:re)?segment(?:ed|ation))"
)
"""A regular expression for the words by which people name a segmentation."""

# The first that fits is taken.
FORMATS = (
    Format("cosmx", r"exprMat_file\.csv(\.gz)?", in_folders=True, slides=True),
    Format("merscope", rf"cell_by_gene([._-]{SEGMENTATION})?\.csv(\.gz)?", in_folders=True, slides=True),
    Format("xenium", r"cell_feature_matrix(\.h5|/matrix\.mtx(\.gz)?)", in_folders=True, slides=True),
    Format("tenx", r"(feature|gene)_(bc|cell)_matri\w+\.h5|\.mtx(\.gz)?", in_folders=True),
    Format("tenx", r"\.(h5|hdf5)"),
    Format("stores", r"\.(h5ad|zarr|zarr\.zip)"),
    Format("table", r"\.(csv|tsv|tab|txt)(\.gz)?"),
)
