"""The files that an AnnData was read from. This is neither saved with it nor passed to its copies."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anndata import AnnData

_ORIGIN = "_cytokey_origin"


def with_origin(adata: AnnData, paths: Iterable[Path]) -> AnnData:
    vars(adata)[_ORIGIN] = [path.absolute().name for path in paths]
    return adata


def origin_of(adata: AnnData) -> list[str]:
    """Their names, without folders."""
    return vars(adata).get(_ORIGIN, [])
