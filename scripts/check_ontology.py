"""Check the ids and labels of the built-in cell types against the Cell Ontology.

    pip download --no-deps cellxgene-ontology-guide==1.11.1
    python -m scripts.check_ontology cellxgene_ontology_guide-1.11.1-py3-none-any.whl

An id must name a term that is not deprecated. Labels are shorter than the ontology's ("CD8 T cell"), so a label
passes if each of its words occurs in the term's name or synonyms.
"""

import argparse
import json
import re
import sys
import zipfile
from pathlib import Path

from numcodecs import Zstd

from scripts.library import catalogue

ONTOLOGY = "cellxgene_ontology_guide/data/CL-ontology-v2026-03-26.json.zst"


def words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def fault(label: str, term: dict | None) -> str | None:
    if term is None:
        return "no such term"
    if term["deprecated"]:
        return "the term is deprecated"
    if foreign := words(label) - words(" ".join([term["label"], *term.get("synonyms", ())])):
        return f"{term['label']!r} and its synonyms lack {sorted(foreign)}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel:
        terms = json.loads(Zstd().decode(wheel.read(ONTOLOGY)))
    n_faults = 0
    types = [item for hierarchy in catalogue.hierarchies().values() for item in hierarchy.types.items()]
    for type_id, label, ontology in sorted({(type_id, one.label, one.ontology) for type_id, one in types}):
        problem = fault(label, terms.get(ontology))
        n_faults += problem is not None
        print(f"{type_id}: {label} = {ontology} {f'WRONG: {problem}' if problem else terms[ontology]['label']}")
    return int(n_faults > 0)


if __name__ == "__main__":
    sys.exit(main())
