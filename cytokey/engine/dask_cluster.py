"""Blocks on a Dask cluster. Workers read and score them, and send back only what the function returns."""

import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from cytokey import __version__
from cytokey.engine.sparse import as_counts, stack_rows
from cytokey.engine.study import Rows, block_slices
from cytokey.errors import CytokeyError

CONNECT_SECONDS = 20

# How full a sparse chunk is shows only once it is computed, so blocks are sized for deeply sequenced cells.
_LIKELY_ENTRIES = 2000

# A task that handed its blocks back to the cluster would wait for the very workers that such tasks occupy.
_is_task = ContextVar("is_task", default=False)


@dataclass(frozen=True)
class DaskRows:
    """Whole rows of a Dask array's chunks. Dask fills them in before a task starts; without a cluster, `read` does."""

    chunks: list[list[Any]]
    n_cells: int

    def read(self) -> sp.csr_array:
        import dask

        (chunks,) = dask.compute(self.chunks, scheduler="synchronous")
        rows = [[as_counts(chunk) for chunk in row] for row in chunks]
        return stack_rows([row[0] if len(row) == 1 else as_counts(sp.hstack(row, format="csr")) for row in rows])


def is_dask(matrix: object) -> bool:
    return hasattr(matrix, "__dask_graph__")


def dask_blocks(array: Any) -> list[Rows]:
    """Small chunks are joined. A large one stays whole, since each part of it would compute all of it again."""
    row_bytes = min(array.shape[1], _LIKELY_ENTRIES) * 8 if sp.issparse(array._meta) else array.shape[1] * 4
    ends = np.cumsum([0, *array.chunks[0]])
    starts = [rows.start for rows in block_slices(np.arange(array.shape[0] + 1) * row_bytes)]
    firsts = np.unique(np.searchsorted(ends, starts, side="right") - 1).tolist()
    chunks = array.to_delayed().tolist()
    return [
        DaskRows(chunks[first:last], int(ends[last] - ends[first]))
        for first, last in zip(firsts, [*firsts[1:], len(chunks)], strict=True)
    ]


def active_client() -> Any | None:
    """The Dask client that the user has made the default, if any."""
    if "distributed" not in sys.modules or _is_task.get():
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at this address the active client."""
    try:
        from distributed import Client
    except ImportError:
        raise CytokeyError("--scheduler needs Dask. Install it with: pip install 'cytokey[dask]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise CytokeyError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that `dask scheduler` prints."
        ) from error
    with client:
        if not client.nthreads():
            warnings.warn(f"The scheduler at {address} has no workers yet. The run waits for one.", stacklevel=1)
        yield


def cluster_map(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
    """Like `map`, on the client's workers. It works only a little ahead, so that results never pile up."""
    from dask import delayed
    from distributed import KilledWorker

    # A task, unlike scattered data, is made again when the worker that holds its result is lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_unpack, __version__, pickle.dumps(function), pure=False)
    tasks = (delayed(_call, pure=False)(shared, item) for item in items)
    pending: deque[Any] = deque()
    wave = 1
    try:
        while True:
            if len(pending) <= wave:
                wave = 2 * max(sum(client.nthreads().values()), 2)
                pending.extend(client.compute(list(islice(tasks, wave))))
            if not pending:
                return
            yield pending.popleft().result()
    except KilledWorker as error:
        raise CytokeyError(
            "Several Dask workers died on the same block. Give each more memory or fewer threads, and see their logs."
        ) from error
    finally:
        client.cancel([shared, *pending])


def _unpack(version: str, function: bytes) -> Callable[[Any], Any]:
    if version != __version__:
        raise CytokeyError(f"A Dask worker has cytokey {__version__}, and the client {version}. Install the same one.")
    return pickle.loads(function)


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    token = _is_task.set(True)
    try:
        with threadpool_limits(1):
            return function(item)
    finally:
        _is_task.reset(token)
