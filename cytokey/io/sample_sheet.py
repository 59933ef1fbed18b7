"""A table with a row for each sample, which says what the count files do not: its condition, its donor, its age."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.spec.base import abridged
from cytokey.text import parse_table, read_text

OF_FILES = "slide"
"""The column of `obs` that names each cell's file, in a study of several."""

_SAMPLE = "sample"
_MISSING = ("", "na", "n/a", "#n/a", "nan")
_THOUSANDS = r"-?[1-9]\d{0,2},\d{3}"
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}  # As East Asian keyboards type them.


def add_sample_sheet(obs: pd.DataFrame, path: Path, samples: str | None, columns: Sequence[str]) -> str:
    """Give each cell those of these columns that the sheet has. Returns the column of `obs` by which they were matched.

    The samples are in the sheet's column of that name, or of the title "sample", or else in its first.
    """
    matched = samples if samples and samples in obs else OF_FILES
    if matched not in obs:
        raise DataError(f"obs has no {samples or matched!r} to match {path} by. {suggestion(samples or matched, obs)}")
    of_samples = [title.casefold() for title in (samples, _SAMPLE) if title]
    header, sheet = _read(path, {*of_samples, *map(str.casefold, columns)})
    for name in columns:
        if name not in obs and name.casefold() not in sheet:
            if name.casefold() in map(str.casefold, header):
                raise DataError(f"The column {name!r} of {path} is empty. Give each sample a value.")
            raise DataError(f"Neither the data nor {path} has a column {name!r}. {suggestion(name, header)}")
    names = sheet[next(filter(sheet.__contains__, [*of_samples, *sheet]))].str.casefold()
    for name in names[names.duplicated()]:
        raise DataError(f"{path} has two different rows for the sample {name!r}. Keep one.")
    of_cell = pd.Categorical(obs[matched]).remove_unused_categories()
    rows = pd.Index(names).get_indexer(of_cell.categories.astype(str).str.casefold())
    if lacking := tuple(of_cell.categories[rows < 0].astype(str)):
        raise DataError(f"{path} has no row for {abridged(lacking)}. Name each sample as obs[{matched!r}] does.")
    for name in columns:
        if name.casefold() in sheet and name != matched:
            values = _values(sheet[name.casefold()].iloc[rows], path).array.take(of_cell.codes, allow_fill=True)
            if name in obs and not _agree(obs[name], pd.Series(values, obs.index)):
                raise DataError(f"The data has its own {name!r}, and {path} another. Rename the sheet's column.")
            obs[name] = values
    return matched


def _read(path: Path, known: set[str]) -> tuple[list[str], pd.DataFrame]:
    """The titles as they are written, and the columns that are not empty under their titles in lower case."""
    table = parse_table(
        read_text(Path(path).expanduser()),
        path,
        is_header=lambda row: len(row) > 1 and not known.isdisjoint(map(str.casefold, row)),
    )
    titles = [title.casefold() for title in table.header]
    for line, row in table.rows:
        # A note in the margin does no harm, but digits there are what a decimal comma has cut off.
        if len(row) > len(titles) and (stray := row[len(titles)]).isdigit():
            raise DataError(
                f"{path}, line {line}: there is no column for {stray!r}. Write numbers with a decimal point, or give "
                "that column a title."
            )
    sheet = pd.DataFrame([row[: len(titles)] for _, row in table.rows], columns=titles)
    sheet = sheet.loc[:, sheet.ne("").any()].drop_duplicates()
    for title in sheet.columns[sheet.columns.duplicated()].intersection(list(known)):
        raise DataError(f"{path} has two columns {title!r}. Rename one.")
    if sheet.empty:
        raise DataError(f"{path} has no rows below its header. Give each sample one.")
    return table.header, sheet


def _agree(own: pd.Series, given: pd.Series) -> bool:
    """A sheet's numbers are floats, whatever the type of the data's own."""
    if given.dtype.kind == "f":
        numbers = pd.to_numeric(own.astype(str), errors="coerce").astype(float)
        return numbers.equals(given) and numbers.isna().equals(own.isna())
    return own.astype(str).equals(given.astype(str))


def _values(texts: pd.Series, path: Path) -> pd.Series:
    """Numbers, with a decimal point or comma, or else labels, each spelt as it first is."""
    texts = texts.str.translate(_FULL_WIDTH)
    texts = texts.mask(texts.str.casefold().isin(_MISSING), "")
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)
    for text in texts[texts.str.fullmatch(_THOUSANDS)]:
        raise DataError(f"{path}: {text!r} in {texts.name!r} may be thousands or a fraction. Write it without a comma.")
    if (words := texts[numbers.isna() & (texts != "")]).empty:
        return numbers
    if numbers.nunique() > max(words.nunique(), 2):
        raise DataError(f"{path}: {words.iloc[0]!r} stands among the numbers of {texts.name!r}. Use numbers or words.")
    return texts.groupby(texts.str.casefold()).transform("first").mask(texts == "").astype("category")
