"""Tables of differential genes, cut down to each type's strongest markers."""

import math
from collections import defaultdict
from contextlib import suppress

from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline
from cytokey.importers.rows import NamedRow, as_number
from cytokey.importers.tables.titles import MEASURES, role_of

TOP = 20
SIGNIFICANT = 0.05

# A gene that is all but absent elsewhere gets a huge fold change, however few of the type's cells have it.
_LARGEST_LOG_FOLD = 5
_LEAST_LEAD = 0.01
_SMALLEST_P = 1e-300
_STATISTICS = frozenset(MEASURES) - {"weight"}


def strongest(rows: list[NamedRow], file: MarkerFile, outline: Outline) -> list[NamedRow]:
    """Of the rows with statistics, each type's best, with their strength as a `weight` from -1 to 1. Then the rest."""
    given = {key for row in rows for key in _STATISTICS.intersection(row.cells) if row[key]}
    if not given:
        return rows
    test = next((key for key in ("p_adjusted", "p") if key in given), None)
    top, is_chosen = file.top or TOP, given <= {"log_fold", "fold"}
    kept: dict[tuple[str, str], list[NamedRow]] = defaultdict(list)
    ranked: dict[tuple[str, str], list[tuple[float, NamedRow]]] = defaultdict(list)
    for row in rows:
        key = row["type"].casefold(), row["parent"].casefold()
        own = kept[key]
        if not row["gene"] or role_of(row["role"]) == "index" or not any(map(row.__getitem__, given)):
            own.append(row)
            continue
        if not own:  # A type without a significant gene is named too, so that its loss is reported.
            own.append(NamedRow(file, row.line, {"type": row["type"], "parent": row["parent"]}))
        if not test or (row[test] and _number(row, test) <= SIGNIFICANT):
            values = {name: _number(row, name) for name in (*given, "weight") if row[name]}
            ranked[key].append((_strength(values, row), row))
    n_kept = 0
    for key, scored in ranked.items():
        scored.sort(key=lambda pair: -abs(pair[0]))
        rising = [pair for pair in scored if pair[0] > 0][:top]
        # A test finds genes lower in a type that its cells still have plenty of, so only their authors can vouch.
        falling = [(strength, row) for strength, row in scored if strength < 0 and (row["role"] or is_chosen)][:top]
        for strength, row in rising + falling if rising else ():
            row.cells["weight"] = repr(strength / rising[0][0])
            kept[key].append(row)
            n_kept += 1
    if not is_chosen or n_kept < sum(map(len, ranked.values())):
        level = f" at {'an adjusted' if test == 'p_adjusted' else 'a'} p-value of {SIGNIFICANT} or less" if test else ""
        outline.notes.append(
            f"Each type keeps up to {top} genes that rise most{level}, best first: "
            f"{n_kept:,} of {len(rows):,} in all. --top sets that number."
        )
    return [row for own in kept.values() for row in own]


def _strength(values: dict[str, float], row: NamedRow) -> float:
    """How much a gene rises, times how well it sets the type's cells apart. Below 0 if it falls."""
    fold = values.get("log_fold")
    if fold is None and "fold" in values:
        # Some programs write a halving as -2.
        fold = math.copysign(1, values["fold"]) * math.log2(max(abs(values["fold"]), _SMALLEST_P))
    lead = None
    with suppress(KeyError):
        lead = values["inside"] - values["outside"]
    area = values["auc"] - 0.5 if "auc" in values else None
    p = values.get("p", values.get("p_adjusted"))
    surprise = None if p is None else math.sqrt(-math.log10(min(max(p, _SMALLEST_P), 1)))
    direction = next((v for v in (fold, area, values.get("score"), lead, values.get("weight")) if v is not None), 1)
    sign = math.copysign(1, direction)
    separation = next((v * sign for v in (lead, area, values.get("score")) if v is not None), surprise or 1)
    size = abs(values.get("weight", 1)) if fold is None else min(abs(fold), _LARGEST_LOG_FOLD)
    is_against = sign < 0 or role_of(row["role"]) == "negative" or values.get("weight", 1) < 0
    return bool(direction) * size * min(max(separation, _LEAST_LEAD), 1 / _SMALLEST_P) * (-1 if is_against else 1)


def _number(row: NamedRow, column: str) -> float:
    if (number := as_number(row[column])) is None:
        raise row.error(f"{row[column]!r} stands among numbers. Write one, as in 0.5, or leave the cell empty.")
    return number
