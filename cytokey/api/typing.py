"""Parts of typing that are called on their own: HieraType's two halves, and what goes on from finished calls."""

import json
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.api.documents import compile, load
from cytokey.api.recording import pipeline_fields, take_colours, write_obs
from cytokey.data import DataOptions, Dataset
from cytokey.data.choice import Purpose
from cytokey.engine import executor, ops
from cytokey.engine.op import given
from cytokey.engine.study import Study
from cytokey.engine.threads import use_threads
from cytokey.errors import CytokeyError
from cytokey.markers.panel import Panel
from cytokey.registry.resolve import Source
from cytokey.results import DEFAULT_KEY, joined_key, steps
from cytokey.spec.compile import Plan
from cytokey.spec.lists import CellType, Markers
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.serial import to_json
from cytokey.spec.step import Start
from cytokey.steps.typing.hieratype import HieraTypeTyping
from cytokey.steps.typing.nodes import call_columns
from cytokey.steps.typing.result import TypingResult

N_INDEX_MARKERS = 4


def set_threshold(adata: AnnData, threshold: float, *, key: str = DEFAULT_KEY, step: str | None = None) -> None:
    """Make the confident calls again at another threshold, without the counts.

    It rewrites `obs["cytokey"]`, `obs["cytokey_probability"]`, the columns of depths, and the step's record.

    Parameters
    ----------
    threshold
        The joint probability that a confident call needs.
    key, step
        The run's `key_added`, and the typing step if there are several.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.simulate(1000)
    >>> _ = ck.run(adata, "tissue")
    >>> ck.set_threshold(adata, 0.9)
    >>> bool(adata.obs.query("cytokey != 'unknown'")["cytokey_probability"].min() >= 0.9)
    True
    """
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise CytokeyError(f"threshold={threshold!r} is not a probability. Give a number from 0 to 1.")
    typing = TypingResult.find(adata, key, step)
    if adata.is_view:
        raise CytokeyError("This is a view of other data, whose results it shares. Call .copy() on it first.")
    typing.require_unedited()
    pipeline = json.loads(typing.record["pipeline"])
    pipeline["steps"][typing.name]["threshold"] = float(threshold)
    fields = pipeline_fields(to_json(load(pipeline)))

    joint = typing.obsm("probabilities")[list(typing.parents)].to_numpy()
    columns = call_columns(stored := ops.constant(0), typing.parents, threshold)
    values = given([score.op for score in columns.values()], {stored: joint})
    write_obs(typing, columns, values, take_colours(typing, [joined_key(typing.prefix, suffix) for suffix in columns]))
    earlier, adata.uns[typing.prefix]["threshold"] = typing.threshold, float(threshold)
    run_hash = typing.record["hash"]
    for name, other in steps(adata, key=key).items():
        if other.types_column == typing.prefix:
            adata.uns[key]["steps"][name].setdefault("calls_threshold", earlier)
        if other.record["hash"] == run_hash:
            adata.uns[key]["steps"][name].update(fields)


def unknown_markers(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> Markers:
    """The coherent groups of unknown cells as a marker list, to name and add to your hierarchy.

    Returns
    -------
    A `Markers`. Each type's label says where the group sits. Its best genes are its index markers,
    and the rest its predictors.
    """
    groups = TypingResult.find(adata, key, step).tables.get("unknown_groups")
    if groups is None:
        raise CytokeyError('The published method does not look for unknown cells. Run again with method="refined".')
    if groups.empty:
        raise CytokeyError("This typing has no groups of unknown cells, so there is nothing to add to its lists.")
    types = {}
    for group in groups.itertuples():
        genes = tuple(group.genes.split(", "))
        label = f"Unknown group of {group.n_cells} cells{f' within {group.parent}' if group.parent else ''}"
        types[group.group] = CellType(label=label, index=genes[:N_INDEX_MARKERS], predictors=genes[N_INDEX_MARKERS:])
    return Markers(name="unknown-groups", description="Found by cytokey among unknown cells.", types=types)


@dataclass(frozen=True)
class _PartialRun:
    """A run that is fitted only as far as it is asked."""

    plan: Plan
    study: Study
    panel: Panel
    fitted: dict[str, Any] = field(default_factory=dict)

    def up_to(self, kind: str, scores: str) -> tuple[Any, np.ndarray]:
        """What the one node of this kind gives, and the values of its field `scores`."""
        graph = self.plan.graph
        (node_id,) = (node_id for node_id, node in graph.nodes(data="node") if node.kind == kind)
        needed, seed = graph.subgraph(nx.ancestors(graph, node_id) | {node_id}), self.plan.pipeline.seed
        with use_threads(None):
            self.fitted.update(executor.fit(needed, self.study, self.panel, seed=seed, done=self.fitted))
            return self.fitted[node_id], np.concatenate(list(self.study.map(getattr(self.fitted[node_id], scores))))


@dataclass(frozen=True)
class LevelMetagenes:
    """What `metagenes` returns, and `mixture` takes."""

    scores: pd.DataFrame
    """Cells by types. A type without index markers in the data has no column, and an empty droplet no row."""

    coefficients: pd.DataFrame
    """One row for each term that an index marker's regression uses."""

    _run: _PartialRun = field(repr=False)


def metagenes(
    adata: AnnData,
    markers: Source,
    *,
    weights: str | None = None,
    batch: str | None = None,
    seed: int = 0,
    layer: str | None = None,
    assume_counts: bool = False,
    graph: str | None = None,
) -> LevelMetagenes:
    """Fit the metagenes of one marker list. Nothing is written to `adata`.

    Parameters
    ----------
    weights
        A column of `obs` with each cell's probability of belonging to the level.
    batch, seed, layer, assume_counts, graph
        As in `run`.

    Returns
    -------
    The tables `scores` and `coefficients`, in an object that `mixture` takes.

    Examples
    --------
    >>> import cytokey as ck
    >>> types = {"t": {"index": ["CD3D", "CD3E"]}, "epithelial": {"index": ["EPCAM", "KRT8"]}}
    >>> level = ck.metagenes(ck.simulate(1000), {"kind": "markers", "format": 1, "name": "two", "types": types})
    >>> level.scores.shape, ck.mixture(level).shape
    ((1000, 2), (1000, 2))
    """
    document = load(markers, kind="markers")
    if not isinstance(document, Markers):
        raise CytokeyError(f"{document.name!r} is not a marker list. Pass one level's, or use ck.run for a hierarchy.")
    start = None if weights is None else Start(column=weights)
    step = HieraTypeTyping(do="typing", hierarchy=document, start=start)
    plan = compile(Pipeline(steps={"typing": step}), batch=batch, seed=seed)
    data = Dataset.of(adata, DataOptions(layer, assume_counts, graph), Purpose.of(plan.pipeline))
    with data.reading():
        run = _PartialRun(plan, data.study(batch=batch, obs_columns=plan.obs_columns), data.panel)
        fitted, scores = run.up_to("metagenes", "scores")
    data.tell()
    table = pd.DataFrame(scores, adata.obs_names[~data.is_droplet], pd.Index(fitted.roles.fitted, dtype=object))
    return LevelMetagenes(table, fitted.coefficients, run)


def mixture(level: LevelMetagenes) -> pd.DataFrame:
    """Fit the mixtures to what `metagenes` returned.

    Returns
    -------
    Cells by types: the joint probabilities.
    """
    fitted, joint = level._run.up_to("mixture", "joint")
    return pd.DataFrame(joint, level.scores.index, pd.Index(list(fitted.status), dtype=object))
