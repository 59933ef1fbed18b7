"""How many cells of each type, or of any other group, have each state."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.results import DEFAULT_KEY, is_cell
from cytokey.steps.typing.result import TypingResult
from cytokey.steps.typing.states.result import HAS_ABOVE
from cytokey.tables.grouping import Groups, documented, long_table


@documented
def states(
    adata: AnnData, groups: str | None = None, *, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """The cells that have each state, with a probability above 0.5: by their confident call, or by `groups`.

    Returns
    -------
    For each `group` and `state`: `n_cells` in the group, `n_in_state` and `share`. The last two are NaN for a state
    that is not on the panel.
    """
    typing = TypingResult.find(adata, key, step)
    table = typing.require_states().probabilities
    by = Groups.of(adata, typing.prefix if groups is None else groups, is_cell(adata, key))
    probabilities, sizes = table.to_numpy(), by.sizes[:, None]
    shares = by.means(np.where(np.isnan(probabilities), np.float32("nan"), probabilities > HAS_ABOVE))
    columns = {"n_cells": sizes, "n_in_state": np.rint(shares * sizes), "share": shares}
    return long_table(by.names, table.columns, ("group", "state"), **columns)
