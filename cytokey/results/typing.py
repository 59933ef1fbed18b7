"""A typing step's result as a tree of named, coloured and counted types."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError, suggestion
from cytokey.results.colours import children_of, type_colours
from cytokey.results.records import StepResult, find_step
from cytokey.spec.base import UNKNOWN

FITTED = "fitted"


@dataclass(frozen=True)
class Typing:
    """The types of one step. Counts are of the cells now in the data, which may be a subset of those typed."""

    step: StepResult

    @classmethod
    def find(cls, adata: AnnData, key: str, step: str | None = None) -> "Typing":
        return cls(find_step(adata, "typing", key=key, step=step))

    @property
    def threshold(self) -> float:
        return float(self.step.uns["threshold"])

    @cached_property
    def parents(self) -> dict[str, str]:
        """Each type's parent, or "" at the root, in the order of the stored probabilities."""
        return self.step.uns["types"]["parent"].to_dict()

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return children_of(self.parents)

    @cached_property
    def types(self) -> pd.DataFrame:
        """The stored table with each type before its subtypes, and its `depth`, a distinct `name` and its `colour`."""
        depths = dict(self._descend("", 1))
        types = self.step.uns["types"].loc[list(depths)]
        uses = Counter(types["label"])
        names = [label if uses[label] == 1 else f"{label} [{type_id}]" for type_id, label in types["label"].items()]
        sizes = Counter(self.step.obs().value_counts().to_dict())
        for type_id in reversed(depths):
            sizes[self.parents[type_id]] += sizes[type_id]
        return types.assign(
            depth=list(depths.values()),
            name=names,
            colour=[self._colours[type_id] for type_id in depths],
            n_cells=[sizes[type_id] for type_id in depths],
        )

    @property
    def n_unknown(self) -> int:
        return int((self.step.obs() == UNKNOWN).sum())

    def require_own_calls(self) -> None:
        """Refuse calls that were renamed after the run, since their cells would be counted for no type."""
        if strangers := set(self.step.obs().dropna().unique()) - {*self.parents, UNKNOWN}:
            raise DataError(
                f"obs[{self.step.prefix!r}] holds {min(map(str, strangers))!r}, which is no type of step "
                f"{self.step.name!r}. Rename that column, and restore the calls with "
                f"ck.set_threshold(adata, {self.threshold:g})."
            )

    def fitted_metagenes(self, rows: np.ndarray) -> np.ndarray:
        """These cells' metagenes, without those of absent types, which are noise."""
        metagenes = self.step.obsm("metagenes").iloc[rows]
        return metagenes.to_numpy() * (self.types["status"][metagenes.columns] == FITTED).to_numpy()

    @cached_property
    def definitions(self) -> dict[str, dict[str, Any]]:
        """Each type as its document has it: `index`, and perhaps `predictors` and `negative`."""
        document = self.step.settings["hierarchy"]
        lists = [level["markers"] for level in document["levels"].values()] if "levels" in document else [document]
        return {type_id: fields for markers in lists for type_id, fields in markers["types"].items()}

    @cached_property
    def features(self) -> dict[str, str]:
        """The data's name for each marker that it has."""
        matches = self.step.tables["matches"]
        found = matches[~matches["feature"].isin({"", *self.step.missing_genes})]
        return dict(zip(found["marker"], found["feature"], strict=True))

    def index_features(self, type_id: str) -> list[str]:
        """The type's index markers that the data has, as the data names them."""
        index = self.definitions[type_id]["index"]
        return list(dict.fromkeys(self.features[marker] for marker in index if marker in self.features))

    def expected_index(self, type_id: str) -> list[str]:
        """The type's index markers, less those that a list for two species has for the other one."""
        return [marker for marker in self.definitions[type_id]["index"] if marker not in self._foreign_markers]

    def missing_index(self, type_id: str) -> list[str]:
        return [marker for marker in self.expected_index(type_id) if marker not in self.features]

    def type_id(self, name: str) -> str:
        """The id of the type with this id or label."""
        ids = dict(zip(self.types["name"], self.types.index, strict=True))
        ids |= {type_id: type_id for type_id in self.parents}
        if name not in ids:
            raise DataError(f"There is no type {name!r}. {suggestion(str(name), ids)}")
        return ids[name]

    def chosen(self, names: Sequence[str] | None) -> list[str]:
        """The ids of these types or, by default, of the deepest types that have cells."""
        found = self.types[self.types["n_cells"] > 0]
        names = found.index.difference(found["parent"], sort=False) if names is None else names
        if not len(names):
            raise DataError("There are no types to show. Name some with `types`.")
        return [self.type_id(name) for name in ([names] if isinstance(names, str) else names)]

    def family(self, type_id: str) -> list[str]:
        """A type and all below it."""
        return [type_id, *dict(self._descend(type_id, 1))]

    def _descend(self, parent: str, depth: int) -> Iterator[tuple[str, int]]:
        for child in self.children[parent]:
            yield child, depth
            yield from self._descend(child, depth + 1)

    @cached_property
    def _foreign_markers(self) -> set[str]:
        matches = self.step.tables["matches"]
        return set(matches["marker"][matches["how"].str.startswith("no single")])

    @cached_property
    def _colours(self) -> dict[str, str]:
        return type_colours(self.parents) | stored_colours(self.step.adata, self.step.prefix)


def stored_colours(adata: AnnData, column: str) -> dict[str, str]:
    """The colours of a column's categories where scanpy keeps them, which is also where a user changes them."""
    if not isinstance(colours := adata.uns.get(f"{column}_colors"), list | tuple | np.ndarray):
        return {}
    categories = adata.obs[column].astype("category").cat.categories
    return dict(zip(map(str, categories), map(str, colours), strict=True)) if len(colours) == len(categories) else {}
