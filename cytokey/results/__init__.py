"""Reads what a run stored in an AnnData, fresh or read back from a file. Nothing here needs the counts."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.spec.pipeline import kind_named
from cytokey.spec.states import NICHE_MARK, types_and_states

DEFAULT_KEY = "cytokey"
RESULT_FORMAT = 1

OUTSIDE = "not looked at"
"""What summaries call the cells outside a step's `start`."""

SHARED_PARAMETERS = {
    "adata": "The data that holds the results. It is not changed.",
    "layer": "The layer that holds the counts. By default, what the run used.",
    "key": "The run's `key_added`.",
    "step": "The step's name, if there are several of its kind.",
}
"""What the docstrings of tables and plots have in common."""

Tally = Mapping[Any, Any]
"""Numbers of cells, or sums over cells, which add up over the parts of a study."""


def joined_key(prefix: str, suffix: str) -> str:
    return f"{prefix}_{suffix}" if suffix else prefix


@dataclass(frozen=True)
class SummaryLine:
    name: str
    numbers: tuple[str, ...] = ()
    remark: str = ""
    indent: int = 0
    colour: str = ""


@dataclass(frozen=True)
class Section:
    heading: str
    rows: list[SummaryLine]


@dataclass(frozen=True)
class Concern:
    """A check that was made, and what it found. Each item is a name and, unless empty, a detail."""

    title: str
    advice: str
    items: list[tuple[str, str]]

    about: Literal["types", "states", "modes", "cells", ""] = ""
    """What the items name, so that a report can lead to it."""

    cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For items about cells: their positions, unless they are among the step's `flagged`."""

    is_expected: bool = False
    """Whether it follows from the panel or the hierarchy, and is no surprise."""


def surprises_first(concerns: Iterable[Concern]) -> list[Concern]:
    """Those that found something."""
    return sorted((concern for concern in concerns if concern.items), key=lambda concern: concern.is_expected)


class _Stored(dict[str, Any]):
    """A step's entries in `uns`, of which joining data sets keeps only some."""

    def __missing__(self, name: str) -> Any:
        raise DataError(
            f"The results have lost their {name!r}, as happens when data sets are joined. Run the step again."
        )


