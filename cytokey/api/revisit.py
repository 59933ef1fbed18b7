"""Going on from a finished typing, without the counts and without a refit."""

import json
from numbers import Real

from anndata import AnnData

from cytokey.api.documents import load
from cytokey.api.ownership import require_unedited
from cytokey.api.store import pipeline_fields, take_colours, write_obs
from cytokey.engine.typing.tree import Tree
from cytokey.errors import CytokeyError
from cytokey.results import DEFAULT_KEY, joined_key, steps
from cytokey.results.typing import Typing
from cytokey.spec.markers import CellType, Markers
from cytokey.spec.serial import to_json

N_INDEX_MARKERS = 4


def set_threshold(adata: AnnData, threshold: float, *, key: str = DEFAULT_KEY, step: str | None = None) -> None:
    """Make the confident calls again at another threshold. The step's record then says the new one.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.simulate(1000)
    >>> _ = ck.run(adata, "tissue")
    >>> ck.set_threshold(adata, 0.9)
    >>> bool(adata.obs.query("cytokey != 'unknown'")["cytokey_probability"].min() >= 0.9)
    True
    """
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise CytokeyError(f"threshold={threshold!r} is not a probability. Give a number from 0 to 1.")
    typing = Typing.find(adata, key, step)
    if adata.is_view:
        raise CytokeyError("This is a view of other data, whose results it shares. Call .copy() on it first.")
    result, tree = typing.step, Tree(typing.parents)
    require_unedited(adata, result.record)
    pipeline = json.loads(result.record["pipeline"])
    pipeline["steps"][result.name]["threshold"] = float(threshold)
    fields = pipeline_fields(to_json(load(pipeline)))

    calls = tree.calls(result.obsm("probabilities")[list(tree.parents)].to_numpy(), threshold)
    columns = tree.columns(calls)
    names = [joined_key(result.prefix, suffix) for suffix in columns]
    write_obs(adata, result.prefix, columns, take_colours(adata, {"prefix": result.prefix, "obs": names}))
    types = result.uns["types"].assign(n_cells=tree.sizes(calls["confident"]))
    adata.uns[result.prefix].update(types=types, threshold=float(threshold))
    run_hash = result.record["hash"]
    for name, other in steps(adata, key=key).items():
        if other.record["hash"] == run_hash:
            adata.uns[key]["steps"][name].update(fields)


def unknown_markers(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> Markers:
    """The coherent groups of unknown cells as a marker list, to name and add to your hierarchy.

    Each type's label says where the group sits. Its best genes are its index markers, and the rest its predictors.
    """
    groups = Typing.find(adata, key, step).step.tables.get("unknown_groups")
    if groups is None:
        raise CytokeyError('The published method does not look for unknown cells. Run again with method="refined".')
    if groups.empty:
        raise CytokeyError("This typing has no groups of unknown cells, so there is nothing to add to its lists.")
    types = {}
    for group in groups.itertuples():
        genes = tuple(group.genes.split(", "))
        label = f"Unknown group of {group.n_cells} cells{f' within {group.parent}' if group.parent else ''}"
        types[group.group] = CellType(label=label, index=genes[:N_INDEX_MARKERS], predictors=genes[N_INDEX_MARKERS:])
    return Markers(name="unknown-groups", description="Found by cytokey among unknown cells.", types=types)
