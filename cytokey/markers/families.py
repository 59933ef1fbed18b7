"""Which family of the Cell Ontology a cell type's name belongs to: "CD8 TEM" is a CD8 T cell, and so a T cell."""

import re
import unicodedata
from functools import cache
from itertools import combinations
from typing import NamedTuple

from cytokey.markers.symbols import small_table, table_row

MOST_WORDS = 8
"""A longer name is a sentence."""

_SEVERAL = re.compile(r"[/&]| (or|and) ", re.IGNORECASE)
_NOT_YET = {"precursor", "progenitor", "stem"}
_LYMPHOCYTE = re.compile(r"\b[BT][ _-]?(cell|lymph)", re.IGNORECASE)
_SILENT = re.compile(r"alpha-beta|thymus-derived")


class Family(NamedTuple):
    ontology: str
    name: str

    is_broad: bool
    """Whether its members need have no marker in common, as immune cells."""

    is_marked: bool
    """Whether the markers that people give it are on in all members. "Monocyte" often means the classical ones."""

    is_apart: bool
    """Whether lists set it beside the families that the ontology puts it in, as microglia beside macrophages."""


class Descent(NamedTuple):
    families: tuple[Family, ...]
    """The broadest first."""

    is_head: bool
    """Whether the name is that of the last family itself."""


@cache
def families() -> dict[str, Family]:
    return {
        term: Family(term, name, "broad" in flags, "marked" in flags, "apart" in flags)
        for term, name, *flags in small_table("cell_families")
    }


def descent_of(name: str, ontology: str | None = None) -> Descent | None:
    """By the id, else by the whole name, else by its longest part that the ontology knows. None if it knows none."""
    if known := _looked_up(ontology or ""):
        return known
    if len(words := words_of(name)) > MOST_WORDS or _SEVERAL.search(name):
        return None
    if (known := _looked_up(" ".join(words))) or _NOT_YET.intersection(words):
        return known
    for size in range(len(words) - 1, 0, -1):
        # The letter of "Luminal B" is no B cell's.
        parts = (" ".join(part) for part in combinations(words, size))
        keys = (key for key in parts if len(key) > 1 or _LYMPHOCYTE.search(name))
        if found := [known.families for known in map(_looked_up, keys) if known]:
            deepest = max(found, key=len)
            return Descent(deepest, False) if all(deepest[: len(other)] == other for other in found) else None
    return None


def words_of(name: str) -> list[str]:
    """Sorted, singular and spelt out, so that "B cells naive" and "naive B lymphocyte" have the same."""
    text = re.sub(
        "[\u03b1-\u03c9]", lambda letter: f" {unicodedata.name(letter[0]).split()[-1].lower()} ", name.lower()
    )
    text = re.sub(r"(cd\d+\w?)(-negative|-(?!\w))", r"\1neg", re.sub(r"\bnon[- ]", "non", _SILENT.sub("", text)))
    singular = (word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", text))
    return sorted({part for word in singular for part in _long_forms().get(word, [word])})


def _looked_up(key: str) -> Descent | None:
    if not (row := table_row("cell_names", key)):
        return None
    return Descent(tuple(families()[term] for term in row[1].split()), row[2] == "head")


@cache
def _long_forms() -> dict[str, list[str]]:
    return {word.removesuffix("s"): " ".join(meaning).split() for word, *meaning in small_table("cell_words")}
