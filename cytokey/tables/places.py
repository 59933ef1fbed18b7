"""What lies where on a slide: which types are neighbours, and what niches are made of."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.space import N_TOUCHING
from cytokey.results import DEFAULT_KEY, is_cell, require_cells
from cytokey.steps.niches.names import NICHE, NO_NICHE
from cytokey.steps.niches.result import NichesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.tables.contacts import Contacts
from cytokey.tables.grouping import Groups, default_column, documented, long_table


@documented
def neighbours(
    adata: AnnData,
    groups: str | None = None,
    *,
    slide: str | None = None,
    n_neighbours: int = N_TOUCHING,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """How often two types lie side by side, against all permutations of the types within each slide.

    The types are the confident calls, or `groups`. The permutations' mean and variance are exact, so nothing is drawn
    at random. Cells are taken as independent: to compare conditions, test the ratios of their slides.

    Parameters
    ----------
    slide
        The column of `obs` that tells slides apart, if it is neither the run's nor one of the usual ones.
    n_neighbours
        Two cells lie side by side if either is among so many nearest of the other.

    Returns
    -------
    For each `slide`, `group` and `neighbour`: the `observed` and `expected` links, `log2_ratio`, `z_score`, `p_value`
    and `p_adjusted`. The slide "all" comes first, and pools the others.
    """
    require_cells(adata)
    return Contacts.of(adata, key, slide, n_neighbours).enrichment(adata, groups or default_column(adata, key))


@documented
def niches(
    adata: AnnData, groups: str | None = None, *, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """What each niche is made of: by the types that it was found from, or by `groups`.

    Returns
    -------
    For each `niche` and `group`: its `label`, `n_cells`, their `share` of the niche, and `log2_ratio`, which compares
    that with their share of all cells.
    """
    found = NichesResult.find(adata, key, step)
    column, cells = groups or found.types_column, is_cell(adata, key)
    found.obs(NICHE)
    by_niche, by_type = Groups.of(adata, found.column, cells), Groups.of(adata, column, cells)
    counts, ids = by_niche.against(by_type), by_type.names.astype(str)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    expected = np.outer(counts.sum(axis=1), by_type.sizes / by_type.sizes.sum())
    typing = TypingResult.that_wrote(adata, key, column)
    labels = typing.types["name"].to_dict() if typing else {}
    values = {
        "label": np.array([labels.get(name, name) for name in ids], object),
        "n_cells": counts,
        "share": shares,
        "log2_ratio": np.log2((counts + 1) / (expected + 1)),
    }
    table = long_table(by_niche.names, ids, ("niche", "group"), **values)
    return table[table["niche"] != NO_NICHE].reset_index(drop=True)
