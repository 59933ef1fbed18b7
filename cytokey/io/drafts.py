"""New h5ad files and zarr stores whose writing can fail or be stopped at any moment, and still ends cleanly."""

import io
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import anndata as ad
import h5py
import zarr

_MOST_HELD_BYTES = 2**29


def usual_zarr_format() -> Literal[2, 3]:
    """From 0.14 on, anndata has no setting for this."""
    return getattr(ad.settings, "zarr_write_format", 3)


def writing_zarr(zarr_format: Literal[2, 3]) -> AbstractContextManager[Any]:
    """Where anndata has that setting it goes by it, and otherwise by the store."""
    has_setting = hasattr(ad.settings, "zarr_write_format")
    return ad.settings.override(zarr_write_format=zarr_format) if has_setting else nullcontext()


@dataclass
class Draft:
    """A store to be written: an HDF5 file, or a zarr store of the given version."""

    path: Path
    zarr_format: Literal[2, 3] | None
    failure: Exception | None = None

    def write(self, fill: Callable[[Any], None]) -> None:
        """Call `fill` with the root group. It should `check` between large pieces."""

        def work() -> None:
            try:
                with self._root() as root:
                    fill(root)
            finally:
                self.check()  # Any later error only follows from this one.

        # Signals reach the main thread only. Raised inside one of HDF5's calls, they would break it.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(int).result()  # A pool does not wait for a thread whose start was interrupted.
            try:
                thread.submit(work).result()
            except BaseException:
                # An ordinary error, since SystemExit would end zarr's event loop while the writer waits for it.
                self.failure = self.failure or InterruptedError()
                raise

    def check(self) -> None:
        if self.failure is not None:
            raise self.failure

    @contextmanager
    def _root(self) -> Iterator[Any]:
        if self.zarr_format is None:
            with _File(self) as file, h5py.File(file, "w") as root:
                yield root["/"]
            return
        with writing_zarr(self.zarr_format), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(autosharding|[Cc]onsolidated metadata|not recognized as a component)")
            folder = _Folder(self.path)
            folder.draft = self
            yield zarr.open_group(folder, mode="w", zarr_format=self.zarr_format)
            zarr.consolidate_metadata(folder)


class _File(io.FileIO):
    """HDF5 crashes the process once a write has failed. So it never hears of a failure: the draft does.

    Until the draft is next checked, writes are held in memory, since HDF5 reads some of them back.
    """

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.path, "w+")
        self.draft = draft
        self._held: deque[tuple[int, bytes]] = deque()
        self._n_held = 0

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        with self._reporting():
            while rest and self.draft.failure is None:
                rest = rest[super().write(rest) :]
        if 0 < len(rest) < _MOST_HELD_BYTES:
            self._held.append((self.tell(), rest.tobytes()))
            self._n_held += len(rest)
            while self._n_held > _MOST_HELD_BYTES:  # Only the values of a matrix come to this much.
                self._n_held -= len(self._held.popleft()[1])
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        n_read = super().readinto(view) or 0
        view[n_read:] = bytes(len(view) - n_read)
        for offset, content in self._held:
            first, last = max(offset, start), min(offset + len(content), start + len(view))
            if first < last:
                view[first - start : last - start] = content[first - offset : last - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        with self._reporting():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.draft.failure = self.draft.failure or error


class _Folder(zarr.storage.LocalStore):
    """After a failure zarr goes on with the chunks that it has queued, and would make the removed folder again."""

    draft: Draft

    async def set(self, key: str, value: Any) -> None:
        self.draft.check()
        try:
            (path := self.root / key).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(value.as_numpy_array())
        except OSError as error:
            self.draft.failure = error
            raise

    async def set_if_not_exists(self, key: str, value: Any) -> None:
        if not (self.root / key).exists():
            await self.set(key, value)
