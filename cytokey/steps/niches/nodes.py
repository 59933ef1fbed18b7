"""The nodes of a niches step: each cell's label, the niches, and whether a cell lies in some of them."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import scipy.sparse as sp

from cytokey.engine import executor, ops
from cytokey.engine.model import Output, Score
from cytokey.engine.numerics import as_labels
from cytokey.engine.op import Op
from cytokey.engine.sampling import draw
from cytokey.engine.space import Space
from cytokey.engine.study import Context
from cytokey.errors import DataError
from cytokey.steps.niches.clustering import Sample, find_niches
from cytokey.steps.niches.names import NICHE, NO_NICHE, niche_names, niches_meant

SAMPLE_CELLS = 30_000
N_SHUFFLES = 2
MOST_LABELS = 300

FEWEST_NEIGHBOURS = 3
"""A cell with fewer within reach has no niche."""


def fit_called(context: Context, typed: Output) -> Score:
    """The confident calls. `unknown` is one, since cells of a type that nobody listed make a niche as well as any."""
    return typed.obs[""]


def fit_stored(context: Context, column: str) -> Score:
    labels = sorted(set(as_labels(context.study.obs[column].dropna().drop_duplicates())))
    if not 2 <= len(labels) <= MOST_LABELS:
        raise DataError(
            f"Niches need from 2 to {MOST_LABELS} labels, and obs[{column!r}] has {len(labels):,}. "
            "Name a column of cell types in `groups`."
        )
    return Score(ops.label_number(column, labels), labels)


def fit_niches(context: Context, name: str, n_niches: int | None, n_neighbours: int, labels: Score) -> Output:
    types, shared = list(labels.names or ()), f"{name}/types"
    around = executor.nearby(context.study, shared, ops.one_hot(labels.op, len(types)), n_neighbours)
    sample, *shuffled = _samples(context, shared)
    if not len(sample.own) or (profiles := find_niches(sample, shuffled, n_niches)) is None:
        return Output({NICHE: Score(ops.constant(np.int16(0)), [NO_NICHE])})
    counts = sample.make_up(sample.assign(profiles))
    by_size = np.argsort(-counts.sum(axis=1), kind="stable")[: np.count_nonzero(counts.sum(axis=1))]
    names = niche_names((counts[by_size] / counts[by_size].sum(axis=1, keepdims=True)).tolist(), types)
    likeliest = ops.summarise(ops.linear(around, np.log(profiles[by_size]).T), "argmax")
    has_niche = ops.summarise(around, "sum") >= FEWEST_NEIGHBOURS
    return Output({NICHE: Score(ops.narrow((likeliest + 1) * has_niche - 1, "int16"), [*names, NO_NICHE])})


def fit_in_niches(context: Context, wanted: tuple[str, ...], parents: dict[str, str], niches: Output) -> Op:
    names = list((score := niches.obs[NICHE]).names or ())
    return ops.lookup(np.isin(names, niches_meant(wanted, names, parents)).astype(np.float32), score.op)


def _samples(context: Context, shared: str) -> Iterator[Sample]:
    """Cells with a label and enough labelled neighbours: as they are, and with labels permuted within each slide."""
    links, values = context.study.shared[shared]
    space, labels = cast(Space, context.study.space), sp.csr_array(values)
    has_label = labels.sum(axis=1) * ~np.isnan(space.positions[:, 0])
    rows, _ = draw(has_label * (links @ has_label >= FEWEST_NEIGHBOURS), SAMPLE_CELLS, context.rng)
    labelled, near, source = np.flatnonzero(has_label), links[rows], np.arange(len(has_label))
    by_slide = labelled[np.argsort(space.slide[labelled], kind="stable")]
    for _ in range(1 + N_SHUFFLES):
        yield Sample((near @ labels[source]).toarray().astype(np.float64), labels[source[rows]].indices)
        source[by_slide] = labelled[np.lexsort((context.rng.random(len(labelled)), space.slide[labelled]))]
