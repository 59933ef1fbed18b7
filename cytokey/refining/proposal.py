"""The hierarchy that a typing's cells suggest, and why."""

from dataclasses import dataclass
from textwrap import fill
from typing import cast

import pandas as pd

from cytokey.refining.cells import CellsByCall
from cytokey.refining.draft import Change, Draft
from cytokey.refining.known import known_types, listed_as
from cytokey.refining.markers import Revision
from cytokey.refining.missing import Finding, Search
from cytokey.registry.resolve import resolve
from cytokey.spec.base import count
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.problems import printable

EXPLAINED_SHARE = 0.75

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Refinement:
    """What `refine` proposes. Print it to read each change with its reason.

    Attributes
    ----------
    hierarchy
        The run's hierarchy with all the changes, to save, edit and run.
    changes
        A row for each: the `type`, the `change`, its `markers`, and `why`.
    unknown_groups
        A row for each group of unexplained cells: its `parent`, `n_cells`, own `genes`, the nearest built-in types as
        `suggestions`, and the `type` that the changes give it, if any.
    """

    hierarchy: Hierarchy
    changes: pd.DataFrame
    unknown_groups: pd.DataFrame

    def __repr__(self) -> str:
        return f"<cytokey refinement {self.hierarchy.name}: {count(len(self.changes), 'change')}>"

    def __str__(self) -> str:
        entries = [(f"{one.type}: {one.change} {one.markers}", one.why) for one in self.changes.itertuples()]
        entries += [
            (
                f"{one.group}: left as it is",
                f"Its {one.n_cells:,} cells are not clearly a type of their own. Genes: {one.genes or 'none'}. "
                f"Nearest built-in types: {one.suggestions or 'none'}.",
            )
            for one in self.unknown_groups.itertuples()
            if not one.type
        ]
        lines = (
            fill(printable(text), _WIDTH, initial_indent=indent, subsequent_indent="    ", break_on_hyphens=False)
            for entry in entries
            for text, indent in zip(entry, ("", "    "), strict=True)
        )
        return "\n".join(lines) or "The cells suggest no change."


def propose(cells: CellsByCall) -> Refinement:
    original = Hierarchy.of(cast(Hierarchy, resolve(cells.typing.settings["hierarchy"])))
    draft, listed, findings = Draft(original, cells.profiles.panel), listed_as(original.types, cells.profiles), []
    for level, parent, types in original.walk():
        called = cells.of_types(list(types))
        populations = dict(called)
        for finding, population in Search(cells, draft, level, listed, called).findings():
            findings.append(finding)
            if finding.type:
                populations[finding.type] = populations.get(finding.type, []) + population
        n_typed = sum(map(cells.profiles.size, populations.values()))
        is_explained = n_typed >= EXPLAINED_SHARE * cells.profiles.size(cells.of_type(parent or ""))
        for type_id in filter(populations.__contains__, types):
            rivals = [rows for other, rows in populations.items() if other != type_id]
            same = (known.definition for known in known_types() if listed.get(known.id) == type_id)
            usual = [marker for one in same for marker in one.positive]
            Revision(cells, draft, type_id, populations[type_id], rivals, usual, is_explained).carry_out()
    changes = sorted(draft.changes, key=lambda change: change.change != "add type")
    tables = pd.DataFrame(changes, columns=Change._fields), pd.DataFrame(findings, columns=Finding._fields)
    return Refinement(cast(Hierarchy, resolve(draft.document())), *tables)
