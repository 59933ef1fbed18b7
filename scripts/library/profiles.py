"""The mean expression of cell types in published studies, by the names that the built-in lists use."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.locations import DATA
from cytokey.markers.symbols import counterpart, meaning_of
from scripts.library import catalogue

HERE = Path(__file__).parent

STUDIES = json.loads((HERE / "profile_types.json").read_text())
"""By study: its `species`, the `hierarchy` for its tissue, and the labels of each of its `types`."""

FLOOR = 20
"""In counts per million. Differences below it are mostly noise."""

LEADING_MARKERS, LEEWAY = 3, 0.3


@dataclass(frozen=True, eq=False)
class Profiles:
    """Those of one species."""

    logs: pd.DataFrame
    """Profiles, indexed by study and type, by genes."""

    _pooled: dict[str, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, species: str, without: str | None = None) -> "Profiles":
        return cls(_logs(species).drop(index=[without], level="study", errors="ignore"))

    def where(self, is_wanted: Callable[[str], bool]) -> pd.DataFrame:
        """The profiles of the wanted types."""
        return self.logs[[is_wanted(type_id) for type_id in self.logs.index.get_level_values("type")]]

    def of_type(self, type_id: str) -> pd.DataFrame:
        """Its subtypes' profiles count as its own."""
        return self.where(lambda one: type_id in catalogue.lineage(one))

    def pooled(self, type_id: str) -> pd.DataFrame:
        """By study: the level in a mixture of all the type's profiles."""
        if type_id not in self._pooled:
            self._pooled[type_id] = np.log(np.exp(self.of_type(type_id)).groupby("study").mean())
        return self._pooled[type_id]


@cache
def _logs(species: str) -> pd.DataFrame:
    levels = pd.read_parquet(DATA / "profiles" / f"{species}.parquet")
    rows = {
        f"{study}/{label}": (study, type_id)
        for study, facts in STUDIES.items()
        if facts["species"] == species
        for type_id, labels in facts["types"].items()
        for label in labels
    }
    # Studies leave out the genes that they hardly detect.
    levels = levels[list(rows)].groupby(lambda name: _listed_name(name, species)).max().fillna(0)
    index = pd.MultiIndex.from_tuples(rows.values(), names=["study", "type"])
    logs = pd.DataFrame(np.log(levels.to_numpy(np.float32).T + FLOOR), index, levels.index).sort_index()
    return logs[_fits_its_label(logs)]


def _fits_its_label(logs: pd.DataFrame) -> list[bool]:
    """Some are mislabelled or mixed. A profile may not show a sibling's index markers clearly more than its own."""
    raised = logs - logs.median()
    shown = {
        type_id: np.sort(raised.filter(one.index), axis=1)[:, -LEADING_MARKERS:].sum(axis=1) / LEADING_MARKERS
        for type_id, one in catalogue.types().items()
    }
    return [
        not any(shown[rival][row] > shown[type_id][row] + LEEWAY for rival in catalogue.rivals(type_id))
        for row, (_, type_id) in enumerate(logs.index)
    ]


def _listed_name(name: str, species: str) -> str | None:
    """The current human symbol, or the mouse's for a gene that only mice have."""
    if len(genes := meaning_of(name, (species,)).genes) != 1:
        return None
    return ((species == "mouse" and counterpart(genes[0])) or genes[0]).symbol
