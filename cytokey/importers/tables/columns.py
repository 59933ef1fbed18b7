"""Which columns of a table hold the genes, the types, and what else is known of each marker."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import pairwise

from cytokey.importers.rows import as_number
from cytokey.importers.tables import titles
from cytokey.importers.tables.table import ANY_ENSEMBL_ID, Column, Table
from cytokey.importers.tables.titles import FLAGS, MARKER_COLUMNS, measure_of, role_of
from cytokey.markers.symbols import key_of, meaning_of
from cytokey.spec.base import abridged

ONTOLOGY_ID = re.compile(r"\bCL[:_](\d{7})\b")
_LINK = re.compile(r"https?://|doi:|10\.\d{4}/|[A-Za-z]+[:_]\d{4}", re.IGNORECASE)
_COMPARED_ROWS = 50

Meanings = dict[str, list[Column]]
"""Columns by what they hold: a title of cytokey's own sheets, or one of the `MEASURES`."""


def gene_columns(table: Table) -> list[Column]:
    """The columns that list markers, less those that say the same again, as ids do beside symbols."""
    if table.file.gene_columns:
        chosen = list(map(table.column, table.file.gene_columns))
        return list(dict.fromkeys([*chosen, *(column for column in table.columns if column.meaning == "negative")]))
    types = list(map(table.column, table.file.type_columns))
    free = [column for column in _main_columns(table) if column not in types]
    found = [column for column in free if column.holds_genes and column.meaning not in ("type", "set", "parent")]
    titled = [column for column in free if column.meaning in MARKER_COLUMNS]
    if not found and not titled:  # The genes of other species.
        titled = [column for column in free if titles.names_genes(column.title) and not column.holds_numbers][:1]
    # pandas calls its row numbers so.
    titled = [column for column in titled if column.words != "index" or not _numbers_rows(column)]
    if any(map(is_hinted_as_genes, found)):  # Types may be called CD4 and CD8.
        found = [column for column in found if is_hinted_as_genes(column) or _type_rank(column) is None]
    if any(column.meaning == "gene" for column in found) or (found and not any(map(_names_types, free))):
        titled = [column for column in titled if column.meaning != "gene" or column.stem is not None]
    found = [column for column in free if column in found or column in titled]
    found = [column for column in found if column.title] or found
    # The last of many columns holds too few names to judge.
    stems = {column.stem for column in found if is_hinted_as_genes(column) or column.stem == ""} - {None}
    if not table.has_header and len(found) > 1:
        found += [column for column in free[found[1].position :] if len(column.sample) < len(found[0].sample)]
    return _without_repeats([column for column in free if column in found or column.stem in stems], table)


def is_hinted_as_genes(column: Column) -> bool:
    return column.meaning in MARKER_COLUMNS or bool(titles.GENE_HINT.search(column.words))


def is_hinted_as_types(column: Column) -> bool:
    return _type_rank(column) is not None and not (column.holds_numbers or titles.ASIDE_HINT.search(column.words))


def may_name_types(column: Column) -> bool:
    """Whether its title speaks of types, or its cells are words that could be their names."""
    if column.meaning in ("type", "set"):
        return True
    is_aside = column.meaning not in (None, "label") or titles.ASIDE_HINT.search(column.words)
    if is_aside or not column.sample or any(map(_LINK.match, column.sample)) or _holds_roles(column):
        return False
    if column.holds_numbers:
        is_hinted = _type_rank(column) is not None and column.holds_whole_numbers
        return is_hinted or bool(titles.CLUSTER_TITLE.fullmatch(column.words))
    return not _holds_flags(column) and (_type_rank(column) is not None or not column.holds_genes)


