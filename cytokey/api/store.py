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
from cytokey.results import DEFAULT_KEY, RESULT_FORMAT, joined_key, steps
from cytokey.results.colours import category_colours, type_colours
from cytokey.results.records import records_by_key
from cytokey.spec.patterns import ID
from cytokey.spec.pipeline import Pipeline


def require_free_key(adata: AnnData, key: str, pipeline: Pipeline) -> None:
    """Before any work, refuse a prefix that cannot be saved, or that names something which is not this run's."""
    if not isinstance(key, str) or not re.fullmatch(ID, key):
        raise CytokeyError(f"key_added={key!r} cannot be saved in an h5ad file. Use letters, digits and underscores.")
    if key not in records_by_key(adata) and (key in adata.uns or (key != DEFAULT_KEY and key in adata.obs)):
        raise CytokeyError(f"The data already has {key!r}, and cytokey did not write it. Choose another key_added.")
    for name, earlier in steps(adata, key=key).items():
        if name in pipeline.steps and (do := pipeline.steps[name].do) != earlier.record["do"]:
            raise CytokeyError(
                f"The data has results of a {earlier.record['do']} step named {name!r} under {key!r}. "
                f"Rename this {do} step, or choose another key_added."
            )


def store(
    adata: AnnData, key: str, pipeline: Pipeline, text: str, outcomes: dict[str, Outcome], facts: dict[str, Any]
) -> None:
    """Write each step's outcome and its record, in place of that step's earlier results. `text` is the pipeline's."""
    shared = {
        "format": RESULT_FORMAT,
        "version": __version__,
        **pipeline_fields(text),
        "seed": pipeline.seed,
        **facts,
    }
    records: dict[str, dict[str, Any]] = {}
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
    earlier = records_by_key(adata).get(key, {})
    roles = {(record["prefix"], record["do"]) for record in records.values()}
    replaced = {name: old for name, old in earlier.items() if name in records or (old["prefix"], old["do"]) in roles}
    kept = {name: old for name, old in earlier.items() if name not in replaced}
    _require_no_loss(adata, key, records, replaced)

    # On a view, anndata makes the copy that writing needs, and that is what the caller asked for.
    with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
        adata.uns[key] = {**adata.uns.get(key, {}), "steps": kept | records}
    for record in replaced.values():
        _erase(adata, record)
    if key == DEFAULT_KEY:
        _erase_orphaned_depths(adata, records)
    for record, outcome in zip(records.values(), outcomes.values(), strict=True):
        _write(adata, record["prefix"], outcome)


def pipeline_fields(text: str) -> dict[str, str]:
    """What a step's record says of the pipeline with this JSON text."""
    return {"pipeline": text, "hash": hashlib.sha256(text.encode()).hexdigest()}


def write_obs(adata: AnnData, prefix: str, columns: Mapping[str, Any], of_types: Mapping[str, str] | None) -> None:
    """Write columns by suffix, and the colours of their categories. `of_types` has those of the step's types."""
    for suffix, values in columns.items():
        adata.obs[column := joined_key(prefix, suffix)] = values
        if isinstance(values, pd.Categorical) and len(values.categories):
            # This is where scanpy looks for them.
            adata.uns[f"{column}_colors"] = np.array(category_colours(values.categories, of_types), object)


def _write(adata: AnnData, prefix: str, outcome: Outcome) -> None:
    of_types = type_colours(outcome.uns["types"]["parent"].to_dict()) if "types" in outcome.uns else None
    write_obs(adata, prefix, outcome.obs, of_types)
    for suffix, (matrix, columns) in outcome.obsm.items():
        adata.obsm[joined_key(prefix, suffix)] = (
            matrix
            if columns is None
            else pd.DataFrame(matrix, index=adata.obs_names, columns=pd.Index(columns, dtype=object), copy=False)
        )
    if outcome.uns:
        adata.uns[prefix] = {**adata.uns.get(prefix, {}), **outcome.uns}


def _require_no_loss(adata: AnnData, key: str, records: dict[str, Any], replaced: dict[str, Any]) -> None:
    for place in ("obs", "obsm"):
        ours = {name for record in replaced.values() for name in record[place]}
        # The default prefix is ours even without a record, which concatenating data sets drops.
        taken = _recorded(adata, place) | (set() if key == DEFAULT_KEY else set(getattr(adata, place)))
        taken -= ours
        for step, record in records.items():
            if clashes := taken.intersection(record[place]):
                raise CytokeyError(
                    f"Step {step!r} would overwrite {place}[{min(clashes)!r}], which is not its own. "
                    "Choose another key_added, or rename the step."
                )
            taken.update(record[place])


def _recorded(adata: AnnData, place: str) -> set[str]:
    """What the steps under all keys have written to `obs` or `obsm`."""
    return {name for records in records_by_key(adata).values() for record in records.values() for name in record[place]}


def _erase_orphaned_depths(adata: AnnData, records: dict[str, Any]) -> None:
    """A deeper typing whose record is lost would leave calls that look like those of the new one."""
    prefixes = {record["prefix"] for record in records.values() if record["do"] == "typing"}
    for column in set(adata.obs.columns) - _recorded(adata, "obs"):
        if (depth := re.fullmatch(r"(.+)_depth\d+", str(column))) and depth[1] in prefixes:
            del adata.obs[column]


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