@dataclass(frozen=True)
class StepResult:
    """What one step wrote. A kind of step subclasses this to describe its own."""

    do: ClassVar[str | None] = None

    rank: ClassVar[int] = 1
    """Results of a lower rank are shown first."""

    calls_suffix: ClassVar[str | None] = None
    """That of its column of cell types, if it has one."""

    scores_suffix: ClassVar[str | None] = None
    """That of its table in `obsm` whose columns can colour a plot, if it has one."""

    has_signed_scores: ClassVar[bool] = False
    """Whether those lie around 0, instead of from 0 to 1."""

    unexported: ClassVar[tuple[str, ...]] = ()
    """The suffixes of its tables in `obsm` that neither a table of cells nor its `tallies` need."""

    adata: AnnData
    name: str
    record: Mapping[str, Any]

    totals: Mapping[str, Tally] | None = None
    """Where `adata` is a sample of a study that was never in memory: the `tallies` of all its cells."""

    @property
    def prefix(self) -> str:
        return self.record["prefix"]

    @property
    def uns(self) -> Mapping[str, Any]:
        return _Stored(self.adata.uns.get(self.prefix, {}))

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return _Stored(self.record.get("tables", {}))

    @cached_property
    def pipeline(self) -> dict[str, Any]:
        """The resolved pipeline that the step ran in, as JSON data."""
        return json.loads(_Stored(self.record)["pipeline"])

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

    @classmethod
    def all(cls, adata: AnnData, key: str = DEFAULT_KEY) -> dict[str, Self]:
        """The steps of this kind that have been run under `key`, by name."""
        return {name: step for name, step in steps(adata, key=key).items() if isinstance(step, cls)}

    @classmethod
    def require(cls, adata: AnnData, key: str) -> dict[str, Self]:
        """`all`, for a caller that needs at least one, and cells to show."""
        require_cells(adata)
        if not (found := cls.all(adata, key)):
            other = next((other for other in records_by_key(adata) if cls.all(adata, other)), None)
            remedy = "Run that step first." if cls.do else "Run cytokey on it first."
            if other is not None:
                remedy = f"It has some under another: pass key={other!r} (--key on the command line)."
            raise DataError(f"The data has no {f'{cls.do} ' if cls.do else ''}results under {key!r}. {remedy}")
        return found

    @classmethod
    def find(cls, adata: AnnData, key: str = DEFAULT_KEY, step: str | None = None) -> Self:
        """The step of this kind: the one named, the only one, or else the one that ran by itself."""
        found = cls.require(adata, key)
        if step is not None:
            if step not in found:
                raise DataError(f"There is no {cls.do} step {step!r}. {suggestion(step, found)}")
            return found[step]
        candidates = [result for result in found.values() if len(found) == 1 or result.prefix == key]
        if not candidates:
            raise DataError(f"There are several {cls.do} steps. Name one with `step`: {', '.join(map(repr, found))}.")
        return candidates[0]

    @classmethod
    def that_wrote(cls, adata: AnnData, key: str, column: str | None) -> Self | None:
        """The step of this kind that a column of `obs` comes from."""
        return next((step for step in cls.all(adata, key).values() if column in list(step.record["obs"])), None)

    @classmethod
    def leftovers(cls, adata: AnnData, prefix: str) -> dict[str, list[str]]:
        """By place, the suffixes of what such a step left whose record is lost, as by joining data sets."""
        return {}

    def require_unedited(self) -> None:
        """Refuse to be replaced, if the user has made something of their own of it."""

    def count_cells(self) -> None:
        """Bring the numbers of cells in its tables up to date. It is called once the step has been written."""

    def relate(self) -> None:
        """Add to its tables what other steps' results say of its own. It is called once all of a run's are written."""

    def tallies(self) -> dict[str, Callable[[], Tally]]:
        """By name, how to count what its summary says of all cells."""
        return {"cells": lambda: {"all": self.adata.n_obs}}

    def total(self, name: str) -> Tally:
        """One of its `tallies`, over all cells."""
        return self.tallies()[name]() if self.totals is None else self.totals[name]

    @property
    def n_cells(self) -> int:
        return int(self.total("cells")["all"])

    @property
    def cells_at_hand(self) -> str:
        """What to call those of `adata`, after a number that is no tally."""
        return "sampled cells" if self.n_cells > self.adata.n_obs else "cells"

    def summary(self) -> Section:
        """What was found, in a few lines."""
        written = [f"{place}[{name!r}]" for place in ("obs", "obsm") for name in self.record[place]]
        return Section(f"{self.name}: in {', '.join(written) or 'its tables'}", [])

    def concerns(self, key: str) -> list[Concern]:
        """What to look into before believing it, the gravest first: one for each check that was made."""
        return []

    def flagged(self) -> dict[str, np.ndarray]:
        """By name, the positions of cells that it singled out, whatever their calls."""
        return {}

    def methods(self) -> str:
        """Its sentences in a paper's methods."""
        return f"The step {self.name!r} did {self.record['do']}."

    def exported(self) -> pd.DataFrame | None:
        """The columns that a table of cells gets, beyond those in `obs`."""
        return None

    def further_columns(self) -> dict[str, pd.Series]:
        """Those that come last there, under their full names."""
        return {}

    def palette(self) -> dict[str, str] | None:
        """The colours of its categories, if it has its own."""
        return None

    @property
    def score_names(self) -> list[str]:
        return list(self.obsm(self.scores_suffix)) if self.scores_suffix else []

    def score(self, name: str) -> tuple[np.ndarray, str, str]:
        """One of its scores, for a plot: the values, their unit and a title."""
        return self.obsm(str(self.scores_suffix))[name].to_numpy(), str(self.scores_suffix), name

    @property
    def calls_column(self) -> str | None:
        return None if self.calls_suffix is None else joined_key(self.prefix, self.calls_suffix)

    @cached_property
    def is_outside(self) -> np.ndarray:
        """The cells that its calls are not about, such as those outside its `start`."""
        return np.zeros(self.adata.n_obs, bool)

    @property
    def types_column(self) -> str | None:
        """That of the calls which it went on from, if it did. It keeps to them when their threshold changes."""
        return None

    @property
    def grouping_columns(self) -> list[str]:
        """The columns of `obs` by which it told samples or conditions apart."""
        return list(filter(None, [self.pipeline.get("batch"), self.record.get("slide")]))

    @property
    def document_name(self) -> str:
        """That of the first document in its settings."""
        documents = (value for value in self.settings.values() if isinstance(value, dict) and "kind" in value)
        return next(documents, {}).get("name", "inline")

    def size(self, n_cells: int) -> tuple[str, str]:
        """A number of cells and its share, for a summary."""
        return f"{n_cells:,}", f"{n_cells / max(self.n_cells, 1):.1%}"

    def cells_in_words(self) -> str:
        """The cells that it looked at, to start a sentence."""
        settings = self.settings
        hierarchies = (step.get("hierarchy", {}) for step in self.pipeline["steps"].values())
        within, of = settings.get("within", ()), self.pipeline["steps"].get(settings.get("of"), {})
        niches = [name for name in within if name.startswith(NICHE_MARK) or of.get("do") == "niches"]
        types, states = types_and_states(
            [name for name in within if name not in niches], [s for h in hierarchies for s in h.get("states", ())]
        )
        niches = [name.removeprefix(NICHE_MARK) for name in niches]
        kinds = {"of the type": types, "in the state": states, "in the niche": niches}
        limits = [f"{kind} {' or '.join(names)}" for kind, names in kinds.items() if names]
        if start := settings.get("start"):
            values = " or ".join(map(str, start.get("values", ())))
            column = start["column"]
            limits.append(f"with {column!r} equal to {values}" if values else f"weighted by {column!r}")
        return " ".join(["Cells", *limits[:1], *(f"and {limit}" for limit in limits[1:])])

    def batches_in_words(self) -> str:
        """For a step that allows for batches."""
        batch = self.pipeline.get("batch")
        return f" The fit allowed for batches, given by {batch!r}." if batch else ""

    def document_in_words(self, field: str) -> str:
        document = self.settings[field]
        version = f" (version {document['version']})" if "version" in document else ""
        return f"{document['name']!r}{version}" if "name" in document else "a list given in the pipeline"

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


def result_type(do: str) -> type[StepResult]:
    """The class for a kind of step. One that is not installed here still has its columns and tables."""
    return ((kind := kind_named(do)) and kind.default.result_type()) or StepResult


def result_of(adata: AnnData, name: str, record: Mapping[str, Any]) -> StepResult:
    return result_type(str(record["do"]))(adata, name, record)


def steps(adata: AnnData, *, key: str = DEFAULT_KEY) -> dict[str, StepResult]:
    """The steps that have been run under `key`, by rank and then by name, since a file forgets their order."""
    records = records_by_key(adata).get(key, {})
    if any(record["format"] > RESULT_FORMAT for record in records.values()):
        raise DataError(f"The results under {key!r} are from a newer cytokey. Upgrade it, or run the steps again.")
    found = [result_of(adata, name, record) for name, record in records.items()]
    return {step.name: step for step in sorted(found, key=lambda step: (step.rank, step.name))}
