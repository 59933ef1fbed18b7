"""An h5ad file or a zarr store of one AnnData, as it was when it was opened, and when it may not be replaced."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import pandas as pd
import zarr
from anndata import AnnData

from cytokey.errors import CytokeyError, DataError
from cytokey.files import is_zarr, state_of

PARTS = ("X", "raw", "obs", "var", "obsm", "varm", "obsp", "varp", "layers", "uns")
"""What anndata keeps at the top of a store."""


@dataclass(frozen=True)
class Store:
    """It holds no open file, so it can be sent to another process."""

    path: Path
    state: str

    @classmethod
    def at(cls, path: Path) -> "Store":
        return cls(path.resolve(), state_of(path))

    def require_unchanged(self) -> None:
        """Refuse to go on, where cells that were read earlier may no longer be those in the store."""
        if not self.path.exists():
            raise DataError(f"{self.path} is not there any more. Dask workers must all see it under this same path.")
        if state_of(self.path) != self.state:
            raise DataError(f"{self.path} has changed since it was opened. Open it anew, and run again.")

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """The root group, for reading. Whatever goes wrong meanwhile is taken for a fault of the store."""
        try:
            if not self.path.is_dir():  # Looking at every file of a folder for every block would take too long.
                self.require_unchanged()
            with root_of(self.path) as root:
                yield root
        except (CytokeyError, MemoryError):
            raise
        except Exception as error:  # Damage surfaces as almost any error of h5py, zarr or their codecs.
            self.require_unchanged()
            raise DataError(
                f"{self.path} cannot be read: it is damaged, cut short or being written ({error}). "
                "Copy or save it again."
            ) from error


def is_store(path: Path) -> bool:
    """Whether the path looks like an h5ad file or a zarr store."""
    return is_zarr(path) or (path.is_file() and path.suffix.lower() == ".h5ad")


def root_of(path: Path) -> AbstractContextManager[Any]:
    """The root group of a store, for reading."""
    return nullcontext(zarr.open_group(path, mode="r")) if path.is_dir() else h5py.File(path, "r")


def is_group(element: Any) -> bool:
    return isinstance(element, h5py.Group | zarr.Group)


def is_matrix(element: Any) -> bool:
    """Whether an element of a store is a dense or sparse matrix."""
    return element.attrs.get("encoding-type") in ("array", "csr_matrix", "csc_matrix")


def count_names(root: Any) -> list[str]:
    """Those of a store's elements that may hold counts."""
    names = ["X", "raw/X", *(f"layers/{name}" for name in root.get("layers", ()))]
    return [name for name in names if name in root]


class Seen(NamedTuple):
    """A store as it was when it was read or written."""

    path: Path
    state: str
    steps: set[tuple[str, str]]
    columns: set[str]

    @classmethod
    def now(cls, path: Path) -> "Seen":
        store = Store.at(path)
        seen = cls(store.path, store.state, set(), set())
        with suppress(DataError), store.opened() as root:  # What cannot be read holds nothing to lose.
            entries = {key: root["uns"][key] for key in root.get("uns", ())}
            seen.steps.update(
                (key, step) for key, entry in entries.items() if is_group(entry) for step in _names(entry)
            )
            seen.columns.update(root["obs"].attrs["column-order"])
        return seen

    def hand_to(self, adata: AnnData) -> AnnData:
        """Let this AnnData be judged by it. Its copies go by the first reading of the store."""
        vars(adata).setdefault(_OWN, {})[self.path] = self
        return adata


_OWN = "_cytokey_seen"
_seen: dict[Path, Seen] = {}


def remember(path: Path) -> Seen:
    """Note a store as it is now, before it is read or a long run that is to replace it begins."""
    now = Seen.now(path)
    _seen[now.path] = now._replace(steps=_seen.get(now.path, now).steps)
    return now


def is_remembered(path: Path) -> bool:
    return path.resolve() in _seen


def require_no_loss(path: Path, adata: AnnData, *, has_counts: bool) -> None:
    """Refuse to put `adata` in the place of the store's only counts, or of what another run has saved there."""
    if not is_store(path):
        return
    if not has_counts and _holds_counts(path):
        raise DataError(
            f"{path} holds counts, and the data that would replace it has none. "
            "Choose another path, or delete that file first."
        )
    own = {(key, step) for key, entry in adata.uns.items() if isinstance(entry, dict) for step in _names(entry)}
    own_reading = vars(adata).get(_OWN, {}).get(path.resolve())
    if not own or (seen := own_reading or _seen.get(path.resolve())) is None:
        return
    now = Seen.now(path)
    has_more = bool(now.columns - seen.columns - set(adata.obs))
    # With nothing new but these results, the store was saved from this data by anndata's own writer.
    is_anothers = has_more or (own_reading is not None and not now.steps & own)
    if lost := now.steps - seen.steps - own:
        cause = f"has gained the results of another run (step {min(lost)[1]!r})"
    elif is_anothers and now.state != seen.state:
        cause = "has changed"
    else:
        return
    raise DataError(f"{path} {cause} since it was opened, and is left so. Run on it again, or choose another path.")


def _names(entry: Any) -> list[str]:
    steps = entry.get("steps")
    return list(steps) if isinstance(steps, dict) or is_group(steps) else []


def _holds_counts(path: Path) -> bool:
    with suppress(DataError), Store.at(path).opened() as root:
        return any(root[name].attrs.get("encoding-type") != "null" for name in count_names(root))
    return False


def with_one_index(adata: AnnData) -> AnnData:
    """Each table of `obsm` is stored with its own copy of the ids, which anndata would compare at every use."""
    for table in adata.obsm.values():
        if isinstance(table, pd.DataFrame):
            table.index = adata.obs_names
    return adata
