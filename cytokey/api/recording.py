"""Writes a run's results into an AnnData: under its prefix, and in the place of nothing but what a run wrote."""

import hashlib
import re
import warnings
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from cytokey import __version__
from cytokey.api.neighbours import drop_enrichment
from cytokey.data import Dataset
from cytokey.engine.model import Model, Output, Score
from cytokey.engine.op import Op
from cytokey.errors import CytokeyError
from cytokey.results import (
    RESULT_FORMAT,
    StepResult,
    droplet_column,
    joined_key,
    records_by_key,
    result_of,
    result_type,
    steps,
    summary,
)
from cytokey.results.colours import category_colours, stored_colours
from cytokey.spec.limits import ID
from cytokey.spec.pipeline import Pipeline

Colours = dict[str, dict[str, str]]
"""By column of `obs`, and then by category."""

Record = Mapping[str, Any]
PLACES = ("obs", "obsm")


@dataclass(frozen=True, repr=False)
class Result:
    """What a run returns. Print it for a summary.

    Attributes
    ----------
    model
        What was fitted, to save or to pass to `apply`.
    adata
        The AnnData that now holds the results.
    key
        Their prefix.
    """

    model: Model
    adata: AnnData
    key: str

    @property
    def steps(self) -> dict[str, StepResult]:
        """This run's steps by name. Each has its `tables`, `obs(suffix)` and `obsm(suffix)`."""
        stored = steps(self.adata, key=self.key)
        return {name: stored[name] for name in self.model.outputs if name in stored}

    def __repr__(self) -> str:
        return f"<cytokey result: {', '.join(self.steps)} on {self.adata.n_obs:,} cells>"

    def __str__(self) -> str:
        return summary.as_text(self.steps.values(), self.key)

    def _repr_html_(self) -> str:
        return summary.as_html(self.steps.values(), self.key)


