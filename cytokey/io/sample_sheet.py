"""A table with a row for each sample, which says what the count files do not: its condition, its donor, its age."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.spec.base import abridged
from cytokey.text import parse_table, read_text

OF_FILES = "slide"
"""The column of `obs` that names each cell's file, in a study of several."""

_MISSING = ("", "na", "n/a", "nan")


def add_sample_sheet(obs: pd.DataFrame, path: Path, samples: str | None, columns: Sequence[str]) -> str:
    """Give each cell those of these columns that the sheet has. Returns the column of `obs` by which they were matched.

    The samples are in the sheet's column of that name, or else in its first.
    """
    if (samples := samples or OF_FILES) not in obs:
        raise DataError(
            f"obs has no {samples!r} to match {path} by. Name the samples' column. {suggestion(samples, obs)}"
        )
    wanted = {name.casefold() for name in columns}
    table = parse_table(
        read_text(path),
        path,
        is_header=lambda cells: len(cells) > 1 and not wanted.isdisjoint(map(str.casefold, cells)),
    )
    titles = [title.casefold() for title in table.header]
    sheet = pd.DataFrame([row[: len(titles)] for _, row in table.rows], columns=titles)
    sheet = sheet.loc[:, sheet.ne("").any()].drop_duplicates()
    for title in sheet.columns[sheet.columns.duplicated()].intersection([*wanted, samples.casefold()]):
        raise DataError(f"{path} has two columns {title!r}. Rename one.")
    if sheet.empty:
        raise DataError(f"{path} has no rows below its header. Give each sample one.")
    names = (sheet[samples.casefold()] if samples.casefold() in sheet else sheet.iloc[:, 0]).str.casefold()
    for name in names[names.duplicated()]:
        raise DataError(f"{path} has two different rows for the sample {name!r}. Keep one.")
    of_cell = pd.Categorical(obs[samples]).remove_unused_categories()
    rows = pd.Index(names).get_indexer(of_cell.categories.astype(str).str.casefold())
    if lacking := tuple(of_cell.categories[rows < 0].astype(str)):
        raise DataError(f"{path} has no row for {abridged(lacking)}. Name each sample as obs[{samples!r}] does.")
    for name in columns:
        if name.casefold() in sheet and name != samples:
            values = _values(sheet[name.casefold()].iloc[rows]).array.take(of_cell.codes, allow_fill=True)
            if name in obs and not obs[name].astype(str).equals(pd.Series(values, obs.index).astype(str)):
                raise DataError(f"The data has its own {name!r}, and {path} another. Rename the sheet's column.")
            obs[name] = values
    return samples


def _values(texts: pd.Series) -> pd.Series:
    """Numbers, with a decimal point or comma, or else labels, each spelt as it first is."""
    texts = texts.mask(texts.str.casefold().isin(_MISSING))
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if numbers.count() == texts.count():
        return numbers.astype(float)
    return texts.groupby(texts.str.casefold()).transform("first").astype("category")
