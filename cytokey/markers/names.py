"""Where `var` keeps the names of its genes: in the index, or in a column that is known by its content."""

import re

import pandas as pd

from cytokey.errors import DataError, suggestion
from cytokey.markers.columns import Kind, keys_of, kinds_by_name
from cytokey.markers.references import is_approved, sampled_rows, without_prefixes
from cytokey.markers.symbols import ENSEMBL_ID, key_of, symbol_of_id

_SYMBOL_COLUMNS = (
    *("GENE-SYMBOLS", "GENE-SYMBOL", "SYMBOL", "SYMBOLS", "HGNC-SYMBOL", "MGI-SYMBOL", "FEATURE-NAME"),
    *("GENE-NAME", "GENE-NAMES", "GENE-SHORT-NAME", "GENE", "NAME"),
)
_IDENTIFIER = re.compile(r"\d+|(.*[-_.])?ENS[A-Z]*\d{11}.*")
_MISSING = ("", "nan", "NA")
# The share of known genes from which a list is one of genes. Old references are full of clones' names.
_LEAST_KNOWN = 0.2


def column_names(var: pd.DataFrame, gene_column: str | None = None) -> list[str]:
    """The best name of each column: from `gene_column`, or from a column of symbols if the index holds none."""
    if gene_column is not None and gene_column not in var:
        raise DataError(f"gene_column: var has no column {gene_column!r}. {suggestion(gene_column, var.columns)}")
    names = [str(name).strip() for name in var.index.tolist()]
    column = _symbol_column(var, names) if gene_column is None else var[gene_column]
    if column is None:
        return names
    return [symbol or name for name, symbol in zip(names, _texts(column), strict=True)]


def as_symbols(names: list[str]) -> list[str]:
    """The names without Ensembl ids, where their symbols are known."""
    text = "".join(names)
    if not any(start in text for start in ("ENSG0", "ENSMUSG0", "ensg0", "ensmusg0")):
        return names
    return [symbol_of_id(name) or ENSEMBL_ID.sub("", name).strip("_-|:;() ") or name for name in names]


def are_identifiers(names: list[str]) -> bool:
    """Whether most of the names are numbers or Ensembl ids."""
    return 2 * sum(map(bool, map(_IDENTIFIER.fullmatch, names))) > len(names)


def _symbol_column(var: pd.DataFrame, names: list[str]) -> pd.Series | None:
    columns = [column for _, column in var.items() if column.dtype.kind in "OSU"]
    if not columns or not names:
        return None
    rows = sampled_rows(len(names))
    index = [names[row] for row in rows]
    holds_ids = are_identifiers(index)
    if not holds_ids and _share(_genes(index)) + (kinds_by_name(keys_of(index)) != Kind.GENE).mean() >= _LEAST_KNOWN:
        return None
    samples = [_texts(column.iloc[rows]) for column in columns]
    usual = {key_of(str(column.name)): position for position, column in enumerate(columns)}
    for position in (usual[key] for key in _SYMBOL_COLUMNS if key in usual):
        # The name vouches for the symbols of species that have no table here.
        if _could_be_symbols(samples[position]) and (holds_ids or _share(_genes(samples[position])) >= _LEAST_KNOWN):
            return columns[position]

    genes = dict(enumerate(map(_genes, samples)))
    found = [position for position in genes if _share(genes[position]) >= _LEAST_KNOWN]
    if _share(behind_ids := _genes(index)) >= _LEAST_KNOWN:
        found = [position for position in found if _agree(genes[position], behind_ids)]
    if not found:
        return None
    best = max(found, key=lambda position: (not are_identifiers(samples[position]), _share(genes[position])))
    if rivals := [position for position in found if not _agree(genes[position], genes[best])]:
        raise DataError(
            f"The columns {columns[best].name!r} and {columns[rivals[0]].name!r} of var name different genes. "
            "Choose the one that was measured with gene_column (--gene-column), or delete the other."
        )
    return columns[best]


def _texts(column: pd.Series) -> list[str]:
    texts = column.astype("string").fillna("").str.strip().tolist()
    return ["" if text in _MISSING else text for text in texts]


def _could_be_symbols(sample: list[str]) -> bool:
    """Whether the names are neither ids, nor descriptions, nor a few labels. CELLxGENE fills gaps with ids."""
    filled = [name for name in sample if name]
    words = {name for name in filled if " " not in name and not _IDENTIFIER.fullmatch(name)}
    return len(words) > _LEAST_KNOWN * len(filled)


def _genes(sample: list[str]) -> list[str]:
    """The key of the known gene that each name stands for, or ""."""
    return [key_of(name) if is_approved(name) else "" for name in as_symbols(without_prefixes(sample))]


def _share(genes: list[str]) -> float:
    # A repeated name counts once, since labels such as MT or T are symbols too.
    return len(set(genes) - {""}) / len(genes)


def _agree(genes: list[str], others: list[str]) -> bool:
    same = [gene == other for gene, other in zip(genes, others, strict=True) if gene and other]
    return 2 * sum(same) >= len(same)
