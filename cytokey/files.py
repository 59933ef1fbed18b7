"""Writing files so that a failure, a signal or a second writer leaves what was there before."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from cytokey.errors import CytokeyError

StrPath = str | PathLike[str]

_LOCK_SECONDS = 20


def is_zarr(path: Path) -> bool:
    """Whether the path is the folder of a zarr store, of version 2 or 3."""
    return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def names_document(path: StrPath) -> bool:
    return str(path).lower().endswith((".json", ".json.gz"))


def part_path(folder: Path, number: int) -> Path:
    """That of one part of a Parquet table. Readers take the parts in the order of their names."""
    return folder / f"cytokey-part-{number:06}.parquet"


def state_of(path: Path) -> str:
    """Text that changes whenever the file, or a file in the folder, is written. It is empty if there is none."""
    try:
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        stats = [file.stat() for file in files]
    except FileNotFoundError:
        return ""
    return f"{sum(stat.st_size for stat in stats)}:{sum(stat.st_mtime_ns for stat in stats)}"


def require_writable(path: StrPath, *, force: bool) -> Path:
    """Refuse a target that cannot or must not be written. Call this before long work, too."""
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise CytokeyError(f"{target}: the folder {target.parent} does not exist. Create it, or choose another path.")
    if target.exists() and not force:
        raise CytokeyError(f"{target} exists. Choose another path, or replace it with --force (force=True in Python).")
    # Replacing a folder deletes all that it holds, so only one AnnData may go, or one table of ours.
    if target.is_dir() and not (_is_anndata(target) or _holds_only_parts(target)):
        raise CytokeyError(f"{target} is a folder, and not the zarr store of an AnnData. Choose another path.")
    return target


@contextmanager
def atomic_path(path: StrPath, *, force: bool) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the place of `path` once the block succeeds."""
    target = require_writable(path, force=force).resolve()
    try:
        before = state_of(target)
        with exiting_on_signals(), tempfile.TemporaryDirectory(dir=target.parent, prefix=".cytokey-") as scratch:
            draft = Path(scratch) / target.name
            yield draft
            if target.exists() and target.is_dir() == draft.is_dir():
                _copy_access(target, draft)
            with _locked(target):
                if state_of(target) != before:
                    raise CytokeyError(f"{path} was written by something else meanwhile, and is left so. Run again.")
                _replace(target, draft)
    except OSError as error:
        raise CytokeyError(
            f"{path} was not written: {os.strerror(error.errno) if error.errno else error}. "
            "Check the free space and your permissions."
        ) from error


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turn a request to terminate, which would end the process on the spot, into an exit that cleans up."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # A second one must not cut the clean-up short.
        sys.exit(f"error: stopped by {signal.Signals(number).name}. Nothing is left half written.")

    wanted = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in wanted if is_main and signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, stop)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _is_anndata(folder: Path) -> bool:
    return is_zarr(folder) and (folder / "obs").is_dir() and (folder / "var").is_dir()


def _holds_only_parts(folder: Path) -> bool:
    files = sorted(folder.iterdir())
    return bool(files) and all(file == part_path(folder, number) for number, file in enumerate(files))


def _copy_access(old: Path, new: Path) -> None:
    """Give what replaces a file its owner, group and mode. In a folder, files and folders each follow their like."""
    examples = {True: old, False: min(filter(Path.is_file, old.iterdir())) if old.is_dir() else old}
    for path in [*new.rglob("*"), new]:
        example = examples[path.is_dir()]
        for owners in ((-1, example.stat().st_gid), (example.stat().st_uid, -1)) if hasattr(os, "chown") else ():
            with suppress(OSError):  # Only root may give a file away.
                os.chown(path, *owners)
        with suppress(OSError):  # Some shared drives have no modes.
            shutil.copystat(example, path)  # Unlike copymode, this takes access lists along.
            os.utime(path)


@contextmanager
def _locked(target: Path) -> Iterator[None]:
    from filelock import SoftFileLock, Timeout

    lock = target.with_name(f".cytokey-{target.name[-100:]}.lock")
    try:
        with SoftFileLock(lock, timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise CytokeyError(f"{target} is being written by another run. If none is going on, delete {lock}.") from None


def _replace(target: Path, draft: Path) -> None:
    if not (target.exists() and (target.is_dir() or draft.is_dir())):
        draft.replace(target)
        return
    # A rename cannot overwrite a folder, so the old one steps aside, and comes back unless the new one has arrived.
    previous = draft.with_name(f"{draft.name}.previous")
    try:
        target.replace(previous)
        draft.replace(target)
    finally:
        if not target.exists():
            previous.replace(target)
