"""A subtype's list often repeats its parent's. Those markers are on in all of its level, and say nothing there."""

from collections import Counter, defaultdict

from cytokey.steps.typing.step import Siblings


def without_inherited(levels: tuple[Siblings, ...]) -> tuple[Siblings, ...]:
    """A marker that a type above lists is no predictor, and is `inherited` if it is in two siblings' branches."""
    in_branch: dict[str, set[str]] = defaultdict(set)
    for level in reversed(levels):
        for name, own in level.types.items():
            in_branch[name].update(own.index, own.predictors)
            in_branch[level.parent] |= in_branch[name]
    above, trimmed = {"": set[str]()}, []
    for level in levels:
        listed, times = above[level.parent], Counter(gene for name in level.types for gene in in_branch[name])
        above |= {name: listed.union(own.index, own.predictors) for name, own in level.types.items()}
        types = {
            name: own.model_copy(update={"predictors": tuple(gene for gene in own.predictors if gene not in listed)})
            for name, own in level.types.items()
        }
        trimmed.append(level._replace(types=types, inherited=tuple(sorted(gene for gene in listed if times[gene] > 1))))
    return tuple(trimmed)
