"""The slides, samples and conditions that a reader can choose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.report.packing import Json
from cytokey.results import steps
from cytokey.results.places import is_cut, joint_numbers, one_of_each, usual_slide_columns, varying_columns
from cytokey.tables.grouping import Groups

_CONDITION_COLUMNS = ("condition", "treatment", "stim", "genotype", "disease", "timepoint", "orig.ident")

MOST_PARTS = 500
"""Each combination of values has counts of its own, which take room."""


@dataclass(frozen=True)
class Facet:
    name: str
    values: list[str]

    codes: np.ndarray
    """Each cell's position in `values`."""

    @classmethod
    def of(cls, adata: AnnData, column: str) -> "Facet":
        groups = Groups.of(adata, column, most=MOST_PARTS)
        values = [*map(str, groups.names), *["(missing)"] * bool((groups.codes < 0).any())]
        return cls(column, values, groups.codes % len(values))


@dataclass(frozen=True)
class Facets:
    """Cells that agree in all facets make a part. The page adds up the parts that have a value."""

    facets: list[Facet]
    part_of_cell: np.ndarray

    @classmethod
    def of(cls, adata: AnnData, key: str, slides: pd.Series | None, named: Sequence[str]) -> "Facets":
        """The columns that the user named, and then the usual ones that there is room for."""
        facets = [Facet.of(adata, column) for column in dict.fromkeys(named)]
        parts = joint_numbers([np.zeros(adata.n_obs, np.int8), *(facet.codes for facet in facets)])
        for facet in _usual(adata, key, slides):
            if any(_repeats(facet, other) for other in facets):
                continue
            if (finer := joint_numbers([parts, facet.codes])).max() < max(MOST_PARTS, parts.max() + 1):
                facets, parts = [*facets, facet], finer
        return cls(facets, parts)

    def for_scripts(self) -> list[Json]:
        a_cell = one_of_each(self.part_of_cell)
        return [{"name": facet.name, "values": facet.values, "ofPart": facet.codes[a_cell]} for facet in self.facets]


def _usual(adata: AnnData, key: str, slides: pd.Series | None) -> list[Facet]:
    of_steps = [column for step in steps(adata, key=key).values() for column in step.grouping_columns]
    columns = varying_columns(adata, [*_CONDITION_COLUMNS, *of_steps, *usual_slide_columns(adata)])
    facets = [Facet.of(adata, column) for column in columns if adata.obs[column].nunique() <= MOST_PARTS]
    if slides is None:
        return facets
    values, codes = list(slides.cat.categories), slides.cat.codes.to_numpy()
    # Samples or fields of view with coordinates of their own are drawn apart, too.
    if any(facet.name == "slide" and len(facet.values) < len(values) for facet in facets):
        return [*facets, Facet("part of a slide", values, codes)]
    return [Facet("slide", values, codes), *facets]


def _repeats(facet: Facet, other: Facet) -> bool:
    """Whether it has the other's name or values. Slides that are numbered have their column in front."""
    values, others = ({value.split(f"{facet.name} ")[-1] for value in one.values} for one in (facet, other))
    return facet.name == other.name or (values == others and not is_cut(facet.codes, other.codes))
