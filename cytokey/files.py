"""Writing files so that a failure leaves what was there before."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from cytokey.errors import CytokeyError

StrPath = str | PathLike[str]


def is_zarr(path: Path) -> bool:
    """Whether the path is the folder of a zarr store, of version 2 or 3."""
    return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))


def require_writable(path: StrPath, *, force: bool) -> Path:
    """Refuse a target that cannot or must not be written. Call this before long work, too."""
    target = Path(path)
    if not target.parent.is_dir():
        raise CytokeyError(f"{target}: the folder {target.parent} does not exist. Create it, or choose another path.")
    if target.exists() and not force:
        raise CytokeyError(f"{target} exists. Choose another path, or replace it with --force (force=True in Python).")
    # Replacing a folder deletes all that it holds, so only a store of our own kind may go.
    if target.is_dir() and not is_zarr(target):
        raise CytokeyError(f"{target} is a folder, and not a zarr store. Choose another path.")
    return target


@contextmanager
def atomic_path(path: StrPath, *, force: bool) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the place of `path` once the block succeeds."""
    target = require_writable(path, force=force).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".cytokey-") as scratch:
            draft = Path(scratch) / target.name
            yield draft
            require_writable(path, force=force)
            _replace(target, draft)
    except OSError as error:
        raise CytokeyError(
            f"{path} was not written: {error.strerror or error}. Check the free space and your permissions."
        ) from error


def _replace(target: Path, draft: Path) -> None:
    if not (target.exists() and (target.is_dir() or draft.is_dir())):
        draft.replace(target)
        return
    # A rename cannot overwrite a folder, so the old one steps aside, and comes back on failure.
    previous = target.replace(draft.with_name(f"{draft.name}.previous"))
    try:
        draft.replace(target)
    except BaseException:
        previous.replace(target)
        raise
