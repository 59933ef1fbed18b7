"""Which cells have another call in one result than in another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cytokey.errors import DataError
from cytokey.spec.base import count
from cytokey.spec.problems import printable

_MOST_MOVES = 30


@dataclass(frozen=True, repr=False)
class Moves:
    """What `diff` finds between two results. Print it for a summary.

    Attributes
    ----------
    cells
        The `old` and the `new` call of each cell that moved, by its name.
    n_old
        By old call: its cells among those that both results have.
    n_only_old, n_only_new
        The cells that one result alone has.
    """

    cells: pd.DataFrame
    n_old: pd.Series
    n_only_old: int
    n_only_new: int

    @classmethod
    def between(cls, old: pd.Series, new: pd.Series) -> "Moves":
        """Calls are by the cells' names."""
        n_cells = len(old), len(new)
        if not old.index.equals(new.index):
            if repeated := [*old.index[old.index.duplicated()][:1], *new.index[new.index.duplicated()][:1]]:
                raise DataError(
                    f"Several cells are named {repeated[0]!r}, so they cannot be paired. Make names unique."
                )
            if (shared := old.index.intersection(new.index)).empty:
                raise DataError(
                    f"The results have no cell in common: one has {old.index[0]!r}, and the other {new.index[0]!r}. "
                    "Compare two runs on the same cells."
                )
            old, new = old[shared], new[shared]
        calls = pd.DataFrame({"old": old.to_numpy(object), "new": new.to_numpy(object)}, old.index).fillna("no call")
        moved = calls[calls["old"] != calls["new"]]
        return cls(moved, calls["old"].value_counts(), *(n - len(calls) for n in n_cells))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each move, the largest first: `old`, `new`, `n_cells`, and their `share` of the old call's."""
        moves = self.cells.groupby(["old", "new"]).size().rename("n_cells").reset_index()
        moves["share"] = moves["n_cells"] / self.n_old[moves["old"]].to_numpy()
        return moves.sort_values("n_cells", ascending=False, kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        n_cells = int(self.n_old.sum())
        yield f"{len(self.cells):,} of {count(n_cells, 'cell')} moved ({len(self.cells) / n_cells:.1%})."
        for move in self.table.head(_MOST_MOVES).itertuples():
            yield f"{move.n_cells:>9,}  {move.old} -> {move.new}  ({move.share:.1%} of {move.old})"
        if len(rest := self.table[_MOST_MOVES:]):
            yield f"{rest['n_cells'].sum():>9,}  in {count(len(rest), 'smaller move')}"
        for side, n_alone in (("old", self.n_only_old), ("new", self.n_only_new)):
            if n_alone:
                yield f"Not compared: {count(n_alone, 'cell')} that only the {side} result has."