def store(
    data: Dataset, key: str, pipeline: Pipeline, model: Model, values: Mapping[Op, np.ndarray], **facts: Any
) -> Result:
    """Write what each step gives, and its record, in place of that step's earlier results."""
    adata = data.adata
    shared = {"format": RESULT_FORMAT, "version": __version__, **pipeline_fields(model.pipeline), "seed": pipeline.seed}
    shared |= data.facts | {"n_barcodes": adata.n_obs} | facts
    records: dict[str, dict[str, Any]] = {}
    for name, prefix in prefixes_of(key, pipeline).items():
        output = model.outputs[name]
        obsm = [suffix for suffix, score in output.obsm.items() if not (score.unless_all and values[score.op].all())]
        records[name] = shared | {
            "do": pipeline.steps[name].do,
            "prefix": prefix,
            "obs": [joined_key(prefix, suffix) for suffix in output.obs],
            "obsm": [joined_key(prefix, suffix) for suffix in obsm],
            "uns": list(output.uns),
            "tables": deepcopy(output.tables),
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
    for old in replaced.values():
        chosen |= take_colours(old, old.record["obs"])
        _erase(adata, old.record)
    for name, record in records.items():
        _write(result_of(adata, name, record), model.outputs[name], values, chosen)
    for name, record in records.items():
        result_of(adata, name, record).relate()
    if adata.uns[key].pop("droplets", None) and droplets in adata.obs:
        del adata.obs[droplets]
    if data.is_droplet.any():
        adata.obs[droplets], adata.uns[key]["droplets"] = data.is_droplet, droplets
    return Result(model, adata, key)


def pipeline_fields(text: str) -> dict[str, str]:
    """What a step's record says of the pipeline with this JSON text."""
    return {"pipeline": text, "hash": hashlib.sha256(text.encode()).hexdigest()}


def take_colours(step: StepResult, columns: Iterable[str]) -> Colours:
    """Remove the colours of a step's columns, and return those that the user had chosen."""
    adata, chosen = step.adata, {}
    for column in columns:
        if column in adata.obs and (stored := stored_colours(adata, column)):
            ours = category_colours(stored, step.palette())
            chosen[column] = {name: it for (name, it), own in zip(stored.items(), ours, strict=True) if it != own}
            del adata.uns[f"{column}_colors"]
        elif column not in adata.obs:
            adata.uns.pop(f"{column}_colors", None)
    return chosen


def write_obs(step: StepResult, scores: Mapping[str, Score], values: Mapping[Op, np.ndarray], chosen: Colours) -> None:
    """Write columns by suffix, and the colours of their categories where scanpy looks, unless a palette is there."""
    adata, palette = step.adata, step.palette()
    for suffix, score in scores.items():
        adata.obs[column := joined_key(step.prefix, suffix)] = written = score.as_column(values[score.op])
        drop_enrichment(adata, column)
        if isinstance(written, pd.Categorical) and len(names := written.categories):
            colours = map(chosen.get(column, {}).get, names, category_colours(names, palette))
            adata.uns.setdefault(f"{column}_colors", np.array(list(colours), object))
    step.count_cells()


def prefixes_of(key: str, pipeline: Pipeline) -> dict[str, str]:
    """By step."""
    return {name: key if len(pipeline.steps) == 1 else joined_key(key, name) for name in pipeline.steps}


def require_free_key(adata: AnnData, key: str, pipeline: Pipeline) -> None:
    """Before any work, refuse a prefix that cannot be saved, or that names something which is not this run's."""
    if not isinstance(key, str) or not re.fullmatch(ID, key):
        raise CytokeyError(f"key_added={key!r} cannot be saved in an h5ad file. Use letters, digits and underscores.")
    if key not in records_by_key(adata) and key in adata.uns:
        raise CytokeyError(f"The data already has {key!r}, and cytokey did not write it. Choose another key_added.")
    for name, earlier in steps(adata, key=key).items():
        if name in pipeline.steps and (do := pipeline.steps[name].do) != earlier.record["do"]:
            raise CytokeyError(
                f"The data has results of a {earlier.record['do']} step named {name!r} under {key!r}. "
                f"Rename this {do} step, or choose another key_added."
            )
    foreseen = {}
    for name, prefix in prefixes_of(key, pipeline).items():
        suffix = result_type(do := pipeline.steps[name].do).calls_suffix
        obs = [] if suffix is None else [joined_key(prefix, suffix)]
        foreseen[name] = {"do": do, "prefix": prefix, "obs": obs, "obsm": [], "uns": []}
    replaced_by(adata, key, foreseen)


def replaced_by(adata: AnnData, key: str, records: Mapping[str, Record]) -> dict[str, StepResult]:
    """The earlier results that these new ones take the place of, by step. Refuses to overwrite anything else."""
    roles = {(record["prefix"], record["do"]) for record in records.values()}
    earlier = steps(adata, key=key).items()
    replaced = {name: old for name, old in earlier if name in records or (old.prefix, old.record["do"]) in roles}
    for old in replaced.values():
        old.require_unedited()
    recorded = {(old["prefix"], old["do"]) for olds in records_by_key(adata).values() for old in olds.values()}
    replaced |= {f"/{prefix}/{do}": _leftovers(adata, prefix, do) for prefix, do in roles - recorded}
    for place in PLACES:
        taken = set(getattr(adata, place)) | _recorded(adata, place)
        taken -= {name for old in replaced.values() for name in old.record[place]}
        for step, record in records.items():
            if clashes := taken.intersection(record[place]):
                raise _not_its_own(step, f"{place}[{min(clashes)!r}]")
            taken.update(record[place])
    for step, record in records.items():
        entry = adata.uns.get(prefix := record["prefix"], {})
        ours = {name for old in replaced.values() if old.prefix == prefix for name in old.record["uns"]}
        if not isinstance(entry, Mapping) or set(record["uns"]).intersection(entry) - ours:
            raise _not_its_own(step, f"uns[{prefix!r}]")
    return replaced


def _write(step: StepResult, output: Output, values: Mapping[Op, np.ndarray], chosen: Colours) -> None:
    adata = step.adata
    if output.uns:
        adata.uns[step.prefix] = {**adata.uns.get(step.prefix, {}), **deepcopy(output.uns)}
    for suffix, score in output.obsm.items():
        if (name := joined_key(step.prefix, suffix)) in step.record["obsm"]:
            table = values[score.op]
            if score.names is not None:
                table = pd.DataFrame(table, adata.obs_names, pd.Index(score.names, dtype=object), copy=False)
            adata.obsm[name] = table
    write_obs(step, output.obs, values, chosen)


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


def _leftovers(adata: AnnData, prefix: str, do: str) -> StepResult:
    """Results whose record is lost, as by joining data sets."""
    suffixes, record = result_type(do).leftovers(adata, prefix), {"prefix": prefix, "do": do, "uns": []}
    for place in PLACES:
        names = {joined_key(prefix, suffix) for suffix in suffixes.get(place, ())}
        record[place] = sorted(names.intersection(getattr(adata, place)) - _recorded(adata, place))
    return result_of(adata, "", record)


def _recorded(adata: AnnData, place: str) -> set[str]:
    """What the steps under all keys have written to `obs` or `obsm`."""
    return {name for records in records_by_key(adata).values() for record in records.values() for name in record[place]}


def _not_its_own(step: str, entry: str) -> CytokeyError:
    return CytokeyError(
        f"Step {step!r} would overwrite {entry}, which is not its own. Rename that, or choose another key_added."
    )
