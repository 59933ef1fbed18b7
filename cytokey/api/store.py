"""Writes a run's results into an AnnData, under its prefix and nowhere else."""

import hashlib
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from cytokey import __version__
from cytokey.engine.fitted import Outcome
from cytokey.errors import CytokeyError
from cytokey.results import DEFAULT_KEY, RESULT_FORMAT, joined_key
from cytokey.results.colours import category_colours, type_colours
from cytokey.spec.patterns import ID
from cytokey.spec.pipeline import Pipeline


def require_free_key(adata: AnnData, key: str) -> None:
    """Refuse a prefix that cannot be saved, or that names something of the user's."""
    if not isinstance(key, str) or not re.fullmatch(ID, key):
        raise CytokeyError(f"key_added={key!r} cannot be saved in an h5ad file. Use letters, digits and underscores.")
    is_ours = isinstance(entry := adata.uns.get(key), Mapping) and "steps" in entry
    if not is_ours and (key in adata.uns or (key != DEFAULT_KEY and key in adata.obs)):
        raise CytokeyError(f"The data already has {key!r}, and cytokey did not write it. Choose another key_added.")


def store(
    adata: AnnData, key: str, pipeline: Pipeline, text: str, outcomes: dict[str, Outcome], facts: dict[str, Any]
) -> None:
    """Write each step's outcome and its record, in place of that step's earlier results. `text` is the pipeline's."""
    shared = {
        "format": RESULT_FORMAT,
        "version": __version__,
        "pipeline": text,
        "hash": hashlib.sha256(text.encode()).hexdigest(),
        "seed": pipeline.seed,
        **facts,
    }
    records = {}
    for name, outcome in outcomes.items():
        prefix = key if len(outcomes) == 1 else joined_key(key, name)
        records[name] = shared | {
            "do": pipeline.steps[name].do,
            "prefix": prefix,
            "obs": [joined_key(prefix, suffix) for suffix in outcome.obs],
            "obsm": [joined_key(prefix, suffix) for suffix in outcome.obsm],
            "uns": list(outcome.uns),
            "tables": outcome.tables,
        }
    earlier = dict(adata.uns.get(key, {}).get("steps", {}))
    roles = {(record["prefix"], record["do"]) for record in records.values()}
    replaced = {name: old for name, old in earlier.items() if name in records or (old["prefix"], old["do"]) in roles}
    kept = {name: old for name, old in earlier.items() if name not in replaced}
    _require_no_loss(adata, key, records, replaced, kept)

    # On a view, anndata makes the copy that writing needs, and that is what the caller asked for.
    with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
        adata.uns[key] = {**adata.uns.get(key, {}), "steps": kept | records}
    for record in replaced.values():
        _erase(adata, record)
    for record, outcome in zip(records.values(), outcomes.values(), strict=True):
        for column, values in zip(record["obs"], outcome.obs.values(), strict=True):
            adata.obs[column] = values
        for name, (matrix, columns) in zip(record["obsm"], outcome.obsm.values(), strict=True):
            adata.obsm[name] = (
                matrix
                if columns is None
                else pd.DataFrame(matrix, index=adata.obs_names, columns=pd.Index(columns, dtype=object), copy=False)
            )
        if outcome.uns:
            adata.uns[record["prefix"]] = {**adata.uns.get(record["prefix"], {}), **outcome.uns}
        _store_colours(adata, record["obs"], outcome)


def _store_colours(adata: AnnData, columns: list[str], outcome: Outcome) -> None:
    """One colour for each category, where scanpy looks for them."""
    of_types = type_colours(outcome.uns["types"]["parent"].to_dict()) if "types" in outcome.uns else None
    for column, values in zip(columns, outcome.obs.values(), strict=True):
        if isinstance(values, pd.Categorical) and len(values.categories):
            adata.uns[f"{column}_colors"] = np.array(category_colours(values.categories, of_types), object)


def _require_no_loss(
    adata: AnnData, key: str, records: dict[str, Any], replaced: dict[str, Any], kept: dict[str, Any]
) -> None:
    for place in ("obs", "obsm"):
        ours = {name for record in replaced.values() for name in record[place]}
        taken = {name for record in kept.values() for name in record[place]}
        # The default prefix is ours even without a record, which concatenating data sets drops.
        if key != DEFAULT_KEY:
            taken |= set(getattr(adata, place)) - ours
        for step, record in records.items():
            if clashes := taken.intersection(record[place]):
                raise CytokeyError(
                    f"Step {step!r} would overwrite {place}[{min(clashes)!r}], which is not its own. "
                    "Choose another key_added, or rename the step."
                )
            taken.update(record[place])


def _erase(adata: AnnData, record: Mapping[str, Any]) -> None:
    for column in record["obs"]:
        if column in adata.obs:
            del adata.obs[column]
        adata.uns.pop(f"{column}_colors", None)
    for name in record["obsm"]:
        adata.obsm.pop(name, None)
    rest = {
        name: value for name, value in adata.uns.pop(record["prefix"], {}).items() if name not in list(record["uns"])
    }
    if rest:
        adata.uns[record["prefix"]] = rest
