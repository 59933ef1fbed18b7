"""What a typing makes of coordinates: each cell's spill-over, and less trust in a call that may rest on it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.op import Op
from cytokey.engine.profiles import Telltales
from cytokey.engine.spill import Spill
from cytokey.engine.study import Context
from cytokey.markers.families import descent_of
from cytokey.spec.base import UNKNOWN
from cytokey.spec.hierarchy import lineage
from cytokey.spec.lists import CellType
from cytokey.steps.typing.refined.verdict import Verdict, parents_of
from cytokey.steps.typing.step import NO_SOURCE, SPILL, SPILL_PROFILES, SPILL_TYPE

MIN_KIND_CELLS = 10
"""A type with fewer landmarks has no profile of its own, and is pooled with its parent."""

MOST_SHARED_MARKERS = 3
"""Two types whose lists have more in common are related."""

NAMED_FROM = 0.02
"""A source is named if it gave this share of a cell's counts."""


@dataclass(frozen=True, eq=False)
class TypedSpill:
    """Spill-over between the types that have cells, and the groups of unknown cells. Those are its kinds."""

    model: Spill
    names: list[str]

    levels: tuple[Verdict, ...]
    """As they were before any trust was lost."""

    parents: dict[str, str]
    """Of all types and groups, or "" at the root."""

    kind: Op
    """What each cell is taken for, or -1."""

    source: Op
    """The kind that gave most, or -1."""

    trust: dict[int, Op]
    """By depth, as far as they have been asked for: the factors of the probabilities."""

    def trust_at(self, depth: int) -> Op:
        """What is left of a call at this depth. It never rises with depth, so no type gets more than its parent.

        Only counts of types that the call would rule out speak against it: those of a CD8 T cell leave "T cell" alone.
        """
        if depth not in self.trust:
            paths = [lineage(name, self.parents)[:depth] for name in self.names]
            differs = np.array([[a[: len(b)] != b[: len(a)] for b in paths] for a in paths], np.float32)
            is_other, model = ops.lookup(differs, self.kind), self.model
            foreign = ops.summarise(model.beside_call * is_other, "sum")
            is_rival = model.rival_probability * ops.pick(is_other, model.rival)
            self.trust[depth] = ((1 - is_rival) * (1 - foreign * foreign)).at_least(1e-3)
        return self.trust[depth]


def fit_spill(
    context: Context,
    name: str,
    only_markers: bool,
    landmarks: Landmarks,
    levels: tuple[Verdict, ...],
    discovery: Output,
) -> TypedSpill | None:
    """None without coordinates, or with too few cells that have RNA."""
    cells, groups = landmarks.cells, discovery.tables["unknown_groups"]
    markers = levels[0].evidence.markers
    allowed = markers.features if only_markers else np.arange(len(markers.counts.is_protein))
    if context.study.space is None or markers.counts.is_protein[allowed].all():
        return None
    types = parents_of(levels)
    parents = types | {UNKNOWN: ""} | dict(zip(groups["group"], groups["parent"], strict=True))
    best = ops.pick(ops.descend(ops.arrange(tuple(level.joint for level in levels)), types, 0), "best")
    group = discovery.obs["unknown_group"].op  # Other genes than the markers have a say in these.
    call = best if only_markers else best * (group == 0) + (group + len(types)) * (group > 0)
    names, kind_of = _kinds(parents, np.bincount(call(cells)[cells.totals > 0], minlength=len(parents)))
    if not names:
        return None
    kind = (ops.lookup(kind_of, call) + 1) * (ops.fact("total") > 0) - 1
    lineages, sizes = [lineage(one, parents) for one in names], np.bincount(kind(cells) + 1)[1:]
    commonest = {type_id: int(one) for one in np.argsort(sizes, kind="stable") for type_id in lineages[one]}
    telltales = [_telltales(path, levels, commonest) for path in lineages]
    model = Spill.fit(context.study, name, cells, landmarks.weights, kind, telltales, allowed)
    is_named = ops.summarise(model.borrowed, "max") >= NAMED_FROM
    source = ops.narrow((ops.summarise(model.borrowed, "argmax") + 1) * is_named - 1, "int16")
    return TypedSpill(model, names, levels, parents, kind, source, {})


def fit_trust(context: Context, level: Verdict, spill: TypedSpill | None) -> Verdict:
    """A level's probabilities, lowered where the neighbours could have supplied what the call rests on."""
    if spill is None:
        return level
    return replace(
        level, joint=level.joint * spill.trust_at(len(lineage(level.roles.siblings.parent, spill.parents)) + 1)
    )


def fit_spill_columns(context: Context, spill: TypedSpill | None) -> Output:
    """Each cell's spill-over and its source, and the profiles with which counts can be corrected later."""
    if spill is None:
        return Output()
    genes = pd.Index(context.panel.names[spill.model.genes], dtype=object)
    return Output(
        {SPILL: Score(spill.model.share), SPILL_TYPE: Score(spill.source, [*spill.names, NO_SOURCE])},
        tables={SPILL_PROFILES: pd.DataFrame(spill.model.profiles, genes, pd.Index(spill.names, dtype=object))},
    )


def _telltales(path: list[str], levels: tuple[Verdict, ...], commonest: dict[str, int]) -> Telltales:
    """The markers of unrelated siblings of these types, but for their own. A sibling goes by its commonest kind."""
    features, own, others = levels[0].evidence.markers.features, [np.empty(0, np.intp)], {}
    for roles in (level.roles for level in levels):
        types = roles.siblings.types
        for mine in types.keys() & path:
            for type_id, is_listed in zip(types, roles.is_own.T, strict=True):
                if type_id == mine:
                    own.append(features[roles.columns[is_listed]])
                elif type_id in commonest and not _are_related(types, mine, type_id):
                    others[commonest[type_id]] = features[roles.columns[is_listed]]
    return {other: np.setdiff1d(markers, np.concatenate(own)) for other, markers in others.items()}


def _are_related(types: dict[str, CellType], one: str, other: str) -> bool:
    """Whether one may have all the other's markers by nature: their lists overlap, or they are of one family."""
    lists = [set(types[name].positive) for name in (one, other)]
    descents = [descent_of(types[name].label or name, types[name].ontology) for name in (one, other)]
    families = [{family.name for family in descent.families} if descent else set() for descent in descents]
    return len(lists[0] & lists[1]) > MOST_SHARED_MARKERS or bool(families[0] & families[1] - {"Immune cell"})


def _kinds(parents: dict[str, str], sizes: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names of the kinds, and for each of `parents` its kind's number, or -1."""
    pooled = dict(zip(parents, sizes.tolist(), strict=True))
    for name in reversed(parents):
        if name != UNKNOWN and pooled[name] < MIN_KIND_CELLS:
            pooled[parents[name] or UNKNOWN] += pooled.pop(name)
    names = [name for name, size in pooled.items() if size >= MIN_KIND_CELLS]
    kind_of = {"": names.index(UNKNOWN) if UNKNOWN in names else -1}
    for name, parent in parents.items():
        kind_of[name] = names.index(name) if name in names else kind_of[parent]
    return names, np.array([kind_of[name] for name in parents], np.int16)
