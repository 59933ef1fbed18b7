"""Plain signed scores of gene sets."""

from collections.abc import Sequence
from typing import Any

from cytokey.api.documents import load
from cytokey.api.recording import Result
from cytokey.api.run import require_run_options, run
from cytokey.data.opening import Data
from cytokey.errors import CytokeyError
from cytokey.registry.resolve import Source
from cytokey.spec.lists import GeneSets
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.score import ScoreStep


def score(adata: Data, gene_sets: Source, *, within: str | Sequence[str] | None = None, **options: Any) -> Result:
    """Score each cell for each gene set. Above 0, the set's genes are higher in it than genes of like expression.

    Parameters
    ----------
    gene_sets
        A name, path, URL or document, or a dict of lists of genes.
    within
        Score only the cells of these types or states, as an earlier run gave them, and judge genes by those cells.
    **options
        Those of `run`, such as `layer`, `start` and `key_added`.

    Returns
    -------
    A `Result`. This field of `adata` is set:

    `obsm["cytokey_scores"]`
        Cells by sets. NaN for a cell that is left out or has no RNA.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.score(ck.simulate(500), {"antiviral": ["ISG15", "MX1", "IFIT3"]}).adata
    >>> list(adata.obsm["cytokey_scores"])
    ['antiviral']
    """
    require_run_options(options, score)
    return run(adata, score_pipeline(gene_sets), within=within, **options)


def score_pipeline(source: Source) -> Pipeline:
    """A pipeline of one score step."""
    if not isinstance(document := load(source, kind="gene_sets"), GeneSets):
        raise CytokeyError(f"{document.name!r} is of kind {document.kind}, and scores need gene_sets. Use `run`.")
    return Pipeline(name=document.name, steps={"score": ScoreStep(do="score", gene_sets=document)})
