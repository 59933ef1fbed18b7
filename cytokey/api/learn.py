"""Learning a marker list or a hierarchy from labelled cells, for the genes of a panel."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from cytokey.api.progress import progress
from cytokey.data import DataOptions, Dataset
from cytokey.data.opening import Data, open_data
from cytokey.data.panels import PanelSource, open_panel
from cytokey.engine.marker_choice import UNSUITED, Sums, choose_markers, sum_by_group
from cytokey.engine.threads import use_threads
from cytokey.errors import CytokeyError, DataError
from cytokey.importers.entry import Entry
from cytokey.importers.marker_file import MarkerFile
from cytokey.importers.outline import Outline, to_document
from cytokey.markers.panel import Panel
from cytokey.spec import limits
from cytokey.spec.base import UNKNOWN, count
from cytokey.spec.hierarchy import Hierarchy
from cytokey.spec.lists import Markers
from cytokey.spec.problems import printable

MIN_CELLS = 10

_NO_LABEL = {"", UNKNOWN, "unassigned", "unlabeled", "unlabelled", "na", "n/a", "nan", "none"}


class LearnNote(UserWarning):
    """A label did not become a type, or its markers are doubtful."""


def learn(
    adata: Data,
    labels: str | Sequence[str],
    *,
    panel: PanelSource | None = None,
    name: str = "learned",
    n_index: int = 6,
    n_predictors: int = 30,
    layer: str | None = None,
    assume_counts: bool = False,
    proteins: str | None = None,
    gene_column: str | None = None,
    threads: int | None = None,
) -> Markers | Hierarchy:
    """Choose markers for the labelled cells of `adata`, or of a path. The data is not changed.

    A `LearnNote` warning names the labels that are left out. The options not described here are those of `run`.

    Parameters
    ----------
    labels
        A column of `obs`, for a marker list; or several, from coarse to fine, for a hierarchy.
    panel
        Use only these genes: their names, a text file or workbook that lists them, or a data set or its path.
    name
        The document's name.
    n_index, n_predictors
        The most markers of each role to choose for a type. It also lists those of siblings that it expresses.

    Returns
    -------
    A `Markers` for one column of labels, and a `Hierarchy` for several.

    Examples
    --------
    >>> import cytokey as ck
    >>> "epithelial" in ck.learn(ck.simulate(1000), "label").types
    True
    """
    columns = list(dict.fromkeys([labels] if isinstance(labels, str) else labels))
    if not columns:
        raise CytokeyError("No labels were given. Name a column of obs.")
    if n_index < 1 or n_predictors < 0:
        raise CytokeyError("A type needs an index marker. Set n_index to 1 or more, and n_predictors to 0 or more.")
    options = DataOptions(layer, assume_counts, proteins=proteins, gene_column=gene_column, keep_droplets=True)
    data = Dataset.of(open_data(adata, proteins=proteins), options)
    with use_threads(threads), progress(1) as shown, data.reading():
        study, measured = data.study(obs_columns=columns), data.panel
        group_of_cell, paths = _groups(study.obs)
        features = _candidates(measured, panel)
        shown.stage("summing")
        sums = sum_by_group(replace(study, on_block=shown.block), group_of_cell, len(paths), features)

    data.tell()
    tree = _Tree(paths, sums, measured.names[features], n_index, n_predictors, Outline(has_levels=len(columns) > 1))
    tree.divide(None, range(len(paths)), depth=0)
    for note in tree.outline.notes:
        warnings.warn(printable(note), LearnNote, stacklevel=2)
    if not tree.outline.entries:
        raise DataError(
            f"{_quoted(columns)}: no two labels have {MIN_CELLS} cells each and markers of their own. "
            "Name a column of cell types, or merge similar labels."
        )
    if len(columns) > 1 and not any(entry.parent for entry in tree.outline.entries):
        warnings.warn("No type has subtypes. Give the columns from coarse to fine.", LearnNote, stacklevel=2)
    document = to_document(tree.outline, MarkerFile(Path(name)), name)
    description = f"Learned by cytokey from {_quoted(columns)}, on {count(int(sums.n_cells.sum()), 'labelled cell')}."
    return cast(Markers | Hierarchy, document.model_copy(update={"description": description}))


def _quoted(columns: Iterable[str]) -> str:
    return " and ".join(f"obs[{column!r}]" for column in columns)


def _groups(obs: pd.DataFrame) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Each cell's group, or -1 without any label; and each group's labels, coarse to fine, "" where one is missing."""
    tidy = pd.DataFrame({column: _tidy(obs[column]) for column in obs})
    labelled = (tidy != "").any(axis=1).to_numpy()
    grouped = tidy[labelled].groupby(list(tidy), sort=True)
    if grouped.ngroups > limits.MAX_TYPES:
        raise DataError(
            f"{_quoted(obs)}: {grouped.ngroups:,} distinct labels, and the limit is {limits.MAX_TYPES:,}. "
            "Name a column of cell types."
        )
    group_of_cell = np.full(len(obs), -1)
    group_of_cell[labelled] = grouped.ngroup()
    return group_of_cell, list(grouped.size().index.to_frame().itertuples(index=False, name=None))


