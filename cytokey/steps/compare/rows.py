"""The rows that all tables of a comparison have in common."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cytokey.engine.significance import adjusted
from cytokey.steps.compare.linear import Estimates, Terms


def rows_of(names: Mapping[str, object], contrasts: pd.DataFrame, found: Estimates, **more: np.ndarray) -> pd.DataFrame:
    """A row for each contrast and feature. `names` are by feature, and `more` broadcast to contrasts by features."""
    shape = found.effect.shape
    labels = {name: np.array(values, object) for name, values in names.items()}
    labels |= {name: values.to_numpy(object)[:, None] for name, values in contrasts.items()}
    columns = labels | found.columns | {"p_adjusted": np.array(np.nan)} | more
    return pd.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})


def on_both_sides(name: str, values: np.ndarray, terms: Terms) -> dict[str, np.ndarray]:
    """Two columns for `rows_of`: the means of samples by features, in the condition and in the reference."""
    means = terms.means(values)
    return {name: means[:, 0], f"reference_{name}": means[:, 1]}


def with_adjusted(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(p_adjusted=adjusted(table["p"].to_numpy(np.float64)))
