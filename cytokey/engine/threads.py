"""All of the engine's parallelism. Libraries are held to one thread each, and we spread whole tasks over ours.

One pool avoids BLAS, OpenMP and numba spinning against each other, and makes results independent of the thread count.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import numba
from threadpoolctl import threadpool_limits

from cytokey.errors import CytokeyError

Item = TypeVar("Item")
Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])

TASKS_PER_THREAD = 2

# Unset inside a worker, so that nested calls run in place instead of waiting on their own pool.
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


def kernel(function: Function) -> Function:
    """Compile a loop with numba. It runs without the GIL, may reorder sums, and is cached on disk where possible."""
    options = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package nor the user's cache folder is writable.
        return numba.njit(**options)(function)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Let the engine use this many threads in all. None means one for each available core, up to 16."""
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise CytokeyError(f"threads={threads!r} is no number of threads. Give 1 or more, or None for all cores.")
    threads = threads or min(available_cores(), 16)
    with threadpool_limits(1), ThreadPoolExecutor(threads, thread_name_prefix="cytokey") as pool:
        token = _pool.set((pool, threads) if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def parallel_map(function: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """Like `map`, on the run's threads. It works only a little ahead, so that results never pile up."""
    active = _pool.get()
    if active is None:
        yield from map(function, items)
        return
    pool, threads = active
    yield from _in_order((pool.submit(function, item) for item in items), 2 * threads)


def overlapped_map(function: Callable[[Item], Value], items: Iterable[Item]) -> Generator[Value, None, None]:
    """Like `map`, for large items that each use the run's threads. While one works alone, the next keeps those busy."""
    if _pool.get() is None:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(2, thread_name_prefix="cytokey") as leaders:
        yield from _in_order((leaders.submit(copy_context().run, function, item) for item in items), 2)


def _in_order(futures: Iterator[Future[Value]], ahead: int) -> Iterator[Value]:
    pending: deque[Future[Value]] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_slices(function: Callable[[slice], Value], n_rows: int, size: int = 8192) -> list[Value]:
    """Call `function` on consecutive slices of rows. There is always at least one."""
    if n_rows <= size:
        return [function(slice(0, n_rows))]
    slices = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    # Handing a task to a thread can take as long as a small slice, so a task has several.
    step = -(-len(slices) // (TASKS_PER_THREAD * _n_threads()))
    tasks = (slices[first : first + step] for first in range(0, len(slices), step))
    return list(chain.from_iterable(parallel_map(lambda task: list(map(function, task)), tasks)))


def map_parts(function: Callable[[slice], Value], n_rows: int) -> list[Value]:
    """Like `map_slices`, with as few slices as keep the threads busy. No result may depend on where they are cut."""
    return map_slices(function, n_rows, min(max(-(-n_rows // _n_threads()), 1024), 16_384))


def _n_threads() -> int:
    return (_pool.get() or (None, 1))[1]
