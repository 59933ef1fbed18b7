"""Summarise each gene over the cell types of NanoString's Cell Profile Library, as cytokey/markers/tables ships it.

Usage: python scripts/make_usual_levels.py FOLDER
The folder has human.parquet and mouse.parquet: genes by cell types, in counts per million.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from cytokey.markers.symbols import SPECIES, key_of
from cytokey.markers.usual_levels import TABLE

MIN_MEASURED = 0.1
"""The share of the profiles whose studies must have a gene."""

TOP_TYPES = 5


def summarised(profiles: pd.DataFrame) -> pd.DataFrame:
    profiles = profiles[profiles.notna().mean(axis=1) > MIN_MEASURED].rename(index=key_of)
    profiles = profiles[~profiles.index.duplicated()]
    ordered = np.sort(profiles.fillna(0).to_numpy(float), axis=1)
    columns = {
        "mean": ordered.mean(axis=1),
        "off": np.quantile(ordered, 0.75, axis=1),
        "on": ordered[:, -TOP_TYPES:].mean(axis=1),
    }
    return pd.DataFrame(columns, profiles.index)


if __name__ == "__main__":
    by_species = [summarised(pd.read_parquet(Path(sys.argv[1]) / f"{species}.parquet")) for species in SPECIES]
    table = pd.concat(by_species).groupby(level=0).mean().map(lambda level: float(f"{level:.2g}"))
    table[table["on"] > 0].to_csv(TABLE, sep="\t", index_label="key", float_format="%g", lineterminator="\n")