def type_columns(table: Table, genes: list[Column]) -> list[Column]:
    """The column of types, after those of their parents. There is none in a table about one type."""
    if table.file.type_columns:
        return list(map(table.column, table.file.type_columns))
    free = [column for column in _main_columns(table) if column not in genes]
    for meaning in ("type", "set"):
        if titled := [column for column in free if column.meaning == meaning]:
            _refuse_twins(titled, table, "--type-column")
            subtypes = [one for one in free if not one.meaning and titles.SUBTYPE_HINT.search(one.words)]
            return titled + [column for column in subtypes if may_name_types(column)][:1]
    words = list(filter(may_name_types, free))
    found = next(filter(None, ([column for column in words if _type_rank(column) == rank] for rank in (0, 1))), None)
    if found and len({column.stem for column in found}) == 1 and found[0].stem:
        return found
    found = found or _shaped_like_types(words, free, genes, table)
    sizes = {column: len({cells[column.position] for _, cells in table.rows} - {""}) for column in found}
    found = sorted(
        [column for column in found if sizes[column] > 1] or found, key=lambda c: (sizes[c], c.holds_numbers)
    )
    if not all(_nests(fine, coarse, table) for coarse, fine in pairwise(found)):
        raise table.file.error(f"{_either(found)} could name the types. Choose with --type-column (type_column).")
    # Of two names for the same types, the first does.
    return found[:1] + [fine for coarse, fine in pairwise(found) if sizes[fine] > sizes[coarse] and fine.title]


def meanings_of(table: Table, genes: list[Column], types: list[Column]) -> Meanings:
    """What the columns hold, besides the types. Those that are of no use are not among them."""
    meanings = _marker_meanings(genes, table)
    for column in _main_columns(table):
        if column not in genes and column not in types and (meaning := _fact_in(column)):
            meanings.setdefault(meaning, []).append(column)
    if not meanings.get("gene") and not meanings.keys().isdisjoint(titles.MEASURES):
        meanings["gene"] = meanings.pop("index", []) + meanings.pop("predictor", [])
    for meaning, columns in meanings.items():
        if meaning not in MARKER_COLUMNS:
            _refuse_twins([column for column in columns if column.meaning == meaning], table, None)
            columns[:] = [max(columns, key=lambda column: column.meaning == meaning)]
    used = {*types, *genes, *(column for columns in meanings.values() for column in columns)}
    unknown = [column for column in _main_columns(table) if column not in used and not column.meaning]
    _refuse_misspelt(unknown, [name for name in titles.SHEET.optional[2:] if name not in meanings], table)
    signed = [column for column in unknown if column.holds_numbers and any(_is_below_zero(column.sample))]
    if signed and meanings.keys().isdisjoint(["role", "weight", "log_fold", "fold", "score", "auc"]):
        if len(signed) > 1:
            raise table.file.error(f"{_either(signed)} could say which genes fall. Call the one that does 'logFC'.")
        meanings["log_fold"] = signed
    return meanings


def _main_columns(table: Table) -> list[Column]:
    """Without those that describe a numbered one, as `CT/1/ID` does `CT/1`."""
    numbered = {column.title for column in table.columns if column.stem}
    return [column for column in table.columns if "/".join(column.title.split("/")[:-1][:2]) not in numbered]


def _names_types(column: Column) -> bool:
    return column.meaning in ("type", "set")


def _type_rank(column: Column) -> int | None:
    return next((rank for rank, hint in enumerate(titles.TYPE_HINTS) if hint.search(column.words)), None)


def _without_repeats(columns: list[Column], table: Table) -> list[Column]:
    def genes_in(column: Column) -> list[str]:
        cells = (cells[column.position] for _, cells in table.rows[:_COMPARED_ROWS])
        return [key_of(next((gene.symbol for gene in meaning_of(cell).genes), cell)) for cell in cells]

    kept: dict[Column, list[str]] = {}
    for column in sorted(columns, key=lambda c: (any(map(ANY_ENSEMBL_ID.match, c.sample)), c.meaning is None)):
        genes = genes_in(column)
        # The columns of related types may well agree, so only one that is about genes can repeat another.
        is_about_genes = is_hinted_as_genes(column) or any(map(ANY_ENSEMBL_ID.match, column.sample))
        may_repeat = is_about_genes and column.stem is None and column.meaning not in titles.ROLES
        if not (may_repeat and any(_agree(genes, other) for other in kept.values())):
            kept[column] = genes
    return [column for column in columns if column in kept]


def _agree(genes: list[str], others: list[str]) -> bool:
    same = [gene == other for gene, other in zip(genes, others, strict=True) if gene and other]
    return 2 * sum(same) > len(same)


