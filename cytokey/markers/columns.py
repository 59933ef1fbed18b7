"""What each column of a count matrix measures, and the name under which to match it."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.markers.symbols import ENSEMBL_ID, key_of, symbol_of_id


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
    Kind.PROTEIN: re.compile(r"\n(?:ADT-|PROT-|PROTEIN:|ANTI-)|-(?:(?:PROTEIN|PROT|ADT)(?=\n)|TOTALSEQ)|\|PABO"),
}
_SYMBOL_COLUMNS = (
    *("GENE-SYMBOLS", "GENE-SYMBOL", "SYMBOL", "SYMBOLS", "HGNC-SYMBOL", "MGI-SYMBOL", "FEATURE-NAME"),
    *("GENE-NAME", "GENE-NAMES", "GENE-SHORT-NAME", "GENE", "NAME"),
)
_IDENTIFIER = re.compile(r"\d+|ENS[A-Z]*\d{11}.*")
_GENOME_PREFIX = re.compile(r"(?:GRC[hm]\d+|hg\d\d|mm\d\d?)[_-]+")


def column_names(var: pd.DataFrame, gene_column: str | None = None) -> list[str]:
    """The best name of each column: from `gene_column`, or from a column of symbols if the index holds ids."""
    names = [str(name).strip() for name in var.index.tolist()]
    if gene_column is not None and gene_column not in var:
        raise DataError(f"gene_column: var has no column {gene_column!r}. {suggestion(gene_column, var.columns)}")
    if gene_column is None and 2 * sum(map(bool, map(_IDENTIFIER.fullmatch, names[:200]))) > len(names[:200]):
        gene_column = _column_named(var, _SYMBOL_COLUMNS)
    if gene_column is not None:
        symbols = var[gene_column].astype("string").fillna("").str.strip().tolist()
        names = [name if symbol in ("", "nan", "NA") else symbol for name, symbol in zip(names, symbols, strict=True)]
    return names


def as_symbols(names: list[str]) -> list[str]:
    """The names without Ensembl ids, where their symbols are known, and without a genome's prefix."""
    if all(map(_GENOME_PREFIX.match, names)):
        names = [_GENOME_PREFIX.sub("", name, count=1) for name in names]
    text = "".join(names)
    if not any(start in text for start in ("ENSG0", "ENSMUSG0", "ensg0", "ensmusg0")):
        return names
    return [symbol_of_id(name) or ENSEMBL_ID.sub("", name).strip("_-|:;() ") or name for name in names]


def keys_of(names: list[str]) -> list[str]:
    """The key of every name, made in one pass."""
    keys = key_of("\n".join(names)).split("\n")
    return keys if len(keys) == len(names) else [key_of(name).replace("\n", "-") for name in names]


def column_kinds(var: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """The `Kind` of each column: by its feature type where `var` has those, and by the vendors' names for controls."""
    kinds = np.full(len(keys), Kind.GENE, dtype=np.int8)
    text = "\n".join(["", *keys, ""])
    for kind, pattern in _KIND_OF_NAME.items():
        column, position = -1, 0
        for match in pattern.finditer(text):
            column += text.count("\n", position, match.start() + 1)
            position = match.start() + 1
            kinds[column] = kind
    if (type_column := _column_named(var, _TYPE_COLUMNS)) is None:
        return kinds
    codes, types = pd.factorize(var[type_column])
    # Genes are kept by allow-list, since vendors keep adding kinds of control.
    kind_of_code = [_KIND_OF_TYPE.get(key_of(" ".join(str(name).split())), Kind.OTHER) for name in types]
    if set(kind_of_code) <= {Kind.OTHER}:  # CELLxGENE keeps biotypes, such as lncRNA, under the same name.
        return kinds
    by_type = np.array([*kind_of_code, Kind.GENE], dtype=np.int8)[codes]
    return np.where(by_type == Kind.GENE, kinds, by_type)


def _column_named(var: pd.DataFrame, wanted: tuple[str, ...]) -> str | None:
    by_key = {key_of(str(column)): column for column in var.columns}
    return next((by_key[key] for key in wanted if key in by_key), None)
