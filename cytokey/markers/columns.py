"""What each column of a count matrix measures."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd

from cytokey.markers.symbols import key_of


class Kind(IntEnum):
    """What a column measures."""

    GENE = 0
    PROTEIN = 1
    NEGATIVE_PROBE = 2
    OTHER = 3


_TYPE_COLUMNS = ("FEATURE-TYPES", "FEATURE-TYPE", "MODALITY")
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
    if (type_column := _column_named(var, _TYPE_COLUMNS)) is None:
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


def _type_key(name: object) -> str:
    return key_of(" ".join(str(name).split()))


def _column_named(var: pd.DataFrame, wanted: tuple[str, ...]) -> str | None:
    by_key = {key_of(str(column)): column for column in var.columns}
    return next((by_key[key] for key in wanted if key in by_key), None)
