"""Check the ids and labels of the built-in cell types against the Cell Ontology.

    pip download --no-deps cellxgene-ontology-guide==1.11.1
    python scripts/check_ontology.py cellxgene_ontology_guide-1.11.1-py3-none-any.whl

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

DOCUMENTS = Path(__file__).parents[1] / "cytokey" / "markers" / "documents"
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
    for path in sorted(DOCUMENTS.glob("*.json")):
        for type_id, cell_type in json.loads(path.read_text(encoding="utf-8")).get("types", {}).items():
            term = terms.get(cell_type["ontology"])
            problem = fault(cell_type["label"], term)
            n_faults += problem is not None
            verdict = f"WRONG: {problem}" if problem else term["label"]
            print(f"{path.stem}/{type_id}: {cell_type['label']} = {cell_type['ontology']} {verdict}")
    return int(n_faults > 0)


if __name__ == "__main__":
    sys.exit(main())
