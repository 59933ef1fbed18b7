"""Making one table of several."""

from collections.abc import Sequence

import pandas as pd


def joined(tables: Sequence[pd.DataFrame], *, ignore_index: bool = True) -> pd.DataFrame:
    """The rows of all. Empty tables are passed over, since their columns have no types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=ignore_index)
