"""Annotating clusters from marker gene sets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cytokey.api.documents import load
from cytokey.api.result import Result
from cytokey.api.run import run
from cytokey.data.opening import Data
from cytokey.errors import CytokeyError
from cytokey.importers import import_file
from cytokey.registry.resolve import Source, warn_of
from cytokey.spec.gene_sets import GeneSets
from cytokey.spec.options import keywords_of, require_known
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.plain import plain
from cytokey.spec.steps import AnnotateStep


def annotate(
    adata: Data,
    gene_sets: Source,
    *,
    species: str | None = None,
    organs: str | Sequence[str] | None = None,
    min_score: float | None = None,
    min_genes: int | None = None,
    resolution: float | None = None,
    **options: Any,
) -> Result:
    """Cluster the cells by the activity of marker sets, and name each cluster after its most active set.

    Writes `obs["cytokey_annotation"]`, which is a set's name or `unassigned`, and `obs["cytokey_cluster"]`.

    Parameters
    ----------
    gene_sets
        One set for each cell type: a name, path, URL, dict or document, or PanglaoDB's table.
    species, organs
        Which rows to take from a table such as PanglaoDB's. The organs add to those that any tissue has cells of.
    min_score
        The mean score that a cluster's best set must exceed.
    min_genes
        The usable genes that a set needs.
    resolution
        Leiden's resolution. More gives more clusters.
    options
        Those of `run`, such as `method`, `layer`, `seed` and `key_added`.
    """
    require_known(options, [name for name in (*keywords_of(annotate), *keywords_of(run)) if name != "spec"], "annotate")
    fields = {"min_score": min_score, "min_genes": min_genes, "resolution": resolution}
    return run(adata, annotation_pipeline(gene_sets, plain(species), plain(organs), **fields), **plain(options))


def annotation_pipeline(
    source: Source, species: str | None, organs: str | Sequence[str] | None, **fields: Any
) -> Pipeline:
    """A pipeline of one annotate step. Fields that are None keep their defaults."""
    if species is None and not organs:
        document = load(source, kind="gene_sets")
    elif isinstance(source, str | Path) and (path := Path(source).expanduser()).is_file():
        chosen = [organs] if isinstance(organs, str) else organs
        imported = import_file(path, kind="gene_sets", species=species, organs=chosen or None)
        warn_of(f"{path.name}: {note}" for note in imported.notes)
        document = imported.document
    else:
        raise CytokeyError("`species` and `organs` choose rows of a table such as PanglaoDB's. Give that file's path.")
    if not isinstance(document, GeneSets):
        raise CytokeyError(f"{document.name!r} is of kind {document.kind}, and annotation needs gene_sets. Use `run`.")
    given = {name: value for name, value in fields.items() if value is not None}
    return Pipeline(name=document.name, steps={"annotate": AnnotateStep(do="annotate", gene_sets=document, **given)})
