"""Comparing two documents, or two results. Only the latter waits for numpy."""

from __future__ import annotations

import gzip
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cytokey.api.documents import load
from cytokey.errors import CytokeyError
from cytokey.files import is_zarr
from cytokey.review.diff import diff_documents
from cytokey.spec.arguments import checks_options

if TYPE_CHECKING:
    from cytokey.results.moves import Moves


@checks_options
def diff(
    old: Any, new: Any, *, key: str | None = None, new_key: str | None = None, step: str | None = None
) -> list[str] | Moves:
    """Compare two documents, or two results.

    Parameters
    ----------
    old, new
        Documents, in any form that `load` takes. References and `extend` are resolved first, so what is compared is
        what would run. Or results: what `run`, `apply` or `annotate` returned, an AnnData, or the file written of it.
    key, new_key
        The `key_added` of both results if it was not `"cytokey"`, and that of the new one if it differs.
    step
        The step whose calls to compare, if there are several.

    Returns
    -------
    For documents, one sentence for each change from `old` to `new`. For results, `Moves`: the `cells` whose confident
    call or annotation differs, and a `table` of how many went where.

    Examples
    --------
    >>> diff("blood", {"kind": "hierarchy", "format": 1, "name": "blood", "extend": "blood", "drop_types": ["pdc"]})[-1]
    "Removed type 'pdc' from the root."
    """
    if is_result(old) or is_result(new):
        from cytokey.api.moves import moves_between

        if not (is_result(old) and is_result(new)):
            raise CytokeyError(
                "One of the two is a result, and the other is not. Compare two results or two documents."
            )
        return moves_between(old, new, key, new_key or key, step)
    if key or new_key or step:
        raise CytokeyError("`key`, `new_key` and `step` choose among results, and these are documents. Leave them out.")
    return diff_documents(load(old), load(new))


def is_result(source: Any) -> bool:
    """A table of cells has the suffix of a marker sheet, and is known by its first column."""
    if not isinstance(source, str | PathLike):
        return hasattr(getattr(source, "adata", source), "obs")
    name = str(source).lower().rstrip("/")
    if name.endswith((".h5ad", ".zarr", ".parquet")):
        return True
    try:
        if not name.removesuffix(".gz").endswith((".csv", ".tsv")):
            return is_zarr(Path(source))
        with (gzip.open if name.endswith(".gz") else open)(Path(source).expanduser(), "rb") as file:
            return file.read(8) in (b"cell_id,", b"cell_id\t")
    except (OSError, EOFError, ValueError):  # It is a URL or JSON text, or `load` will say what is wrong.
        return False
