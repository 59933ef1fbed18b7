"""A typing step's result: a tree of named, coloured and counted types."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.numerics import as_labels
from cytokey.errors import DataError, suggestion
from cytokey.markers.panel import features_by_marker, foreign_markers
from cytokey.results import OUTSIDE, Concern, Section, StepResult, SummaryLine, Tally
from cytokey.results.colours import GREY, children_of, stored_colours, type_colours
from cytokey.spec.base import UNKNOWN, count
from cytokey.spec.limits import MAX_TREE_DEPTH
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.steps.typing import IN_WORDS
from cytokey.steps.typing.concerns import MIXED, Checks
from cytokey.steps.typing.states.result import StoredStates
from cytokey.steps.typing.step import SPILL, SPILL_PROFILES, SPILL_TYPE, STATES, Status

_MOST_TYPES = 30
_SPILL_IN_WORDS = (
    " Each cell's counts were divided between itself and the types of its nearest neighbours on the slide, and its "
    "probabilities were lowered where those could have supplied its markers."
)


class TypingResult(StepResult):
    """The types of one step. Counts are of the cells now in the data, which may be a subset of those typed."""

    do, rank, calls_suffix, scores_suffix = "typing", 0, "", "probabilities"
    unexported = ("probabilities", "metagenes")

    @classmethod
    def leftovers(cls, adata: AnnData, prefix: str) -> dict[str, list[str]]:
        if not {f"{prefix}_best", f"{prefix}_probability"} <= set(adata.obs):
            return {}
        depths = _depths(adata, prefix)
        names = {UNKNOWN}.union(*(adata.obs[f"{prefix}_{suffix}"].unique() for suffix in (*depths, "best")))
        calls = [""] if prefix in adata.obs and names.issuperset(adata.obs[prefix].dropna().unique()) else []
        obs = [*calls, *depths, "best", "probability", "mixed", "mixed_types", "unknown_group", SPILL, SPILL_TYPE]
        return {"obs": obs, "obsm": ["probabilities", "metagenes", STATES]}

    def require_unedited(self) -> None:
        """Calls that were renamed or corrected by hand are the user's. A run's equal its deepest column of depths."""
        depths = [name for name in self.record["obs"] if name.startswith(f"{self.prefix}_depth")]
        if depths and {self.prefix, depths[-1]} <= set(self.adata.obs):
            calls, deepest = (self.adata.obs[name].astype("category") for name in (self.prefix, depths[-1]))
            if (calls.cat.set_categories(deepest.cat.categories).cat.codes != deepest.cat.codes).any():
                raise DataError(
                    f"obs[{self.prefix!r}] was changed after the run that wrote it, and would be overwritten. "
                    "Rename that column to keep it, or delete it."
                )

    def count_cells(self) -> None:
        types = self.uns["types"]
        if self.record.get("applied"):  # What the fitted cells lacked, these may have.
            was_unseen = types["status"].isin([Status.ABSENT, Status.UNTOLD, Status.TOO_FEW_CELLS])
            types = types.assign(status=types["status"].mask(was_unseen, Status.NOT_IN_MODEL.value))
        self.adata.uns[self.prefix]["types"] = types.assign(n_cells=self.sizes(self.obs()))
        if "unknown_groups" in self.tables:
            self.record["tables"]["unknown_groups"] = self.unknown_groups
        if self.states:
            self.adata.uns[self.prefix] |= {STATES: self.states.table, "states_by_type": self.states.by_type}

    def tallies(self) -> dict[str, Callable[[], Tally]]:
        own: dict[str, Callable[[], Tally]] = {
            "calls": lambda: self.calls.value_counts().to_dict(),
            "inside": lambda: {"all": np.count_nonzero(~self.is_outside)},
            "best": lambda: self.obs("best").value_counts().to_dict(),
            MIXED: lambda: {"all": int(np.sum(self.adata.obs.get(f"{self.prefix}_mixed", 0)))},
        }
        if "unknown_groups" in self.tables:
            own["groups"] = lambda: self.obs("unknown_group").value_counts().to_dict()
        if self.has_spill:
            own[SPILL] = lambda: self.obs(SPILL).astype(float).agg(["sum", "count"]).to_dict()
        return super().tallies() | own | (self.states.tallies() if self.states else {})

    def summary(self) -> Section:
        stops = self.total("calls")
        types = self.types.assign(n_cells=self.with_subtypes(stops))[self.types["status"] == Status.FITTED]
        # A parent is never smaller than its child and comes before it, so the largest types still form a tree.
        shown = types[types.index.isin(types["n_cells"].nlargest(_MOST_TYPES).index)]
        remarks = {one: f"{stops[one]:,} with no subtype" for one in shown["parent"] if one and stops[one]}
        rows = [
            SummaryLine(t.name, self.size(t.n_cells), remarks.get(t.Index, ""), t.depth - 1, t.colour)
            for t in shown.itertuples()
        ]
        rows.append(SummaryLine(UNKNOWN, self.size(stops[UNKNOWN]), colour=GREY))
        if stops[OUTSIDE]:
            rows.append(SummaryLine(OUTSIDE, self.size(stops[OUTSIDE]), "outside `start`"))
        if len(shown) < len(types):
            rows.append(SummaryLine(f"and {count(len(types) - len(shown), 'smaller type')}"))
        if self.has_spill:
            spill = self.total(SPILL)
            remark = f"{spill['sum'] / max(spill['count'], 1):.0%} of a cell's counts on average, and allowed for"
            rows.append(SummaryLine("Spill-over", remark=remark))
        cells = count(self.n_cells, "cell")
        heading = f"{self.name}: {cells}, called at a probability of {self.threshold:g}, in obs[{self.prefix!r}]"
        return Section(heading, rows + (self.states.summary() if self.states else []))

    def concerns(self, key: str) -> list[Concern]:
        return Checks(self, key).of(self.calls, pd.Series(self.total("calls")))

    def flagged(self) -> dict[str, np.ndarray]:
        groups = self.unknown_groups["group"] if "unknown_groups" in self.tables else ()
        masks = {group: self.obs("unknown_group") == group for group in groups}
        if (mixed := self.adata.obs.get(f"{self.prefix}_mixed")) is not None:
            masks[MIXED] = mixed
        return {name: np.flatnonzero(mask) for name, mask in masks.items()}

    def methods(self, threshold: float | None = None) -> str:
        name, fit = IN_WORDS[self.settings["method"]]
        n_markers = self.tables["matches"]["marker"].nunique()
        priors = f" Expected shares came from {self.document_in_words('priors')}." if "priors" in self.settings else ""
        return (
            f"{self.cells_in_words()} were typed by {name}, using "
            f"{self.document_in_words('hierarchy')}: {count(len(self.types), 'type')} and "
            f"{count(n_markers, 'marker')}, of which {len(self.features):,} were in the data. "
            f"At each level of the hierarchy, {fit}."
            f"{priors}{self.batches_in_words()}{_SPILL_IN_WORDS * self.has_spill} "
            "A cell was called the deepest type on its likeliest path with a joint probability of at least "
            f"{self.threshold if threshold is None else threshold:g}, or else unknown."
            f"{self.states.methods() if self.states else ''}"
        )

    def palette(self) -> dict[str, str]:
        return type_colours(self.parents) if "types" in self.adata.uns.get(self.prefix, {}) else {}

    def further_columns(self) -> dict[str, pd.Series]:
        table = self.states.probabilities if self.states else pd.DataFrame()
        return {f"{self.prefix}_state_{name}": values for name, values in table.items()}

    @property
    def score_names(self) -> list[str]:
        return [*super().score_names, *(self.states.probabilities if self.states else ())]

    def score(self, name: str) -> tuple[np.ndarray, str, str]:
        if self.states and name in self.states.probabilities:
            return self.states.measured(name), "probability", self.states.table["label"][name]
        return self.obsm("probabilities")[name].to_numpy(), "probability", self.types["name"][name]

    @cached_property
    def states(self) -> StoredStates | None:
        """None if its hierarchy has none, or they have been deleted since."""
        is_there = STATES in list(self.record.get("uns", ())) and f"{self.prefix}_{STATES}" in self.adata.obsm
        return StoredStates(self) if is_there else None

    def require_states(self) -> StoredStates:
        if self.states is None:
            raise DataError(
                f'Step {self.name!r} has no states. Add "states": "cell-states" to its hierarchy, and run it again.'
            )
        return self.states

    @property
    def has_spill(self) -> bool:
        """Whether it estimated spill-over, and the data still has the estimate."""
        columns = {f"{self.prefix}_{suffix}" for suffix in (SPILL, SPILL_TYPE)}
        return SPILL_PROFILES in self.tables and columns <= set(self.adata.obs)

    @property
    def threshold(self) -> float:
        return float(self.uns["threshold"])

    @cached_property
    def parents(self) -> dict[str, str]:
        """Each type's parent, or "" at the root, in the order of the stored probabilities."""
        return self.uns["types"]["parent"].to_dict()

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return children_of(self.parents)

    @cached_property
    def types(self) -> pd.DataFrame:
        """The stored table with each type before its subtypes, and its `depth`, a distinct `name` and its `colour`."""
        depths = dict(self._descend("", 1))
        types = self.uns["types"].loc[list(depths)]
        uses = Counter(types["label"])
        names = [label if uses[label] == 1 else f"{label} [{type_id}]" for type_id, label in types["label"].items()]
        sizes = self.sizes(self.obs())
        colours = [self._colours[type_id] for type_id in depths]
        return types.assign(depth=list(depths.values()), name=names, colour=colours, n_cells=sizes)

    @cached_property
    def is_outside(self) -> np.ndarray:
        """The cells that are not more likely within the step's `start` than out of it."""
        if not (start := self.settings.get("start")):
            return np.zeros(self.adata.n_obs, bool)
        table, _, name = start["column"].partition("/")
        column = self.adata.obs.get(start["column"], self.adata.obsm.get(table, {}).get(name) if name else None)
        if column is None:
            return (self.obs("best") == UNKNOWN).to_numpy()
        weights = as_labels(column).isin(map(str, start["values"])) if start.get("values") else column
        return weights.to_numpy(float) <= 0.5

    @property
    def calls(self) -> pd.Series:
        """The confident calls, in which cells outside `start` are not among the unknown. All types are categories."""
        calls = self.obs().astype("category").cat.set_categories([*self.parents, UNKNOWN, OUTSIDE])
        return calls.mask(self.is_outside & (calls == UNKNOWN), OUTSIDE)

    @cached_property
    def unknown_groups(self) -> pd.DataFrame:
        """The stored table, with the numbers of cells now in the data."""
        groups = self.tables["unknown_groups"]
        sizes = pd.Series(self.total("groups"), dtype=np.int64).reindex(groups["group"], fill_value=0).to_numpy()
        return groups.assign(n_cells=sizes)[["group", "parent", "n_cells", "genes"]]

    def require_own_calls(self) -> None:
        """Refuse calls that are missing, or were renamed after the run. Their cells would be counted for no type."""
        if n_untyped := int(self.obs("best").isna().sum()):
            raise DataError(
                f"{n_untyped:,} cells have no call in obs[{self.prefix!r}], as when untyped data is joined to typed. "
                "Run again on all cells, or leave those out."
            )
        if strangers := set(pd.Series(self.obs().unique()).dropna()) - {*self.parents, UNKNOWN}:
            raise DataError(
                f"obs[{self.prefix!r}] holds {min(map(str, strangers))!r}, which is no type of step "
                f"{self.name!r}. Rename that column, and restore the calls with "
                f"ck.set_threshold(adata, {self.threshold:g})."
            )

    def fitted_metagenes(self, rows: np.ndarray) -> np.ndarray:
        """These cells' metagenes, without those of absent types, which are noise."""
        metagenes = self.obsm("metagenes").iloc[rows]
        return metagenes.to_numpy() * (self.types["status"][metagenes.columns] == Status.FITTED).to_numpy()

    @cached_property
    def definitions(self) -> dict[str, dict[str, Any]]:
        """Each type as its document has it: perhaps `index`, `predictors` and `negative`."""
        document = self.settings["hierarchy"]
        lists = [level["markers"] for level in document["levels"].values()] if "levels" in document else [document]
        return {type_id: fields for markers in lists for type_id, fields in markers["types"].items()}

    @cached_property
    def features(self) -> dict[str, list[str]]:
        """The data's names for each marker that it has."""
        matches = self.tables["matches"]
        return features_by_marker(matches[~matches["feature"].isin(self.missing_genes)])

    def index_features(self, type_id: str) -> list[str]:
        """The type's index markers that the data has, as the data names them."""
        index = self.definitions[type_id].get("index", ())
        return list(dict.fromkeys(one for marker in index for one in self.features.get(marker, ())))

    def expected_index(self, type_id: str) -> list[str]:
        """The type's index markers, less those that a list has for another species, or another kind of data."""
        return [marker for marker in self.definitions[type_id].get("index", ()) if marker not in self._foreign_markers]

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

    def sizes(self, calls: pd.Series) -> pd.Series:
        """For each type, and then `unknown`, how many of these calls are of it or of a type below it."""
        return self.with_subtypes(calls.value_counts().to_dict())

    def with_subtypes(self, stops: Tally) -> pd.Series:
        """`sizes`, from the number of cells with each call."""
        sizes = Counter(stops)
        for type_id, parent in reversed(self.parents.items()):
            sizes[parent] += sizes[type_id]
        return pd.Series({type_id: sizes[type_id] for type_id in (*self.parents, UNKNOWN)}, dtype=np.int64)

    def _descend(self, parent: str, depth: int) -> Iterator[tuple[str, int]]:
        for child in self.children[parent]:
            yield child, depth
            yield from self._descend(child, depth + 1)

    @cached_property
    def _foreign_markers(self) -> set[str]:
        matches = self.tables["matches"]
        is_protein = matches["marker"].str.lower().str.startswith(PROTEIN_PREFIX)
        is_unmeasured = ~is_protein.isin(is_protein[matches["feature"] != ""])
        return foreign_markers(matches) | set(matches["marker"][is_unmeasured])

    @cached_property
    def _colours(self) -> dict[str, str]:
        return self.palette() | stored_colours(self.adata, self.prefix)


def _depths(adata: AnnData, prefix: str) -> list[str]:
    """The suffixes of the columns of depths, as far as they follow one another."""
    suffixes = (f"depth{n}" for n in range(1, MAX_TREE_DEPTH + 1))
    return list(takewhile(lambda suffix: f"{prefix}_{suffix}" in adata.obs, suffixes))
