"""The typing step: a hierarchy of marker lists gives each cell a type at every level."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import Field

from cytokey.errors import suggestion
from cytokey.spec.base import Line, Model
from cytokey.spec.hierarchy import Hierarchy, HierarchyRef
from cytokey.spec.nodes import Builder, GraphNode
from cytokey.spec.priors import Priors, PriorsRef
from cytokey.spec.steps import typing_nodes as nodes
from cytokey.spec.steps.base import Step, StepProblem


class Start(Model):
    """Which cells to type, from a column of `obs`."""

    column: Line
    """A column of probabilities or, with `values`, of labels."""

    values: tuple[Line | int, ...] = ()
    """The labels of the cells to type, such as ["6"] for one cluster."""


class TypingStep(Step):
    """Give each cell a type, with a probability at every level."""

    do: Literal["typing"]

    hierarchy: HierarchyRef
    """A hierarchy or a marker list: inline, or a name, path or URL."""

    priors: PriorsRef | None = None
    """The expected shares of types."""

    start: Start | None = None
    """Type only some cells, or weight them all. The others are called unknown."""

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The joint probability that a confident call needs."""

    genes: Literal["all", "listed"] = "all"
    """With "listed", neither the graph nor the classifier looks at genes beyond the hierarchy's markers."""

    test_presence: bool = True
    """Refined: whether a type whose markers are not expressed is reported absent, and gets no cells."""

    allow_unknown: bool = True
    """Refined: whether a group of cells that no type explains is called unknown, or stops at its parent."""

    smoothing: float = Field(default=0.6, ge=0, le=1)
    """Refined: the neighbours' largest share in a cell's probabilities."""

    lag_index: bool = True
    """Published: whether the index markers of a cell's neighbours help to predict its own."""

    lag_predictors: bool = True
    """Published: whether the predictors of a cell's neighbours do. With both off, no graph is built."""

    n_components: int = Field(default=6, ge=1, le=32)
    """Published: the most Gaussians in each type's mixture."""

    @property
    def tree(self) -> Hierarchy:
        return Hierarchy.of(self.hierarchy)

    @property
    def parents(self) -> dict[str, str]:
        """Each type's parent, or "" at the root. Parents come first."""
        return {type_id: parent or "" for _, parent, types in self.tree.walk() for type_id in types}

    @property
    def shares(self) -> dict[str, float]:
        return self.priors.shares if isinstance(self.priors, Priors) else {}

    @property
    def markers(self) -> tuple[str, ...]:
        types = self.tree.types.values()
        return tuple(dict.fromkeys(gene for t in types for gene in (*t.index, *t.predictors, *t.negative)))

    def problems(self, steps: Mapping[str, Step]) -> Iterator[StepProblem]:
        known = self.tree.types
        for type_id in self.shares:
            if type_id not in known:
                yield ("priors", "shares", type_id), f"The hierarchy has no such type. {suggestion(type_id, known)}"
        for level, parent, types in self.tree.walk():
            if parent is None and all(self.shares.get(type_id) == 0 for type_id in types):
                yield ("priors", "shares"), "Every type at the root has a share of 0. Leave at least one to be found."
            if (total := sum(self.shares.get(type_id, 0) for type_id in types)) > 1.01:
                yield ("priors", "shares"), f"The shares in level {level!r} sum to {total:g}. Bring them to 1 or less."

    def idle_options(self) -> dict[str, str]:
        if self.method == "refined":
            return dict.fromkeys(("lag_index", "lag_predictors", "n_components"), "method='published'")
        return dict.fromkeys(("test_presence", "allow_unknown", "smoothing"), "method='refined'")

    def compile(self, name: str, builder: Builder) -> str:
        types, start = self.tree.types, self.start
        markers = builder.add(
            f"{name}/markers", nodes.MarkersNode(self.tree.name, self.markers), counts=builder.counts()
        )
        root = nodes.PopulationNode(start.column if start else None, tuple(map(str, start.values)) if start else ())
        population = builder.add(f"{name}/population", root)
        add_level = self._add_refined_level if self.method == "refined" else self._add_published_level
        settings, levels = [], []
        for level, parent, siblings in self.tree.walk():
            settings.append(nodes.LevelNode(level, siblings, {t: self.shares[t] for t in siblings if t in self.shares}))
            weights = self.membership(name, builder, [parent]) if parent else population
            levels.append(add_level(name, builder, settings[-1], markers, weights))
        landmarks, evidence = builder.landmarks(), nodes.EvidenceNode(tuple(settings))
        remarks = [builder.add(f"{name}/evidence", evidence, landmarks=landmarks, markers=markers, levels=levels)]
        if self.method == "refined":
            names, parents = zip(*((level, parent or "") for level, parent, _ in self.tree.walk()), strict=True)
            graph = self._graph(name, builder, markers)
            remarks += [
                builder.add(f"{name}/discovery", nodes.DiscoveryNode(names, parents), graph=graph, levels=levels),
                builder.add(f"{name}/mixed", nodes.MixedNode(), landmarks=landmarks, levels=levels),
            ]
        calls = nodes.CallsNode(types, self.parents, self.threshold)
        return builder.add(f"{name}/calls", calls, levels=levels, markers=markers, remarks=remarks)

    def membership(self, name: str, builder: Builder, type_ids: Sequence[str]) -> str:
        """Add the node for the probability that a cell is of any of these types. `name` is this step's."""
        parents = self.parents

        def is_covered(type_id: str) -> bool:
            return bool(parent := parents[type_id]) and (parent in type_ids or is_covered(parent))

        chosen = tuple(sorted({type_id for type_id in type_ids if not is_covered(type_id)}))
        levels = [self._last_stage(name, level) for level, _, types in self.tree.walk() if types.keys() & set(chosen)]
        # No id holds a slash or a backslash, so the type a|b is never taken for the types a and b.
        listed = "|".join(type_id.replace("|", r"\|") for type_id in chosen)
        return builder.add(f"{name}/is({listed})", nodes.MembershipNode(chosen), levels=levels)

    def _last_stage(self, name: str, level: str) -> str:
        return f"{name}/{level}/{'refinement' if self.method == 'refined' else 'mixture'}"

    def _graph(self, name: str, builder: Builder, markers: str) -> str:
        if self.genes == "all":
            return builder.neighbours()
        return builder.add(f"{name}/graph", GraphNode(), landmarks=builder.landmarks(), markers=markers)

    def _add_published_level(
        self, name: str, builder: Builder, level: nodes.LevelNode, markers: str, parent: str
    ) -> str:
        graph = {"graph": self._graph(name, builder, markers)} if self.lag_index or self.lag_predictors else {}
        metagenes = builder.add(
            f"{name}/{level.level}/metagenes",
            nodes.MetagenesNode(**vars(level), lag_index=self.lag_index, lag_predictors=self.lag_predictors),
            landmarks=builder.landmarks(),
            markers=markers,
            parent=parent,
            **graph,
        )
        mixture = nodes.MixtureNode(**vars(level), n_components=self.n_components)
        return builder.add(self._last_stage(name, level.level), mixture, metagenes=metagenes, parent=parent)

    def _add_refined_level(self, name: str, builder: Builder, level: nodes.LevelNode, markers: str, parent: str) -> str:
        graph = self._graph(name, builder, markers)
        signatures = builder.add(
            f"{name}/{level.level}/signatures",
            nodes.SignaturesNode(**vars(level)),
            landmarks=builder.landmarks(),
            markers=markers,
            parent=parent,
        )
        presence = builder.add(
            f"{name}/{level.level}/presence",
            nodes.PresenceNode(**vars(level), test_presence=self.test_presence, allow_unknown=self.allow_unknown),
            signatures=signatures,
            graph=graph,
            parent=parent,
        )
        return builder.add(
            self._last_stage(name, level.level),
            nodes.RefinementNode(**vars(level), smoothing=self.smoothing),
            signatures=signatures,
            presence=presence,
            graph=graph,
            parent=parent,
        )
