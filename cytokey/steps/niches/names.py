"""A niche is named after its commonest types, so that its name says the same from one run to the next."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, count

from cytokey.errors import DataError, suggestion
from cytokey.spec.hierarchy import lineage

NICHE, NO_NICHE = "niche", "none"

_NAMED_SHARE = 0.6
_LEAST_SHARE = 0.08
_MOST_NAMED = 3
_AND = " + "


def niche_names(shares: Sequence[Sequence[float]], types: Sequence[str]) -> list[str]:
    """For each row of shares, the types that make most of it. Of two that would be alike, the less pure names more."""
    names: dict[int, str] = {}
    for niche in sorted(range(len(shares)), key=lambda niche: -max(shares[niche])):
        ranked = sorted(zip(shares[niche], types, strict=True), key=lambda pair: -pair[0])
        n_named = min(1 + sum(total < _NAMED_SHARE for total in accumulate(share for share, _ in ranked)), _MOST_NAMED)
        common = [name for share, name in ranked if share >= min(_LEAST_SHARE, ranked[0][0])]
        longer = [_AND.join(common[:n_types]) for n_types in range(n_named, _MOST_NAMED + 1)]
        options = chain(longer, (f"{longer[-1]} ({number})" for number in count(2)))
        names[niche] = next(name for name in options if name not in (NO_NICHE, *names.values()))
    return [names[niche] for niche in range(len(shares))]


def niches_meant(wanted: Iterable[str], names: Iterable[str], parents: Mapping[str, str]) -> list[str]:
    """A name means the niche that bears it, and all that have this type or one of its subtypes in their names."""
    known, meant = [name for name in names if name != NO_NICHE], []
    for name in wanted:
        if not (found := [one for one in known if name == one or name in _types_in(one, parents)]):
            remedy = suggestion(name, known) if known else "None were found, so leave niches out of `within`."
            raise DataError(f"`within`: no niche has {name!r} in its name. {remedy}")
        meant += found
    return list(dict.fromkeys(meant))


def _types_in(name: str, parents: Mapping[str, str]) -> set[str]:
    """Those that a niche is named after, and all above them."""
    return {one for named in re.sub(r" \(\d+\)$", "", name).split(_AND) for one in lineage(named, parents)}
