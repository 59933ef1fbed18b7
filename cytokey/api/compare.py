"""Comparing conditions, from the types that a run stored."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey import __version__
from cytokey.api.documents import load
from cytokey.api.recording import pipeline_fields
from cytokey.data import Dataset
from cytokey.data.opening import open_result
from cytokey.engine.threads import use_threads
from cytokey.errors import DataError
from cytokey.files import StrPath
from cytokey.registry.resolve import Source
from cytokey.results import DEFAULT_KEY, RESULT_FORMAT, StepResult, is_cell, records_by_key, require_cells
from cytokey.spec.arguments import checks_options
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.serial import to_json
from cytokey.steps.compare import CompareStep
from cytokey.steps.compare.cells import TypedCells
from cytokey.steps.compare.design import Design
from cytokey.steps.compare.result import CompareResult, fingerprint
from cytokey.steps.compare.shares import compare_shares, compare_states
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.step import typing_meant, typing_steps


@checks_options
def compare(
    adata: AnnData | StrPath,
    condition: str,
    *,
    samples: str | None = None,
    pairs: str | None = None,
    covariates: str | Sequence[str] | None = None,
    reference: str | float | None = None,
    gene_sets: Source | None = None,
    groups: str | None = None,
    min_cells: int = 10,
    layer: str | None = None,
    assume_counts: bool = False,
    key: str = DEFAULT_KEY,
    step: str | None = None,
    threads: int | None = None,
) -> CompareResult:
    """Test which types, states and pathways differ between conditions, with the sample as the unit.

    Parameters
    ----------
    adata
        Typed data, or the .h5ad or .zarr that holds it. The counts are read only for `gene_sets`, block by block.
    condition
        The column of `obs` to compare by. One with three or more different numbers is a scale, such as age or dose.
    samples
        The column that names each cell's sample. Without it, or `pairs`, there are effects and no p-values.
    pairs
        The column that names the donor, or whatever else several samples have in common.
    covariates
        Columns to allow for, such as sex or age.
    reference
        The condition that the others are compared with. By default, one named like a control, or else the first.
    gene_sets
        The pathways to test in each type: a name, path, URL, dict or document.
    groups
        A column of `obs` with labels to compare in the place of a typing's types.
    min_cells
        A sample counts towards a type's genes if it has this many cells of the type.
    layer, assume_counts
        As in `run`. By default, the counts that the typing used.
    key, step
        The typing's `key_added`, and its step if there are several.
    threads
        The most threads to use.

    Returns
    -------
    The tables `shares`, `states`, `pathways`, `genes`, `samples` and `cells`, which print as a summary. Unless `adata`
    is a view, they are also stored in `uns["cytokey"]["steps"]["compare"]`, for plots and the report.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.run(ck.simulate(1200), "tissue").adata
    >>> adata.obs["mouse"], adata.obs["diet"] = list("abcd") * 300, ["lean", "lean", "fat", "fat"] * 300
    >>> found = ck.compare(adata, "diet", samples="mouse", reference="lean")
    >>> bool((found.shares["p_adjusted"] < 0.05).any())
    False
    """
    adata = open_result(adata)
    require_cells(adata)
    fields = {"samples": samples, "pairs": pairs, "covariates": covariates, "groups": groups, "of": step}
    for name, value in {"condition": condition, **fields}.items():
        if isinstance(value, pd.Series) or (name != "covariates" and not isinstance(value, str | None)):
            raise DataError(f"`{name}` names a column of obs. Store these values there, and pass its name.")
    given = {name: CompareStep.as_field(name, value) for name, value in fields.items() if value is not None}
    given |= {} if gene_sets is None else {"gene_sets": load(gene_sets, kind="gene_sets")}
    asked = CompareStep(do="compare", condition=condition, reference=reference, min_cells=min_cells, **given)
    pipeline, name = Pipeline(name=asked.do, steps={asked.do: asked}), asked.do

    typing = None if groups else TypingResult.find(adata, key, step)
    facts = _data_facts(typing or next(iter(StepResult.all(adata, key).values()), None))
    record = facts | {"format": RESULT_FORMAT, "version": __version__, "seed": pipeline.seed, "do": name, "prefix": key}
    record |= {"obs": [], "obsm": [], "uns": [], **pipeline_fields(to_json(pipeline))}
    record |= {option: value for option, value in {"layer": layer, "assume_counts": assume_counts}.items() if value}
    with use_threads(threads):
        record |= _comparison(adata, asked, typing, key, facts, layer=layer, assume_counts=assume_counts)
    earlier = records_by_key(adata).get(key, {})
    is_free = (earlier or key not in adata.uns) and earlier.get(name, record)["do"] == asked.do
    if is_free and not adata.is_view:
        adata.uns[key] = {**adata.uns.get(key, {}), "steps": {**earlier, name: record}}
    return CompareResult(adata, name, record)


def require_designs(pipeline: Pipeline, adata: AnnData, key: str) -> None:
    """Before any work, refuse a comparison that this data cannot have."""
    for step in pipeline.steps.values():
        if isinstance(step, CompareStep):
            if step.groups:
                TypedCells.of_labels(adata, step.groups)
            elif not typing_steps(pipeline.steps):
                TypingResult.find(adata, key, step.of)
            _design(adata, step)


def add_comparisons(written: Iterable[StepResult], pipeline: Pipeline, key: str) -> None:
    """Complete the compare steps among these. One that cannot be made is dropped, and the other results stay."""
    for found in written:
        if isinstance(step := pipeline.steps[found.name], CompareStep):
            records, of = found.adata.uns[key]["steps"], typing_meant(pipeline.steps, step.of) or step.of
            try:
                typing = None if step.groups else TypingResult.find(found.adata, key, of)
                records[found.name].update(_comparison(found.adata, step, typing, key, _data_facts(found)))
            except DataError as error:
                del records[found.name]
                warnings.warn(f"Step {found.name!r} was left out. {error}", stacklevel=3)


def _design(adata: AnnData, step: CompareStep, among: np.ndarray | bool = True) -> Design:
    return Design.of(adata.obs, step.condition, step.samples, step.pairs, step.covariates, step.reference, among)


def _data_facts(step: StepResult | None) -> dict[str, Any]:
    names = ("matrix", "layer", "assume_counts", "proteins", "gene_column")
    return {name: step.record[name] for name in names if name in step.record} if step else {}


def _comparison(
    adata: AnnData, step: CompareStep, typing: TypingResult | None, key: str, facts: dict[str, Any], **options: Any
) -> dict[str, Any]:
    """What a compare step's record has beyond any other's."""
    cells = TypedCells.of_typing(typing) if typing else TypedCells.of_labels(adata, str(step.groups))
    design = _design(adata, step, is_cell(adata, key) & (cells.kind >= 0))
    n_cells, states = cells.expected_cells(design.sample_of_cell), compare_states(cells, design)
    shares, caveats = compare_shares(n_cells, cells.types, states, design)
    tables = {
        "shares": shares,
        "states": states,
        "types": cells.types.table,
        "samples": design.table,
        "cells": pd.DataFrame(n_cells, design.names, [*cells.types.table.index, cells.types.root]),
    }
    of_genes, notes = _pathways(adata, step, cells, design, facts, options)
    prefix = typing.prefix if typing else ""
    return {
        "tables": tables | of_genes,
        "caveats": "\n".join([*design.caveats, *caveats, *notes]),
        "pairs": design.pair_column or "",
        "spill": cells.spill is not None,
        "typing": prefix,
        "fingerprint": fingerprint(adata, key, prefix, dict(step)),
    }


def _pathways(
    adata: AnnData, step: CompareStep, cells: TypedCells, design: Design, facts: dict[str, Any], options: dict[str, Any]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables of gene sets and genes, and caveats."""
    from cytokey.steps.compare.pathways import Collection, compare_pathways, no_pathways
    from cytokey.steps.compare.sums import Sums

    if step.collection is None:
        return no_pathways(), []
    data = Dataset.as_recorded(adata, facts, (), **options)
    data = replace(data, options=replace(data.options, spatial=False, keep_droplets=True))
    sets = Collection.of(step.collection, data.panel, data.genes)
    with data.reading():
        sums = Sums.of(data.study(), data.genes, cells, design.sample_of_cell)
    pathways, genes = compare_pathways(sums, sets, cells.types, design, step.min_cells)
    notes, enough = data.notes * (not facts), f"samples of {step.min_cells} cells (`min_cells`)"
    if pathways.empty:
        notes.append(f"No type has counts of enough genes of any set, in {enough} on both sides.")
    elif pathways["p"].isna().all() and design.terms.is_replicated.any():
        notes.append(f"Pathways have no p-values, since no type has enough replicates in {enough}.")
    return {"pathways": pathways, "genes": genes, "members": sets.table}, notes
