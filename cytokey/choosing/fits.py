"""How well each hierarchy suits some groups of cells: what it explains, and which of its types are seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cytokey.choosing.groups import between
from cytokey.choosing.library import Candidate, Library
from cytokey.choosing.lists import Lists

CALLED_FROM = 0.22
"""The score that a list needs for a group to be of its type."""

LIFT = 0.25
"""How far a subtype's score can raise its parent's. A broad type is known by its subtypes."""

FULL_SCORE = 0.5
"""A group whose best list scores less is not fully explained by any hierarchy."""

NEAR_BEST = 0.25
"""A type that is this far behind the best of any hierarchy is a look-alike."""

SEEN, OWN_SEEN = (0.3, 0.55), (0.2, 0.6)
"""The scores between which a type goes from doubtful to sure."""

LEAD = (-0.05, 0.15)
"""The same for the lead of an organ's type over a general one."""

POPULATION = 0.03
"""A type with a smaller share of the cells counts for less."""

OWN, MAIN, SUBTYPE = 0.5, 0.06, 0.003
"""What a seen type adds to a hierarchy's score, which starts from 1 if it explains all cells as well as any does."""

UNSEEN_MAIN, UNSEEN_RARE, UNSEEN_ORGAN, IDLE_ANTIBODIES = 0.02, 0.03, 0.1, 0.2
"""The cost of a main or a rare type that is not seen, of seeing none of an organ's, and of listing unused proteins."""

UNSTAINED = 0.5
"""Antibodies are chosen for the sample. This is the cost if the panel has none for any of the root types."""

TYPES_OF_ORGAN = 3
"""With so many of its own, a hierarchy is an organ's."""


@dataclass(frozen=True, eq=False)
class Fit:
    candidate: Candidate
    score: float

    explained: float
    """The share of cells."""

    shares: np.ndarray
    seen: np.ndarray
    """By type: its share of the cells, and from 0 to 1 how surely it is there."""


@dataclass(frozen=True, eq=False)
class _Calls:
    """Groups by the types of one hierarchy."""

    candidate: Candidate

    scores: np.ndarray
    """0 off the path that a group takes."""

    @classmethod
    def of(cls, candidate: Candidate, by_list: np.ndarray) -> "_Calls":
        scores, groups = by_list[:, candidate.lists], np.arange(len(by_list))
        for parent, children in reversed(candidate.levels[1:]):
            scores[:, parent] += np.clip(scores[:, children].max(axis=1) - scores[:, parent], 0, LIFT)
        is_called = np.zeros(scores.shape, bool)
        for parent, children in candidate.levels:
            best = children[scores[:, children].argmax(axis=1)]
            is_called[groups, best] = (scores[groups, best] >= CALLED_FROM) & (parent is None or is_called[:, parent])
        return cls(candidate, scores * is_called)


def fits(library: Library, lists: Lists, on: np.ndarray, shares: np.ndarray) -> list[Fit]:
    """One for each candidate. `on` has a row for each group, and `shares` says how large those are."""
    whole = lists.whole.scores(on)
    calls = [_Calls.of(candidate, whole) for candidate in library.candidates]
    best = np.hstack([one.scores for one in calls]).max(axis=1)
    found = []
    for one, sureness in zip(calls, _sureness(calls, whole, lists.own.scores(on)), strict=True):
        tree, top, mass = one.candidate, one.scores.max(axis=1), shares @ sureness
        seen = sureness.max(axis=0) * np.sqrt(np.minimum(mass / POPULATION, 1))
        score = shares @ (top / np.maximum(best, FULL_SCORE)) + _merit(tree, seen, mass)
        score -= IDLE_ANTIBODIES * (tree.lists_antibodies and not lists.are_antibodies)
        score -= UNSTAINED * lists.are_antibodies * np.mean(~lists.has_index[tree.lists][tree.is_root])
        explained = shares @ (top > np.maximum(best - NEAR_BEST, 0))
        found.append(Fit(tree, float(score), float(explained), shares @ (one.scores > 0), seen))
    return found


def _sureness(calls: list[_Calls], whole: np.ndarray, own: np.ndarray) -> Iterator[np.ndarray]:
    """For each hierarchy, groups by types, from 0 to 1.

    An organ's type has to show markers that other types lack, about as well as any other organ's does. At the root,
    where it stands in for a general type, it also has to beat that.
    """
    telling = [np.minimum(one.scores, own[:, one.candidate.lists]) * one.candidate.is_own for one in calls]
    general = [np.minimum(one.scores, whole[:, one.candidate.lists]) * one.candidate.is_general for one in calls]
    most_telling, best_general = (np.hstack(scores).max(axis=1, keepdims=True) for scores in (telling, general))
    for one, tells in zip(calls, telling, strict=True):
        as_own = between(tells, *OWN_SEEN) * between(tells.max(axis=1, keepdims=True) - most_telling, -NEAR_BEST, 0)
        as_own *= np.where(one.candidate.is_root, between(one.scores - best_general, *LEAD), 1)
        yield np.where(one.candidate.is_own, as_own, between(one.scores, *SEEN))


def _merit(tree: Candidate, seen: np.ndarray, mass: np.ndarray) -> float:
    """For the types that are seen, and against those that are not."""
    merit = MAIN * seen[tree.is_main].sum() + SUBTYPE * seen[~tree.is_own & ~tree.is_everywhere].sum()
    merit -= UNSEEN_MAIN * (1 - seen)[tree.is_main].sum() + UNSEEN_RARE * ((1 - seen) / tree.homes)[tree.is_rare].sum()
    if len(own := seen[tree.is_own]):
        weights = ((0.5 + np.sqrt(mass)) / np.sqrt(tree.homes))[tree.is_own]
        # Several of an organ's types say more than their sum.
        merit += OWN * (own @ weights) * (1 + own.mean()) / 2
        merit -= UNSEEN_ORGAN * (len(own) >= TYPES_OF_ORGAN) * (1 - own.max())
    return merit
