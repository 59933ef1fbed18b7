"""What all steps on gene sets have in common: the sets, and the cells that they look at."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, cast

from cytokey.errors import DataError, suggestion
from cytokey.spec.base import Id, Line, abridged, count
from cytokey.spec.lists import GeneSets, GeneSetsRef
from cytokey.spec.problems import Fault
from cytokey.spec.states import NICHE_MARK, STATE_MARK, types_and_states
from cytokey.spec.step import IF_THERE, Builder, Start, Step
from cytokey.steps.niches import niche_steps, stored_niches
from cytokey.steps.typing.step import SPILL, SPILL_TYPE, STATES, not_measured, typing_steps

_PROBABILITIES = "_probabilities"


class GeneSetStep(Step):
    gene_sets: GeneSetsRef
    """Gene sets: inline, or a name, path or URL."""

    within: tuple[Line, ...] = ()
    """Look only at these types of a typing step. Each cell counts by its probability of being any of them.

    It may also name states, and niches as "niche/NAME". A cell must then have one of those too.
    """

    of: Id | None = None
    """The typing step that `within` refers to, if there are several. With none, the prefix of a typing in the data.

    It may instead name a niches step. All of `within` are then niches of that.
    """

    start: Start | None = None
    """Look only at some cells, or weight them all, by a column of `obs`."""

    @property
    def collection(self) -> GeneSets:
        return cast(GeneSets, self.gene_sets)

    @property
    def named_genes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain.from_iterable(self.collection.sets.values())))

    def after(self, adata: Any, steps: Mapping[str, Step]) -> Step:
        """Without a typing step, `within` means the types that the data has, even if joining has lost their record."""
        if (niches := self._niches(steps)) and not niche_steps(steps):
            if self.start:
                raise DataError("`start` cannot be combined with niches of an earlier run. Add a niches step.")
            start = stored_niches(adata, niches)
            return self._without_niches(steps).model_copy(update={"start": start}).after(adata, steps)
        if niches and not typing_steps(steps) and (rest := self._without_niches(steps)).within:
            rest = cast(GeneSetStep, rest.after(adata, steps))
            return rest.model_copy(update={"within": (*rest.within, *(NICHE_MARK + name for name in niches))})
        if niches or not self.within or typing_steps(steps):
            return self
        tables = {
            name.removesuffix(_PROBABILITIES): adata.obsm[name] for name in adata.obsm if name.endswith(_PROBABILITIES)
        }
        if not (typings := {prefix: table for prefix, table in tables.items() if f"{prefix}_best" in adata.obs}):
            raise DataError("`within` needs cell types, and the data has none. Run a hierarchy on it first.")
        if (of := self.of or ", ".join(typings)) not in typings:
            raise DataError(f"`of` must name the typing that `within` refers to: {' or '.join(map(repr, typings))}.")
        table, stored, chosen = typings[of], adata.obsm.get(f"{of}_{STATES}", {}), list[str]()
        types, states = types_and_states(self.within, list(stored))
        for stranger in (
            *(name for name in types if name not in table),
            *(name for name in states if name not in stored),
        ):
            raise DataError(f"The typing {of!r} has no type {stranger!r}. {suggestion(stranger, [*table, *stored])}")
        for state_id in states:
            if stored[state_id].isna().any():
                raise not_measured(state_id)
        # Parents come first, and no cell is likelier to be of a subtype. That would count twice.
        for name in filter(types.__contains__, table.columns):
            if not (table[name].any() and any((table[name] <= table[above] + 1e-6).all() for above in chosen)):
                chosen.append(name)
        return self.model_copy(update={"of": of, "within": (*chosen, *(STATE_MARK + name for name in states))})

    def problems(self, steps: Mapping[str, Step]) -> Iterator[Fault]:
        typings = typing_steps(steps)
        if self._niches(steps):
            if len(found := niche_steps(steps)) > 1 and self.of not in found:
                yield ("within",), f"There are several niches steps. Name one in `of`: {', '.join(map(repr, found))}."
            yield from self._without_niches(steps).problems(steps)
        elif not self.within:
            if self.of is not None:
                yield ("of",), "This has no effect without `within`. Name the types there, or leave it out."
        elif not typings:
            if self.of is None:
                yield ("within",), "The pipeline has no typing step. Add one, or choose cells from `obs` with `start`."
        elif self.of is None and len(typings) > 1:
            yield ("within",), f"There are several typing steps. Name one in `of`: {', '.join(map(repr, typings))}."
        elif self.of is not None and self.of not in typings:
            yield ("of",), f"There is no such typing step. {suggestion(self.of, typings)}"
        else:
            typing = typings[self.of or next(iter(typings))]
            known, has_niches = [*typing.parents, *typing.states], bool(niche_steps(steps))
            for position, type_id in enumerate(self.within):
                if type_id not in known:
                    remedy = suggestion(type_id, known) + f' For a niche, write "{NICHE_MARK}NAME".' * has_niches
                    yield ("within", position), f"The hierarchy has no type {type_id!r}. {remedy}"

    @abstractmethod
    def has_enough(self, n_found: Any, n_listed: Any) -> Any:
        """Whether sets can be used, of whose listed genes the data has so many."""

    def check(self, name: str, panel: Any) -> Any:
        from cytokey.results.checks import MOST_SHOWN, SET_COLUMNS, PanelCheck, panel_features, table_of

        listed = self.collection.sets.items()
        rows = [(name, key, len(genes), len(panel_features(genes, panel))) for key, genes in listed]
        sets = table_of(rows, SET_COLUMNS[:-1])
        sets["usable"] = self.has_enough(sets["n_found"], sets["n_genes"])
        text = f"{name}: {sets['usable'].sum():,} of {count(len(sets), 'gene set')} have enough genes."
        if short := tuple(f"{row.Index} ({row.n_found})" for row in sets[~sets["usable"]].itertuples()):
            text += f"\n  Too few: {abridged(short, MOST_SHOWN)}."
        return PanelCheck(sets=sets, paragraphs=(text,))

    def add_weights(self, name: str, builder: Builder) -> list[str]:
        """Add a node for each of `within` and `start` that is set. A cell counts by the product of what they give."""
        from cytokey.engine.sampling import add_population
        from cytokey.steps.modes import sample

        weights, typings = [], typing_steps(builder.steps)
        if niches := self._niches(builder.steps):
            weights = self._without_niches(builder.steps).add_weights(name, builder)
            if found := niche_steps(builder.steps):
                of = self.of if self.of in found else next(iter(found))
                weights.append(found[of].membership(of, builder, niches, f"{name}/in niches"))
            return weights
        if self.within and not typings:
            types, states = types_and_states(self.within, ())
            if columns := tuple(f"{self.of}{_PROBABILITIES}/{type_id}" for type_id in types):
                weights.append(builder.add(f"{name}/within", sample.fit_stored_types, {"columns": columns}, columns))
            if columns := tuple(f"{self.of}_{STATES}/{state_id}" for state_id in states):
                weights.append(builder.add(f"{name}/having", sample.fit_stored_states, {"columns": columns}, columns))
        elif self.within:
            typing = typings[of := self.of or next(iter(typings))]
            types, states = types_and_states(self.within, typing.states)
            weights += [typing.membership(of, builder, types)] if types else []
            weights += [typing.state_membership(of, builder, states)] if states else []
        if self.start:
            weights.append(add_population(builder, f"{name}/population", self.start))
        return weights

    def add_spill(self, name: str, builder: Builder) -> str:
        """Add the node that gives the spill-over which the typing of `within` found, or None."""
        from cytokey.steps.modes.spill import fit_estimate

        if typings := typing_steps(builder.steps):
            fitted = typings[of := self.of or next(iter(typings))].spill_node(of)
            return builder.add(f"{name}/spill", fit_estimate, None, (), **{"spill": fitted} if fitted else {})
        columns = tuple(f"{self.of}_{suffix}{IF_THERE}" for suffix in (SPILL, SPILL_TYPE))
        return builder.add(f"{name}/spill", fit_estimate, {"columns": columns}, columns)

    def add_sample(self, name: str, builder: Builder, size: int, *, with_spill: bool) -> str:
        """Add the nodes up to the one that gives a `Sample` of the step's cells."""
        from cytokey.engine.counts import add_counts
        from cytokey.steps.modes.sample import fit_sample, fit_seed

        weights = self.add_weights(name, builder)
        inputs: dict[str, Any] = {
            "counts": add_counts(builder),
            "seed": builder.add("seed", fit_seed),
            "weights": weights,
        }
        if with_spill and (of_types := self._without_niches(builder.steps)).within:
            inputs["spill"] = of_types.add_spill(name, builder)
        return builder.add(f"{name}/sample", fit_sample, {"size": size}, **inputs)

    def _niches(self, steps: Mapping[str, Step]) -> list[str]:
        """Those among `within`."""
        are_all = self.of in niche_steps(steps)
        return [name.removeprefix(NICHE_MARK) for name in self.within if are_all or name.startswith(NICHE_MARK)]

    def _without_niches(self, steps: Mapping[str, Step]) -> "GeneSetStep":
        rest = () if self.of in niche_steps(steps) else tuple(n for n in self.within if not n.startswith(NICHE_MARK))
        return self.model_copy(update={"within": rest, "of": self.of if rest else None})
