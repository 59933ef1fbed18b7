"""The last node of a typing step: it joins the levels, makes the calls and gathers the tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytokey.engine.cells import Cells
from cytokey.engine.fitted import Context, Outcome, Output
from cytokey.engine.typing.comparison import joined
from cytokey.engine.typing.level import Level, Status
from cytokey.engine.typing.markers import Markers
from cytokey.engine.typing.tree import Tree
from cytokey.spec.steps.typing_nodes import CallsNode


@dataclass(frozen=True, eq=False)
class Calls(Output, kind="calls"):
    """Scores each cell's joint probabilities, metagenes and calls."""

    levels: tuple[Level, ...]

    remarks: tuple[Output, ...]
    """Nodes that add columns and tables, and change no call."""

    tree: Tree
    threshold: float
    types: pd.DataFrame
    tables: dict[str, pd.DataFrame]

    @classmethod
    def fit(
        cls, node: CallsNode, context: Context, levels: tuple[Level, ...], markers: Markers, remarks: tuple[Output, ...]
    ) -> "Calls":
        status = {type_id: status for level in levels for type_id, status in level.status.items()}
        for type_id, parent in node.parents.items():
            if parent and status[parent] != Status.FITTED and status[type_id] != Status.NOT_ON_PANEL:
                status[type_id] = status[parent]
        types = pd.DataFrame(
            {
                "parent": node.parents,
                "label": {type_id: cell_type.label or type_id for type_id, cell_type in node.types.items()},
                "ontology": {type_id: cell_type.ontology or "" for type_id, cell_type in node.types.items()},
                "status": status,
            }
        )
        by_level = [level.tables() for level in levels]
        tables = {name: joined([tables[name] for tables in by_level]) for name in by_level[0]}
        return cls(levels, remarks, Tree(node.parents), node.threshold, types, tables | {"matches": markers.matches})

    def score(self, cells: Cells) -> dict[str, np.ndarray]:
        joint = np.hstack([level(cells) for level in self.levels])
        metagenes = np.hstack([level.metagene_scores(cells) for level in self.levels])
        remarks = {name: values for remark in self.remarks for name, values in remark(cells).items()}
        return {"joint": joint, "metagenes": metagenes, **self.tree.calls(joint, self.threshold), **remarks}

    def outcome(self, scores: dict[str, np.ndarray]) -> Outcome:
        type_ids = list(self.tree.parents)
        obs, tables = self.tree.columns(scores), dict(self.tables)
        for remark in self.remarks:
            added = remark.outcome(scores)
            obs, tables = obs | added.obs, tables | added.tables
        return Outcome(
            obs=obs,
            obsm={"probabilities": (scores["joint"], type_ids), "metagenes": (scores["metagenes"], type_ids)},
            uns={"types": self.types.assign(n_cells=self.tree.sizes(scores["confident"])), "threshold": self.threshold},
            tables=tables,
        )
