"""The mean expression of cell types in published studies, by the names that the built-in lists use."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from cytokey.markers.symbols import counterpart, meaning_of

HERE = Path(__file__).parent
SHARED = HERE.parents[2] / "shared"

STUDIES = json.loads((HERE / "profile_types.json").read_text())
"""By study: its `species`, the `hierarchy` for its tissue, and the labels of each of its `types`."""

FLOOR = 20
"""In counts per million. Differences below it are mostly noise."""


@dataclass(frozen=True)
class Profiles:
    """Those of one species."""

    logs: pd.DataFrame
    """Profiles, indexed by study and type, by genes."""

    @classmethod
    def of(cls, species: str, without: str | None = None) -> "Profiles":
        return cls(_logs(species).drop(index=[without], level="study", errors="ignore"))

    def where(self, is_wanted: Callable[[str], bool]) -> pd.DataFrame:
        """The profiles of the wanted types."""
        return self.logs[[is_wanted(type_id) for type_id in self.logs.index.get_level_values("type")]]


@cache
def _logs(species: str) -> pd.DataFrame:
    levels = pd.read_parquet(SHARED / "data" / "profiles" / f"{species}.parquet")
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
    return pd.DataFrame(np.log(levels.to_numpy(np.float32).T + FLOOR), index, levels.index).sort_index()


def _listed_name(name: str, species: str) -> str | None:
    """The current human symbol, or the mouse's for a gene that only mice have."""
    if len(genes := meaning_of(name, (species,)).genes) != 1:
        return None
    return ((species == "mouse" and counterpart(genes[0])) or genes[0]).symbol
