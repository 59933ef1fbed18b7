"""Choosing a species and organs from a table that covers several."""

from collections.abc import Iterable

from cytokey.errors import suggestion
from cytokey.markers.symbols import species_name
from cytokey.registry.formats.source import Source
from cytokey.spec.base import abridged

ALL = "all"
_MOST_LISTED = 40


def choose_species(source: Source, present: Iterable[str]) -> str | None:
    """The user's species, which must be among those `present`, or else the only one there is."""
    known = sorted({species_name(name) for name in present if name})
    if source.species is None:
        if len(known) > 1:
            raise source.error(
                f"It covers several species: {', '.join(known[:_MOST_LISTED])}. {_how('--species', known)}"
            )
        return next(iter(known), None)
    chosen = species_name(source.species)
    if known and chosen not in known:
        raise source.error(f"It has no rows for the species {source.species!r}. {suggestion(chosen, known)}")
    return chosen


def choose_organs(source: Source, present: Iterable[str], *, required: bool = True) -> set[str]:
    """Those of the organs `present` that the user named, in any letter case. Only several call for a choice."""
    spellings = set(present)
    known = {organ.casefold(): organ for organ in sorted(spellings) if organ}
    wanted = {organ.strip().casefold() for organ in source.organs}
    if ALL in wanted or (not wanted and required and len(known) <= 1):
        return spellings
    if not wanted and required:
        names = list(known.values())
        raise source.error(
            f"It covers {len(names)} organs or tissues: {abridged(tuple(names), _MOST_LISTED)}. "
            f"{_how('--organ', names)} Repeat the option for several, or give '{ALL}'."
        )
    for organ in source.organs:
        if organ.strip().casefold() not in known:
            remedy = suggestion(organ, known.values(), most=_MOST_LISTED)
            raise source.error(f"It has no rows for the organ or tissue {organ!r}. {remedy}")
    return {organ for organ in spellings if organ.casefold() in wanted}


def _how(option: str, choices: list[str]) -> str:
    return f'Choose with ck.convert, or as in `cytokey convert FILE {option} "{choices[0]}" -o markers.json`.'
