"""Writes the physical graph, and which types are neighbours in it, where squidpy looks for them."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey import tables
from cytokey.engine.space import N_TOUCHING, Space
from cytokey.errors import CytokeyError, DataError
from cytokey.io.streaming import OnDisk
from cytokey.results import DEFAULT_KEY, StepResult, is_cell, joined_key, require_cells
from cytokey.results.places import SPATIAL, named_slides
from cytokey.spec.arguments import checks_options
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.niches.result import POOLED, NichesResult
from cytokey.tables.contacts import Contacts
from cytokey.tables.grouping import categories_of, default_column

_MARK = "made_by"
_PARTS = ("connectivities", "distances")


@checks_options
def to_squidpy(
    adata: AnnData,
    groups: str | None = None,
    *,
    slide: str | None = None,
    n_neighbours: int = N_TOUCHING,
    key: str = DEFAULT_KEY,
) -> str:
    """Store the physical graph and `tables.neighbours` under squidpy's own names. Nothing of yours is replaced.

    Parameters
    ----------
    groups, slide, n_neighbours, key
        As in `tables.neighbours`.

    Returns
    -------
    The `connectivity_key` for squidpy: its default `"spatial"` or, if another graph has that name, `"<key>_spatial"`.
    These fields of `adata` are set:

    `obsp["spatial_connectivities"]`, `obsp["spatial_distances"]`, `uns["spatial_neighbors"]`
        The graph, under that key.
    `uns["<groups>_nhood_enrichment"]`
        The `zscore` and `count` of each pair of types, over all slides.

    Examples
    --------
    >>> import cytokey as ck
    >>> ck.to_squidpy(ck.simulate(500), "label")
    'spatial'
    """
    require_cells(adata)
    if adata.is_view:
        raise CytokeyError("This is a view of other data, and cannot take results. Call .copy() on it first.")
    column, contacts = groups or default_column(adata, key), Contacts.of(adata, key, slide, n_neighbours)
    if not _write_enrichment(adata, column, contacts.enrichment(adata, column)):
        warnings.warn(f"uns[{enrichment_key(column)!r}] is your own. Delete it to get ours.", stacklevel=3)
    name = SPATIAL if _is_free_for(contacts, adata) else joined_key(key, SPATIAL)
    _write_graph(adata, name, contacts)
    return name


def add_neighbours(written: Iterable[StepResult], key: str, space: Space | None) -> None:
    """Complete the niches steps among these, with the graph that their run used. It all goes under the prefix."""
    if space is None or not (found := [step for step in written if isinstance(step, NichesResult)]):
        return
    adata = found[0].adata
    if not (kept := is_cell(adata, key)).all():
        nearest_kept = np.maximum(np.cumsum(kept) - 1, 0)
        space = Space(np.where(kept[:, None], space.positions[nearest_kept], np.nan), space.slide[nearest_kept])
    contacts = Contacts(space, named_slides(adata, key, space.slide, found[0].record.get("slide")))
    _write_graph(adata, joined_key(key, SPATIAL), contacts)
    for step in found:
        pairs = contacts.enrichment(adata, column := step.types_column)
        step.record["tables"].update(make_up=tables.niches(adata, key=key, step=step.name), neighbours=pairs)
        if column == key or column.startswith(f"{key}_"):
            _write_enrichment(adata, column, pairs)


def require_space(pipeline: Pipeline, space: Space | None) -> None:
    """Before any work, refuse data without coordinates if a step needs them."""
    if space is None and (name := next((name for name, step in pipeline.steps.items() if step.needs_space), None)):
        raise DataError(
            f"Step {name!r} needs to know where the cells lie. Put each cell's x and y in obsm[{SPATIAL!r}], "
            "and leave out spatial=False (--no-spatial)."
        )


def enrichment_key(column: str) -> str:
    return f"{column}_nhood_enrichment"


def drop_enrichment(adata: AnnData, column: str) -> None:
    """Remove a column's enrichment, unless it is the user's own."""
    if isinstance(entry := adata.uns.get(enrichment_key(column)), Mapping) and _MARK in entry:
        del adata.uns[enrichment_key(column)]


def _write_enrichment(adata: AnnData, column: str, pairs: pd.DataFrame) -> bool:
    """Squidpy wants a row and a column for each category, in their order. False if the user's own is in the way."""
    drop_enrichment(adata, column)
    if enrichment_key(column) in adata.uns:
        return False
    pooled = pairs[pairs["slide"] == POOLED].set_index(["group", "neighbour"])
    names = categories_of(adata, column).categories.astype(str)
    square = pooled.reindex(pd.MultiIndex.from_product([names, names]))
    adata.uns[enrichment_key(column)] = {
        "zscore": square["z_score"].to_numpy().reshape(len(names), -1),
        "count": square["observed"].fillna(0).to_numpy(np.uint32).reshape(len(names), -1),
        _MARK: "cytokey",
    }
    return True


def _is_free_for(contacts: Contacts, adata: AnnData) -> bool:
    """Whether squidpy's default names hold nothing, or this very graph as we wrote it."""
    names = [f"{SPATIAL}_{part}" for part in _PARTS]
    if not OnDisk.of(adata).matrices.keys().isdisjoint(f"obsp/{name}" for name in names):
        return False
    links, distances = map(adata.obsp.get, names)
    if (about := adata.uns.get(f"{SPATIAL}_neighbors")) is None:
        return links is None and distances is None
    return _MARK in about and links is not None and (sp.csr_array(links) != contacts.links).nnz == 0


def _write_graph(adata: AnnData, name: str, contacts: Contacts) -> None:
    links, keys = contacts.links, {f"{part}_key": f"{name}_{part}" for part in _PARTS}
    squares = (
        (np.repeat(axis, np.diff(links.indptr)) - axis[links.indices]) ** 2 for axis in contacts.space.positions.T
    )
    for entry, values in zip(keys.values(), (links.data, np.sqrt(sum(squares))), strict=True):
        # Squidpy takes scipy's matrices, and not its arrays.
        adata.obsp[entry] = sp.csr_matrix((values, links.indices, links.indptr), links.shape, np.float32, copy=True)
    parameters = {"n_neighbors": contacts.n_neighbours, "coord_type": "generic"}
    adata.uns[f"{name}_neighbors"] = {**keys, "params": parameters, _MARK: "cytokey"}
