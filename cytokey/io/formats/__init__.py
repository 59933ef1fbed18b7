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


# The first that fits is taken.
FORMATS = (
    Format("cosmx", r"exprMat_file\.csv(\.gz)?", in_folders=True, slides=True),
    Format("merscope", r"cell_by_gene\.csv(\.gz)?", in_folders=True, slides=True),
    Format("xenium", r"cell_feature_matrix(\.h5|/matrix\.mtx(\.gz)?)", in_folders=True, slides=True),
    Format("tenx", r"filtered_(feature|gene)_bc_matri\w+(\.h5|/matrix\.mtx(\.gz)?)", in_folders=True),
    Format("tenx", r"\.mtx(\.gz)?", in_folders=True),
    Format("tenx", r"\.(h5|hdf5)"),
    Format("stores", r"\.(h5ad|zarr)"),
    Format("table", r"\.(csv|tsv|tab|txt)(\.gz)?"),
)
