"""What a run may replace in an AnnData: only what a run wrote."""

import re
from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import pandas as pd
from anndata import AnnData

from cytokey.errors import CytokeyError
from cytokey.results import joined_key, steps
from cytokey.results.records import records_by_key
from cytokey.spec.base import UNKNOWN
from cytokey.spec.patterns import ID
from cytokey.spec.pipeline import Pipeline

Record = Mapping[str, Any]
PLACES = ("obs", "obsm")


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
        do = pipeline.steps[name].do
        foreseen[name] = {"do": do, "prefix": prefix, "obs": [prefix] * (do == "typing"), "obsm": [], "uns": []}
    replaced_by(adata, key, foreseen)


def replaced_by(adata: AnnData, key: str, records: Mapping[str, Record]) -> dict[str, Record]:
    """The earlier results that these new ones take the place of, by step. Refuses to overwrite anything else."""
    roles = {(record["prefix"], record["do"]) for record in records.values()}
    earlier = records_by_key(adata).get(key, {})
    replaced = {name: old for name, old in earlier.items() if name in records or (old["prefix"], old["do"]) in roles}
    unrecorded = roles - {
        (old["prefix"], old["do"]) for olds in records_by_key(adata).values() for old in olds.values()
    }
    replaced |= {f"/{prefix}/{do}": _leftovers(adata, prefix, do) for prefix, do in unrecorded}
    for old in replaced.values():
        require_unedited(adata, old)
    for place in PLACES:
        taken = set(getattr(adata, place)) | _recorded(adata, place)
        taken -= {name for old in replaced.values() for name in old[place]}
        for step, record in records.items():
            if clashes := taken.intersection(record[place]):
                raise _not_its_own(step, f"{place}[{min(clashes)!r}]")
            taken.update(record[place])
    for step, record in records.items():
        entry = adata.uns.get(prefix := record["prefix"], {})
        ours = {name for old in replaced.values() if old["prefix"] == prefix for name in old["uns"]}
        if not isinstance(entry, Mapping) or set(record["uns"]).intersection(entry) - ours:
            raise _not_its_own(step, f"uns[{prefix!r}]")
    return replaced


def require_unedited(adata: AnnData, record: Record) -> None:
    """Calls that were renamed or corrected by hand are the user's. A run's equal its deepest column of depths."""
    prefix, columns = record["prefix"], [name for name in record["obs"] if name in adata.obs]
    depths = _depth_columns(adata, prefix)
    if "hash" in record and prefix in columns and (depths := [name for name in depths if name in columns]):
        is_complete = joined_key(prefix, f"depth{len(depths) + 1}") not in list(record["obs"])
        calls, deepest = (adata.obs[name].astype("category") for name in (prefix, depths[-1]))
        if is_complete and (calls.cat.set_categories(deepest.cat.categories).cat.codes != deepest.cat.codes).any():
            raise CytokeyError(
                f"obs[{prefix!r}] was changed after the run that wrote it, and would be overwritten. "
                "Rename that column to keep it, or delete it."
            )


def _leftovers(adata: AnnData, prefix: str, do: str) -> Record:
    """Results whose record is lost, as by joining data sets. They are known by the company that they keep."""

    def present(place: str, *suffixes: str) -> list[str]:
        return [name for suffix in suffixes if (name := joined_key(prefix, suffix)) in getattr(adata, place)]

    obs: list[str] = []
    obsm: list[str] = []
    if do == "typing" and len(present("obs", "best", "probability")) == 2:
        depths = _depth_columns(adata, prefix)
        names = {UNKNOWN}.union(*(adata.obs[name].unique() for name in (*depths, *present("obs", "best"))))
        obs = [*depths, *present("obs", "best", "probability", "mixed", "unknown_group")]
        obs += [name for name in present("obs", "") if names.issuperset(adata.obs[name].dropna().unique())]
        obsm = present("obsm", "probabilities", "metagenes")
    elif do == "annotate" and len(present("obs", "annotation", "cluster")) == 2:
        obs = present("obs", "annotation", "cluster")
    elif do == "modes" and _holds_modes(adata.obsm.get(joined_key(prefix, "modes"))):
        obs, obsm = present("obs", "modes_cluster"), present("obsm", "modes", "modes_scored", "modes_umap")
    obs, obsm = (sorted(set(names) - _recorded(adata, place)) for names, place in zip((obs, obsm), PLACES, strict=True))
    return {"prefix": prefix, "do": do, "obs": obs, "obsm": obsm, "uns": []}


def _holds_modes(table: object) -> bool:
    return isinstance(table, pd.DataFrame) and all(re.search(r"_mode\d+$", str(name)) for name in table.columns)


def _depth_columns(adata: AnnData, prefix: str) -> list[str]:
    return list(takewhile(adata.obs.columns.__contains__, (joined_key(prefix, f"depth{n}") for n in count(1))))


def _recorded(adata: AnnData, place: str) -> set[str]:
    """What the steps under all keys have written to `obs` or `obsm`."""
    return {name for records in records_by_key(adata).values() for record in records.values() for name in record[place]}


def _not_its_own(step: str, entry: str) -> CytokeyError:
    return CytokeyError(
        f"Step {step!r} would overwrite {entry}, which is not its own. Rename that, or choose another key_added."
    )
