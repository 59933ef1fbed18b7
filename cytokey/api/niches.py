"""Finding niches without writing a pipeline."""

from typing import Any

from cytokey.api.documents import load
from cytokey.api.recording import Result
from cytokey.api.run import run
from cytokey.data.opening import Data
from cytokey.errors import CytokeyError
from cytokey.registry.resolve import Source
from cytokey.spec.compile import as_pipeline
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.niches import NichesStep


def niches(
    adata: Data,
    spec: Source | None = None,
    *,
    groups: str | None = None,
    n_niches: int | None = None,
    n_neighbours: int | None = None,
    **options: Any,
) -> Result:
    """Find regions with a like make-up of cell types, and count which types lie side by side.

    Parameters
    ----------
    adata
        As in `run`. It needs coordinates in `obsm["spatial"]`.
    spec
        A hierarchy to type the cells with first. By default, they have the types of an earlier run.
    groups
        A column of `obs` with labels to use instead.
    n_niches
        How many niches to find. By default, as many as the data bears out.
    n_neighbours
        How many of a cell's nearest cells make its surroundings: by default 20.
    **options
        Those of `run`, such as `slide`, `seed` and `key_added`.

    Returns
    -------
    A `Result`. These fields of `adata` are set:

    `obs["cytokey_niche"]`
        The niche, or `none`. With `spec`, it is `cytokey_niches_niche`, and the calls are `cytokey_types`.
    `obsp["cytokey_spatial_connectivities"]`, `uns["cytokey_nhood_enrichment"]`
        The physical graph, and which calls are neighbours in it, for squidpy.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.niches(ck.simulate(1500), groups="label").adata
    >>> "epithelial" in adata.obs["cytokey_niche"].cat.categories
    True
    """
    return run(adata, niches_pipeline(spec), groups=groups, n_niches=n_niches, n_neighbours=n_neighbours, **options)


def niches_pipeline(spec: Source | None) -> Pipeline:
    """A niches step, alone or after the typing that a hierarchy stands for."""
    step = NichesStep(do="niches")
    if spec is None:
        return Pipeline(name=step.do, steps={step.do: step})
    document = load(spec)
    if document.kind not in ("hierarchy", "markers"):
        raise CytokeyError(f"{document.name!r} is of kind {document.kind}, and niches need a hierarchy. Use `run`.")
    return Pipeline(name=document.name, steps={"types": as_pipeline(document).steps["typing"], step.do: step})
