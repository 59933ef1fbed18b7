"""All the cells of a run, as blocks that can be read one at a time, wherever they are kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine.cells import Cells, Columns
from cytokey.engine.space import Shared, Space, Surroundings
from cytokey.engine.sparse import as_counts, require_sound, row_range, stack_rows
from cytokey.engine.threads import parallel_map
from cytokey.markers.panel import Panel

Value = TypeVar("Value")

BLOCK_BYTES = 48 * 2**20
BLOCK_CELLS = 12_500


class Rows(Protocol):
    """Consecutive cells. Rows that are not in memory can be pickled, and are read by whoever scores them."""

    @property
    def n_cells(self) -> int: ...

    def read(self) -> sp.sparray | np.ndarray: ...


@dataclass(frozen=True)
class MemoryRows:
    """Rows of a CSR or dense matrix."""

    matrix: sp.csr_array | np.ndarray
    rows: slice

    @classmethod
    def of(cls, matrix: sp.csr_array | np.ndarray) -> "MemoryRows":
        return cls(matrix, slice(0, matrix.shape[0]))

    @property
    def n_cells(self) -> int:
        return self.rows.stop - self.rows.start

    def read(self) -> sp.csr_array | np.ndarray:
        return row_range(self.matrix, self.rows) if sp.issparse(self.matrix) else self.matrix[self.rows]


@dataclass(frozen=True)
class ChangedRows:
    """Rows whose values pass through a function as they are read."""

    source: Rows
    change: Callable[[sp.csr_array], sp.csr_array]

    @property
    def n_cells(self) -> int:
        return self.source.n_cells

    def read(self) -> sp.csr_array:
        return self.change(require_sound(as_counts(self.source.read())))


@dataclass(frozen=True)
class ChosenRows:
    """Some of the rows of a block."""

    source: Rows
    rows: np.ndarray

    @property
    def n_cells(self) -> int:
        return len(self.rows)

    def read(self) -> sp.sparray | np.ndarray:
        return self.source.read()[self.rows]


@dataclass(frozen=True)
class RowsWithProteins:
    """Rows, followed by the columns of a protein table."""

    genes: Rows
    proteins: np.ndarray

    @property
    def n_cells(self) -> int:
        return self.genes.n_cells

    def read(self) -> sp.csr_array:
        return sp.hstack([as_counts(self.genes.read()), as_counts(self.proteins)], format="csr", dtype=np.float32)


def bytes_before_rows(shape: tuple[int, int], indptr: np.ndarray | None = None) -> np.ndarray:
    """The memory that the rows before each row take, in a dense matrix or in a CSR matrix with these row pointers."""
    return np.arange(shape[0] + 1) * shape[1] * 4 if indptr is None else indptr.astype(np.int64) * 8


def block_slices(bytes_before_row: np.ndarray) -> list[slice]:
    """Cut rows into blocks of bounded bytes and cells. The argument has one more entry than there are rows."""
    n_rows, edges = len(bytes_before_row) - 1, [0]
    while (start := edges[-1]) < n_rows:
        fits = int(np.searchsorted(bytes_before_row, bytes_before_row[start] + BLOCK_BYTES, side="right")) - 1
        edges.append(min(max(fits, start + 1), start + BLOCK_CELLS, n_rows))
    return [slice(start, stop) for start, stop in pairwise(edges)]


def memory_blocks(matrix: sp.sparray | np.ndarray) -> list[Rows]:
    """Views of a dense or CSR matrix. Any other is converted, once."""
    matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
    sizes = bytes_before_rows(matrix.shape, getattr(matrix, "indptr", None))
    return [MemoryRows(matrix, rows) for rows in block_slices(sizes)]


@dataclass(frozen=True)
class Block:
    """Rows, with what is known of their cells."""

    rows: Rows
    batch: np.ndarray
    obs: pd.DataFrame
    surroundings: Surroundings


@dataclass(frozen=True, eq=False)
class Study:
    """The cells of a run. `map` visits them all, and `take` fetches a sample."""

    parts: Sequence[Rows]
    columns: Columns
    obs: pd.DataFrame

    batch: np.ndarray
    """Each cell's position in `batches`."""

    batches: tuple[str, ...] = ("",)
    own_graph: sp.csr_array | None = None

    assume_counts: bool = False
    """Whether fractions pass as counts."""

    mapper: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = parallel_map
    """Calls a function on each item, here or on a cluster, and yields the results in order."""

    on_block: Callable[[int, int], None] = field(default=lambda done, total: None)
    """Told of each finished block."""

    space: Space | None = None
    """Where the cells lie, if that is known and may be used."""

    shared: dict[str, Shared] = field(default_factory=dict, init=False)
    """By name, what cells have shared with their physical neighbours. `executor.nearby` fills it."""

    @property
    def n_cells(self) -> int:
        return len(self.batch)

    def map(self, function: Callable[[Cells], Value], *, scoring: bool = True) -> Iterator[Value]:
        """Call a function on each block, in order. It must pickle: an `Op`, or a partial of a module's function.

        A user's graph links cells across blocks, so with one, whatever is `scoring` sees all cells at once.
        """
        if scoring and self.own_graph is not None:
            yield function(self.whole)
            return
        for done, value in enumerate(self.mapper(partial(_on_cells, function, self.columns), self._blocks), 1):
            self.on_block(done, len(self._blocks))
            yield value

    def take(self, rows: np.ndarray) -> Cells:
        """The cells at these ascending positions. With a user's graph, taking all of them keeps it."""
        if len(rows) == self.n_cells:
            return self.whole
        cuts = np.searchsorted(rows, self._starts)
        wanted = [
            (part, rows[first:last] - start)
            for part, start, (first, last) in zip(self.parts, self._starts, pairwise(cuts), strict=False)
            if last > first
        ]
        taken = list(self.mapper(_take_rows, wanted or [(self.parts[0], rows)]))
        around = Surroundings(self.shared, rows)
        return Cells(stack_rows(taken), self.columns, self.batch[rows], self.obs.iloc[rows], surroundings=around)

    def only(self, kept: np.ndarray) -> "Study":
        """The study of some of the cells. It has no graph of the user's, and no space."""
        masks = np.split(kept, self._starts[1:-1])
        parts = [
            ChosenRows(part, np.flatnonzero(mask)) for part, mask in zip(self.parts, masks, strict=True) if mask.any()
        ]
        return replace(self, parts=parts, obs=self.obs[kept], batch=self.batch[kept], own_graph=None, space=None)

    def empty_cell(self) -> Cells:
        """One cell without any count."""
        counts = as_counts(sp.csr_array((1, len(self.columns.feature_of_column)), dtype=np.float32))
        graph = None if self.own_graph is None else as_counts(sp.csr_array((1, self.n_cells), dtype=np.float32))
        return Cells(counts, self.columns, self.batch[:1], self.obs.iloc[:1], graph)

    @cached_property
    def whole(self) -> Cells:
        """All cells at once: for a study that is small, or comes with its own graph."""
        first, *_ = self.parts
        if isinstance(first, MemoryRows) and sp.issparse(first.matrix) and first.matrix.shape[0] == self.n_cells:
            counts = as_counts(first.matrix)
        else:
            counts = stack_rows(list(self.mapper(_take_rows, [(part, None) for part in self.parts])))
        return Cells(counts, self.columns, self.batch, self.obs, self.own_graph, Surroundings(self.shared))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(part.n_cells for part in self.parts)])

    @cached_property
    def _blocks(self) -> list[Block]:
        return [
            Block(
                part, self.batch[start:stop], self.obs.iloc[start:stop], Surroundings(self.shared, slice(start, stop))
            )
            for part, (start, stop) in zip(self.parts, pairwise(self._starts), strict=True)
        ]


@dataclass(frozen=True)
class Context:
    """What a node may use while it is fitted."""

    study: Study
    panel: Panel

    rng: np.random.Generator
    """Seeded from the run's seed and the node's id."""


def _on_cells(function: Callable[[Cells], Value], columns: Columns, block: Block) -> Value:
    counts = as_counts(block.rows.read())
    return function(Cells(counts, columns, block.batch, block.obs, surroundings=block.surroundings))


def _take_rows(wanted: tuple[Rows, np.ndarray | None]) -> sp.csr_array:
    part, rows = wanted
    return as_counts(part.read() if rows is None else part.read()[rows])
