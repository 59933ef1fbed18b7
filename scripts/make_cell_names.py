"""List the names and ids of the Cell Ontology with their families, as cytokey/markers/tables ships them.

Usage: python scripts/make_cell_names.py FILE
FILE is a CL-ontology-*.json.zst of the package cellxgene-ontology-guide, unpacked.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from cytokey.markers.families import families, words_of
from cytokey.markers.symbols import TABLES

MIN_LETTERS = 6
"""A synonym of one shorter word means something else in each organ, as "alpha cell" does."""


def lineage(term: str, terms: dict[str, Any]) -> list[str]:
    """Its families, the broadest first. Of two lines of descent, that with a narrow family is kept."""

    def is_under(lower: str, upper: str) -> bool:
        return upper == lower or upper in terms[lower]["ancestors"]

    if apart := [family for family in families() if families()[family].is_apart and is_under(term, family)]:
        return apart[:1]
    kept: list[str] = []
    for family in sorted(families(), key=lambda family: (family != term, families()[family].is_broad)):
        if is_under(term, family) and all(is_under(family, other) or is_under(other, family) for other in kept):
            kept.append(family)
    return sorted(kept, key=lambda family: len(terms[family]["ancestors"]))


def rows(terms: dict[str, Any]) -> dict[str, str]:
    """A label outranks a synonym, and a broad term a narrow one. A synonym that is in dispute is left out."""
    labels, synonyms = {}, defaultdict(set)
    current = [term for term in terms if term.startswith("CL:") and not terms[term]["deprecated"]]
    for term in sorted(current, key=lambda term: -len(terms[term]["ancestors"])):
        row = f"{' '.join(lineage(term, terms))}\t{'head' if term in families() else ''}"
        labels[term] = labels[" ".join(words_of(terms[term]["label"]))] = row
        for synonym in terms[term].get("synonyms", ()):
            if len(words := words_of(synonym.removeprefix("mature "))) > 1 or len("".join(words)) >= MIN_LETTERS:
                synonyms[" ".join(words)].add(row)
    ours = {" ".join(words_of(family.name)): labels[term] for term, family in families().items()}
    return {key: min(found) for key, found in synonyms.items() if len(found) == 1} | labels | ours


if __name__ == "__main__":
    table = rows(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    lines = sorted(f"{key}\t{row}\n" for key, row in table.items() if key)
    (TABLES / "cell_names.tsv").write_text("".join(lines), encoding="utf-8")
