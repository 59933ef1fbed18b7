"""A subtype's list often repeats its parent's. Those markers are on in all of its level, and say nothing there."""

from collections import Counter

from cytokey.steps.typing.step import Siblings

REPEATED = 2 / 3
"""The share of a list that a subtype must exceed. One with less has the few that its parent took from it."""


def with_inheritance(levels: tuple[Siblings, ...]) -> tuple[Siblings, ...]:
    """A subtype that would have no marker left keeps them, unless other subtypes repeat that list too."""
    lists = {name: set(own.positive) for level in levels for name, own in level.types.items()}
    ancestors: dict[str, list[str]] = {"": []}
    for level in levels:
        ancestors |= {name: [*ancestors[level.parent], level.parent] if level.parent else [] for name in level.types}
    repeated = {
        name: [above for above in ancestors[name] if len(genes & lists[above]) > REPEATED * len(lists[above])]
        for name, genes in lists.items()
    }
    times = Counter(above for of_type in repeated.values() for above in of_type)

    def inherited(name: str) -> tuple[str, ...]:
        genes = lists[name] & set().union(*(lists[above] for above in repeated[name]))
        return tuple(sorted(genes)) if genes < lists[name] or any(times[above] > 1 for above in repeated[name]) else ()

    return tuple(level._replace(inherited={name: inherited(name) for name in level.types}) for level in levels)
