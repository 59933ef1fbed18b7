"""Rank each built-in type's spare predictors, and write them into its list.

A spare is a gene that no list of the type's level or above has, and that the profiles show higher in the type than in
each of its siblings and in most other cells. Profiles are compared within a study where they can be, since studies
differ by more than close types do.
"""

import json
import re
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

import cytokey as ck
from cytokey.engine.marker_choice import UNSUITED
from cytokey.markers.specificity import specificity
from cytokey.markers.symbols import SPECIES
from cytokey.spec import Markers
from cytokey.spec.serial import to_json
from scripts.library import catalogue
from scripts.library.profiles import Profiles

MOST = 40

LEAST_FOLD = np.log(1.5)

DOUBT = 0.3
"""Added to `LEAST_FOLD` for one study, and divided among several."""

MOST_OTHERS = 0.8
"""The quantile of all unrelated profiles that a spare must exceed."""

LEAST_SPECIFICITY = 1
"""Genes that most cells have, such as SRGN, follow activation more than type."""

AMBIENT = -0.5
"""A gene that is this much lower than in another type of the same study has probably leaked from there."""

CONTRADICTED = -0.3
"""One list serves both species, so a gene is refused if a sibling has this much more of it in either."""

CREDIT = "Spare predictors: ranked from NanoString's Cell Profile Library (CC BY 4.0), doi 10.1038/s41467-022-28020-5"

_ON_NO_PANEL = re.compile(r"Gm\d+|.+Rik\d*|LINC\d+|MIR\d.*|OR\d+[A-Z]\d+|.+-(AS|IT|DT)\d*")


def ranked(type_ids: Iterable[str], without: str | None = None) -> dict[str, tuple[str, ...]]:
    """`without` names a study to leave out."""
    by_species = [Profiles.of(species, without) for species in SPECIES]
    return {type_id: _spares(type_id, by_species) for type_id in type_ids}


def folds(type_id: str, profiles: Profiles) -> pd.DataFrame | None:
    """By gene, the log of its level in the type over that in others. None if the profiles cannot tell."""

    own = profiles.of_type(type_id).groupby("study").mean()
    rivals = [profiles.pooled(rival) for rival in catalogue.rivals(type_id)]
    rivals = [rival for rival in rivals if len(rival)]
    is_subtype = len(catalogue.lineage(type_id)) > 1
    if own.empty or not any(not is_subtype or own.index.isin(rival.index).any() for rival in rivals):
        return None
    highest = np.max([_in_studies(rival, own.index, np.median(rival, axis=0)) for rival in rivals], axis=0)
    others = profiles.where(lambda one: not catalogue.are_related(type_id, one))
    columns = {
        "over_rivals": np.median(own - highest, axis=0),
        "over_most": np.median(own, axis=0) - np.quantile(others, MOST_OTHERS, axis=0),
        "over_tissue": np.median(own - _in_studies(others.groupby("study").max(), own.index, 0), axis=0),
        "n_studies": len(own),
    }
    return pd.DataFrame(columns, own.columns)


def _in_studies(levels: pd.DataFrame, studies: pd.Index, elsewhere: np.ndarray | float) -> np.ndarray:
    return np.where(studies.isin(levels.index)[:, None], levels.reindex(studies), elsewhere)


def _spares(type_id: str, by_species: list[Profiles]) -> tuple[str, ...]:
    if not (tables := [table for profiles in by_species if (table := folds(type_id, profiles)) is not None]):
        return ()
    found = pd.concat(tables)
    near = {one for above in catalogue.lineage(type_id) for one in (above, *catalogue.rivals(above))}
    level = [catalogue.types()[one] for one in near]
    barred = {gene.upper() for one in level for gene in one.index + one.predictors + one.negative} | _state_genes()
    barred |= set(found.index[found["over_rivals"] < CONTRADICTED].str.upper())
    is_clear = (found["over_rivals"] > LEAST_FOLD + DOUBT / found["n_studies"]) & (found["over_most"] > LEAST_FOLD)
    found = found[is_clear & (found["over_tissue"] > AMBIENT)]
    order = (found["over_rivals"] + found["over_most"]).sort_values(ascending=False, kind="stable").index.unique()
    suited = (gene for gene in order if not (UNSUITED.fullmatch(gene) or _ON_NO_PANEL.fullmatch(gene)))
    return tuple(gene for gene in suited if gene.upper() not in barred and specificity(gene) >= LEAST_SPECIFICITY)[
        :MOST
    ]


@cache
def _state_genes() -> set[str]:
    """Those that any cell may switch on, by dividing or by being handled."""
    states = [state for state in ck.load("cell-states").states.values() if not state.within]
    sets = ck.load("hallmark").sets
    programs = (genes for name, genes in sets.items() if re.search("G2M|E2F|INTERFERON_ALPHA", name))
    return {gene.upper() for genes in (*(state.markers for state in states), *programs) for gene in genes}


def write() -> None:
    spares = ranked(catalogue.types())
    for file in catalogue.files("markers").values():
        fields = json.loads(file.read_text())
        for type_id, cell_type in fields["types"].items():
            cell_type["spare_predictors"] = spares[type_id]
        fields["references"] = [CREDIT] * any(spares[type_id] for type_id in fields["types"])
        file.write_text(to_json(Markers.model_validate(fields)))


if __name__ == "__main__":
    write()
