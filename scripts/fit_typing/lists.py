"""The lists that users bring: ours, short, noisy, without roles, gates, a database's, random, or for another tissue."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cytokey as ck
from benchmarks.locations import LISTS
from cytokey.importers.entry import Entry
from cytokey.importers.index_choice import pick_index
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import CellType
from cytokey.steps.typing.step import Siblings
from scripts.fit_typing.studies import Study

Levels = tuple[Siblings, ...]
OnPanel = Callable[[Sequence[str]], list[str]]

STYLES = ("short", "noisy", "flat", "gate", "database")
ORGANS = ("blood", "tissue-deep", "brain", "pancreas", "liver", "colon", "lung", "kidney")

ELSEWHERE = {
    "brain": ("excitatory", "inhibitory", "astrocyte", "oligodendrocyte", "opc", "ependymal"),
    "pancreas": ("alpha", "beta", "acinar"),
    "liver": ("hepatocyte",),
    "kidney": ("podocyte",),
}
"""Types that only their own organ has."""

NOT_IN_BRAIN = ("tcell", "nk", "bcell", "plasma", "platelet")


class Listing(NamedTuple):
    kind: str
    """`own`, a style, or `foreign` for types of which the sample has none."""

    levels: Levels


def listings(
    study: Study, sample: str, on_panel: OnPanel, expressed: np.ndarray, rng: np.random.Generator
) -> Iterator[Listing]:
    """A whole sample gets every kind of list, and any other its own and a few more."""

    def sometimes(chance: float) -> bool:
        return sample == "whole" or rng.random() < chance

    own = levels_of(study.hierarchy) if isinstance(study.hierarchy, dict) else built_in(study.hierarchy)
    yield Listing("own", own)
    for style in (*STYLES, "short"):
        if sometimes(0.08):
            yield Listing(style, restyled(own, style, on_panel, expressed, rng))
    if isinstance(study.hierarchy, dict):
        return
    fixed = LISTS / f"{study.hierarchy.removesuffix('-deep')}.json"
    if study.file and fixed.exists() and sometimes(0.3):
        yield Listing("own", built_in(fixed))
    if study.file and study.hierarchy == "blood" and sometimes(0.2):
        yield Listing("own", built_in("tissue"))
    if sample in ("unseen", "applied"):
        return
    if sometimes(1 if sample == "panel" else 0.4):
        yield Listing("foreign", _elsewhere(study))
    if sometimes(1 if sample == "panel" else 0.3):
        yield Listing("foreign", _misled(_elsewhere(study), on_panel(markers_of(own)), on_panel, rng))
    for style in ("short", "flat", "database") if sample == "whole" else ():
        yield Listing("foreign", restyled(_elsewhere(study), style, on_panel, expressed, rng))
    # On a targeted panel a random gene is usually some type's marker.
    for _ in range((3 if sample == "whole" else sample != "pure") if len(expressed) > 1000 else 0):
        types = {f"t{n}": _type(rng.choice(expressed, rng.choice([3, 5, 5, 10, 20]), replace=False)) for n in range(10)}
        yield Listing("foreign", (Siblings("root", "", types, {}),))


def levels_of(source: object) -> Levels:
    hierarchy = Hierarchy.of(ck.load(source))
    return tuple(Siblings(level, parent or "", types, {}) for level, parent, types in hierarchy.walk())


@cache
def built_in(source: str | Path) -> Levels:
    """Version 1, which the labels are mapped to. So the organs and types that came later test the networks."""
    return levels_of(f"{source}@1" if isinstance(source, str) else source)


@cache
def built_in_markers() -> set[str]:
    return {marker.upper() for organ in ORGANS for marker in markers_of(built_in(organ))}


def markers_of(levels: Levels) -> tuple[str, ...]:
    types = [cell_type for level in levels for cell_type in level.types.values()]
    return tuple(dict.fromkeys(gene for t in types for gene in (*t.index, *t.predictors, *t.negative)))


def restyled(levels: Levels, style: str, on_panel: OnPanel, expressed: np.ndarray, rng: np.random.Generator) -> Levels:
    leading = {name: on_panel(t.index + t.predictors) for level in levels for name, t in level.types.items()}
    anyones = sorted({gene for genes in leading.values() for gene in genes[:8]})

    def some(genes: Sequence[str], low: int, high: int) -> list[str]:
        return list(rng.permutation(genes)[: rng.integers(low, high + 1)])

    def rewritten(name: str, level: Siblings) -> CellType:
        genes, index = leading[name], on_panel(level.types[name].index)
        if not genes:
            return level.types[name]
        if style == "short":
            return _type(some((index or genes)[:5], 1, 4))
        if style == "noisy":
            return _type([*(kept := genes[: rng.integers(6, 20)]), *rng.choice(anyones, len(kept) // 2)])
        if style == "flat":
            return _type([*(index or genes[:1]), *some(genes[len(index) :], 0, 24)])
        if style == "database":
            # On a targeted panel, a random gene is usually some type's marker.
            strays = some(expressed, 0, len(genes) // (1 if len(expressed) > 1000 else 4))
            listed = [*some(genes, len(genes) // 2 + 1, len(genes)), *some(anyones, 0, len(genes) // 3), *strays]
            entry = Entry(
                name,
                positive=list(map(str, listed)),
                weights={gene: rng.lognormal(0.5 * (gene in genes), 0.5) for gene in listed},
            )
            pick_index([entry], None)
            return _type(entry.index, entry.positive)
        rivals = [gene for other in level.types.values() for gene in on_panel(other.index)[:3] if gene not in genes]
        return _type((index or genes)[: rng.integers(1, 5)], some(genes[len(index) :], 0, 5), some(rivals, 1, 3))

    return tuple(level._replace(types={name: rewritten(name, level) for name in level.types}) for level in levels)


def _misled(levels: Levels, common: list[str], on_panel: OnPanel, rng: np.random.Generator) -> Levels:
    """Each type with enough markers to know better gets one index marker that other cells have, as CD24 or APOE are."""
    (level,) = levels
    types = {
        name: _type([*t.index, rng.choice(common)], t.predictors)
        for name, t in level.types.items()
        if common and len(on_panel(t.index + t.predictors)) >= 4
    }
    return (level._replace(types=types or level.types),)


def _type(index: Sequence[str], predictors: Sequence[str] = (), negative: Sequence[str] = ()) -> CellType:
    index, predictors, negative = (tuple(dict.fromkeys(map(str, genes))) for genes in (index, predictors, negative))
    return CellType.model_construct(index=index, predictors=predictors, negative=negative)


def _elsewhere(study: Study) -> Levels:
    home = "pancreas" if study.name == "pdac_moncada" else study.hierarchy
    chosen = {organ: names for organ, names in ELSEWHERE.items() if organ != home}
    chosen |= {"blood": NOT_IN_BRAIN} if home == "brain" else {}
    types = {name: built_in(organ)[0].types[name] for organ, names in chosen.items() for name in names}
    return (Siblings("root", "", types, {}),)
