"""Finding the calls of two results, to compare them."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from cytokey.api.recording import Result
from cytokey.data.opening import open_result
from cytokey.errors import DataError, suggestion
from cytokey.files import StrPath
from cytokey.io.store import is_store
from cytokey.results import DEFAULT_KEY, StepResult, joined_key
from cytokey.results.moves import Moves

Source: TypeAlias = Result | AnnData | StrPath


def moves_between(old: Source, new: Source, key: str | None, new_key: str | None, step: str | None) -> Moves:
    before, after = _calls(old, key, step), _calls(new, new_key, step)
    holders = [source.adata if isinstance(source, Result) else source for source in (old, new)]
    if holders[0] is holders[1] and isinstance(holders[0], AnnData) and before.name == after.name:
        raise DataError(
            f"Both results are obs[{before.name!r}] of one AnnData, where a run replaces the one before. "
            "Give the second run another key_added, or a copy of the data."
        )
    return Moves.between(before, after)


def _calls(source: Source, key: str | None, step: str | None) -> pd.Series:
    if isinstance(source, Result):
        adata, found = source.adata, StepResult.require(source.adata, key := key or source.key)
        found = source.steps if key == source.key else found
    elif isinstance(source, AnnData) or is_store(path := Path(source).expanduser()) or not path.is_file():
        found = StepResult.require(adata := open_result(source), key := key or DEFAULT_KEY)
    else:
        return _calls_in_table(path, joined_key(key or DEFAULT_KEY, step or ""))
    calling = {name: one for name, one in found.items() if one.calls_suffix is not None}
    if not calling:
        raise DataError(f"The results under {key!r} have no cell types. Compare two typings or annotations.")
    if step is not None and step not in calling:
        raise DataError(f"No step {step!r} gave cell types. {suggestion(step, calling)}")
    chosen = type(calling[step] if step else next(iter(calling.values()))).find(adata, key, step)
    return chosen.obs(str(chosen.calls_suffix))


def _calls_in_table(path: Path, prefix: str) -> pd.Series:
    wanted = ["cell_id", prefix, joined_key(prefix, "annotation")]
    try:
        if path.suffix.lower() == ".parquet":
            table = pd.read_parquet(path)
        else:
            separator = "\t" if ".tsv" in path.name.lower() else ","
            table = pd.read_csv(path, sep=separator, usecols=wanted.__contains__, dtype=str, keep_default_na=False)
    except (ValueError, EOFError) as error:
        raise DataError(f"{path} cannot be read as a table of cells: {error}. Write it again.") from None
    if "cell_id" not in table or table.empty or not (columns := [name for name in wanted[1:] if name in table]):
        raise DataError(f"{path} has no cells with the columns cell_id and {prefix}. Give the run's `key` and `step`.")
    return table.set_index("cell_id")[columns[0]]
