"""Finds the genes of gene sets on a panel, and gives the sets names that a file can hold."""

from collections.abc import Collection
from itertools import chain

import numpy as np
import pandas as pd

from cytokey.markers.panel import Panel
from cytokey.markers.symbols import COMMON_NAME
from cytokey.spec.lists import GeneSets


def match_sets(
    sets: GeneSets, panel: Panel, *, follow_renames: bool
) -> tuple[np.ndarray, dict[str, np.ndarray], pd.DataFrame]:
    """The RNA features of all the sets, each set's positions among those, and the table of matches."""
    markers = list(dict.fromkeys(chain.from_iterable(sets.sets.values())))
    panel.require_for_sets(markers, what=sets.name)
    found, matches = _match(markers, panel, follow_renames)
    return *_positions(sets, matches["marker"].tolist(), found, panel), matches


def column_stems(names: Collection[str]) -> dict[str, str]:
    """Each set's name without slashes, which h5ad and zarr would take for a path. Distinct names stay distinct."""
    stems, taken = {}, set(names)
    for name in names:
        stem = name.replace("/", "-").replace("\\", "-")
        while stem != name and stem in taken:
            stem += "-"
        taken.add(stem)
        stems[name] = stem
    return stems


def _match(markers: list[str], panel: Panel, follow_renames: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """The RNA feature, or -1, of each row of the table of matches. MAYA does not know a gene by its other names."""
    found = np.array([feature for marker in markers for feature, _ in panel.match_all(marker)], np.intp)
    matches = panel.matches(markers)
    is_protein = np.append(panel.is_protein, False)[found]
    is_renamed = matches["how"].isin([] if follow_renames else ["previous symbol", "alias", COMMON_NAME]).to_numpy()
    matches.loc[is_protein, ["feature", "how"]] = "", "a protein, and gene sets use RNA only"
    matches.loc[is_renamed, ["feature", "how"]] = "", "under another symbol, which the published method does not follow"
    return np.where(is_protein | is_renamed, -1, found), matches


def _positions(
    sets: GeneSets, markers: list[str], found: np.ndarray, panel: Panel
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The collection's features, by name so that no sum depends on the data's order, and each set's among them."""
    features = np.unique(found[found >= 0])
    features = features[np.argsort(panel.names[features])]
    positions: dict[str, list[int]] = {}
    for marker, position in zip(markers, pd.Index(features).get_indexer(found).tolist(), strict=True):
        positions.setdefault(marker, []).append(position)
    return features, {
        name: np.array(sorted({at for gene in genes for at in positions[gene]} - {-1}), np.intp)
        for name, genes in sets.sets.items()
    }
