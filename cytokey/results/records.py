"""Finds a run's results in an AnnData, fresh or read back from a file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion

DEFAULT_KEY = "cytokey"
RESULT_FORMAT = 1


def joined_key(prefix: str, suffix: str) -> str:
    return f"{prefix}_{suffix}" if suffix else prefix


@dataclass(frozen=True)
class StepResult:
    """What one step wrote."""

    adata: AnnData
    name: str
    record: Mapping[str, Any]

    @property
    def prefix(self) -> str:
        return self.record["prefix"]

    @property
    def uns(self) -> Mapping[str, Any]:
        return self.adata.uns[self.prefix]

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return self.record["tables"]

    @cached_property
    def pipeline(self) -> dict[str, Any]:
        """The resolved pipeline that the step ran in, as JSON data."""
        return json.loads(self.record["pipeline"])

    @property
    def settings(self) -> dict[str, Any]:
        """The step's own part of `pipeline`."""
        return self.pipeline["steps"][self.name]

    @cached_property
    def missing_genes(self) -> frozenset[str]:
        """The genes of an applied model that this data lacks."""
        return frozenset(self.record.get("missing_genes", ()))

    @property
    def notes(self) -> list[str]:
        """What was done to get at the counts."""
        return str(self.record.get("notes", "")).splitlines()

    def obs(self, suffix: str = "") -> pd.Series:
        return self._entry("obs", suffix)

    def obsm(self, suffix: str) -> Any:
        return self._entry("obsm", suffix)

    def _entry(self, place: str, suffix: str) -> Any:
        name, container = joined_key(self.prefix, suffix), getattr(self.adata, place)
        if name not in container:
            raise DataError(f"{place}[{name!r}] of step {self.name!r} is missing. Run the step again.")
        return container[name]


def droplet_column(key: str) -> str:
    return joined_key(key, "droplet")


def is_cell(adata: AnnData, key: str) -> np.ndarray:
    """False for the empty droplets that the last run under `key` left out."""
    if key in records_by_key(adata) and (column := adata.uns[key].get("droplets")) in adata.obs:
        return ~adata.obs[column].to_numpy(bool)
    return np.ones(adata.n_obs, bool)


def without_droplets(adata: AnnData, key: str) -> AnnData:
    """What summaries and pictures are about."""
    kept = is_cell(adata, key) if isinstance(adata, AnnData) else None
    return adata if kept is None or kept.all() else adata[kept]


def require_cells(adata: AnnData) -> None:
    if not isinstance(adata, AnnData):
        raise DataError(f"Expected the AnnData that holds the results, not {type(adata).__name__}.")
    if not adata.n_obs:
        raise DataError("The data has no cells. Check the filter that made this subset.")


def records_by_key(adata: AnnData) -> dict[str, Mapping[str, Any]]:
    """The records of the steps, under each key that a run has used."""
    entries = {key: entry.get("steps") for key, entry in adata.uns.items() if isinstance(entry, Mapping)}
    return {
        key: records
        for key, records in entries.items()
        if isinstance(records, Mapping) and all(isinstance(each, Mapping) and "do" in each for each in records.values())
    }


def steps(adata: AnnData, do: str | None = None, *, key: str = DEFAULT_KEY) -> dict[str, StepResult]:
    """The steps that have been run under `key`, or those of them that did `do`."""
    records = records_by_key(adata).get(key, {})
    if any(record["format"] > RESULT_FORMAT for record in records.values()):
        raise DataError(f"The results under {key!r} are from a newer cytokey. Upgrade it, or run the steps again.")
    return {name: StepResult(adata, name, record) for name, record in records.items() if do in (None, record["do"])}


def require_steps(adata: AnnData, do: str | None = None, *, key: str = DEFAULT_KEY) -> dict[str, StepResult]:
    """`steps`, for a caller that needs at least one, and cells to show."""
    require_cells(adata)
    found = steps(adata, do, key=key)
    if not found:
        other = next((other for other in records_by_key(adata) if steps(adata, do, key=other)), None)
        remedy = "Run that step first." if do else "Run cytokey on it first."
        if other is not None:
            remedy = f"It has some under another: pass key={other!r} (--key on the command line)."
        raise DataError(f"The data has no {f'{do} ' if do else ''}results under {key!r}. {remedy}")
    return found


def find_step(adata: AnnData, do: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> StepResult:
    """The step of this kind: the one named, the only one, or else the one that ran by itself."""
    found = require_steps(adata, do, key=key)
    if step is not None:
        if step not in found:
            raise DataError(f"There is no {do} step {step!r}. {suggestion(step, found)}")
        return found[step]
    candidates = [result for result in found.values() if len(found) == 1 or result.prefix == key]
    if not candidates:
        raise DataError(f"There are several {do} steps. Name one with `step`: {', '.join(map(repr, found))}.")
    return candidates[0]
