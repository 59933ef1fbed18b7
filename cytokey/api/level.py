"""The two halves of the published method for a single level, to call and inspect on their own."""

from dataclasses import dataclass, field
from typing import Any, cast

import networkx as nx
import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.api.compile import compile
from cytokey.api.documents import load
from cytokey.data.choice import Purpose
from cytokey.data.dataset import DataOptions, Dataset
from cytokey.engine import executor
from cytokey.engine.fitted import Fitted
from cytokey.engine.study import Study
from cytokey.engine.threads import use_threads
from cytokey.engine.typing.metagenes import Metagenes
from cytokey.engine.typing.mixture import Mixture
from cytokey.errors import CytokeyError
from cytokey.markers.panel import Panel
from cytokey.registry.resolve import Source
from cytokey.spec.compile import Plan
from cytokey.spec.markers import Markers
from cytokey.spec.pipeline import Pipeline
from cytokey.spec.steps.typing import Start, TypingStep


@dataclass(frozen=True)
class _PartialRun:
    """A run that is fitted only as far as it is asked."""

    plan: Plan
    study: Study
    panel: Panel
    fitted: dict[str, Fitted[Any]] = field(default_factory=dict)

    def up_to(self, kind: str) -> tuple[Fitted[Any], np.ndarray]:
        """The one node of this kind, and its scores."""
        graph = self.plan.graph
        (node_id,) = (node_id for node_id, node in graph.nodes(data="node") if node.kind == kind)
        needed = graph.subgraph(nx.ancestors(graph, node_id) | {node_id})
        with use_threads(None):
            self.fitted.update(
                executor.fit(needed, self.study, self.panel, seed=self.plan.pipeline.seed, done=self.fitted)
            )
            return self.fitted[node_id], np.concatenate(list(self.study.map(self.fitted[node_id])))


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

    `weights` names a column of `obs` with each cell's probability of belonging to the level. The other options are
    those of `run`.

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
    step = TypingStep(do="typing", method="published", hierarchy=document, start=start)
    plan = compile(Pipeline(steps={"typing": step}), batch=batch, seed=seed)
    data = Dataset.of(adata, DataOptions(layer, assume_counts, graph), Purpose.of(plan.pipeline))
    with data.reading():
        run = _PartialRun(plan, data.study(batch=batch, obs_columns=plan.obs_columns), data.panel)
        node, scores = run.up_to("metagenes")
    data.tell()
    fitted = cast(Metagenes, node)
    table = pd.DataFrame(scores, adata.obs_names[~data.is_droplet], pd.Index(fitted.roles.fitted, dtype=object))
    return LevelMetagenes(table, fitted.coefficients, run)


def mixture(level: LevelMetagenes) -> pd.DataFrame:
    """Fit the mixtures to a level's metagenes, and return the joint probabilities: cells by types."""
    node, joint = level._run.up_to("mixture")
    return pd.DataFrame(joint, level.scores.index, pd.Index(list(cast(Mixture, node).status), dtype=object))
