"""A fitted pipeline, which can score other cells."""

from dataclasses import dataclass
from typing import Any

from cytokey.engine import model_file
from cytokey.engine.depth import Depth
from cytokey.engine.fitted import Fitted, Output
from cytokey.files import StrPath


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What a run learned."""

    pipeline: str
    """The resolved pipeline, as JSON."""

    features: tuple[str, ...]
    """The genes and proteins of the data that it was fitted on. Nodes refer to them by position."""

    batches: tuple[str, ...]

    nodes: dict[str, Fitted[Any]]
    """By node id, each after those that it depends on."""

    outputs: dict[str, Output]
    """By step."""

    depth: Depth | None = None
    """What stood in for the cells' totals, if anything did."""

    def save(self, path: StrPath, force: bool = False) -> None:
        """Write one file of JSON and arrays, for `ck.apply`. It holds no counts of single cells, and no cell ids."""
        model_file.write(self, path, force=force)

    @classmethod
    def load(cls, path: StrPath) -> "Model":
        """Read a file that `save` wrote."""
        return model_file.read(path, cls)

    def __repr__(self) -> str:
        return f"<cytokey model: steps {', '.join(self.outputs)}; {len(self.features):,} features>"
