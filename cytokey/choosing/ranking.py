"""The built-in hierarchies in the order in which they fit a sample, with the reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.choosing.fits import Fit, fits
from cytokey.choosing.groups import Groups
from cytokey.choosing.library import Library
from cytokey.choosing.lists import Lists
from cytokey.data import Dataset
from cytokey.spec.base import abridged, count
from cytokey.spec.hierarchy import Hierarchy

LEAST_SCORE, LEAST_EXPLAINED = 0.35, 0.5

N_SHUFFLES, AGREES_BY = 30, 3.5
"""A type's markers must go together, by this many standard deviations more than they do with shuffled names."""

ANTIBODIES_AGREE_BY = 2.5
"""Their lists are short, and have few pairs that could agree."""

N_SHUFFLED_FITS, ABOVE_CHANCE = 8, 0.5
"""In a sample of one type they cannot, and the score must be this far above the best that shuffled names give."""

NAMED_FROM = 0.2
N_SHOWN, N_NAMED = 3, 5


@dataclass(frozen=True, repr=False)
class Suggestion:
    """What `suggest` found. Print it for a summary.

    Attributes
    ----------
    table
        By hierarchy, best first: whether it `fits`, its `score`, the share of cells `explained`, the `types` that speak
        for it, and those whose index markers the panel `lacks`.
    n_cells
        How many cells were looked at.
    by_antibodies
        Whether they were judged by their proteins, and not by their genes.
    """

    table: pd.DataFrame
    n_cells: int
    by_antibodies: bool

    @property
    def best(self) -> str | None:
        """The name of the hierarchy to use, or None if none fits."""
        return self.table.index[0] if self.table["fits"].iloc[0] else None

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        basis = f"the {'antibodies' if self.by_antibodies else 'genes'} of {count(self.n_cells, 'cell')}"
        if self.best is None:
            yield f"No built-in hierarchy fits, judged by {basis}."
            yield f"None explains {LEAST_EXPLAINED:.0%} of them well, and clearly better than with shuffled names."
            if self.by_antibodies:
                listing = abridged(
                    tuple(repr(one.hierarchy.name) for one in Library.of().candidates if one.lists_antibodies)
                )
                yield f"Only {listing} list antibodies. They may still name some of the cells."
            else:
                yield "Cell lines, another species, wrong gene names, or very few cells or markers can cause this."
            yield "Write a list of your own, or make one from labelled cells with `learn`."
            return
        yield f"{self.best!r} fits best, judged by {basis}."
        for row in self.table[self.table["fits"]].head(N_SHOWN).itertuples():
            yield f"\n{row.Index}: score {row.score:.2f}, explains {row.explained:.0%} of the cells"
            for title, names in (("Seen", row.types), ("No index marker on the panel", row.lacks)):
                yield from [f"  {title}: {abridged(tuple(names.split(', ')), N_NAMED)}"] * bool(names)


def rank(data: Dataset, seed: int, others: Sequence[Hierarchy] = ()) -> tuple[Suggestion, list[float]]:
    """The built-in hierarchies, and the share of cells that each of the others explains by the same measure."""
    rng, library = np.random.default_rng(seed), Library.of(others)
    groups, lists = Groups.of(data, rng), Lists.of(library, data.panel)
    on, n_built_in = groups.on(lists.listed_as), len(library.candidates) - len(others)
    found = fits(library, lists, on, groups.shares)
    is_real = _beats_chance(max(found[:n_built_in], key=lambda fit: fit.score), library, lists, on, groups, rng)
    rows = {
        fit.candidate.hierarchy.name: {
            "fits": is_real and fit.score >= LEAST_SCORE and fit.explained >= LEAST_EXPLAINED,
            "score": fit.score,
            "explained": fit.explained,
            "types": ", ".join(_witnesses(fit)),
            "lacks": ", ".join(fit.candidate.ids[~lists.has_index[fit.candidate.lists]]),
        }
        for fit in found[:n_built_in]
    }
    table = pd.DataFrame.from_dict(rows, "index").rename_axis("hierarchy")
    table = table.sort_values(["fits", "score"], ascending=False).round(3)
    suggestion = Suggestion(table, int(groups.sizes.sum()), lists.are_antibodies)
    return suggestion, [fit.explained for fit in found[n_built_in:]]


def _beats_chance(
    best: Fit, library: Library, lists: Lists, on: np.ndarray, groups: Groups, rng: np.random.Generator
) -> bool:
    """On a panel that is mostly markers, some list fits any cell."""
    shuffled, used = [rng.permutation(on, axis=1) for _ in range(N_SHUFFLES)], np.unique(best.candidate.lists)
    real, *by_chance = (lists.whole.agreement(one)[used].sum() for one in (on, *shuffled))
    if (
        real
        > np.mean(by_chance) + (ANTIBODIES_AGREE_BY if lists.are_antibodies else AGREES_BY) * np.std(by_chance) + 1e-6
    ):
        return True
    scores = [max(fit.score for fit in fits(library, lists, one, groups.shares)) for one in shuffled[:N_SHUFFLED_FITS]]
    return bool(best.score >= np.mean(scores) + ABOVE_CHANCE)


def _witnesses(fit: Fit) -> list[str]:
    """The organ's own types first, and then the main ones, each with its share of the cells."""
    tree = fit.candidate
    is_broad = tree.is_everywhere & ~tree.is_main
    is_named = (fit.seen >= NAMED_FROM) & (tree.is_own | tree.is_main | (tree.is_root & ~is_broad))
    order = np.lexsort((-fit.shares, ~tree.is_own))
    return [f"{tree.ids[n]} {max(fit.shares[n], 0.01):.0%}" for n in order if is_named[n]]
