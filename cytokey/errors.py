"""The errors that bad input raises. Each message gives the place, the cause and a remedy."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class CytokeyError(Exception):
    """Bad input. The command line prints the message, without a traceback, and exits with 1."""


class DataError(CytokeyError):
    """Counts, their metadata or a saved model cannot be used as given."""


@contextmanager
def needing_extra(extra: str, need: str, error: type[CytokeyError] = CytokeyError) -> Iterator[None]:
    """Around the import of an optional package: if it is missing, name the extra that installs it."""
    try:
        yield
    except ImportError as missing:
        raise error(f"{need}. Install it with: pip install 'cytokey[{extra}]'") from missing


def suggestion(wrong: str, choices: Iterable[str], *, most: int = 12) -> str:
    """The remedy for a name that is not among `choices`: the closest one, or else a list of them."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    typed = wrong.casefold()[:100]
    letters = set(typed)
    # difflib is slow on long names, so it sees only a short list.
    likely = heapq.nsmallest(
        20,
        (choice for choice in by_folded if len(choice) <= 150),
        key=lambda choice: len(letters.symmetric_difference(choice)) + abs(len(choice) - len(typed)),
    )
    if close := get_close_matches(typed, likely, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    if not by_folded:
        return "There are none to choose from."
    listed = ", ".join(map(repr, list(by_folded.values())[:most]))
    return f"Choose from {listed}{', ...' if len(by_folded) > most else '.'}"