def _shaped_like_types(words: list[Column], free: list[Column], genes: list[Column], table: Table) -> list[Column]:
    """Beside one gene a row, the names of types repeat. Beside lists of genes, they come first."""
    whole = [column for column in free if column.holds_whole_numbers]
    whole = [column for column in whole if not column.meaning and not measure_of(column.title)[0]]
    whole = [column for column in whole if not titles.ASIDE_HINT.search(column.words)]
    has_lists = len(genes) > 1 or any(re.search("[,;| \n]", cell) for cell in genes[0].sample)

    def repeats(column: Column) -> bool:
        cells = [cells[column.position] for _, cells in table.rows]
        return len(set(cells)) < len(cells) if column in words else 1 < len(set(cells)) <= len(cells) / 2

    if has_lists:
        return ([column for column in words if column.position < genes[0].position] or words or whole)[:1]
    return list(filter(repeats, words)) or list(filter(repeats, whole)) or words[:1]


def _nests(fine: Column, coarse: Column, table: Table) -> bool:
    pairs = {(cells[fine.position], cells[coarse.position]) for _, cells in table.rows}
    children = [child for child, parent in pairs if child and parent]
    return len(set(children)) == len(children)


def _marker_meanings(genes: list[Column], table: Table) -> Meanings:
    meanings: Meanings = {}
    for column in genes:
        is_negative = titles.NEGATIVE_HINT.search(column.words) or re.search(r"-\)?$", column.title)
        role = column.meaning if column.meaning in titles.ROLES else "negative" if is_negative else "gene"
        meanings.setdefault(role, []).append(column)
    if table.file.gene_columns or not table.has_header:
        return meanings
    found = meanings.pop("gene", [])
    titled = [column for column in found if column.meaning == "gene"]
    _refuse_twins([column for column in titled if column.stem is None], table, "--gene-column")
    if titled or meanings.keys() & {"index", "predictor"}:
        return meanings | {"gene": titled}
    found = [column for column in found if not titles.SECOND_BEST_GENES.search(column.words)] or found
    hinted = [column for column in found if is_hinted_as_genes(column) or titles.POSITIVE_HINT.search(column.words)]
    if not hinted and len({column.title if column.stem is None else column.stem for column in found}) > 1:
        raise table.file.error(
            f"{_either(found)} could list the markers. Choose one or more with --gene-column (gene_column)."
        )
    return meanings | {"gene": hinted or found}


def _fact_in(column: Column) -> str | None:
    if column.meaning == "role" and column.holds_numbers:
        return "weight"
    if column.meaning:
        return None if column.meaning in ("type", "set", *MARKER_COLUMNS) else column.meaning
    if _holds_flags(column) and titles.NEGATIVE_HINT.search(column.words):
        return "is_negative"
    if _holds_flags(column) and titles.POSITIVE_HINT.search(column.words):
        return "is_positive"
    if column.holds_numbers:
        return measure_of(column.title)[0]
    return "role" if _holds_roles(column) else None


def _holds_roles(column: Column) -> bool:
    # Low and high are as often said of the evidence.
    roles = {None if cell.casefold() in ("low", "high") else role_of(cell) for cell in column.sample}
    return bool(roles) and None not in roles


def _numbers_rows(column: Column) -> bool:
    return all(map(str.isdecimal, column.sample)) and len(set(column.sample)) == len(column.sample) > 2


def _holds_flags(column: Column) -> bool:
    return bool(column.sample) and all(cell.casefold() in FLAGS for cell in column.sample)


def _is_below_zero(cells: list[str]) -> Iterable[bool]:
    return ((as_number(cell) or 0) < 0 for cell in cells)


def _either(columns: list[Column]) -> str:
    return f"Any of {abridged(tuple(map(str, columns)))}"


def _refuse_twins(columns: list[Column], table: Table, option: str | None) -> None:
    if len(columns) > 1:
        remedy = f"Choose with {option}" if option else "Rename one"
        raise table.file.error(f"The columns {columns[0]} and {columns[1]} mean the same. {remedy}, or remove one.")


def _refuse_misspelt(unknown: list[Column], absent: list[str], table: Table) -> None:
    """Leaving out a column of roles or parents would change what the rest means."""
    for column in unknown:
        for meant in get_close_matches(column.title.casefold()[:100], absent, n=1, cutoff=0.8):
            if meant != "gene":
                raise table.file.error(
                    f"The column {column} is not known. Did you mean {meant!r}? Rename or remove it."
                )
