"""What each column of a count matrix measures: a gene, a protein, a control, or something that poses as a gene."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd

from cytokey.markers import symbols
from cytokey.markers.symbols import key_of

_TYPE_COLUMNS = ("FEATURE-TYPES", "FEATURE-TYPE", "MODALITY")

# Shares of all counts: of one column, and of all such together.
_NOTABLE, _LARGE = 0.005, 0.05

_NEARLY_ALL = 0.8
_SAMPLED_NAMES = 200

# Genes that are known only by an id, or by the clone that they lie on.
_UNNAMED_GENE = re.compile(
    r"ENS[A-Z]*\d{11}.*|LOC\d+|GM\d+|\w+RIK\d?|[A-Z]{1,2}\d{5,6}(-\d+)?|\w+-\w*\d[A-Z]\d+-\d+|MT-\w+"
)


class Kind(IntEnum):
    """What a column measures."""

    GENE = 0
    PROTEIN = 1
    NEGATIVE_PROBE = 2
    OTHER = 3


_KIND_OF_TYPE = {
    **dict.fromkeys(["GENE-EXPRESSION", "GEX", "RNA", "MRNA", "GENE"], Kind.GENE),
    **dict.fromkeys(["ANTIBODY-CAPTURE", "PROTEIN-EXPRESSION", "PROTEIN", "ADT", "AB", "ANTIBODY"], Kind.PROTEIN),
    "NEGATIVE-CONTROL-PROBE": Kind.NEGATIVE_PROBE,
}
# Each pattern is searched for in the keys of all columns at once, one to a line. Whole words only: NEGR1 is a gene.
_KIND_OF_NAME = {
    Kind.NEGATIVE_PROBE: re.compile(r"\n(?:NEG(?:PRB|PROBE|ATIVE|CONTROLPROBE)|ANTISENSE-)"),
    Kind.OTHER: re.compile(
        r"\n(?:SYSTEMCONTROL|FALSECODE|BLANK(?![A-Z])|(?:NEGCONTROL|UNASSIGNED|DEPRECATED)CODEWORD|INTERGENIC-REGION"
        # Spike-ins, and the reads that HTSeq and STAR assign to no gene.
        r"|ERCC-\d{5}|--(?:NO-FEATURE|AMBIGUOUS|TOO-LOW|NOT-ALIGNED|ALIGNMENT-NOT)|N-(?:UNMAPPED|MULTIMAP|NOFEAT|AMBIG))"
    ),
    Kind.PROTEIN: re.compile(
        # AB-DIP and H2-Ab are old names of genes, and ab-1 is a second column of the fly's ab.
        r"\n(?:ADT-|PROT-|PROTEIN:|ANTI-|(?:ABSEQ|ANTIBODY|CITE)[-:]|AB[-:](?!\d+\n|DIP\n))"
        r"|-(?:(?:PROTEIN|PROT|ADT|(?<!H2-)AB|ABSEQ|ANTIBODY|CITE)-?(?=\n)|TOTALSEQ)"
        r"|\((?:AB|ADT|ABSEQ|ANTIBODY|PROTEIN)\)|\|PABO"
    ),
}


def keys_of(names: list[str]) -> list[str]:
    """The key of every name, made in one pass."""
    keys = key_of("\n".join(names)).split("\n")
    return keys if len(keys) == len(names) else [key_of(name).replace("\n", "-") for name in names]


def kinds_by_name(keys: list[str]) -> np.ndarray:
    """The `Kind` that each name stands for, by the vendors' names for controls and the usual marks of antibodies."""
    kinds = np.full(len(keys), Kind.GENE, dtype=np.int8)
    text = "\n".join(["", *keys, ""])
    for kind, pattern in _KIND_OF_NAME.items():
        column, position = -1, 0
        for match in pattern.finditer(text):
            column += text.count("\n", position, match.start() + 1)
            position = match.start() + 1
            kinds[column] = kind
    return kinds


def column_kinds(var: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """The `Kind` of each column: by its feature type where `var` has those, and by its name."""
    kinds = kinds_by_name(keys)
    by_key = {key_of(str(column)): column for column in var.columns}
    if (type_column := next((by_key[key] for key in _TYPE_COLUMNS if key in by_key), None)) is None:
        return kinds
    codes, types = pd.factorize(var[type_column])
    # Genes are kept by allow-list, since vendors keep adding kinds of control.
    kind_of_code = [_KIND_OF_TYPE.get(_type_key(name), Kind.OTHER) for name in types]
    if set(kind_of_code) <= {Kind.OTHER}:  # CELLxGENE keeps biotypes, such as lncRNA, under the same name.
        return kinds
    by_type = np.array([*kind_of_code, Kind.GENE], dtype=np.int8)[codes]
    return np.where(by_type == Kind.GENE, kinds, by_type)


def is_feature_type(text: str) -> bool:
    """Whether a text is one of the vendors' feature types, such as Gene Expression."""
    return _type_key(text) in _KIND_OF_TYPE


def impostors(names: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Where nearly all names are genes, the positions of those that are none and hold a large share of the counts.

    Such columns, of coordinates or antibodies, would swamp the totals.
    """
    suspects = [
        position for position in np.flatnonzero(sums > _NOTABLE * sums.sum()) if not is_surely_gene(names[position])
    ]
    if suspects and sums[suspects].sum() >= _LARGE * sums.sum():
        counted = np.sort(np.delete(names, suspects)[np.delete(sums, suspects) > 0])
        is_gene = list(map(is_surely_gene, counted[:: 1 + len(counted) // _SAMPLED_NAMES]))
        if len(counted) > len(suspects) and np.mean(is_gene) >= _NEARLY_ALL:
            # Smaller ones show only once the largest are out of the way.
            rest = np.where(np.isin(np.arange(len(sums)), suspects), 0, sums)
            return np.union1d(suspects, impostors(names, rest)).astype(np.intp)
    return np.empty(0, np.intp)


def _type_key(name: object) -> str:
    return key_of(" ".join(str(name).split()))


def is_surely_gene(name: str) -> bool:
    """Aliases are no proof: they include ordinary words, and the names of antibodies."""
    key = key_of(name)
    return (
        symbols.meaning_of(name).how not in ("", "alias", symbols.COMMON_NAME)
        or key in symbols.combined_probes()
        or bool(_UNNAMED_GENE.fullmatch(key))
    )
