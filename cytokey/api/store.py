"""Writes a run's results into an AnnData, under its prefix and nowhere else."""

import hashlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from cytokey import __version__
from cytokey.api.ownership import Record, prefixes_of, replaced_by
from cytokey.data.dataset import Dataset
from cytokey.engine.fitted import Outcome
from cytokey.errors import CytokeyError
from cytokey.results import RESULT_FORMAT, joined_key
from cytokey.results.colours import category_colours, type_colours
from cytokey.results.records import droplet_column, records_by_key
from cytokey.results.typing import stored_colours
from cytokey.spec.pipeline import Pipeline

Colours = dict[str, dict[str, str]]
"""By column of `obs`, and then by category."""


def store(data: Dataset, key: str, pipeline: Pipeline, text: str, outcomes: dict[str, Outcome], **facts: Any) -> None:
    """Write each step's outcome and its record, in place of that step's earlier results. `text` is the pipeline's."""
    adata = data.adata
    shared = {"format": RESULT_FORMAT, "version": __version__, **pipeline_fields(text), "seed": pipeline.seed}
    shared |= data.facts | facts
    records: dict[str, dict[str, Any]] = {
        name: shared
        | {
            "do": pipeline.steps[name].do,
            "prefix": prefix,
            "obs": [joined_key(prefix, suffix) for suffix in outcomes[name].obs],
            "obsm": [joined_key(prefix, suffix) for suffix in outcomes[name].obsm],
            "uns": list(outcomes[name].uns),
            "tables": outcomes[name].tables,
        }
        for name, prefix in prefixes_of(key, pipeline).items()
    }
    replaced = replaced_by(adata, key, records)
    kept = {name: old for name, old in records_by_key(adata).get(key, {}).items() if name not in replaced}
    droplets = droplet_column(key)
    if data.is_droplet.any() and droplets in adata.obs and adata.obs[droplets].dtype != bool:
        raise CytokeyError(f"The run would overwrite obs[{droplets!r}]. Rename that, or choose another key_added.")

    # On a view, anndata makes the copy that writing needs, and that is what the caller asked for.
    with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
        adata.uns[key] = {**adata.uns.get(key, {}), "steps": kept | records}
    chosen: Colours = {}
    for record in replaced.values():
        chosen |= take_colours(adata, record)
        _erase(adata, record)
    for name, record in records.items():
        _write(adata, record["prefix"], outcomes[name], chosen)
    if adata.uns[key].pop("droplets", None) and droplets in adata.obs:
        del adata.obs[droplets]
    if data.is_droplet.any():
        adata.obs[droplets], adata.uns[key]["droplets"] = data.is_droplet, droplets


def pipeline_fields(text: str) -> dict[str, str]:
    """What a step's record says of the pipeline with this JSON text."""
    return {"pipeline": text, "hash": hashlib.sha256(text.encode()).hexdigest()}


def take_colours(adata: AnnData, record: Record) -> Colours:
    """Remove the colours of a step's columns, and return those that the user had chosen."""
    of_types, chosen = _type_colours(adata.uns.get(record["prefix"], {})), {}
    for column in record["obs"]:
        if column in adata.obs and (stored := stored_colours(adata, column)):
            ours = category_colours(stored, of_types)
            chosen[column] = {name: it for (name, it), own in zip(stored.items(), ours, strict=True) if it != own}
            del adata.uns[f"{column}_colors"]
        elif column not in adata.obs:
            adata.uns.pop(f"{column}_colors", None)
    return chosen


def write_obs(adata: AnnData, prefix: str, columns: Mapping[str, Any], chosen: Colours) -> None:
    """Write columns by suffix, and the colours of their categories where scanpy looks, unless a palette is there."""
    of_types = _type_colours(adata.uns.get(prefix, {}))
    for suffix, values in columns.items():
        adata.obs[column := joined_key(prefix, suffix)] = values
        if isinstance(values, pd.Categorical) and len(values.categories):
            colours = map(chosen.get(column, {}).get, values.categories, category_colours(values.categories, of_types))
            adata.uns.setdefault(f"{column}_colors", np.array(list(colours), object))


def _type_colours(entry: Mapping[str, Any]) -> dict[str, str] | None:
    return type_colours(entry["types"]["parent"].to_dict()) if "types" in entry else None


def _write(adata: AnnData, prefix: str, outcome: Outcome, chosen: Colours) -> None:
    if outcome.uns:
        adata.uns[prefix] = {**adata.uns.get(prefix, {}), **outcome.uns}
    write_obs(adata, prefix, outcome.obs, chosen)
    for suffix, (matrix, columns) in outcome.obsm.items():
        adata.obsm[joined_key(prefix, suffix)] = (
            matrix
            if columns is None
            else pd.DataFrame(matrix, index=adata.obs_names, columns=pd.Index(columns, dtype=object), copy=False)
        )


def _erase(adata: AnnData, record: Record) -> None:
    for column in record["obs"]:
        if column in adata.obs:
            del adata.obs[column]
    for name in record["obsm"]:
        adata.obsm.pop(name, None)
    rest = {
        name: value for name, value in adata.uns.pop(record["prefix"], {}).items() if name not in list(record["uns"])
    }
    if rest:
        adata.uns[record["prefix"]] = rest