def _tidy(column: pd.Series) -> np.ndarray:
    """Labels as text. Those that differ in letter case or spaces only take the commonest spelling."""
    codes, values = pd.factorize(column)
    texts = [" ".join((f"{value:.15g}" if isinstance(value, float) else str(value)).split()) for value in values]
    sizes = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
    spelling = {text.casefold(): text for _, text in sorted(zip(sizes, texts, strict=True))}
    spelling |= dict.fromkeys(_NO_LABEL, "")
    return np.array([*(spelling[text.casefold()] for text in texts), ""], dtype=object)[codes]


def _candidates(measured: Panel, panel: PanelSource | None) -> np.ndarray:
    """The features that may become markers, by name, so that the order of genes decides no tie."""
    names = measured.names
    usable = np.array([bool(name.strip()) and not UNSUITED.fullmatch(name) for name in names], dtype=bool)
    if panel is not None:
        target = open_panel(panel, lambda name: measured.match(name).feature >= 0, DataOptions())
        measured.require(target.names, what="panel")
        usable &= target.find(names) >= 0
    if not usable.any():
        raise DataError("No genes are left to choose from. Give data, and a panel, with genes that mark cell types.")
    features = np.flatnonzero(usable)
    return features[np.argsort(names[features], kind="stable")]


@dataclass
class _Tree:
    """Turns groups of cells into the types of an outline, one level at a time."""

    paths: list[tuple[str, ...]]
    sums: Sums
    names: np.ndarray
    n_index: int
    n_predictors: int
    outline: Outline

    def divide(self, parent: Entry | None, groups: Iterable[int], depth: int) -> None:
        """Add the types that the labels at `depth` make of `groups`, and all below them."""
        members: dict[str, list[int]] = {}
        for group in groups:
            if depth < len(self.paths[group]) and (label := self.paths[group][depth]):
                members.setdefault(label, []).append(group)
        small = [label for label, its in members.items() if self.sums.n_cells[its].sum() < MIN_CELLS]
        self.outline.note(f"Left out, with fewer than {MIN_CELLS} cells", small)
        members = {label: its for label, its in members.items() if label not in small}
        while len(members) > 1:
            choices = choose_markers(self.sums.pooled(list(members.values())), self.n_index, self.n_predictors)
            plain = [label for label, choice in zip(members, choices, strict=True) if not len(choice.index)]
            if not plain:
                unsure = [label for label, choice in zip(members, choices, strict=True) if not choice.is_sure]
                self.outline.note("These markers may be chance; add cells, or merge or nest similar labels", unsure)
                for (label, its), choice in zip(members.items(), choices, strict=True):
                    index, predictors = (self.names[part].tolist() for part in (choice.index, choice.predictors))
                    self.outline.entries.append(entry := Entry(label, parent, index=index, positive=predictors))
                    self.divide(entry, its, depth + 1)
                return
            # Two labels for one kind of cell hide each other's markers, so only the smaller goes.
            smallest = min(plain, key=lambda label: self.sums.n_cells[members[label]].sum())
            self.outline.notes.append(f"Left out, for lack of a marker of its own: {smallest}. Merge it with its like.")
            del members[smallest]
        for its in members.values():
            self.divide(parent, its, depth + 1)
